//! A web service that takes 20 ms over a charge, and throws traces away at once.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use http_body_util::{BodyExt, Full};
use hyper::body::{Bytes, Incoming};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response};
use hyper_util::rt::TokioIo;
use tokio::net::TcpSocket;

/// Prints its URL, and serves until it is killed.
pub async fn serve() -> Result<()> {
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(4096)?;
    println!("http://{}", listener.local_addr()?);
    loop {
        let (stream, _) = listener.accept().await?;
        stream.set_nodelay(true)?;
        tokio::spawn(http1::Builder::new().serve_connection(TokioIo::new(stream), service_fn(charge)));
    }
}

async fn charge(request: Request<Incoming>) -> Result<Response<Full<Bytes>>, Infallible> {
    let is_traces = request.uri().path() == "/v1/traces";
    let _ = request.into_body().collect().await;
    if is_traces {
        return Ok(Response::default());
    }
    tokio::time::sleep(Duration::from_millis(20)).await;
    Ok(Response::new(Full::from("charged")))
}
