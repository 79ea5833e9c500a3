//! One exchange over `wasi:http`.

use wasip2::clocks::monotonic_clock;
use wasip2::http::outgoing_handler;
use wasip2::http::types::{
    ErrorCode, Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme, http_error_code,
};
use wasip2::io::poll::{Pollable, poll};
use wasip2::io::streams::StreamError;

use super::{Error, Request, Response, Target, find};

const READ_SIZE: u64 = 64 * 1024;

pub(super) fn send(request: &Request, target: &Target) -> Result<Response, Error> {
    let nanoseconds = request.timeout.map(|timeout| u64::try_from(timeout.as_nanos()).unwrap_or(u64::MAX));
    let exchange = Exchange { deadline: nanoseconds.map(monotonic_clock::subscribe_duration) };

    let outgoing = head(request, target)?;
    let body = outgoing.body().expect("a new request has its body");
    let pending = outgoing_handler::handle(outgoing, None).map_err(failure)?;
    exchange.write(body, &request.body)?;
    exchange.wait(&pending.subscribe())?;
    let response = pending.get().and_then(Result::ok).expect("a ready response is there to take");
    exchange.read(&response.map_err(failure)?)
}

fn head(request: &Request, target: &Target) -> Result<OutgoingRequest, Error> {
    let headers = Fields::new();
    let needs_length = !request.body.is_empty() || matches!(request.method.as_str(), "POST" | "PUT" | "PATCH");
    let length = (needs_length && find(&request.headers, "content-length").is_none())
        .then(|| ("content-length".to_owned(), request.body.len().to_string()));
    for (name, value) in request.headers.iter().chain(&length) {
        headers
            .append(name, value.as_bytes())
            .map_err(|_| Error::lasting(format!("the header {name:?} cannot be sent")))?;
    }

    let uri = &target.uri;
    let scheme = if uri.scheme_str() == Some("http") { Scheme::Http } else { Scheme::Https };
    let path = uri.query().map_or_else(|| uri.path().to_owned(), |query| format!("{}?{query}", uri.path()));
    let outgoing = OutgoingRequest::new(headers);
    outgoing
        .set_method(&Method::Other(request.method.clone()))
        .and(outgoing.set_scheme(Some(&scheme)))
        .and(outgoing.set_authority(uri.authority().map(|authority| authority.as_str())))
        .and(outgoing.set_path_with_query(Some(&path)))
        .map_err(|()| Error::lasting("the method or the URL is not valid"))?;
    Ok(outgoing)
}

struct Exchange {
    deadline: Option<Pollable>,
}

impl Exchange {
    fn wait(&self, event: &Pollable) -> Result<(), Error> {
        match &self.deadline {
            Some(deadline) if poll(&[event, deadline]).contains(&1) => return Err(Error::connection("timed out")),
            Some(_) => {}
            None => event.block(),
        }
        Ok(())
    }

    /// A body that cannot be written is no error here: the response, or its failure, says why.
    fn write(&self, body: OutgoingBody, mut rest: &[u8]) -> Result<(), Error> {
        let stream = body.write().expect("a new body has its stream");
        while !rest.is_empty() {
            self.wait(&stream.subscribe())?;
            let Ok(room) = stream.check_write() else { return Ok(()) };
            let (chunk, after) = rest.split_at(rest.len().min(usize::try_from(room).unwrap_or(usize::MAX)));
            if stream.write(chunk).is_err() {
                return Ok(());
            }
            rest = after;
        }
        drop(stream);
        OutgoingBody::finish(body, None).map_err(failure)
    }

    fn read(&self, incoming: &IncomingResponse) -> Result<Response, Error> {
        let mut response = Response::new(incoming.status(), []);
        let headers = incoming.headers().entries().into_iter();
        response.headers = headers.map(|(name, value)| (name, String::from_utf8_lossy(&value).into_owned())).collect();

        let body = incoming.consume().expect("a new response has its body");
        let stream = body.stream().expect("a new body has its stream");
        loop {
            self.wait(&stream.subscribe())?;
            match stream.read(READ_SIZE) {
                Ok(chunk) => response.body.extend(chunk),
                Err(StreamError::Closed) => return Ok(response),
                Err(StreamError::LastOperationFailed(error)) => {
                    return Err(failure(http_error_code(&error).unwrap_or(ErrorCode::HttpResponseIncomplete)));
                }
            }
        }
    }
}

fn failure(code: ErrorCode) -> Error {
    let name = format!("{code:?}").replace("ErrorCode::", "");
    match code {
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => Error::lasting("denied"),
        ErrorCode::HttpRequestBodySize(_) | ErrorCode::HttpRequestMethodInvalid | ErrorCode::HttpRequestUriInvalid => {
            Error::lasting(name)
        }
        _ => Error::connection(name),
    }
}
