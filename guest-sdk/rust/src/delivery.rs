//! The message being handled. Each function asks the host, so a handler pays only for what it reads.

use crate::HeaderValue;
#[cfg(target_arch = "wasm32")]
use crate::bindings::leveret::host::delivery as host;
#[cfg(not(target_arch = "wasm32"))]
use crate::testing;

macro_rules! properties {
    ($($(#[$doc:meta])* $name:ident: $type:ty = $default:expr,)*) => {
        $(
            $(#[$doc])*
            pub fn $name() -> $type {
                #[cfg(target_arch = "wasm32")]
                return host::$name();
                #[cfg(not(target_arch = "wasm32"))]
                return testing::with(|host| host.delivery.$name.clone());
            }
        )*

        /// What [`crate::delivery`] reports in a test.
        #[cfg(not(target_arch = "wasm32"))]
        #[derive(Debug, Clone, PartialEq)]
        pub struct Delivery {
            $($(#[$doc])* pub $name: $type,)*
            /// What middleware has set.
            pub context: Vec<(String, String)>,
        }

        #[cfg(not(target_arch = "wasm32"))]
        impl Default for Delivery {
            fn default() -> Self {
                Self { $($name: $default,)* context: Vec::new() }
            }
        }
    };
}

properties! {
    /// 1 on the first run.
    attempt: u32 = 1,
    /// The consumer or RPC that the message is for, as the contract names it.
    handler: String = String::new(),
    /// The queue that the message came from.
    queue: String = String::new(),
    /// The exchange that the message was first published to, also after a retry.
    exchange: String = String::new(),
    /// The key that the message was first published with, also after a retry.
    routing_key: String = String::new(),
    /// Whether the broker has delivered this message before without getting an answer.
    redelivered: bool = false,
    /// The AMQP `message-id` property.
    message_id: Option<String> = None,
    /// The AMQP `correlation-id` property.
    correlation_id: Option<String> = None,
    /// The AMQP `reply-to` property.
    reply_to: Option<String> = None,
    /// The AMQP `content-type` property.
    content_type: Option<String> = None,
    /// The AMQP `content-encoding` property.
    content_encoding: Option<String> = None,
    /// The AMQP `type` property.
    message_type: Option<String> = None,
    /// The AMQP `app-id` property.
    app_id: Option<String> = None,
    /// The user that first published the message, if it said so. The broker vouches for it on the first run only.
    user_id: Option<String> = None,
    /// The AMQP `priority` property.
    priority: Option<u8> = None,
    /// Seconds since the Unix epoch.
    timestamp: Option<u64> = None,
    /// The AMQP `expiration` property.
    expiration_ms: Option<u64> = None,
    /// Whether the broker keeps the message on disk.
    persistent: bool = true,
    /// Every header, the broker's included. A table or an array comes as JSON text.
    headers: Vec<(String, HeaderValue)> = Vec::new(),
    /// The body as it was published, after decompression.
    body: Vec<u8> = Vec::new(),
}

/// One header, as in [`headers`].
pub fn header(name: &str) -> Option<HeaderValue> {
    #[cfg(target_arch = "wasm32")]
    return host::header(name);
    #[cfg(not(target_arch = "wasm32"))]
    return testing::with(|host| find(&host.delivery.headers, name));
}

/// A value that middleware has set for this message.
pub fn context(key: &str) -> Option<String> {
    #[cfg(target_arch = "wasm32")]
    return host::context(key);
    #[cfg(not(target_arch = "wasm32"))]
    return testing::with(|host| find(&host.delivery.context, key));
}

#[cfg(not(target_arch = "wasm32"))]
fn find<T: Clone>(entries: &[(String, T)], name: &str) -> Option<T> {
    entries.iter().find(|(key, _)| key == name).map(|(_, value)| value.clone())
}
