//! One exported `handle`: checked against the contract once, then called for each message.

use leveret_contract::types::TypeModel;
use leveret_contract::{Handler, Rpc, json};
use parking_lot::Mutex;
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{Type as GuestType, Val};

use crate::bindings::HandlerError;
use crate::convert::{BLANK, Room};
use crate::instance::Instance;
use crate::pool::Job;
use crate::signature::{Inbound, Misfit, Outbound, cases_of, error_codes_of, plan_error_data, result_of};
use crate::{DeclaredError, Outcome};

const MOST_SPARES: usize = 4;
const LARGEST_SPARE: usize = 256 << 10;

/// A payload or a table of headers that has passed its schema.
pub enum Body<'a> {
    /// The one parse of a JSON body.
    Json(json::Document<'a>),
    /// The bytes of a `bytes` payload.
    Bytes(&'a [u8]),
}

/// What a handler is called with.
pub struct Input<'a> {
    /// The message's payload.
    pub payload: Body<'a>,
    /// Its headers, if it has a headers schema.
    pub headers: Option<Body<'a>>,
}

/// How to call one handler of one component.
pub(crate) struct Plan {
    /// Its place in an instance's functions.
    function: usize,
    payload: Inbound,
    /// Absent too if the component was built before the message had a headers schema.
    headers: Option<Inbound>,
    response: Option<Outbound>,
    errors: Vec<ErrorPlan>,
    /// The arguments of finished calls, to be overwritten.
    spares: Mutex<Vec<Vec<Val>>>,
}

struct ErrorPlan {
    case: String,
    code: String,
    data: Option<Outbound>,
}

impl Plan {
    pub(crate) fn new(
        model: &TypeModel,
        handler: Handler<'_>,
        guest: &ComponentFunc,
        function: usize,
    ) -> Result<Self, Misfit> {
        let message = &handler.message().name;
        let parameters: Vec<_> = guest.params().map(|(_, parameter)| parameter).collect();
        let (payload, headers) = match (&parameters[..], model.headers(message)) {
            ([payload], _) => (payload, None),
            ([payload, headers], Some(contract)) => {
                (payload, Some(Inbound::plan("the headers", model, contract, headers)?))
            }
            ([_, _], None) => return Err(format!("it takes headers, and message `{message}` has no headers schema")),
            _ => return Err(format!("it takes {} parameters, not a payload and perhaps headers", parameters.len())),
        };
        let payload = Inbound::plan("the payload", model, model.payload(message), payload)?;

        let (returned, error) = result_of(guest)?;
        let response = match (handler, returned) {
            (Handler::Consumer(_), None) => None,
            (Handler::Rpc(rpc), Some(guest)) => {
                Some(Outbound::plan("the response", model, model.payload(&rpc.response.name), &guest)?)
            }
            (Handler::Consumer(_), Some(_)) => {
                return Err("it returns a response, and the contract has a consumer".into());
            }
            (Handler::Rpc(_), None) => return Err("it returns no response, and the contract has an RPC".into()),
        };
        let mut errors = Vec::new();
        for (case, carried) in cases_of(&error)? {
            match (case.as_str(), handler) {
                ("retryable" | "non-retryable", _) if carried == Some(GuestType::String) => {}
                ("rpc-error", Handler::Rpc(rpc)) => errors = plan_errors(model, rpc, carried.as_ref())?,
                _ => return Err(format!("its error has a case `{case}` that the contract's `handler-error` does not")),
            }
        }
        Ok(Self { function, payload, headers, response, errors, spares: Mutex::default() })
    }

