//! One version of a component, checked against a contract and ready to be called.

use std::collections::HashMap;
use std::sync::Arc;

use leveret_contract::Contract;
use tokio::sync::{Semaphore, SemaphorePermit};
use wasmtime::component::ComponentExportIndex;
use wasmtime::component::types::{ComponentFunc, ComponentItem};

use crate::handler::{Arguments, Call, Plan, room_for};
use crate::pool::Pool;
use crate::{Compiled, Input, Invocation, Outcome, Runtime, Settings, Worn, capabilities};

/// Why a file cannot serve as a component.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum LoadError {
    /// It is some other kind of file.
    #[error("it is not a WebAssembly file; name the .wasm file that the build made")]
    NotWasm,
    /// It was built for the wrong target.
    #[error("it is a core WebAssembly module, not a component; build it with `leveret build`, or for wasm32-wasip2")]
    CoreModule,
    /// It is damaged or cut short.
    #[error("it is not a valid component: {0}; build or copy it again")]
    Malformed(String),
    /// Its types and the contract's differ.
    #[error("it does not fit the contract; rebuild it with `leveret build`:\n  {}", .0.join("\n  "))]
    Incompatible(Vec<String>),
    /// It is listed as middleware, and was built as something else.
    #[error("it is not middleware: {0}; build it for the world that `leveret wit --middleware` writes")]
    NotMiddleware(String),
    /// It imports something that the host does not have.
    #[error("it needs something that this host does not offer: {0}")]
    Unlinkable(String),
    /// Its first instance failed.
    #[error("it cannot start: {0}")]
    Start(String),
    /// The fault is not the component's.
    #[error("{0}")]
    Host(String),
}

impl LoadError {
    pub(crate) fn host(error: impl std::fmt::Display) -> Self {
        Self::Host(format!("{error:#}"))
    }

    pub(crate) fn unlinkable(error: wasmtime::Error) -> Self {
        Self::Unlinkable(format!("{error:#}"))
    }
}

/// A loaded component. Dropping it gives back its code and its instances.
pub struct Component {
    plans: HashMap<String, Plan>,
    pool: Arc<Pool>,
    /// The host's memory for the arguments of running calls, in MiB.
    room: Semaphore,
}

impl Component {
    /// Checks `compiled` against the contract, for these handlers and grants. No guest code runs.
    pub fn load(
        runtime: &Arc<Runtime>,
        compiled: &Compiled,
        contract: &Contract,
        handlers: &[String],
        settings: Settings,
    ) -> Result<Self, LoadError> {
        let (model, code) = (contract.types(), &compiled.code);
        let (mut plans, mut exports, mut misfits) = (HashMap::new(), Vec::new(), Vec::new());
        for handler in handlers.iter().filter_map(|name| contract.handler(name)) {
            let interface = format!("contract:{}/{}", model.package(), model.handler_interface(handler.name()));
            let planned = find_export(runtime, code, &interface, "handle")
                .and_then(|(function, export)| Ok((Plan::new(model, handler, &function, exports.len())?, export)));
            match planned {
                Ok((plan, export)) => {
                    plans.insert(handler.name().to_owned(), plan);
                    exports.push(export);
                }
                Err(misfit) => misfits.push(format!("handler `{}`: {misfit}", handler.name())),
            }
        }

        let mut linker = runtime.linker.clone();
        misfits.extend(
            capabilities::link_contract(&mut linker, code, contract, &settings.grants).map_err(LoadError::host)?,
        );
        if !misfits.is_empty() {
            return Err(LoadError::Incompatible(misfits));
        }
        let linked = linker.instantiate_pre(code).map_err(LoadError::unlinkable)?;
        let pool = Pool::new(runtime.clone(), settings, linked, exports)?;
        Ok(Self { plans, room: Semaphore::new(room_for(pool.memory()) >> 20), pool })
    }

    /// How many instances it has now, busy or idle.
    pub fn instances(&self) -> usize {
        self.pool.instances()
    }

    /// Starts one instance, which shows that the component can start and spares the first message the wait.
    pub async fn warm(&self) -> Result<(), LoadError> {
        self.pool.warm().await
    }

    /// Runs the invocation's handler. The caller bounds how many calls run at once.
    pub async fn call(&self, input: &Input<'_>, invocation: &Arc<dyn Invocation>) -> Result<Outcome, Worn> {
        let Some(plan) = self.plans.get(invocation.handler()) else {
            return Ok(Outcome::Retryable(format!("the component was not loaded for `{}`", invocation.handler())));
        };
        let (arguments, size, _room) = match self.arguments(plan, input).await {
            Ok(arguments) => arguments,
            Err(cause) => return Ok(Outcome::InvalidInput(cause)),
        };
        let call = Call { plan, arguments };
        let outcome = self.pool.run(&call, invocation).await;
        plan.recycle(call.arguments, size);
        outcome
    }

    /// Large arguments share the component's room, and wait for it before they take an instance or any time.
    async fn arguments<'a>(
        &self,
        plan: &Plan,
        input: &Input<'a>,
    ) -> Result<(Arguments<'a>, usize, Option<SemaphorePermit<'_>>), String> {
        let room = room_for(self.pool.memory());
        let (arguments, size) = plan.arguments(input, room)?;
        let megabytes = u32::try_from(size >> 20).unwrap_or(u32::MAX);
        if megabytes == 0 {
            return Ok((arguments, size, None));
        }
        if let Ok(taken) = self.room.try_acquire_many(megabytes) {
            return Ok((arguments, size, Some(taken)));
        }
        drop(arguments);
        let taken = self.room.acquire_many(megabytes).await.ok();
        Ok((plan.arguments(input, room)?.0, size, taken))
    }
}

pub(crate) fn find_export(
    runtime: &Runtime,
    code: &wasmtime::component::Component,
    interface: &str,
    name: &str,
) -> Result<(ComponentFunc, ComponentExportIndex), String> {
    let Some(exported) = code.get_export_index(None, interface) else {
        let component = code.component_type();
        let others: Vec<_> =
            component.exports(&runtime.engine).map(|(name, _)| name).filter(|name| name.contains(':')).collect();
        let others = if others.is_empty() { "no interface".into() } else { others.join(", ") };
        return Err(format!("it does not export {interface}; it exports {others}"));
    };
    match code.get_export(Some(&exported), name) {
        Some((ComponentItem::ComponentFunc(function), export)) => Ok((function, export)),
        _ => Err(format!("{interface} has no function `{name}`")),
    }
}
