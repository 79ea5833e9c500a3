//! Gathers a worker's [`Status`].

use std::time::Duration;

use crate::deployment::Deployment;
use crate::service::Service;
use crate::status::{ComponentStatus, QueueStatus, Status};
use crate::supervisor::Supervisor;

/// A status is wanted most when the broker is in trouble, so it does not wait for one.
const DEPTH_PATIENCE: Duration = Duration::from_secs(2);

impl Supervisor {
    /// Everything that is known without asking the broker.
    pub(crate) fn status(&self) -> Status {
        let (deployment, health) = (self.deployment(), &self.shared.health);
        let queue = |name: &String| QueueStatus {
            name: name.clone(),
            messages: None,
            consumers: None,
            unmatched: deployment.routes.get(name).map_or(0, |route| route.unmatched.dead_letters().values().sum()),
        };
        // They all share one.
        let client = deployment.endpoints.values().find_map(|endpoint| endpoint.client.as_ref());
        Status {
            contract: deployment.loader.contract.name.clone(),
            pid: std::process::id(),
            not_ready: health.readiness().err(),
            reconnects: health.reconnects(),
            late_replies: client.map_or(0, |client| client.late_replies()),
            components: deployment.services.values().map(|service| component(service, &deployment)).collect(),
            queues: deployment.loader.contract.topology().queues.iter().map(|declared| queue(&declared.name)).collect(),
        }
    }

    pub(super) async fn status_with_depths(&self) -> Status {
        let mut status = self.status();
        let _ = tokio::time::timeout(DEPTH_PATIENCE, self.fill_in_depths(&mut status.queues)).await;
        status
    }

    async fn fill_in_depths(&self, queues: &mut [QueueStatus]) -> Option<()> {
        let connection = self.shared.link.connection().await.ok()?;
        let mut channel = connection.create_channel().await.ok()?;
        for queue in queues {
            match crate::inspect::queue(&channel, &queue.name).await {
                Ok(Some(found)) => {
                    (queue.messages, queue.consumers) = (Some(found.message_count()), Some(found.consumer_count()))
                }
                Ok(None) | Err(_) => channel = connection.create_channel().await.ok()?,
            }
        }
        Some(())
    }
}

fn component(service: &Service, deployment: &Deployment) -> ComponentStatus {
    let lineup = service.lineup();
    let endpoints = deployment.endpoints.values().filter(|endpoint| endpoint.service.name == service.name);
    let handlers: Vec<_> = endpoints.map(|endpoint| endpoint.stats.status(&endpoint.name, &endpoint.queue)).collect();
    let versions = lineup.canary.iter().map(|canary| &canary.version).chain([&lineup.stable]);
    let instances = versions.map(|version| version.component.instances() as u64).sum();
    ComponentStatus {
        name: service.name.clone(),
        digest: lineup.stable.digest().to_string(),
        since: humantime::format_rfc3339_seconds(lineup.since).to_string(),
        canary: lineup.canary.map(|canary| canary.status()),
        flow: service.flow.gate(),
        in_flight: handlers.iter().map(|handler| handler.in_flight).sum(),
        instances,
        swaps: *service.swaps.lock(),
        handlers,
    }
}
