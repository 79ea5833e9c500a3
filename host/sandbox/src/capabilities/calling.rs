//! The contract's `calls` interface.

use std::collections::HashMap;
use std::sync::Arc;

use leveret_contract::Rpc;
use leveret_contract::types::TypeModel;
use tokio::time::Instant;
use wasmtime::component::types::ComponentFunc;
use wasmtime::component::{LinkerInstance, Val};

use super::options::{case, failed, payload_of, split};
use super::publishing::MESSAGE_OVERHEAD;
use super::{Import, Linked};
use crate::convert::Room;
use crate::handler::room_for;
use crate::instance::State;
use crate::signature::{Inbound, Misfit, Outbound, cases_of, error_codes_of, plan_error_data, result_of};
use crate::{Answer, Body, CallFailure, DeclaredError};

pub(super) fn link(functions: &mut LinkerInstance<'_, State>, import: &Import<'_>) -> Linked {
    let model = import.contract.types();
    let rpc = import.contract.rpcs.values().find(|rpc| model.call_function(&rpc.name) == import.name);
    let name = rpc.map_or(import.name, |rpc| &rpc.name).to_owned();
    let Some(rpc) = rpc.filter(|_| import.grants.call.contains(&name)) else {
        return functions
            .func_new(import.name, move |store, _, _, results| {
                store.data().console.deny(&format!("calling `{name}`"), &format!("`allow.call = [{name:?}]`"));
                results.fill(failure(CallFailure::Denied));
                Ok(())
            })
            .map(Ok);
    };

    let plan = match Plan::new(model, rpc, &import.function) {
        Ok(plan) => Arc::new(plan),
        Err(misfit) => return Ok(Err(format!("the call to `{name}`: {misfit}"))),
    };
    functions
        .func_new_async(import.name, move |mut store, _, arguments, results| {
            let plan = plan.clone();
            Box::new(async move {
                let (request, options) = split(arguments)?;
                let invocation = store.data().invocation()?.clone();
                let time_left = store.data().deadline.saturating_duration_since(Instant::now());
                let answer = match plan.request.lift(request) {
                    Ok(request) => {
                        // A call that gives up at once leaves its request with the host.
                        store.data_mut().add_output(MESSAGE_OVERHEAD + request.len())?;
                        invocation.call(&plan.rpc, request, options, time_left).await
                    }
                    Err(cause) => Err(CallFailure::Invalid(cause)),
                };
                let room = room_for(store.data().limiter.limit());
                results.fill(
                    answer
                        .and_then(|answer| plan.lower(answer, &Room::new(room)).map_err(CallFailure::Invalid))
                        .unwrap_or_else(failure),
                );
                Ok(())
            })
        })
        .map(Ok)
}

struct Plan {
    rpc: String,
    request: Outbound,
    response: Inbound,
    /// By code: the guest's case and its data.
    errors: HashMap<String, (String, Option<Inbound>)>,
}

impl Plan {
    fn new(model: &TypeModel, rpc: &Rpc, guest: &ComponentFunc) -> Result<Self, Misfit> {
        let request = Outbound::plan("the request", model, model.payload(&rpc.request.name), &payload_of(guest)?)?;
        let (response, error) = result_of(guest)?;
        let response = Inbound::plan(
            "the response",
            model,
            model.payload(&rpc.response.name),
            &response.ok_or("it takes no response")?,
        )?;
        let known = match cases_of(&error)?.iter().find(|(case, _)| case == "rpc-error") {
            Some((_, carried)) => error_codes_of(carried.as_ref())?,
            None => Vec::new(),
        };

        let mut errors = HashMap::new();
        for code in rpc.errors.keys() {
            let Some((case, carried)) = known.iter().find(|(case, _)| case == model.error_case(&rpc.name, code)) else {
                return Err(format!("the contract declares the error {code}, which the component does not know"));
            };
            let data =
                plan_error_data(code, model.error_data(&rpc.name, code), carried.as_ref(), |what, contract, guest| {
                    Inbound::plan(what, model, contract, guest)
                })?;
            errors.insert(code.clone(), (case.clone(), data));
        }
        Ok(Self { rpc: rpc.name.clone(), request, response, errors })
    }

    fn lower(&self, answer: Answer, room: &Room) -> Result<Val, String> {
        let DeclaredError { code, message, data } = match answer {
            Ok(response) => {
                return Ok(Val::Result(Ok(Some(Box::new(self.response.lower(&Body::Bytes(&response), room)?)))));
            }
            Err(error) => error,
        };
        let (case, plan) = self.errors.get(&code).ok_or_else(|| format!("the error {code} is not declared"))?;
        let data = plan.as_ref().zip(data).map(|(plan, data)| plan.lower(&Body::Bytes(&data), room)).transpose()?;
        let error = Val::Record(vec![
            ("code".into(), Val::Variant(case.clone(), data.map(Box::new))),
            ("message".into(), Val::Option(message.map(|text| Box::new(Val::String(text))))),
        ]);
        Ok(failed(Val::Variant("rpc-error".into(), Some(Box::new(error)))))
    }
}

fn failure(failure: CallFailure) -> Val {
    let failure = match failure {
        CallFailure::Invalid(cause) => case("invalid", Some(cause)),
        CallFailure::Denied => case("denied", None),
        CallFailure::Timeout => case("timeout", None),
        CallFailure::HandlerFailed(cause) => case("handler-failed", Some(cause)),
        CallFailure::Unavailable(cause) => case("unavailable", Some(cause)),
    };
    failed(Val::Variant("failed".into(), Some(Box::new(failure))))
}
