//! A contract and a config put together: which component gets which of a queue's messages.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use leveret_client::Client;
use leveret_contract::{Contract, Dispatch, Queue, Rpc};

use crate::config::ConsumerOptions;
use crate::extensions::Attached;
use crate::service::{Service, Version};
use crate::stats::Stats;
use crate::{DeployError, Loader};

/// One consumer or RPC, and the component that serves it.
pub struct Endpoint {
    pub(crate) name: String,
    pub(crate) queue: String,
    pub(crate) message: Arc<leveret_contract::Message>,
    pub(crate) rpc: Option<Rpc>,
    pub(crate) contract: Arc<Contract>,
    pub(crate) service: Arc<Service>,
    pub(crate) attached: Arc<Attached>,
    pub(crate) stats: Arc<Stats>,
    pub(crate) body_limit: usize,
    /// For the handler's own calls. There is none without a broker.
    pub(crate) client: Option<Arc<Client>>,
}

/// One queue, and who gets its messages.
pub(crate) struct Route {
    pub(crate) queue: Queue,
    pub(crate) contract: Arc<Contract>,
    pub(crate) consumer: ConsumerOptions,
    /// For messages that match no consumer.
    pub(crate) unmatched: Arc<Stats>,
    dispatch: Dispatch,
    /// Never empty.
    endpoints: IndexMap<String, Arc<Endpoint>>,
}

/// Everything that a config serves. A reload makes a new one.
pub(crate) struct Deployment {
    pub(crate) loader: Arc<Loader>,
    pub(crate) services: IndexMap<String, Arc<Service>>,
    pub(crate) endpoints: IndexMap<String, Arc<Endpoint>>,
    pub(crate) routes: IndexMap<String, Arc<Route>>,
}

impl Endpoint {
    /// The consumer or RPC, as the contract names it.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl Route {
    pub(crate) fn select(&self, routing_key: &str) -> Option<&Arc<Endpoint>> {
        self.endpoints.get(self.dispatch.select(routing_key)?)
    }

    /// The queues of the RPCs that its handlers may call.
    pub(crate) fn called_queues(&self) -> impl Iterator<Item = &str> {
        let rpcs = self.services().flat_map(|service| &service.running.sandbox.grants.call);
        rpcs.filter_map(|name| Some(self.contract.rpcs.get(name)?.queue.as_str()))
    }

    pub(crate) fn services(&self) -> impl Iterator<Item = &Service> {
        self.endpoints.values().map(|endpoint| &*endpoint.service)
    }
}

impl Deployment {
    /// Puts a version of each component to work. Counts and flow carry over from `earlier`.
    pub(crate) async fn new(
        loader: Arc<Loader>,
        versions: Vec<(String, Version)>,
        client: &Arc<Client>,
        earlier: Option<&Self>,
    ) -> Result<Self, DeployError> {
        let (mut services, mut endpoints) = (IndexMap::new(), IndexMap::new());
        let mut by_queue: HashMap<String, IndexMap<_, _>> = HashMap::new();
        for (name, version) in versions {
            for endpoint in loader.endpoints(&name, version, Some(client), earlier).await? {
                services.insert(name.clone(), endpoint.service.clone());
                by_queue.entry(endpoint.queue.clone()).or_default().insert(endpoint.name.clone(), endpoint.clone());
                endpoints.insert(endpoint.name.clone(), endpoint);
            }
        }
        let contract = &loader.contract;
        let routes = contract.queues.iter().filter_map(|(name, queue)| {
            let endpoints = by_queue.remove(name)?;
            let route = Route {
                queue: queue.clone(),
                contract: contract.clone(),
                consumer: endpoints.first()?.1.service.running.consumer.clone(),
                unmatched: earlier
                    .and_then(|earlier| earlier.routes.get(name))
                    .map(|route| route.unmatched.clone())
                    .unwrap_or_default(),
                dispatch: contract.dispatch(name),
                endpoints,
            };
            Some((name.clone(), Arc::new(route)))
        });
        let routes = routes.collect();
        Ok(Self { loader, services, endpoints, routes })
    }
}

impl Loader {
    /// Loads and warms only the component that serves `handler`, from its own file. Its calls go through `client`.
    pub async fn endpoint(&self, handler: &str, client: Option<&Arc<Client>>) -> Result<Arc<Endpoint>, DeployError> {
        let unserved = || DeployError::Unserved(handler.into());
        let mut components = self.config.components.iter();
        let (name, _) =
            components.find(|(_, config)| config.handles.iter().any(|name| name == handler)).ok_or_else(unserved)?;
        let version = self.version(name, self.compile(name).await?).await?;
        let endpoints = self.endpoints(name, version, client, None).await?;
        endpoints.into_iter().find(|endpoint| endpoint.name == handler).ok_or_else(unserved)
    }

    /// An endpoint for each handler that a component serves.
    async fn endpoints(
        &self,
        name: &str,
        version: Version,
        client: Option<&Arc<Client>>,
        earlier: Option<&Deployment>,
    ) -> Result<Vec<Arc<Endpoint>>, DeployError> {
        let config = self.component(name)?;
        let predecessor = earlier.and_then(|earlier| earlier.services.get(name));
        let service =
            Arc::new(Service::new(name, config.running.get()?.clone(), version, predecessor.map(Arc::as_ref)));
        let attached = self.extensions.attach(config).await?;
        let stats_of = |handler: &str| Some(earlier?.endpoints.get(handler)?.stats.clone());
        let endpoints = config.handles.iter().filter_map(|name| self.contract.handler(name)).map(|handler| Endpoint {
            name: handler.name().into(),
            queue: handler.queue().into(),
            message: handler.message().clone(),
            rpc: self.contract.rpcs.get(handler.name()).cloned(),
            contract: self.contract.clone(),
            service: service.clone(),
            attached: attached.clone(),
            stats: stats_of(handler.name()).unwrap_or_default(),
            body_limit: self.config.host.or_defaults().body,
            client: client.cloned(),
        });
        Ok(endpoints.map(Arc::new).collect())
    }
}
