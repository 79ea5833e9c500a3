//! One run of a handler on a message: what the guest may ask, and what it has published so far.

mod convert;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use lapin::types::ShortString;
use leveret_client::{CallError, Invalid, Outgoing, RpcError, headers};
use leveret_sandbox::{
    self as sandbox, Answer, CallFailure, DatabaseError, DeclaredError, Executed, HeaderValue, Invocation,
    NumberProperty, Statement, TextProperty,
};
use parking_lot::Mutex;

use self::convert::{call_options, for_guest, publish_options};
use crate::database::Session;
use crate::{Endpoint, Message, Publication};

/// Half of the broker's default frame, which leaves room for what retries and dead letters add later.
const MAX_PUBLISHED_HEADER_BYTES: usize = 64 << 10;

pub(crate) struct Run {
    pub(crate) endpoint: Arc<Endpoint>,
    pub(crate) message: Arc<Message>,
    pub(crate) session: Session,
    /// Decompressed.
    body: Bytes,
    is_rerun: bool,
    notes: Mutex<Notes>,
}

/// What the guests of a run have said so far.
#[derive(Default)]
struct Notes {
    published: Vec<Publication>,
    context: BTreeMap<String, String>,
    /// What stands in for the body, having passed its schema.
    payload: Option<Bytes>,
    /// What middleware wants to stand in for it.
    replacement: Option<Bytes>,
    is_repeat: bool,
}

impl Run {
    pub(crate) fn new(endpoint: Arc<Endpoint>, message: Arc<Message>, body: Bytes, is_rerun: bool) -> Self {
        Self { session: endpoint.attached.session(), endpoint, message, body, is_rerun, notes: Mutex::default() }
    }

    /// Notes that `deduplicate` has answered in the handler's place.
    pub(crate) fn note_repeat(&self) {
        self.notes.lock().is_repeat = true;
    }

    pub(crate) fn is_repeat(&self) -> bool {
        self.notes.lock().is_repeat
    }

    pub(crate) fn take_published(&self) -> Vec<Publication> {
        std::mem::take(&mut self.notes.lock().published)
    }

    pub(crate) fn take_replacement(&self) -> Option<Bytes> {
        self.notes.lock().replacement.take()
    }

    pub(crate) fn accept_replacement(&self, payload: Bytes) {
        self.notes.lock().payload = Some(payload);
    }
}

impl Invocation for Run {
    fn handler(&self) -> &str {
        &self.endpoint.name
    }

    fn attempt(&self) -> u32 {
        self.message.retries.saturating_add(1)
    }

    fn redelivered(&self) -> bool {
        self.message.redelivered
    }

    fn is_rerun(&self) -> bool {
        self.is_rerun
    }

    fn is_rpc(&self) -> bool {
        self.endpoint.rpc.is_some()
    }

    fn persistent(&self) -> bool {
        *self.message.properties.delivery_mode() == Some(2)
    }

    fn text(&self, property: TextProperty) -> Option<&str> {
        let (message, properties) = (&self.message, &self.message.properties);
        let value = match property {
            TextProperty::Queue => return Some(&self.endpoint.queue),
            TextProperty::Exchange => return Some(message.exchange()),
            TextProperty::RoutingKey => return Some(message.routing_key()),
            TextProperty::UserId => return message.user_id(),
            TextProperty::MessageId => properties.message_id(),
            TextProperty::CorrelationId => properties.correlation_id(),
            TextProperty::ReplyTo => properties.reply_to(),
            TextProperty::ContentType => properties.content_type(),
            TextProperty::ContentEncoding => properties.content_encoding(),
            TextProperty::MessageType => properties.kind(),
            TextProperty::AppId => properties.app_id(),
        };
        value.as_ref().map(ShortString::as_str)
    }

    fn number(&self, property: NumberProperty) -> Option<u64> {
        let properties = &self.message.properties;
        match property {
            NumberProperty::Priority => properties.priority().map(u64::from),
            NumberProperty::Timestamp => *properties.timestamp(),
            NumberProperty::ExpirationMs => properties.expiration().as_ref()?.as_str().parse().ok(),
        }
    }

