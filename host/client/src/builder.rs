//! Sets a client up.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use leveret_contract::Contract;

use crate::intercept::Interceptors;
use crate::upkeep::Upkeep;
use crate::{
    BrokerOptions, Call, CallError, Client, DeclareError, Link, Next, Publish, PublishError, PublishOptions, Sender,
};

/// The settings of a [`Client`], or of a generated client `C` around one.
#[must_use]
pub struct Builder<C = Client> {
    pub(crate) contract: Arc<Contract>,
    pub(crate) defaults: PublishOptions,
    pub(crate) call_timeout: Duration,
    pub(crate) interceptors: Interceptors,
    name: String,
    waits_for_broker: bool,
    client: PhantomData<fn() -> C>,
}

impl<C: From<Client>> Builder<C> {
    /// The defaults for a client of this contract.
    pub fn new(contract: Arc<Contract>) -> Self {
        Self {
            name: format!("leveret {} client", contract.name),
            contract,
            defaults: PublishOptions::default(),
            call_timeout: Duration::from_secs(30),
            interceptors: Interceptors::default(),
            waits_for_broker: true,
            client: PhantomData,
        }
    }

    /// What the broker calls it in its list of connections.
    pub fn connection_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Properties for every message that does not set its own. Requests take all but those that a call sets.
    pub fn defaults(self, defaults: PublishOptions) -> Self {
        Self { defaults, ..self }
    }

    /// How long a call waits if it does not say. It is 30 seconds otherwise.
    pub fn call_timeout(self, call_timeout: Duration) -> Self {
        Self { call_timeout, ..self }
    }

    /// Makes [`Self::connect`] try each URL once, where it would keep trying until the connect timeout.
    pub fn fail_fast(self) -> Self {
        Self { waits_for_broker: false, ..self }
    }

    /// Runs code around every publish, inside the interceptors added before it.
    pub fn intercept_publish<F>(mut self, interceptor: impl Fn(Publish, Next) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<(), PublishError>> + Send + 'static,
    {
        self.interceptors.publish.push(Arc::new(move |publish, next| Box::pin(interceptor(publish, next))));
        self
    }

    /// Runs code around every call, inside the interceptors added before it.
    pub fn intercept_call<F>(mut self, interceptor: impl Fn(Call, Next) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<u8>, CallError>> + Send + 'static,
    {
        self.interceptors.call.push(Arc::new(move |call, next| Box::pin(interceptor(call, next))));
        self
    }

    /// Connects, and declares the contract's topology.
    pub async fn connect(self, broker: BrokerOptions) -> Result<C, DeclareError> {
        let patience = if self.waits_for_broker { broker.connect_timeout } else { Duration::ZERO };
        let link = Arc::new(Link::new(broker, &self.name));
        let upkeep = Upkeep::new(link.clone(), self.contract.topology());
        upkeep.declare_within(patience).await?;
        Ok(Client::assemble(self, Arc::new(Sender::new(link)), Some(upkeep)).into())
    }

    /// A client on a sender whose owner looks after the topology.
    pub fn over(self, sender: Arc<Sender>) -> C {
        Client::assemble(self, sender, None).into()
    }
}
