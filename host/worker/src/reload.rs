//! Applies a changed contract and config to a running worker, whole or not at all.

use std::collections::HashMap;

use leveret_client::Declarer;
use leveret_contract::Topology;

use crate::StartError;
use crate::config::Config;
use crate::supervisor::{Staged, Supervisor};

impl Supervisor {
    pub(crate) async fn reload(&self) -> Result<String, String> {
        let _changing = self.changing.lock().await;
        match self.try_reload().await {
            Ok(()) => {
                tracing::info!("reloaded");
                Ok("reloaded".into())
            }
            Err(error) => {
                tracing::error!(reason = %error, "reload refused");
                Err(format!("the reload was refused, and the host runs on as before:\n{error}"))
            }
        }
    }

    async fn try_reload(&self) -> Result<(), StartError> {
        let earlier = self.deployment();
        let launch = self.launch.clone();
        let read = tokio::task::spawn_blocking(move || launch.read()).await;
        let (config, contract) = read.map_err(|panic| StartError::Unreloadable(vec![panic.to_string()]))??;
        let topology = contract.topology();
        let mut obstacles = self.needs_restart(&earlier.loader.config, &config)?;
        obstacles.extend(needs_migration(&earlier.loader.contract.topology(), &topology));
        if !obstacles.is_empty() {
            return Err(StartError::Unreloadable(obstacles));
        }

        let staged =
            Staged::load(earlier.loader.reconfigured(&config, &contract)?, &self.store, &self.sender, Some(&earlier))
                .await?;
        let consumed = staged.deployment.routes.keys().map(String::as_str).collect();
        // Exchanges and queues first and alone: if the broker refuses one, no new binding has begun to route.
        let unbound =
            Declarer::new(self.shared.link.clone(), Topology { bindings: Vec::new(), ..topology.clone() }, &consumed);
        let whole = Declarer::new(self.shared.link.clone(), topology, &consumed);
        unbound.declare().await?;
        whole.declare().await?;
        self.install(staged).await?;
        self.shared.declarer.adopt(whole);
        Ok(())
    }

    fn needs_restart(&self, old: &Config, new: &Config) -> Result<Vec<String>, StartError> {
        let (old_host, new_host) = (old.host.get()?, new.host.get()?);
        let changed = [
            ("[broker]", *self.shared.link.options() != new.broker.options(&self.launch.urls)?),
            ("[admin]", old.admin.get()? != new.admin.get()?),
            ("`state`", old.state != new.state),
            ("`cache`", old_host.cache != new_host.cache),
            ("`limits.guest_memory`", old_host.guest_memory != new_host.guest_memory),
        ];
        Ok(changed
            .into_iter()
            .filter(|(_, changed)| *changed)
            .map(|(what, _)| format!("a change to {what} needs a restart"))
            .collect())
    }
}

/// The broker cannot change an exchange or a queue that exists.
fn needs_migration(old: &Topology, new: &Topology) -> Vec<String> {
    let exchanges: HashMap<_, _> = old.exchanges.iter().map(|exchange| (&exchange.name, exchange)).collect();
    let queues: HashMap<_, _> = old.queues.iter().map(|queue| (&queue.name, queue)).collect();
    let exchanges = new
        .exchanges
        .iter()
        .filter(|new| exchanges.get(&new.name).is_some_and(|old| !old.external && !new.external && old != new));
    let queues = new
        .queues
        .iter()
        .filter(|new| queues.get(&new.name).is_some_and(|old| !old.external && !new.external && old != new));
    let changed =
        exchanges.map(|exchange| ("exchange", &exchange.name)).chain(queues.map(|queue| ("queue", &queue.name)));
    changed
        .map(|(kind, name)| {
            format!("the change to {kind} `{name}` needs a migration; `leveret topology plan` gives the steps")
        })
        .collect()
}
