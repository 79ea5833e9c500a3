//! Lets a command that moves messages stop cleanly.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Is cancelled by Ctrl-C or SIGTERM, so that a command can finish what is in flight. A second signal ends the process.
pub fn interruption() -> std::io::Result<CancellationToken> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let interrupted = CancellationToken::new();
    let token = interrupted.clone();
    tokio::spawn(async move {
        loop {
            tokio::select! {
                _ = interrupt.recv() => {}
                _ = terminate.recv() => {}
            }
            if token.is_cancelled() {
                eprintln!("error: stopped without waiting; what was in flight may or may not have arrived");
                std::process::exit(1);
            }
            token.cancel();
        }
    });
    Ok(interrupted)
}
