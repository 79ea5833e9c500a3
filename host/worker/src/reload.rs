//! Applies a changed contract and config to a running worker, whole or not at all.

use std::collections::HashMap;

use leveret_client::{DeclareError, Declarer};
use leveret_contract::{Destination, Topology};

use crate::config::Config;
use crate::supervisor::{Staged, Supervisor};
use crate::{Loader, StartError};

struct Reloaded {
    /// Of components' own files, which hold nothing else up.
    refusals: Vec<String>,
    /// The one step that has to come after the switch.
    late_bindings: Result<(), DeclareError>,
}

impl Supervisor {
    pub(crate) async fn reload(&self) -> Result<String, String> {
        let _changing = self.changing.lock().await;
        match self.try_reload().await {
            Ok(Reloaded { refusals, late_bindings }) => {
                tracing::info!("reloaded");
                let done = refusals.iter().fold("reloaded".to_owned(), |done, refusal| {
                    format!("{done}\nwarning: a file was refused, and the version before it stays: {refusal}")
                });
                late_bindings.map(|()| done).map_err(|error| {
                    tracing::error!(%error, "reloaded, but a new binding is missing");
                    format!("reloaded, but a new binding is missing; reload again once this is put right:\n{error}")
                })
            }
            Err(error) => {
                tracing::error!(reason = %error, "reload refused");
                Err(format!("the reload was refused, and the host runs on as before:\n{error}"))
            }
        }
    }

    async fn try_reload(&self) -> Result<Reloaded, StartError> {
        if self.stop.is_cancelled() {
            return Err(StartError::Unreloadable(vec!["the host is stopping".into()]));
        }
        let earlier = self.deployment();
        let launch = self.launch.clone();
        let read = tokio::task::spawn_blocking(move || launch.read()).await;
        let (config, contract) = read.map_err(|panic| StartError::Unreloadable(vec![panic.to_string()]))??;
        let (topology, earlier_topology) = (contract.topology(), earlier.loader.contract.topology());
        let mut obstacles = self.needs_restart(&earlier.loader, &config)?;
        obstacles.extend(needs_migration(&earlier_topology, &topology));
        if !obstacles.is_empty() {
            return Err(StartError::Unreloadable(obstacles));
        }

        let staged =
            Staged::load(earlier.loader.reconfigured(&config, &contract)?, &self.store, &self.sender, Some(&earlier))
                .await?;
        let consumed = staged.deployment.routes.keys().map(String::as_str).collect();
        let declarer =
            |bindings| Declarer::new(self.shared.link.clone(), Topology { bindings, ..topology.clone() }, &consumed);
        // A binding routes at once and cannot be taken back, so all else that the broker may refuse comes first.
        declarer(Vec::new()).declare().await?;
        let opened = self.subscribe(&staged).await?;
        // The old routes would dead-letter what a new binding brings to a queue that is being consumed.
        let (late, early) = topology.bindings.iter().cloned().partition(|binding| match &binding.destination {
            _ if earlier_topology.bindings.contains(binding) => false,
            Destination::Queue(queue) => earlier.routes.contains_key(queue),
            Destination::Exchange(_) => true,
        });
        declarer(early).declare().await?;

        let refusals = staged.refusals.iter().map(|(_, refusal)| refusal.to_string()).collect();
        let (whole, late) = (declarer(topology.bindings.clone()), (!Vec::is_empty(&late)).then(|| declarer(late)));
        self.install(staged, opened).await?;
        self.shared.declarer.adopt(whole);
        let late_bindings = match late {
            Some(late) => late.declare().await,
            None => Ok(()),
        };
        Ok(Reloaded { refusals, late_bindings })
    }

    fn needs_restart(&self, loader: &Loader, new: &Config) -> Result<Vec<String>, StartError> {
        let old = &loader.config;
        let (old_host, new_host) = (old.host.get()?, new.host.get()?);
        let changed = [
            ("[broker]", *self.shared.link.options() != new.broker.options(&self.launch.urls)?),
            ("[admin]", old.admin.get()? != new.admin.get()?),
            ("`state`", old.state != new.state),
            ("`cache`", old_host.cache != new_host.cache),
            ("`limits.guest_memory`", old_host.guest_memory != new_host.guest_memory),
            ("`concurrency` of this size, with `isolation = \"message\"` in use,", !loader.has_room_for(new)),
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
