//! One instance of a component, and the host's state for it.

use std::sync::Arc;

use tokio::time::Instant;
use wasmtime::component::{Func, ResourceTable};
use wasmtime::{Store, UpdateDeadline};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};
use wasmtime_wasi_http::{WasiHttpCtx, WasiHttpCtxView, WasiHttpView};

use crate::capabilities::console::Console;
use crate::capabilities::http::{Gateway, Hooks};
use crate::capabilities::system;
use crate::limiter::{Limiter, Stalls};
use crate::{DeclaredError, Invocation, Outcome, Runtime, Settings};

/// Open files, streams, timers and HTTP messages, each of which costs the host memory.
pub(crate) const MAX_HANDLES: usize = 2048;
const MAX_HTTP_HEADER_BYTES: usize = 64 << 10;
/// A value takes several times the size of its JSON while it crosses the boundary.
const CROSSING_OVERHEAD: usize = 4;

/// A guest returned and published more than its limit.
#[derive(Debug, thiserror::Error)]
#[error("the handler's output is over the limit of {} MiB (`output` under [limits])", .0 >> 20)]
pub(crate) struct TooMuchOutput(usize);

pub(crate) struct Instance {
    pub(crate) store: Store<State>,
    /// The exports that its pool asked for. Empty until it is instantiated.
    pub(crate) functions: Vec<Func>,
}

pub(crate) struct State {
    pub(crate) settings: Arc<Settings>,
    pub(crate) console: Console,
    pub(crate) limiter: Limiter,
    pub(crate) stalls: Stalls,
    pub(crate) deadline: Instant,
    /// Whether it has been called for a message, and not just started.
    pub(crate) has_served: bool,
    invocation: Option<Arc<dyn Invocation>>,
    output: usize,
    table: ResourceTable,
    wasi: WasiCtx,
    http: WasiHttpCtx,
    hooks: Hooks,
}

impl Instance {
    /// A store with its limits set and nothing in it.
    pub(crate) fn empty(runtime: &Runtime, settings: &Arc<Settings>, gateway: &Arc<Gateway>) -> wasmtime::Result<Self> {
        let (console, stalls) = (Console::new(settings.clone()), Stalls::default());
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        let mut http = WasiHttpCtx::new();
        http.set_field_size_limit(MAX_HTTP_HEADER_BYTES);
        let state = State {
            limiter: Limiter::new(runtime.budget.clone(), settings.limits.memory, stalls.clone()),
            wasi: system::context(&settings.grants, &console)?,
            hooks: Hooks::new(gateway.clone(), console.clone()),
            settings: settings.clone(),
            deadline: Instant::now(),
            has_served: false,
            invocation: None,
            output: 0,
            console,
            stalls,
            table,
            http,
        };

        let mut store = Store::new(&runtime.engine, state);
        store.limiter_async(|state| &mut state.limiter);
        store.set_hostcall_fuel(settings.limits.output.saturating_mul(CROSSING_OVERHEAD));
        store.set_max_component_handles(16 * MAX_HANDLES);
        // tokio's own yield lets sockets and timers be served first, however many guests are spinning.
        store.epoch_deadline_callback(|_| Ok(UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))));
        Ok(Self { store, functions: Vec::new() })
    }

    pub(crate) fn begin(&mut self, invocation: Option<&Arc<dyn Invocation>>, deadline: Instant) {
        // Two ticks, so that a short call that straddles one is not put behind the spinning guests.
        self.store.set_epoch_deadline(2);
        let state = self.store.data_mut();
        state.console.begin(invocation.cloned());
        (state.invocation, state.deadline, state.output) = (invocation.cloned(), deadline, 0);
    }

    pub(crate) fn end(&mut self) {
        let state = self.store.data_mut();
        state.console.end();
        state.has_served |= state.invocation.take().is_some();
    }
}

impl State {
    pub(crate) fn invocation(&self) -> wasmtime::Result<&Arc<dyn Invocation>> {
        self.invocation
            .as_ref()
            .ok_or_else(|| wasmtime::format_err!("the component asked about a message outside a handler"))
    }

    /// Takes what a guest returned: counts its bytes, and adds to a failure the denial that may have caused it.
    pub(crate) fn accept(&mut self, outcome: Outcome) -> Result<Outcome, TooMuchOutput> {
        let size = |bytes: &Option<Vec<u8>>| bytes.as_ref().map_or(0, Vec::len);
        match outcome {
            Outcome::Retryable(reason) => return Ok(Outcome::Retryable(self.console.with_denial(reason))),
            Outcome::NonRetryable(reason) => return Ok(Outcome::NonRetryable(self.console.with_denial(reason))),
            Outcome::Ok(ref response) => self.add_output(size(response))?,
            Outcome::RpcError(DeclaredError { ref message, ref data, .. }) => {
                self.add_output(message.as_ref().map_or(0, String::len) + size(data))?
            }
            _ => {}
        }
        Ok(outcome)
    }

    /// Counts bytes that the host must keep for this call.
    pub(crate) fn add_output(&mut self, bytes: usize) -> Result<(), TooMuchOutput> {
        self.output = self.output.saturating_add(bytes);
        let limit = self.settings.limits.output;
        if self.output > limit { Err(TooMuchOutput(limit)) } else { Ok(()) }
    }
}

impl WasiView for State {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.table }
    }
}

impl WasiHttpView for State {
    fn http(&mut self) -> WasiHttpCtxView<'_> {
        WasiHttpCtxView { ctx: &mut self.http, table: &mut self.table, hooks: &mut self.hooks }
    }
}
