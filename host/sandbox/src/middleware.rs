//! A component that exports `leveret:host/hooks`, and so runs around the handlers of any contract.

use std::sync::Arc;

use crate::bindings::chain::{self, Answer};
use crate::component::find_export;
use crate::instance::Instance;
use crate::pool::{Job, Pool};
use crate::{Compiled, DeclaredError, Invocation, LoadError, Outcome, Runtime, Settings, Worn};

const HOOKS: &str = "leveret:host/hooks@0.1.0";

type Returned = (Option<Answer>,);

/// Loaded middleware.
///
/// No instance is held between [`Self::before`] and [`Self::after`]. If one were, it could hold the memory
/// that the handler waits for, and a slow handler would need as many instances of each as it has calls.
pub struct Middleware {
    name: String,
    pool: Arc<Pool>,
}

impl Middleware {
    /// Checks that `compiled` is middleware. No guest code runs.
    pub fn load(runtime: &Arc<Runtime>, compiled: &Compiled, settings: Settings) -> Result<Self, LoadError> {
        let find = |name| find_export(runtime, &compiled.code, HOOKS, name).map_err(LoadError::NotMiddleware);
        let ((before, before_export), (after, after_export)) = (find("before")?, find("after")?);
        let linked = runtime.linker.instantiate_pre(&compiled.code).map_err(LoadError::unlinkable)?;
        let types = linked.instance_type();
        before
            .typecheck::<(), Returned>(&types)
            .and_then(|()| after.typecheck::<(&chain::Outcome,), Returned>(&types))
            .map_err(|error| LoadError::NotMiddleware(format!("{error:#}")))?;
        let name = settings.name.clone();
        Ok(Self { name, pool: Pool::new(runtime.clone(), settings, linked, vec![before_export, after_export])? })
    }

    /// Its name in the config.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Starts one instance, which shows that it can start.
    pub async fn warm(&self) -> Result<(), LoadError> {
        self.pool.warm().await
    }

    /// Its answer or its failure, or `None` if the message is to go on.
    pub async fn before(&self, invocation: &Arc<dyn Invocation>) -> Result<Option<Outcome>, Worn> {
        self.pool.run(&Hook::Before, invocation).await
    }

    /// Its answer or its failure, or `None` if `outcome` stands.
    pub async fn after(&self, outcome: Outcome, invocation: &Arc<dyn Invocation>) -> Result<Option<Outcome>, Worn> {
        self.pool.run(&Hook::After(outcome.into()), invocation).await
    }
}

enum Hook {
    Before,
    After(chain::Outcome),
}

impl Job for Hook {
    type Output = Option<Outcome>;

    async fn run(&self, Instance { store, functions }: &mut Instance) -> wasmtime::Result<Option<Outcome>> {
        let (answer,): Returned = match self {
            Self::Before => functions[0].typed(&*store)?.call_async(&mut *store, ()).await?,
            Self::After(outcome) => functions[1].typed(&*store)?.call_async(&mut *store, (outcome,)).await?,
        };
        Ok(answer.map(|answer| store.data_mut().accept(answer.into())).transpose()?)
    }
}

impl From<Answer> for Outcome {
    fn from(answer: Answer) -> Self {
        match answer {
            Answer::Handled(response) => Self::Ok(response),
            Answer::RpcError(chain::DeclaredError { code, message, data }) => {
                Self::RpcError(DeclaredError { code, message, data: data.map(String::into_bytes) })
            }
            Answer::Retryable(reason) => Self::Retryable(reason),
            Answer::NonRetryable(reason) => Self::NonRetryable(reason),
        }
    }
}

impl From<Outcome> for chain::Outcome {
    fn from(outcome: Outcome) -> Self {
        match outcome {
            Outcome::Ok(response) => Self::Handled(response),
            Outcome::RpcError(DeclaredError { code, message, data }) => {
                let data = data.map(|json| String::from_utf8_lossy(&json).into_owned());
                Self::RpcError(chain::DeclaredError { code, message, data })
            }
            Outcome::Retryable(reason) => Self::Retryable(reason),
            Outcome::NonRetryable(reason) => Self::NonRetryable(reason),
            Outcome::InvalidInput(reason) | Outcome::InvalidOutput(reason) => Self::Invalid(reason),
            Outcome::Trap(reason) => Self::Trap(reason),
            Outcome::Timeout(reason) => Self::Timeout(reason),
        }
    }
}
