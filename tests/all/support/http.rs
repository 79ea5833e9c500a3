//! Just enough HTTP for the admin endpoints and the broker's management API.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::time::Duration;

#[derive(Debug)]
pub struct Response {
    pub status: u16,
    pub body: String,
}

/// One HTTP/1.0 request, which spares us chunked bodies.
pub fn http(address: &str, method: &str, path: &str, headers: &[&str], body: &str) -> io::Result<Response> {
    let mut stream = TcpStream::connect(address)?;
    stream.set_read_timeout(Some(Duration::from_secs(60)))?;
    let headers: String = headers.iter().flat_map(|header| [header, "\r\n"]).collect();
    let length = body.len();
    let request =
        format!("{method} {path} HTTP/1.0\r\nHost: {address}\r\nContent-Length: {length}\r\n{headers}\r\n{body}");
    stream.write_all(request.as_bytes())?;

    let mut text = String::new();
    stream.read_to_string(&mut text)?;
    let parts = text.split_once("\r\n\r\n").and_then(|(head, body)| {
        Some(Response { status: head.split(' ').nth(1)?.parse().ok()?, body: body.to_owned() })
    });
    parts.ok_or_else(|| io::Error::other(format!("not an HTTP response: {text:?}")))
}
