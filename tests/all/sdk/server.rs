//! An HTTP server on loopback that says exactly what a test tells it to, broken answers included.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

#[derive(Debug, Clone)]
pub struct Request {
    /// Such as `GET /path`.
    pub line: String,
    pub headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

pub enum Answer {
    Status(u16, String),
    /// Closes the connection without a word.
    HangUp,
    /// Closes it in the middle of the body, which is valid JSON so far.
    BreakOff,
    /// Says nothing until the client gives up.
    Stall,
    /// Starts the body, then says nothing until the client gives up.
    StallInBody,
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<Request>>>,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Answer + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let (requests, answer) = (Arc::clone(&server.requests), Arc::new(answer));
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let (requests, answer) = (Arc::clone(&requests), Arc::clone(&answer));
                thread::spawn(move || {
                    let request = read(&stream)?;
                    requests.lock().push(request.clone());
                    write(stream, answer(&request))
                });
            }
        });
        server
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().clone()
    }
}

fn read(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let line = head.first().ok_or(io::ErrorKind::UnexpectedEof)?.trim_end_matches(" HTTP/1.1").to_owned();
    let headers = head.iter().filter_map(|line| line.split_once(": "));
    let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
    let mut body = vec![0; headers.get("content-length").map_or(0, |length| length.parse().unwrap())];
    reader.read_exact(&mut body)?;
    Ok(Request { line, headers, body })
}

fn write(mut stream: TcpStream, answer: Answer) -> io::Result<()> {
    let head = |status, length| format!("HTTP/1.1 {status} X\r\nconnection: close\r\ncontent-length: {length}\r\n\r\n");
    let text = match &answer {
        Answer::Status(status, body) => head(*status, body.len()) + body,
        Answer::BreakOff | Answer::StallInBody => head(200, 100) + "{}",
        Answer::HangUp | Answer::Stall => String::new(),
    };
    stream.write_all(text.as_bytes())?;
    if matches!(answer, Answer::Stall | Answer::StallInBody) {
        io::copy(&mut stream, &mut io::sink())?;
    }
    Ok(())
}
