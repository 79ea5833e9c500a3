//! Runs dead letters through the local components as a replay would bring them. Nothing is sent or removed.

use std::collections::HashMap;
use std::sync::Arc;

use futures_util::{StreamExt, stream};
use leveret_client::{Client, Link, Sender};

use super::{Census, DeadLetters, DlqError, Left, Reader, Scan, roles};
use crate::{DeployError, Effects, Endpoint, FailureKind, Loader, Message, Outcome};

const CONCURRENCY: usize = 16;

/// What a replay would come to, on its first attempt at each message.
#[derive(Debug, Default)]
pub struct Prediction {
    /// How many would be handled.
    pub passing: usize,
    /// How many messages those would publish.
    pub publishes: usize,
    /// Those that would fail, by their new outcome.
    pub failing: Census,
    /// Those that no local component could run.
    pub not_run: Census,
}

impl DeadLetters {
    /// Tries the chosen messages. `prediction` is kept up to date, so it holds after an error.
    pub async fn dry_run(
        &self,
        scan: &Scan<'_>,
        loader: Loader,
        effects: Effects,
        prediction: &mut Prediction,
    ) -> Result<(), DlqError> {
        let loader = loader.with_effects(effects);
        let sender = Arc::new(Sender::new(Arc::new(Link::new(self.link.options().clone(), "leveret dlq dry run"))));
        let client = (effects != Effects::None).then(|| Arc::new(Client::over(self.contract.clone(), sender)));
        let (handled, mut dispatches) = (roles::handled_queues(&self.contract), HashMap::new());
        let mut endpoints: HashMap<String, Option<Arc<Endpoint>>> = HashMap::new();

        let mut reader = Reader::open(self, scan).await?;
        reader.most = 32 * CONCURRENCY;
        let trying = reader.each_batch(async |letters, _| {
            let mut runs = Vec::new();
            for (letter, queue) in self.route(&letters, scan, &mut prediction.not_run) {
                let dispatch =
                    handled.get(queue).map(|&it| dispatches.entry(it).or_insert_with(|| self.contract.dispatch(it)));
                let endpoint = match dispatch.and_then(|dispatch| dispatch.select(&letter.routing_key)) {
                    None if handled.contains(queue) => {
                        let (kind, why) = (FailureKind::InvalidMessage.name(), "no consumer takes its routing key");
                        prediction.failing.add(Some(queue), kind, why, letter.failed_at);
                        continue;
                    }
                    None => None,
                    Some(handler) if let Some(known) = endpoints.get(handler) => known.clone(),
                    Some(handler) => {
                        let loaded = match loader.endpoint(handler, client.as_ref()).await {
                            Err(DeployError::Unserved(_)) => None,
                            loaded => Some(loaded.map_err(Box::new)?),
                        };
                        endpoints.entry(handler.into()).or_insert(loaded).clone()
                    }
                };
                match endpoint {
                    Some(endpoint) => runs.push((letter, queue, endpoint)),
                    None => {
                        let why = "no component in this config handles them";
                        prediction.not_run.add(Some(queue), Left::Foreign.name(), why, letter.failed_at);
                    }
                }
            }
            let outcomes = stream::iter(runs).map(async |(letter, queue, endpoint)| {
                let copy = letter.fresh_copy(queue, "dry-run");
                let message = Message::made_up(&letter.exchange, &letter.routing_key, copy.properties, copy.body, 1);
                (letter, queue, endpoint.handle(&Arc::new(message)).await)
            });
            let mut outcomes = std::pin::pin!(outcomes.buffer_unordered(CONCURRENCY).take_until(scan.stop.cancelled()));
            while let Some((letter, queue, outcome)) = outcomes.next().await {
                match outcome {
                    Outcome::Handled { published, .. } => {
                        prediction.passing += 1;
                        prediction.publishes += published.len();
                    }
                    Outcome::Failed(failure) => {
                        prediction.failing.add(Some(queue), failure.kind.name(), &failure.reason, letter.failed_at);
                    }
                }
            }
            Ok(())
        });
        trying.await
    }
}
