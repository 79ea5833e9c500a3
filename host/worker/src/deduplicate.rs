//! Runs a handler once for each key, and answers a repeat with what it sent the first time.

use std::sync::Arc;
use std::time::Duration;

use leveret_client::{Invalid, Outgoing, Reply};
use leveret_contract::json::{self, Array, Object, Read};
use leveret_sandbox::{self as sandbox, Body, DatabaseError, Input, Worn};

use crate::config::{DeduplicateConfig, KeySource};
use crate::database::{Claim, Database, Key, Stored, describe};
use crate::handle::Passage;
use crate::{Failure, FailureKind, Message, Outcome, Publication};

/// Well under what a row of an index can hold.
const MAX_KEY_BYTES: usize = 1024;

/// A component's `deduplicate`, at work.
pub(crate) struct Deduplicator {
    pub(crate) config: DeduplicateConfig,
    /// Absent if nothing may be stored, so that only the key itself is checked.
    pub(crate) database: Option<Arc<Database>>,
    /// How long to wait for a connection, and for another host that has the same key in hand.
    pub(crate) patience: Duration,
}

impl Passage<'_> {
    pub(crate) async fn handle_once(&self, once: &Deduplicator, input: &Input<'_>) -> Result<Outcome, Worn> {
        let (endpoint, session) = (&self.run.endpoint, &self.run.session);
        let value = match key_of(&once.config.key, &self.run.message, input) {
            Ok(value) => value,
            Err(invalid) => return Ok(Outcome::Failed(Failure::invalid_message(invalid))),
        };
        let Some(database) = &once.database else { return self.call(input).await };
        let key = Key { contract: &endpoint.contract.name, handler: &endpoint.name, value: &value };
        match once.record(session.claim(database, key, once.config.keep)).await {
            Ok(Claim::First) => {}
            Ok(Claim::Repeat(stored)) => return Ok(self.repeat(stored)),
            Err(failure) => return Ok(Outcome::Failed(failure)),
        }

        let outcome = self.call(input).await?;
        let stored = match to_store(&outcome) {
            Ok(Some(stored)) => once.record(session.store(database, key, stored)).await,
            Ok(None) => Ok(()),
            Err(invalid) => Err(Failure::invalid_output(invalid)),
        };
        Ok(stored.map_or_else(Outcome::Failed, |()| outcome))
    }

    fn repeat(&self, Stored { published, response }: Stored) -> Outcome {
        let endpoint = &self.run.endpoint;
        self.run.note_repeat();
        tracing::debug!(handler = endpoint.name, message_id = self.run.message.id(), "already handled");
        let restore = |(name, properties, body): (String, Vec<u8>, Vec<u8>)| {
            let lost =
                |why| Invalid(format!("the message was handled before, and what it published to `{name}` {why}"));
            let publisher = endpoint.contract.publishers.get(&name).ok_or_else(|| lost("has no publisher now"))?;
            let (_, properties) =
                lapin::protocol::basic::parse_properties(&properties[..]).map_err(|_| lost("is damaged"))?;
            Ok(Publication { message: Outgoing::composed(publisher, properties, body.into())?.into(), publisher: name })
        };
        match published.into_iter().map(restore).collect() {
            Ok(published) => endpoint.conclude(sandbox::Outcome::Ok(response), published),
            Err(invalid) => Outcome::Failed(Failure::invalid_output(invalid)),
        }
    }
}

impl Deduplicator {
    /// The message is never to blame when its key cannot be recorded.
    async fn record<T>(&self, work: impl Future<Output = Result<T, DatabaseError>>) -> Result<T, Failure> {
        let cause = match tokio::time::timeout(self.patience, work).await {
            Ok(Ok(done)) => return Ok(done),
            Ok(Err(error)) => describe(&error),
            Err(_) => {
                format!("no connection was free, or a duplicate was still being handled, after {:?}", self.patience)
            }
        };
        Err(Failure::new(
            FailureKind::Retryable,
            format!("the key cannot be recorded in `{}`: {cause}", self.config.database),
        ))
    }
}

/// What a success sends, if that is anything.
fn to_store(outcome: &Outcome) -> Result<Option<Stored>, Invalid> {
    let (published, response) = match outcome {
        Outcome::Handled { published, reply: Some(Reply::Response { body, .. }) } => (published, Some(body.to_vec())),
        Outcome::Handled { published, reply: None } if !published.is_empty() => (published, None),
        _ => return Ok(None),
    };
    let parts = |Publication { publisher, message }: &Publication| {
        Ok((publisher.clone(), message.encoded_properties()?, message.body.to_vec()))
    };
    Ok(Some(Stored { published: published.iter().map(parts).collect::<Result<_, _>>()?, response }))
}

fn key_of(source: &KeySource, message: &Message, input: &Input<'_>) -> Result<String, Invalid> {
    let key = match (source, &input.payload) {
        (KeySource::MessageId, _) => message.id().map(str::to_owned),
        (KeySource::Payload(steps), Body::Json(document)) => {
            steps.iter().try_fold(document.root(), child).and_then(|node| {
                node.as_string().map(Into::into).or_else(|| json::integer(node).map(|number| number.to_string()))
            })
        }
        (KeySource::Payload(_), Body::Bytes(_)) => None,
    };
    match key.filter(|key| !key.is_empty()) {
        Some(key) if key.len() <= MAX_KEY_BYTES && !key.contains('\0') => Ok(key),
        Some(_) => {
            Err(Invalid(format!("the key for `deduplicate` must be at most {MAX_KEY_BYTES} bytes, without NUL")))
        }
        None => Err(Invalid(format!("`deduplicate` needs a key, and the message has no {source}"))),
    }
}

fn child<'a>(node: json::Node<'a>, step: &String) -> Option<json::Node<'a>> {
    match node.as_array() {
        Some(array) => array.elements().nth(step.parse().ok()?),
        None => node.as_object()?.members().find(|(name, _)| name == step).map(|(_, value)| value),
    }
}
