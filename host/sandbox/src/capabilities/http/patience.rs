//! A guest's `between-bytes-timeout`.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Frame};
use tokio::time::Sleep;
use wasmtime_wasi_http::{Error, WasiBody};

/// Makes a response's body fail once the server has been silent for `patience`.
pub(super) fn limit(body: WasiBody, patience: Option<Duration>) -> WasiBody {
    match patience {
        Some(patience) => Impatient { body, patience, silence: None }.boxed_unsync(),
        None => body,
    }
}

struct Impatient {
    body: WasiBody,
    patience: Duration,
    /// Runs only while the guest waits, so that its own slowness does not count.
    silence: Option<Pin<Box<Sleep>>>,
}

impl Body for Impatient {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Result<Frame<Bytes>, Error>>> {
        let Self { body, patience, silence } = self.get_mut();
        if let Poll::Ready(frame) = Pin::new(body).poll_frame(context) {
            *silence = None;
            return Poll::Ready(frame);
        }
        ready!(silence.get_or_insert_with(|| Box::pin(tokio::time::sleep(*patience))).as_mut().poll(context));
        Poll::Ready(Some(Err(Error::ConnectionReadTimeout)))
    }
}
