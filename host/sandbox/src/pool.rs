//! A component's instances: made on demand, reused last in first out, and dropped after anything odd.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;
use wasmtime::Trap;
use wasmtime::component::{ComponentExportIndex, InstancePre, ResourceTableError};
use wasmtime_wasi::I32Exit;

use crate::budget::Evict;
use crate::capabilities::http::Gateway;
use crate::instance::{Instance, MAX_HANDLES, State};
use crate::limiter::OutOfMemory;
use crate::{Invocation, Isolation, LoadError, Outcome, Runtime, Settings, Worn};

const HOST_FAILURE_PAUSE: Duration = Duration::from_secs(1);

/// Work for one instance.
pub(crate) trait Job: Sync {
    /// It also stands for a trap or a timeout.
    type Output: From<Outcome> + Send;

    /// An error leaves the instance unusable.
    fn run(&self, instance: &mut Instance) -> impl Future<Output = wasmtime::Result<Self::Output>> + Send;
}

pub(crate) struct Pool {
    runtime: Arc<Runtime>,
    settings: Arc<Settings>,
    gateway: Arc<Gateway>,
    linked: InstancePre<State>,
    exports: Vec<ComponentExportIndex>,
    idle: Mutex<VecDeque<Box<Instance>>>,
}

enum Run<T> {
    Returned(T),
    Failed(Outcome),
    /// Out of memory or handles, which earlier messages may have used up.
    Exhausted(Outcome),
    /// The host could not map memory or open a granted folder, and no guest code ran.
    Unstarted(String),
}

impl Pool {
    /// Each instance's `functions` are `exports`, in order.
    pub(crate) fn new(
        runtime: Arc<Runtime>,
        mut settings: Settings,
        linked: InstancePre<State>,
        exports: Vec<ComponentExportIndex>,
    ) -> Result<Arc<Self>, LoadError> {
        let most = runtime.budget.largest_instance();
        if settings.limits.memory > most {
            tracing::warn!(
                component = settings.name,
                "`memory` is lowered to {} MiB, half of what all guests may use together (`guest_memory` under [limits])",
                most >> 20
            );
            settings.limits.memory = most;
        }
        let gateway = Arc::new(Gateway::new(&settings.grants)?);
        let pool =
            Arc::new(Self { runtime, settings: settings.into(), gateway, linked, exports, idle: Mutex::default() });
        pool.runtime.budget.register(Arc::downgrade(&pool) as Weak<dyn Evict>);
        Ok(pool)
    }

    /// Busy or idle. Each holds the gateway once, as the pool does.
    pub(crate) fn instances(&self) -> usize {
        Arc::strong_count(&self.gateway) - 1
    }

    /// The limit for each instance.
    pub(crate) fn memory(&self) -> usize {
        self.settings.limits.memory
    }

    /// Makes an instance ahead of the first message.
    pub(crate) async fn warm(&self) -> Result<(), LoadError> {
        struct Nothing;
        impl Job for Nothing {
            type Output = Option<Outcome>;

            async fn run(&self, _: &mut Instance) -> wasmtime::Result<Self::Output> {
                Ok(None)
            }
        }
        match self.run_on(None, &Nothing, None).await {
            Run::Failed(Outcome::Trap(cause) | Outcome::Timeout(cause))
            | Run::Unstarted(cause)
            | Run::Exhausted(Outcome::Trap(cause)) => Err(LoadError::Start(cause)),
            _ => Ok(()),
        }
    }

    pub(crate) async fn run<J: Job>(&self, job: &J, invocation: &Arc<dyn Invocation>) -> Result<J::Output, Worn> {
        loop {
            let instance = self.idle.lock().pop_back().filter(|_| !invocation.is_rerun());
            let used = instance.as_ref().is_some_and(|instance| instance.store.data().has_served);
            match self.run_on(instance, job, Some(invocation)).await {
                Run::Returned(output) => return Ok(output),
                Run::Exhausted(_) if used => return Err(Worn),
                Run::Failed(outcome) | Run::Exhausted(outcome) => return Ok(outcome.into()),
                // The message is not to blame, so it waits.
                Run::Unstarted(cause) => tracing::error!(component = self.settings.name, cause, "holding a message"),
            }
            tokio::time::sleep(HOST_FAILURE_PAUSE).await;
        }
    }

