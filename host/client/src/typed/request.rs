//! The futures that a generated client's methods return.

use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures_util::future::BoxFuture;
use leveret_contract::types::{Type, TypeModel};
use leveret_contract::{Message, Rpc};
use serde_json::{Map, Value};

use super::named::read_text;
use super::{Shape, Unfit, Wire};
use crate::client::unknown;
use crate::{CallError, CallOptions, Client, HeaderValue, Invalid, PublishError, PublishOptions, RpcError, headers};

/// A business error that the contract declares, with its code and data as the generated type `C`.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub struct Declared<C> {
    /// Which error it is, with its data.
    pub code: C,
    /// For people.
    pub message: String,
}

/// A message that is published when this is awaited.
#[must_use = "nothing is published until this is awaited"]
pub struct Publishing(Deferred<PublishOptions, Result<(), PublishError>>);

/// A call that is made when this is awaited. It gives the response `R`, or a declared error with the code `C`.
#[must_use = "nothing is sent until this is awaited"]
pub struct Calling<R, C>(Deferred<CallOptions, Result<R, CallError<Declared<C>>>>);

impl Publishing {
    #[doc(hidden)]
    pub fn new(client: &Client, name: &'static str, payload: &impl Body, headers: Option<&impl Wire>) -> Self {
        let (client, contract) = (client.clone(), client.contract());
        let publisher = contract.publishers.get(name).ok_or_else(|| unknown("publisher", name));
        let encoded = publisher.and_then(|publisher| encode(contract.types(), &publisher.message, payload, headers));
        Self(Deferred::new(move |mut options: PublishOptions| async move {
            let (body, headers) = encoded?;
            options.headers.extend(headers);
            client.publish(name, body, options).await
        }))
    }

    /// Sets the message's properties.
    pub fn with(mut self, options: PublishOptions) -> Self {
        self.0.options = options;
        self
    }
}

impl<R: Body + 'static, C: Code + 'static> Calling<R, C> {
    #[doc(hidden)]
    pub fn new(client: &Client, name: &'static str, request: &impl Body, headers: Option<&impl Wire>) -> Self {
        let (client, contract) = (client.clone(), client.contract());
        let rpc = contract.rpcs.get(name).ok_or_else(|| unknown("RPC", name));
        let encoded = rpc.and_then(|rpc| encode(contract.types(), &rpc.request, request, headers));
        Self(Deferred::new(move |mut options: CallOptions| async move {
            let (body, headers) = encoded?;
            options.properties.headers.extend(headers);
            let reply = client.call(name, body, options).await;
            decode(client.contract().types(), &client.contract().rpcs[name], reply)
        }))
    }

    /// Sets the call's timeout and the request's properties.
    pub fn with(mut self, options: CallOptions) -> Self {
        self.0.options = options;
        self
    }
}

impl Future for Publishing {
    type Output = Result<(), PublishError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(context)
    }
}

impl<R, C> Future for Calling<R, C> {
    type Output = Result<R, CallError<Declared<C>>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.0.poll(context)
    }
}

/// A future whose options can be set until it is first polled.
struct Deferred<O, T> {
    options: O,
    start: Option<Box<dyn FnOnce(O) -> BoxFuture<'static, T> + Send>>,
    running: Option<BoxFuture<'static, T>>,
}

impl<O: Default, T> Deferred<O, T> {
    fn new<F: Future<Output = T> + Send + 'static>(start: impl FnOnce(O) -> F + Send + 'static) -> Self {
        Self { options: O::default(), start: Some(Box::new(|options| Box::pin(start(options)))), running: None }
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<T> {
        if let Some(start) = self.start.take() {
            self.running = Some(start(std::mem::take(&mut self.options)));
        }
        self.running.as_mut().map_or(Poll::Pending, |running| running.as_mut().poll(context))
    }
}

