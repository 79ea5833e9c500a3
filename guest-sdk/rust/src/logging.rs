//! Sends the `log` crate's records to the host.

#[cfg(target_arch = "wasm32")]
use crate::bindings::leveret::host::logging as host;

struct Logger;

/// Makes the host the `log` crate's logger. Only the first call does any work.
pub fn install() {
    static INSTALLED: std::sync::Once = std::sync::Once::new();
    INSTALLED.call_once(|| {
        if log::set_logger(&Logger).is_ok() {
            let most_verbose = log::Level::iter().filter(|level| is_kept(*level)).last();
            log::set_max_level(most_verbose.map_or(log::LevelFilter::Off, |level| level.to_level_filter()));
        }
    });
}

impl log::Log for Logger {
    fn enabled(&self, metadata: &log::Metadata<'_>) -> bool {
        metadata.level() <= log::max_level()
    }

    fn log(&self, record: &log::Record<'_>) {
        let message = record.args().to_string();
        #[cfg(target_arch = "wasm32")]
        host::log(host_level(record.level()), &message);
        #[cfg(not(target_arch = "wasm32"))]
        crate::testing::with(|host| host.logs.push((record.level(), message)));
    }

    fn flush(&self) {}
}

#[cfg(not(target_arch = "wasm32"))]
fn is_kept(_: log::Level) -> bool {
    true
}

#[cfg(target_arch = "wasm32")]
fn is_kept(level: log::Level) -> bool {
    host::enabled(host_level(level))
}

#[cfg(target_arch = "wasm32")]
fn host_level(level: log::Level) -> host::Level {
    match level {
        log::Level::Error => host::Level::Error,
        log::Level::Warn => host::Level::Warn,
        log::Level::Info => host::Level::Info,
        log::Level::Debug => host::Level::Debug,
        log::Level::Trace => host::Level::Trace,
    }
}