    fn headers(&self) -> Vec<(String, HeaderValue)> {
        let all = self.message.properties.headers().iter().flatten();
        all.filter_map(|(name, value)| Some((name.to_string(), for_guest(value)?))).collect()
    }

    fn header(&self, name: &str) -> Option<HeaderValue> {
        for_guest(headers::get(&self.message.properties, name)?)
    }

    fn body(&self) -> &[u8] {
        &self.body
    }

    fn context(&self, key: &str) -> Option<String> {
        self.notes.lock().context.get(key).cloned()
    }

    fn set_context(&self, key: String, value: String) {
        self.notes.lock().context.insert(key, value);
    }

    fn payload(&self) -> Vec<u8> {
        self.notes.lock().payload.as_ref().unwrap_or(&self.body).to_vec()
    }

    fn set_payload(&self, payload: Vec<u8>) {
        self.notes.lock().replacement = Some(payload.into());
    }

    fn on_request(&self, request: &mut hyper::http::request::Parts) -> Option<sandbox::OnResponse> {
        self.message.trace_request(request)
    }

    fn publish(&self, name: &str, body: Vec<u8>, options: Option<sandbox::PublishOptions>) -> Result<(), String> {
        let publisher = self
            .endpoint
            .contract
            .publishers
            .get(name)
            .ok_or_else(|| format!("the contract has no publisher `{name}`"))?;
        let compose = || {
            let message = Outgoing::published(
                publisher,
                body.into(),
                options.map(publish_options).transpose()?.unwrap_or_default(),
            )?;
            if message.properties.headers().is_some() && message.header_frame_size()? > MAX_PUBLISHED_HEADER_BYTES {
                return Err(Invalid(format!("the headers are over the limit of {MAX_PUBLISHED_HEADER_BYTES} bytes")));
            }
            Ok(message)
        };
        let message = compose().map_err(|Invalid(cause)| cause)?.into();
        self.notes.lock().published.push(Publication { publisher: name.into(), message });
        Ok(())
    }

    fn statement<'a>(
        &'a self,
        database: &'a str,
        statement: Statement<'a>,
    ) -> BoxFuture<'a, Result<Executed, DatabaseError>> {
        Box::pin(async move {
            let unknown = || DatabaseError::lasting("3D000", "the config has no such database");
            let (pool, span) = (self.endpoint.attached.databases.get(database), self.message.trace_statement(database));
            let executed = self.session.run(pool.ok_or_else(unknown)?, statement).await;
            if let Some(span) = span {
                span.end(executed.as_ref().err().map(|error| error.sqlstate.as_str()));
            }
            executed
        })
    }

    fn call<'a>(
        &'a self,
        rpc: &'a str,
        request: Vec<u8>,
        options: Option<sandbox::CallOptions>,
        time_left: Duration,
    ) -> BoxFuture<'a, Result<Answer, CallFailure>> {
        Box::pin(async move {
            let client = self.endpoint.client.as_ref().ok_or_else(|| {
                CallFailure::Unavailable("there is no broker to call; give `invoke` one with --url".into())
            })?;
            let mut options = call_options(options, time_left).map_err(|Invalid(cause)| CallFailure::Invalid(cause))?;
            options.properties.headers.extend(self.message.trace_headers());
            match client.call(rpc, request.into(), options).await {
                Ok(response) => Ok(Ok(response)),
                Err(CallError::Rpc(RpcError { code, message, data })) => {
                    Ok(Err(DeclaredError { code, message: Some(message), data: Some(data.get().into()) }))
                }
                Err(CallError::Invalid(Invalid(cause)) | CallError::InvalidReply(Invalid(cause))) => {
                    Err(CallFailure::Invalid(cause))
                }
                Err(CallError::Timeout(_)) => Err(CallFailure::Timeout),
                Err(error @ CallError::HandlerFailed { .. }) => Err(CallFailure::HandlerFailed(error.to_string())),
                Err(error @ (CallError::Cancelled | CallError::Technical(_))) => {
                    Err(CallFailure::Unavailable(error.to_string()))
                }
            }
        })
    }
}
