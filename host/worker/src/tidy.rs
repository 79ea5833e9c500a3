//! Gives memory back to the system after a swap.
//!
//! The binary's allocator keeps what a thread has freed for that thread's next use. For a compiler's scratch
//! memory, hundreds of megabytes for a large component, that use may be weeks away.

const SMALLEST_PIECE_KIB: std::ffi::c_long = 64;

/// Runs parallel work on threads that end with it, and then gives back what it has freed. This blocks.
pub(crate) fn on_passing_threads<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, rayon::ThreadPoolBuildError> {
    let run = |thread: rayon::ThreadBuilder| {
        thread.run();
        give_back();
    };
    let done = rayon::ThreadPoolBuilder::new().build_scoped(run, |pool| pool.install(work));
    give_back();
    done
}

/// This blocks, for some milliseconds.
pub(crate) fn give_back() {
    // By default only whole huge pages go back, and a few live bytes keep most of those.
    mimalloc::option_set(mimalloc::sys::mi_option_arena_purge_min_size, SMALLEST_PIECE_KIB);
    mimalloc::collect(true);
}