/// A whole body: JSON, or bytes.
pub trait Body: Sized {
    /// Its bytes.
    fn encode(&self, shape: Shape<'_>) -> Result<Bytes, Unfit>;
    /// Reads a body that has passed its schema.
    fn decode(body: Vec<u8>, shape: Shape<'_>) -> Result<Self, Unfit>;
}

impl<T: Wire> Body for T {
    fn encode(&self, shape: Shape<'_>) -> Result<Bytes, Unfit> {
        let mut text = Vec::with_capacity(256);
        self.write(shape, &mut text).map(|()| text.into())
    }

    fn decode(body: Vec<u8>, shape: Shape<'_>) -> Result<Self, Unfit> {
        read_text(&body, shape)
    }
}

impl Body for Bytes {
    fn encode(&self, _: Shape<'_>) -> Result<Bytes, Unfit> {
        Ok(self.clone())
    }

    fn decode(body: Vec<u8>, _: Shape<'_>) -> Result<Self, Unfit> {
        Ok(body.into())
    }
}

/// The declared errors of an RPC.
pub trait Code: Sized {
    /// Reads one that has passed its schema.
    fn read(error: &RawError<'_>) -> Result<Self, Invalid>;
}

impl Code for Infallible {
    fn read(error: &RawError<'_>) -> Result<Self, Invalid> {
        Err(error.unknown())
    }
}

/// A declared error, before it has a type.
pub struct RawError<'a> {
    model: &'a TypeModel,
    rpc: &'a Rpc,
    error: &'a RpcError,
}

impl RawError<'_> {
    /// Its place among the RPC's errors.
    pub fn position(&self) -> usize {
        self.rpc.errors.get_index_of(&self.error.code).unwrap_or(usize::MAX)
    }

    /// Its data.
    pub fn data<T: Wire>(&self) -> Result<T, Invalid> {
        let ty = self.model.error_data(&self.rpc.name, &self.error.code).unwrap_or(&Type::Json);
        read_text(self.error.data.get().as_bytes(), Shape::new(self.model, ty)).map_err(refusal("error's data"))
    }

    /// What to say if it has no case.
    pub fn unknown(&self) -> Invalid {
        Invalid(format!("`{}` declares no error `{}`", self.rpc.name, self.error.code))
    }
}

fn refusal(what: &str) -> impl Fn(Unfit) -> Invalid {
    move |unfit| Invalid(format!("the {what} cannot be converted: {unfit}"))
}

fn encode(
    model: &TypeModel,
    message: &Message,
    payload: &impl Body,
    headers: Option<&impl Wire>,
) -> Result<(Bytes, Vec<(String, HeaderValue)>), Invalid> {
    let body = payload.encode(Shape::new(model, model.payload(&message.name))).map_err(refusal("payload"))?;
    let Some((headers, ty)) = headers.zip(model.headers(&message.name)) else { return Ok((body, Vec::new())) };
    let text = Body::encode(headers, Shape::new(model, ty)).map_err(refusal("header table"))?;
    let table: Map<String, Value> =
        serde_json::from_slice(&text).map_err(|_| Invalid("the headers must be a JSON object".into()))?;
    let header = |(name, value): (String, Value)| match value.is_u64() && !value.is_i64() {
        true => Err(Invalid(format!("the header `{name}` is too large for AMQP, whose integers are signed"))),
        false => Ok((name, headers::value_from_json(&value))),
    };
    Ok((body, table.into_iter().map(header).collect::<Result<_, _>>()?))
}

fn decode<R: Body, C: Code>(
    model: &TypeModel,
    rpc: &Rpc,
    reply: Result<Vec<u8>, CallError>,
) -> Result<R, CallError<Declared<C>>> {
    Err(match reply {
        Ok(body) => {
            let response = R::decode(body, Shape::new(model, model.payload(&rpc.response.name)));
            return response.map_err(refusal("response")).map_err(CallError::InvalidReply);
        }
        Err(CallError::Rpc(error)) => match C::read(&RawError { model, rpc, error: &error }) {
            Ok(code) => CallError::Rpc(Declared { code, message: error.message }),
            Err(invalid) => CallError::InvalidReply(invalid),
        },
        Err(CallError::Invalid(invalid)) => CallError::Invalid(invalid),
        Err(CallError::InvalidReply(invalid)) => CallError::InvalidReply(invalid),
        Err(CallError::HandlerFailed { kind, reason }) => CallError::HandlerFailed { kind, reason },
        Err(CallError::Timeout(timeout)) => CallError::Timeout(timeout),
        Err(CallError::Cancelled) => CallError::Cancelled,
        Err(CallError::Technical(cause)) => CallError::Technical(cause),
    })
}
