//! Code that runs around every publish or call: the first added is outermost, and validation is inside them all.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;

use crate::{CallError, CallOptions, Client, PublishError, PublishOptions};

/// A publish on its way through the interceptors. Its options hold the client's defaults and a message id.
#[derive(Debug, Clone)]
pub struct Publish {
    /// Its name in the contract.
    pub publisher: String,
    /// Not yet validated or compressed.
    pub body: Bytes,
    /// Its properties and headers.
    pub options: PublishOptions,
}

/// A call on its way through the interceptors. Its options hold the client's defaults and a message id.
#[derive(Debug, Clone)]
pub struct Call {
    /// Its name in the contract.
    pub rpc: String,
    /// The request, not yet validated.
    pub body: Bytes,
    /// Its timeout, properties and headers.
    pub options: CallOptions,
}

type Interceptor<M, R> = Arc<dyn Fn(M, Next) -> BoxFuture<'static, R> + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Interceptors {
    pub(crate) publish: Vec<Interceptor<Publish, Result<(), PublishError>>>,
    pub(crate) call: Vec<Interceptor<Call, Result<Vec<u8>, CallError>>>,
}

/// The interceptors that remain, and then the client itself. It may be used more than once, or not at all.
#[derive(Debug, Clone)]
pub struct Next {
    client: Client,
    position: usize,
}

impl Next {
    pub(crate) fn first(client: &Client) -> Self {
        Self { client: client.clone(), position: 0 }
    }

    fn following(&self) -> Self {
        Self { client: self.client.clone(), position: self.position + 1 }
    }

    /// Goes on with a publish.
    pub async fn publish(&self, publish: Publish) -> Result<(), PublishError> {
        match self.client.interceptors().publish.get(self.position) {
            Some(interceptor) => interceptor(publish, self.following()).await,
            #[cfg(feature = "opentelemetry")]
            None if crate::trace::is_enabled() => Box::pin(crate::trace::publish(&self.client, publish)).await,
            None => self.client.send_publish(publish).await,
        }
    }

    /// Goes on with a call.
    pub async fn call(&self, call: Call) -> Result<Vec<u8>, CallError> {
        match self.client.interceptors().call.get(self.position) {
            Some(interceptor) => interceptor(call, self.following()).await,
            #[cfg(feature = "opentelemetry")]
            None if crate::trace::is_enabled() => Box::pin(crate::trace::call(&self.client, call)).await,
            None => self.client.send_call(call).await,
        }
    }
}
