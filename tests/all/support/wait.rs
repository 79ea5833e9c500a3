//! Waiting on conditions and futures, always with a deadline.

use std::sync::LazyLock;
use std::thread;
use std::time::{Duration, Instant};

use tokio::runtime::Runtime;

/// Long enough for a busy machine to compile a Python component. Only a failing test waits it out.
const DEADLINE: Duration = Duration::from_secs(240);

/// Polls until `attempt` gives a value.
#[track_caller]
pub fn wait_for<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let start = Instant::now();
    loop {
        if let Some(value) = attempt() {
            return value;
        }
        assert!(start.elapsed() < DEADLINE, "waited {DEADLINE:?} for {what}");
        thread::sleep((start.elapsed() / 10).clamp(Duration::from_millis(3), Duration::from_millis(100)));
    }
}

/// Polls until the condition holds.
#[track_caller]
pub fn wait_until(what: &str, mut condition: impl FnMut() -> bool) {
    wait_for(what, || condition().then_some(()));
}

/// Runs a future on the harness's runtime, where the tasks that it spawns go on running.
#[track_caller]
pub fn block_on<T: Send>(future: impl Future<Output = T> + Send) -> T {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());
    let bounded = async { tokio::time::timeout(DEADLINE, future).await };
    // On a thread of its own, so that async tests can use the harness too.
    match thread::scope(|scope| scope.spawn(|| RUNTIME.block_on(bounded)).join()) {
        Ok(result) => result.expect("the future ends before the deadline"),
        Err(panic) => std::panic::resume_unwind(panic),
    }
}
