"""One HTTP exchange over `wasi:http`, written once for blocking and for `async` callers."""

import asyncio
from collections.abc import Generator
from contextlib import closing, nullcontext
from typing import Any, TypeAlias, TypeVar, cast
from urllib.parse import urlsplit

from ..http import ConnectionFailed, Request, RequestRefused, Response, _failure
from . import wit
from .loop import Loop

T = TypeVar("T")
Steps: TypeAlias = Generator[Any, None, T]
"""Yields each pollable that it has to wait for."""

_READ_SIZE = 64 * 1024


def send(request: Request) -> Response:
    timer = nullcontext() if request.timeout is None else wit.clock.subscribe_duration(int(request.timeout * 1e9))
    with timer as deadline, closing(_exchange(request)) as steps:
        try:
            while True:
                event = next(steps)
                if deadline is None:
                    event.block()
                elif 1 in wit.poll.poll([event, deadline]):
                    raise ConnectionFailed(_failure(request, "timed out"))
        except StopIteration as end:
            return cast(Response, end.value)


async def send_async(request: Request) -> Response:
    loop = cast(Loop, asyncio.get_running_loop())
    with closing(_exchange(request)) as steps:
        try:
            async with asyncio.timeout(request.timeout):
                while True:
                    await loop.ready(next(steps))
        except StopIteration as end:
            return cast(Response, end.value)
        except TimeoutError:
            raise ConnectionFailed(_failure(request, "timed out")) from None


def _exchange(request: Request) -> Steps[Response]:
    outgoing = _head(request)
    body = outgoing.body()
    try:
        with wit.outgoing_handler.handle(outgoing, None) as pending:
            yield from _write(body, request.body)
            yield from _ready(pending)
            result = pending.get().value
            if isinstance(result, wit.Err):
                raise result
            with result.value as incoming:
                return Response(incoming.status(), (yield from _read(incoming)), _headers(incoming))
    except wit.Err as error:
        code = error.value
    raise _error(request, code)


def _head(request: Request) -> Any:
    headers = dict(request.headers)
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers.setdefault("content-length", str(len(request.body)))
    fields = wit.http.Fields()
    for name, value in headers.items():
        try:
            fields.append(name, value.encode())
        except wit.Err:
            raise RequestRefused(_failure(request, f"the header {name!r} cannot be sent")) from None

    url = urlsplit(request.url)
    outgoing = wit.http.OutgoingRequest(fields)
    try:
        outgoing.set_method(wit.http.Method_Other(request.method))
        outgoing.set_scheme(wit.http.Scheme_Http() if url.scheme == "http" else wit.http.Scheme_Https())
        outgoing.set_authority(url.netloc)
        outgoing.set_path_with_query(f"{url.path}?{url.query}" if url.query else url.path)
    except wit.Err:
        raise RequestRefused(_failure(request, "the method or the URL is not valid")) from None
    return outgoing


def _ready(resource: Any) -> Steps[None]:
    # A pollable has to be dropped before the resource that it came from.
    with resource.subscribe() as pollable:
        yield pollable


def _write(body: Any, content: bytes) -> Steps[None]:
    with body.write() as stream:
        sent = 0
        try:
            while sent < len(content):
                yield from _ready(stream)
                room = stream.check_write()
                stream.write(content[sent : sent + room])
                sent += room
        except wit.Err:
            # The response, or its failure, says why.
            return
    wit.http.OutgoingBody.finish(body, None)


def _read(incoming: Any) -> Steps[bytes]:
    chunks = []
    with incoming.consume() as body, body.stream() as stream:
        try:
            while True:
                yield from _ready(stream)
                chunks.append(stream.read(_READ_SIZE))
        except wit.Err as error:
            if not isinstance(error.value, wit.streams.StreamError_Closed):
                raise wit.Err(wit.http.ErrorCode_HttpResponseIncomplete()) from None
    return b"".join(chunks)


def _headers(incoming: Any) -> dict[str, str]:
    headers: dict[str, str] = {}
    with incoming.headers() as fields:
        for name, raw in fields.entries():
            value = raw.decode(errors="replace")
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return headers


def _error(request: Request, code: Any) -> Exception:
    name = type(code).__name__.removeprefix("ErrorCode_")
    if name in ("HttpRequestDenied", "DestinationIpProhibited"):
        return RequestRefused(_failure(request, "denied"))
    if name in ("HttpRequestBodySize", "HttpRequestMethodInvalid", "HttpRequestUriInvalid"):
        return RequestRefused(_failure(request, name))
    detail = getattr(code, "value", None)
    return ConnectionFailed(_failure(request, f"{name} ({detail})" if detail else name))
