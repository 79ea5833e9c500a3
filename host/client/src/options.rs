//! What a sender may choose about a message, beyond its payload.

use std::time::Duration;

use crate::compression::Compression;
use crate::{HeaderValue, headers};

/// The AMQP properties of a message to publish. Whatever is absent comes from the client's defaults.
#[derive(Debug, Clone, Default)]
pub struct PublishOptions {
    /// A new UUID when absent.
    pub message_id: Option<String>,
    /// Ties the message to another.
    pub correlation_id: Option<String>,
    /// Where an answer should go.
    pub reply_to: Option<String>,
    /// `application/json` when absent, or `application/octet-stream` for a `bytes` payload.
    pub content_type: Option<String>,
    /// How the body is encoded already. To have it compressed, set `compression` instead.
    pub content_encoding: Option<String>,
    /// The AMQP `type` property.
    pub message_type: Option<String>,
    /// The application that sends it.
    pub app_id: Option<String>,
    /// The user that sends it. The broker refuses any name but the connection's own.
    pub user_id: Option<String>,
    /// Reserved by AMQP, and passed on by RabbitMQ.
    pub cluster_id: Option<String>,
    /// Its place in a priority queue.
    pub priority: Option<u8>,
    /// How long it may wait in a queue.
    pub expiration: Option<Duration>,
    /// Seconds since the Unix epoch.
    pub timestamp: Option<u64>,
    /// Whether a classic queue keeps it through a broker restart. True when absent.
    pub persistent: Option<bool>,
    /// How to shrink the body.
    pub compression: Option<Compression>,
    /// Checked against the message's headers schema. Of two with one name, the later counts.
    pub headers: Vec<(String, HeaderValue)>,
}

impl PublishOptions {
    /// Adds a header: text, a number, a boolean or any other JSON value.
    #[must_use]
    pub fn header(mut self, name: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.headers.push((name.into(), headers::value_from_json(&value.into())));
        self
    }

    /// These options, with `defaults` for whatever they leave open.
    pub(crate) fn or(self, defaults: Self) -> Self {
        Self {
            // A body that is encoded already is not compressed, and the other way round.
            compression: self.compression.or(defaults.compression.filter(|_| self.content_encoding.is_none())),
            content_encoding: self
                .content_encoding
                .or(defaults.content_encoding.filter(|_| self.compression.is_none())),
            message_id: self.message_id.or(defaults.message_id),
            correlation_id: self.correlation_id.or(defaults.correlation_id),
            reply_to: self.reply_to.or(defaults.reply_to),
            content_type: self.content_type.or(defaults.content_type),
            message_type: self.message_type.or(defaults.message_type),
            app_id: self.app_id.or(defaults.app_id),
            user_id: self.user_id.or(defaults.user_id),
            cluster_id: self.cluster_id.or(defaults.cluster_id),
            priority: self.priority.or(defaults.priority),
            expiration: self.expiration.or(defaults.expiration),
            timestamp: self.timestamp.or(defaults.timestamp),
            persistent: self.persistent.or(defaults.persistent),
            headers: defaults.headers.into_iter().chain(self.headers).collect(),
        }
    }
}

/// How to make a call.
#[derive(Debug, Clone, Default)]
pub struct CallOptions {
    /// How long to wait, if not the client's default. The request expires on the broker when the time is up.
    pub timeout: Option<Duration>,
    /// The request's properties. The call sets `reply_to`, `correlation_id` and `expiration` itself.
    pub properties: PublishOptions,
}

impl CallOptions {
    /// Options that differ from the defaults in their timeout.
    pub fn within(timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..Self::default() }
    }

    /// Adds a header to the request.
    #[must_use]
    pub fn header(self, name: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        Self { properties: self.properties.header(name, value), ..self }
    }
}
