//! A web server on loopback that keeps connections open and remembers what it was asked.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use parking_lot::Mutex;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ServerConfig, ServerConnection, StreamOwned};

use super::Authority;

/// It answers `hello` and the request's body, except that `/redirect?URL` redirects, `/silent` never answers
/// and `/stall` stops in the middle of its body.
pub struct Website {
    pub port: u16,
    visits: Arc<Visits>,
}

#[derive(Default)]
struct Visits {
    connections: AtomicUsize,
    heads: Mutex<Vec<String>>,
}

impl Website {
    pub fn plain() -> Self {
        Self::start(None)
    }

    pub fn secure(authority: &Authority) -> Self {
        let certificate = CertificateDer::from_pem_file(authority.path("server.pem")).unwrap();
        let key = PrivateKeyDer::from_pem_file(authority.path("server.key")).unwrap();
        #[allow(deprecated, reason = "ring is the one provider that is built")]
        Self::start(Some(
            ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate], key).unwrap().into(),
        ))
    }

    fn start(tls: Option<Arc<ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { port: listener.local_addr().unwrap().port(), visits: Arc::default() };
        let visits = site.visits.clone();
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                visits.connections.fetch_add(1, Ordering::SeqCst);
                let (visits, tls) = (visits.clone(), tls.clone());
                thread::spawn(move || match tls {
                    Some(tls) => serve(StreamOwned::new(ServerConnection::new(tls).unwrap(), stream), &visits),
                    None => serve(stream, &visits),
                });
            }
        });
        site
    }

    /// How many it has accepted.
    pub fn connections(&self) -> usize {
        self.visits.connections.load(Ordering::SeqCst)
    }

    /// The request line and headers of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.visits.heads.lock().clone()
    }
}

fn serve(stream: impl Read + Write, visits: &Visits) -> io::Result<()> {
    let mut stream = BufReader::new(stream);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if stream.read_line(&mut head)? == 0 {
                return Ok(());
            }
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::from("hello");
        stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut body)?;
        let path = head.split(' ').nth(1).unwrap();
        let response = match (path, path.strip_prefix("/redirect?")) {
            ("/silent", _) => String::new(),
            ("/stall", _) => "HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhel".into(),
            (_, Some(url)) => format!("HTTP/1.1 302 Found\r\nlocation: {url}\r\ncontent-length: 0\r\n\r\n"),
            _ => format!("HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}", body.len()),
        };
        visits.heads.lock().push(head);
        stream.get_mut().write_all(response.as_bytes())?;
        stream.get_mut().flush()?;
    }
}
