//! Where messages go: through exchanges to queues, and from a queue to its handlers.

mod dispatch;
pub(crate) mod pattern;
mod router;
mod samples;

pub use self::dispatch::Dispatch;
pub(crate) use self::router::{Headers, Router};
pub(crate) use self::samples::Samples;
