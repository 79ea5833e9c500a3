//! A loopback TCP proxy that can fail as networks do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use parking_lot::Mutex;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{AbortHandle, JoinHandle};

use crate::support::block_on;

/// The proxy turns these words into text that lapin would not send itself.
pub const NOT_UTF_8: &str = "garble-me";
pub const WITH_NUL: &str = "put-a-nul";
const REPLACEMENTS: [(&str, &[u8]); 2] = [(NOT_UTF_8, b"garble\xff\xfe\xfd"), (WITH_NUL, b"put-a-\0ul")];

pub struct Proxy {
    pub port: u16,
    state: Arc<State>,
    accepting: JoinHandle<()>,
}

#[derive(Default)]
struct State {
    stalls_newcomers: AtomicBool,
    accepted: AtomicUsize,
    connections: Mutex<Vec<(AbortHandle, Arc<AtomicBool>)>>,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        block_on(async {
            let (listener, state) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<State>::default());
            let port = listener.local_addr().unwrap().port();
            Self { port, state: state.clone(), accepting: tokio::spawn(accept(listener, target, state)) }
        })
    }

    /// Closes every connection.
    pub fn cut(&self) {
        self.state.connections.lock().drain(..).for_each(|(task, _)| task.abort());
    }

    /// Makes every connection swallow its bytes for good, and new ones too until [`Self::resume`].
    pub fn stall(&self) {
        let connections = self.state.connections.lock();
        self.state.stalls_newcomers.store(true, SeqCst);
        connections.iter().for_each(|(_, stalled)| stalled.store(true, SeqCst));
    }

    pub fn resume(&self) {
        self.state.stalls_newcomers.store(false, SeqCst);
    }

    pub fn accepted(&self) -> usize {
        self.state.accepted.load(SeqCst)
    }

    /// The stalled connections that their clients have not closed.
    pub fn stalled(&self) -> usize {
        let connections = self.state.connections.lock();
        connections.iter().filter(|(task, stalled)| stalled.load(SeqCst) && !task.is_finished()).count()
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
        self.cut();
    }
}

async fn accept(listener: TcpListener, target: u16, state: Arc<State>) {
    while let Ok((client, _)) = listener.accept().await {
        let mut connections = state.connections.lock();
        let stalled = Arc::new(AtomicBool::new(state.stalls_newcomers.load(SeqCst)));
        connections.push((tokio::spawn(relay(client, target, stalled.clone())).abort_handle(), stalled));
        state.accepted.fetch_add(1, SeqCst);
    }
}

async fn relay(mut client: TcpStream, target: u16, stalled: Arc<AtomicBool>) -> std::io::Result<()> {
    let mut server = TcpStream::connect(("127.0.0.1", target)).await?;
    client.set_nodelay(true)?;
    server.set_nodelay(true)?;
    let ((from_client, to_client), (from_server, to_server)) = (client.split(), server.split());
    let down = async {
        let ended = pass(from_server, to_client, &stalled).await;
        // A stalled client does not hear that the server has given up, either.
        if stalled.load(SeqCst) { std::future::pending().await } else { ended }
    };
    tokio::select! {
        ended = pass(from_client, to_server, &stalled) => ended,
        ended = down => ended,
    }
}

async fn pass(mut from: ReadHalf<'_>, mut to: WriteHalf<'_>, stalled: &AtomicBool) -> std::io::Result<()> {
    let mut buffer = vec![0; 64 << 10];
    while let size @ 1.. = from.read(&mut buffer).await? {
        let bytes = &mut buffer[..size];
        for (word, replacement) in REPLACEMENTS {
            if let Some(at) = bytes.windows(word.len()).position(|window| window == word.as_bytes()) {
                bytes[at..][..word.len()].copy_from_slice(replacement);
            }
        }
        if !stalled.load(SeqCst) {
            to.write_all(bytes).await?;
        }
    }
    Ok(())
}
