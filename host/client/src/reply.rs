//! An RPC's answer on the wire, in both directions. The format is amqp-contract's.

use bytes::Bytes;
use lapin::BasicProperties;
use lapin::types::{AMQPValue, FieldTable, ShortString};
use leveret_contract::Rpc;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::compose::{check, check_payload, content_type};
use crate::{CallError, Invalid, Outgoing, headers};

/// A business error that the contract declares.
#[derive(Debug, Clone, Serialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct RpcError {
    /// Its key under the RPC's `errors`.
    pub code: String,
    /// For people.
    pub message: String,
    /// JSON that has passed the error's schema.
    pub data: Box<RawValue>,
}

impl RpcError {
    /// Checks an error against the contract. Without `message` it takes the contract's text.
    pub fn new(rpc: &Rpc, code: &str, message: Option<String>, data: Option<&[u8]>) -> Result<Self, Invalid> {
        let Some(definition) = rpc.errors.get(code) else {
            return Err(Invalid(format!("`{}` declares no error `{code}`", rpc.name)));
        };
        let data = data.unwrap_or(b"{}");
        if let Some(schema) = &definition.data {
            check(&format!("data of {code}"), schema, data)?;
        }
        let data = serde_json::from_slice(data)
            .map_err(|error| Invalid(format!("the data of {code} is not JSON: {error}")))?;
        let message = message.or_else(|| definition.message.clone());
        Ok(Self {
            code: code.into(),
            message: message.unwrap_or_else(|| format!("RPC failed with error \"{code}\"")),
            data,
        })
    }
}

/// What a caller is told.
#[derive(Debug, Clone)]
pub enum Reply {
    /// A response that has passed its schema.
    Response {
        /// Its bytes.
        body: Bytes,
        /// What they are.
        content_type: &'static str,
    },
    /// A declared error.
    Error(RpcError),
    /// The request was dead-lettered.
    Failure {
        /// The outcome's name.
        kind: &'static str,
        /// Why.
        reason: String,
    },
}

#[derive(Serialize, Deserialize)]
struct ErrorBody<'a> {
    message: Option<String>,
    #[serde(borrow, default, deserialize_with = "present", skip_serializing_if = "Option::is_none")]
    data: Option<&'a RawValue>,
}

/// Keeps `"data": null` apart from no data.
fn present<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<&'de RawValue>, D::Error> {
    <&RawValue>::deserialize(deserializer).map(Some)
}

impl Reply {
    /// Checks a response against the contract.
    pub fn response(rpc: &Rpc, body: Bytes) -> Result<Self, Invalid> {
        check_payload("response", &rpc.response.payload, &body)?;
        Ok(Self::Response { body, content_type: content_type(&rpc.response.payload) })
    }
}

/// Whoever sent a request.
#[derive(Debug, Clone, Copy)]
pub struct Caller<'a> {
    reply_to: &'a ShortString,
    correlation_id: &'a ShortString,
    /// Whether it understands [`Reply::Failure`]. Others would take one for a response.
    pub wants_failures: bool,
}

impl<'a> Caller<'a> {
    /// The sender of a request with these properties, if it can be answered.
    pub fn of(properties: &'a BasicProperties) -> Result<Self, Invalid> {
        let required = |name: &str, value: &'a Option<ShortString>| {
            let value = value.as_ref().filter(|value| !value.is_empty());
            value.ok_or_else(|| Invalid(format!("the request has no {name}, so it cannot be answered")))
        };
        Ok(Self {
            reply_to: required("replyTo", properties.reply_to())?,
            correlation_id: required("correlationId", properties.correlation_id())?,
            wants_failures: headers::get(properties, headers::REPLY_ON_FAILURE) == Some(&AMQPValue::Boolean(true)),
        })
    }

    /// The message that tells it `reply`.
    pub fn address(self, reply: Reply) -> Outgoing {
        let properties = BasicProperties::default().with_correlation_id(self.correlation_id.clone());
        let marked = |header: &str, mark: &str, message: String, data: Option<&RawValue>| {
            let mut table = FieldTable::default();
            table.insert(header.into(), AMQPValue::LongString(mark.into()));
            // Text and checked JSON always serialise.
            let body = serde_json::to_vec(&ErrorBody { message: Some(message), data }).unwrap_or_default();
            (properties.clone().with_content_type("application/json".into()).with_headers(table), body.into())
        };
        let (properties, body) = match reply {
            Reply::Response { body, content_type } => (properties.with_content_type(content_type.into()), body),
            Reply::Error(error) => marked(headers::RPC_ERROR_CODE, &error.code, error.message, Some(&error.data)),
            Reply::Failure { kind, reason } => marked(headers::RPC_FAILURE, kind, reason, None),
        };
        // Not mandatory: RabbitMQ 3.13 returns a direct reply even when the caller received it.
        Outgoing {
            exchange: ShortString::default(),
            routing_key: self.reply_to.clone(),
            properties,
            body,
            mandatory: false,
        }
    }
}

/// The response in a reply, or the error that it stands for.
pub(crate) fn read(rpc: &Rpc, properties: &BasicProperties, body: Vec<u8>) -> Result<Vec<u8>, CallError> {
    let mark = |name| headers::get(properties, name).map(|value| headers::text(value).unwrap_or_default());
    let error_body = || {
        serde_json::from_slice::<ErrorBody<'_>>(&body).map_err(|error| {
            CallError::Technical(format!("the error reply is not an object with `message` and `data`: {error}"))
        })
    };
    if let Some(kind) = mark(headers::RPC_FAILURE) {
        return Err(CallError::HandlerFailed { kind: kind.into(), reason: error_body()?.message.unwrap_or_default() });
    }
    if let Some(code) = mark(headers::RPC_ERROR_CODE) {
        if !rpc.errors.contains_key(code) {
            return Err(CallError::Technical(format!(
                "the reply has error code {code:?}, which `{}` does not declare",
                rpc.name
            )));
        }
        let ErrorBody { message, data } = error_body()?;
        let error = RpcError::new(rpc, code, message, data.map(|data| data.get().as_bytes()));
        return Err(error.map_or_else(CallError::InvalidReply, CallError::Rpc));
    }
    check_payload("response", &rpc.response.payload, &body).map_err(CallError::InvalidReply)?;
    Ok(body)
}