    async fn run_on<J: Job>(
        &self,
        instance: Option<Box<Instance>>,
        job: &J,
        invocation: Option<&Arc<dyn Invocation>>,
    ) -> Run<J::Output> {
        let fresh = instance.is_none();
        let mut instance = match instance
            .map_or_else(|| Instance::empty(&self.runtime, &self.settings, &self.gateway).map(Box::new), Ok)
        {
            Ok(instance) => instance,
            Err(error) => return host_failure(&error),
        };
        let _ticking = self.runtime.clock.keep_ticking();
        let timeout = self.settings.limits.timeout;
        let deadline = Instant::now() + timeout;
        instance.begin(invocation, deadline);

        let stalls = instance.store.data().stalls.clone();
        let mut started = !fresh;
        let work = async {
            if fresh {
                // Boxed to keep the future of every other call small.
                Box::pin(self.instantiate(&mut instance)).await?;
                started = true;
            }
            job.run(&mut instance).await
        };
        let result = stalls.until(deadline, work).await;
        instance.end();

        let console = &instance.store.data().console;
        match result {
            Some(Ok(output)) => {
                self.put_back(instance);
                Run::Returned(output)
            }
            Some(Err(error)) if !started && !is_guests_fault(&error) => host_failure(&error),
            Some(Err(error)) => {
                let outcome = Outcome::Trap(console.with_denial(console.with_last_words(explain(&error))));
                if error.is::<OutOfMemory>() || is_out_of_handles(&error) {
                    Run::Exhausted(outcome)
                } else {
                    Run::Failed(outcome)
                }
            }
            None => {
                let what = if started { "the handler did not finish" } else { "the component did not start" };
                Run::Failed(Outcome::Timeout(format!("{what} in {timeout:?} (`timeout` in the config)")))
            }
        }
    }

    async fn instantiate(&self, instance: &mut Instance) -> wasmtime::Result<()> {
        let live = self.linked.instantiate_async(&mut instance.store).await?;
        for export in &self.exports {
            let function = live.get_func(&mut instance.store, export);
            instance.functions.push(function.ok_or_else(|| wasmtime::format_err!("a checked export is missing"))?);
        }
        Ok(())
    }

    fn put_back(&self, instance: Box<Instance>) {
        if self.settings.limits.isolation == Isolation::Message || instance.store.data().limiter.is_spent() {
            return;
        }
        let mut idle = self.idle.lock();
        // Asked under the lock, so that a guest that starts to wait either finds this instance or is seen here.
        if !self.runtime.budget.is_short() {
            idle.push_back(instance);
        }
    }
}

impl Evict for Pool {
    fn evict_one(&self) -> bool {
        let oldest = self.idle.lock().pop_front();
        oldest.is_some()
    }
}

fn host_failure<T>(error: &wasmtime::Error) -> Run<T> {
    Run::Unstarted(format!("the host could not make an instance: {error:#}"))
}

fn is_guests_fault(error: &wasmtime::Error) -> bool {
    error.is::<Trap>() || error.is::<OutOfMemory>() || error.is::<I32Exit>() || error.is::<wasmtime::WasmBacktrace>()
}

fn is_out_of_handles(error: &wasmtime::Error) -> bool {
    matches!(error.downcast_ref(), Some(ResourceTableError::Full))
}

/// The cause alone: a WebAssembly backtrace would push it out of a header.
fn explain(error: &wasmtime::Error) -> String {
    if let Some(I32Exit(status)) = error.downcast_ref() {
        return format!("the handler called exit({status})");
    }
    if is_out_of_handles(error) {
        return format!("the handler holds more than {MAX_HANDLES} handles (files, streams, timers and HTTP messages)");
    }
    match error.downcast_ref() {
        Some(Trap::UnreachableCodeReached) => "the handler crashed".into(),
        Some(Trap::StackOverflow) => "the handler overflowed its stack".into(),
        Some(Trap::MemoryOutOfBounds) => "the handler reached outside its memory, as a stack overflow does".into(),
        _ if error.root_cause().to_string().contains("fuel allocated for hostcalls") => {
            "the handler passed the host a value that is over the limit (`output` under [limits])".into()
        }
        _ => error.root_cause().to_string(),
    }
}