    /// The arguments for one message, and how many bytes they take.
    pub(crate) fn arguments<'a>(&self, input: &Input<'a>, room: usize) -> Result<(Arguments<'a>, usize), String> {
        if let (Inbound::Bytes, Body::Bytes(bytes), None, None) =
            (&self.payload, &input.payload, &self.headers, &self.response)
        {
            return Ok((Arguments::Bytes(bytes), 0));
        }
        let (mut values, room) = (self.spares.lock().pop().unwrap_or_default(), Room::new(room));
        let headers = self.headers.as_ref().zip(input.headers.as_ref());
        values.resize_with(1 + usize::from(headers.is_some()), || BLANK);
        self.payload
            .lower_over(&input.payload, &room, &mut values[0])
            .map_err(|cause| format!("the payload does not fit the handler: {cause}"))?;
        if let Some((plan, headers)) = headers {
            plan.lower_over(headers, &room, &mut values[1])
                .map_err(|cause| format!("the headers do not fit the handler: {cause}"))?;
        }
        Ok((Arguments::Values(values), room.used()))
    }

    /// Keeps arguments of `size` bytes for a later message, if that holds little memory.
    pub(crate) fn recycle(&self, arguments: Arguments<'_>, size: usize) {
        if let Arguments::Values(values) = arguments
            && size <= LARGEST_SPARE
            && let mut spares = self.spares.lock()
            && spares.len() < MOST_SPARES
        {
            spares.push(values);
        }
    }

    fn outcome(&self, returned: Val) -> Result<Outcome, String> {
        let unplanned = || "the handler returned a value of another type than it declared".to_owned();
        match (returned, &self.response) {
            (Val::Result(Ok(None)), None) => Ok(Outcome::Ok(None)),
            (Val::Result(Ok(Some(response))), Some(plan)) => {
                let response = plan.lift(&response).map_err(|cause| format!("the response is not valid: {cause}"))?;
                Ok(Outcome::Ok(Some(response)))
            }
            (Val::Result(Err(Some(error))), _) => match *error {
                Val::Variant(case, Some(carried)) => match *carried {
                    Val::String(reason) if case == "retryable" => Ok(Outcome::Retryable(reason)),
                    Val::String(reason) => Ok(Outcome::NonRetryable(reason)),
                    Val::Record(fields) => self.declared_error(&fields).ok_or_else(unplanned)?.map(Outcome::RpcError),
                    _ => Err(unplanned()),
                },
                _ => Err(unplanned()),
            },
            _ => Err(unplanned()),
        }
    }

    fn declared_error(&self, fields: &[(String, Val)]) -> Option<Result<DeclaredError, String>> {
        let [(_, Val::Variant(case, data)), (_, Val::Option(message))] = fields else { return None };
        let plan = self.errors.iter().find(|plan| plan.case == *case)?;
        let message = if let Some(Val::String(text)) = message.as_deref() { Some(text.clone()) } else { None };
        let data = plan.data.as_ref().zip(data.as_deref()).map(|(plan, data)| plan.lift(data)).transpose();
        Some(match data {
            Ok(data) => Ok(DeclaredError { code: plan.code.clone(), message, data }),
            Err(cause) => Err(format!("the data of {} is not valid: {cause}", plan.code)),
        })
    }
}

fn plan_errors(model: &TypeModel, rpc: &Rpc, guest: Option<&GuestType>) -> Result<Vec<ErrorPlan>, Misfit> {
    let plan = |(case, carried): (String, Option<GuestType>)| {
        let Some(code) = rpc.errors.keys().find(|code| model.error_case(&rpc.name, code) == case) else {
            return Err(format!("it can return the error `{case}`, which the contract does not declare"));
        };
        let data =
            plan_error_data(code, model.error_data(&rpc.name, code), carried.as_ref(), |what, contract, guest| {
                Outbound::plan(what, model, contract, guest)
            })?;
        Ok(ErrorPlan { case, code: code.clone(), data })
    };
    error_codes_of(guest)?.into_iter().map(plan).collect()
}

/// The host's memory for the arguments of a component's calls, if each of its instances may use `memory`.
pub(crate) fn room_for(memory: usize) -> usize {
    memory.saturating_mul(2)
}

pub(crate) enum Arguments<'a> {
    Values(Vec<Val>),
    /// For a consumer that takes nothing else. As a `Val`, each byte would take dozens.
    Bytes(&'a [u8]),
}

/// One message for one handler.
pub(crate) struct Call<'a> {
    pub(crate) plan: &'a Plan,
    pub(crate) arguments: Arguments<'a>,
}

impl Job for Call<'_> {
    type Output = Outcome;

    async fn run(&self, Instance { store, functions }: &mut Instance) -> wasmtime::Result<Outcome> {
        let function = functions[self.plan.function];
        let outcome = match &self.arguments {
            Arguments::Values(values) => {
                let mut results = [Val::Bool(false)];
                function.call_async(&mut *store, values, &mut results).await?;
                let [returned] = results;
                self.plan.outcome(returned).unwrap_or_else(Outcome::InvalidOutput)
            }
            Arguments::Bytes(bytes) => {
                let function = function.typed::<(&[u8],), (Result<(), HandlerError>,)>(&*store)?;
                match function.call_async(&mut *store, (bytes,)).await?.0 {
                    Ok(()) => Outcome::Ok(None),
                    Err(HandlerError::Retryable(reason)) => Outcome::Retryable(reason),
                    Err(HandlerError::NonRetryable(reason)) => Outcome::NonRetryable(reason),
                }
            }
        };
        Ok(store.data_mut().accept(outcome)?)
    }
}
