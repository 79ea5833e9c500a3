//! One request over bare `wasi:http`, with nothing checked on the guest's side.

use wasip2::http::outgoing_handler;
use wasip2::http::types::{Fields, Method, OutgoingBody, OutgoingRequest, RequestOptions, Scheme, http_error_code};
use wasip2::io::streams::StreamError;

/// `options` is `header NAME VALUE`, `post BODY`, `patience MILLISECONDS`, `follow`, `connect` or nothing.
pub fn send(url: &str, options: &str) -> Result<String, String> {
    let (scheme, rest) = url.split_once("://").expect("a URL");
    let (authority, path) = rest.split_at(rest.find('/').expect("a path"));
    let (option, value) = options.split_once(' ').unwrap_or((options, ""));
    let headers = Fields::new();
    if let ("header", Some((name, value))) = (option, value.split_once(' ')) {
        headers.append(name, value.as_bytes()).map_err(named)?;
    }
    if option == "post" {
        headers.append("content-length", value.len().to_string().as_bytes()).map_err(named)?;
    }
    let request = OutgoingRequest::new(headers);
    let method = match option {
        "post" => Method::Post,
        "connect" => Method::Connect,
        _ => Method::Get,
    };
    request
        .set_method(&method)
        .and(request.set_scheme(Some(&if scheme == "https" { Scheme::Https } else { Scheme::Http })))
        .and(request.set_authority(Some(authority)))
        .and(request.set_path_with_query(Some(path)))
        .map_err(|()| "not a URL")?;
    let body = (option == "post").then(|| request.body().expect("a new request"));
    let limits = RequestOptions::new();
    if option == "patience" {
        let nanoseconds = value.parse::<u64>().expect("milliseconds") * 1_000_000;
        let set = if path == "/silent" {
            RequestOptions::set_first_byte_timeout
        } else {
            RequestOptions::set_between_bytes_timeout
        };
        set(&limits, Some(nanoseconds)).expect("the host has timeouts");
    }

    let pending = outgoing_handler::handle(request, Some(limits)).map_err(named)?;
    if let Some(body) = body {
        body.write().expect("a new body").blocking_write_and_flush(value.as_bytes()).map_err(named)?;
        OutgoingBody::finish(body, None).map_err(named)?;
    }
    pending.subscribe().block();
    let response = pending.get().expect("ready").expect("not taken").map_err(named)?;
    if let ("follow", Some(location)) = (option, response.headers().get("location").pop()) {
        return send(&String::from_utf8_lossy(&location), options);
    }
    let body = response.consume().expect("a new response");
    let (stream, mut text) = (body.stream().expect("a new body"), Vec::new());
    loop {
        match stream.blocking_read(4096) {
            Ok(bytes) => text.extend(bytes),
            Err(StreamError::Closed) => return Ok(format!("{} {}", response.status(), String::from_utf8_lossy(&text))),
            Err(StreamError::LastOperationFailed(error)) => {
                return Err(named(http_error_code(&error).expect("a code")));
            }
        }
    }
}

fn named(error: impl std::fmt::Debug) -> String {
    format!("{error:?}").replace("ErrorCode::", "")
}
