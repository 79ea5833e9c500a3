//! A configured component at work: its code, and the bound on its calls.

use std::sync::Arc;

use leveret_sandbox::Component;
use tokio::sync::Semaphore;

use crate::config::Running;
use crate::{Endpoint, Message, Outcome};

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
}

impl Endpoint {
    /// Runs the handler on a message. The caller bounds how many run at once.
    pub async fn handle(self: &Arc<Self>, message: &Arc<Message>) -> Outcome {
        self.run(&self.service.component, message).await
    }
}
