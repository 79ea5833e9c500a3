//! What all components share: the engine, its clock, the cache of compiled code and the memory cap.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::sync::Arc;

use rustix::process::{Resource, getrlimit};
use sha2::{Digest as _, Sha256};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind};
use wasmtime::component::Linker;
use wasmtime::{Config, Enabled, Engine, PoolingAllocationConfig};

use crate::budget::Budget;
use crate::cache::Cache;
use crate::epoch::Clock;
use crate::instance::State;
use crate::{LoadError, capabilities};

/// For a system that will not say how much it has.
const ASSUMED_MEMORY: usize = 2 << 30;

/// How the runtime is set up.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct RuntimeOptions {
    /// The folder for compiled code. Without one, every start compiles.
    pub cache: Option<PathBuf>,
    /// Bytes for all guests together. The default is half of the container's or the machine's.
    pub guest_memory: Option<usize>,
    /// If some component takes a fresh instance for each message: how many instances there can be at once.
    /// Their address space is then set aside at the start, which makes each several times cheaper.
    pub instance_slots: Option<u32>,
}

/// Compiles and runs components.
pub struct Runtime {
    pub(crate) engine: Engine,
    /// Everything that does not depend on a contract.
    pub(crate) linker: Linker<State>,
    pub(crate) clock: Clock,
    pub(crate) budget: Arc<Budget>,
    cache: Option<Cache>,
}

/// The SHA-256 of a component's file, which names a version.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Digest([u8; 32]);

/// A component's machine code, not yet checked against any contract.
#[derive(Clone)]
pub struct Compiled {
    pub(crate) code: wasmtime::component::Component,
    /// Of the file that it came from.
    pub digest: Digest,
    /// Whether the cache holds it now.
    pub cached: bool,
}

impl Runtime {
    /// Starts the engine. A cache folder that cannot be used is logged and done without.
    pub fn new(options: &RuntimeOptions) -> Result<Arc<Self>, LoadError> {
        let engine = engine(options.instance_slots).map_err(LoadError::host)?;
        let mut linker = Linker::new(&engine);
        capabilities::link_static(&mut linker).map_err(LoadError::host)?;
        let cache = options.cache.as_deref().and_then(|folder| {
            Cache::open(folder)
                .inspect_err(|error| tracing::warn!(folder = %folder.display(), %error, "not caching compiled code"))
                .ok()
        });
        let clock = Clock::start(engine.clone()).map_err(LoadError::host)?;
        let guest_memory = options.guest_memory.unwrap_or_else(|| host_memory() / 2);
        tracing::debug!(mebibytes = guest_memory >> 20, "the cap on all guests' memory");
        let budget = Arc::new(Budget::new(guest_memory));
        Ok(Arc::new(Self { engine, linker, clock, budget, cache }))
    }

    /// Compiles a component, or takes it from the cache. This blocks, for seconds if the component is large.
    pub fn compile(&self, wasm: &[u8]) -> Result<Compiled, LoadError> {
        let digest = Digest::of(wasm);
        let mut settings = DefaultHasher::new();
        self.engine.precompile_compatibility_hash().hash(&mut settings);
        let key = format!("{}-{:016x}", hex::encode(digest.0), settings.finish());
        if let Some(code) = self.cache.as_ref().and_then(|cache| cache.get(&self.engine, &key).ok()) {
            return Ok(Compiled { code, digest, cached: true });
        }

        match wasm {
            [0, b'a', b's', b'm', _, _, 0, 0, ..] => return Err(LoadError::CoreModule),
            [0, b'a', b's', b'm', ..] => {}
            _ => return Err(LoadError::NotWasm),
        }
        if wasm.len() > 4 << 20 {
            tracing::info!(megabytes = wasm.len() >> 20, "compiling a large component, which takes a few seconds");
        }
        let code = wasmtime::component::Component::from_binary(&self.engine, wasm)
            .map_err(|error| LoadError::Malformed(format!("{error:#}")))?;
        let Some(cache) = &self.cache else { return Ok(Compiled { code, digest, cached: false }) };
        // Mapped from the file, the code takes memory only where it runs.
        let stored = code
            .serialize()
            .and_then(|bytes| Ok(cache.put(&key, &bytes)?))
            .and_then(|()| cache.get(&self.engine, &key));
        Ok(match stored {
            Ok(code) => Compiled { code, digest, cached: true },
            Err(error) => {
                tracing::warn!(%error, "could not cache compiled code");
                Compiled { code, digest, cached: false }
            }
        })
    }
}

fn engine(instance_slots: Option<u32>) -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true).concurrency_support(false).wasm_memory64(false);
    if getrlimit(Resource::As).current.is_some() {
        // Under `ulimit -v` there is no room for the 4 GiB for each memory that spare a guest its bounds checks.
        config.memory_reservation(0).memory_reservation_for_growth(16 << 20).memory_guard_size(64 << 10);
    } else if let Some(slots) = instance_slots {
        let mut pool = PoolingAllocationConfig::new();
        pool.total_component_instances(slots)
            .total_stacks(slots)
            .total_memories(slots.saturating_mul(2))
            .total_tables(slots.saturating_mul(4))
            .total_core_instances(slots.saturating_mul(32))
            .table_elements(100_000)
            .linear_memory_keep_resident(2 << 20)
            .table_keep_resident(1 << 20)
            .pagemap_scan(Enabled::Auto);
        match Engine::new(config.clone().allocation_strategy(pool)) {
            Ok(engine) => return Ok(engine),
            Err(error) => {
                tracing::warn!(%error, "no address space for instance slots, so fresh instances will be slower")
            }
        }
    }
    Engine::new(&config)
}

/// What the process can use: the least of the machine's memory, its container's and its address space.
fn host_memory() -> usize {
    let reported = reported_memory().unwrap_or_default();
    let limits = reported.into_iter().chain([getrlimit(Resource::As).current]).flatten().filter(|&bytes| bytes > 0);
    limits.min().and_then(|bytes| bytes.try_into().ok()).unwrap_or(ASSUMED_MEMORY)
}

/// The memory of the machine, of the outermost cgroup in sight, and of the process's own. Under systemd, or in a
/// container that shares the machine's cgroup namespace, only the last has the limit.
fn reported_memory() -> Option<[Option<u64>; 3]> {
    let wanted = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let mut system = sysinfo::System::new_with_specifics(wanted).ok()?;
    let own = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
        system.process(pid)?.cgroup_limits()
    });
    let [outermost, own] = [system.cgroup_limits(), own].map(|limits| Some(limits?.total_memory));
    Some([Some(system.total_memory()), outermost, own])
}

impl Digest {
    /// The digest of these bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(Sha256::digest(bytes).into())
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
