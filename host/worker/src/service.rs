//! A configured component at work: its code, and the bound on its calls.

use std::sync::Arc;

use leveret_sandbox::{Component, Input, Invocation, Outcome};
use tokio::sync::Semaphore;

use crate::config::Running;

pub(crate) struct Service {
    pub(crate) running: Running,
    /// One for each call that may run at once, over all of the component's queues.
    pub(crate) turns: Arc<Semaphore>,
    component: Component,
}

impl Service {
    pub(crate) fn new(running: Running, component: Component) -> Self {
        Self { turns: Arc::new(Semaphore::new(running.concurrency.into())), running, component }
    }

    pub(crate) async fn call(&self, input: &Input<'_>, invocation: &Arc<dyn Invocation>) -> Outcome {
        self.component.call(input, invocation).await
    }
}
