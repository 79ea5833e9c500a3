"""HTTP requests to the hosts in the component's `allow.http`. Redirects are returned, not followed.

response = http.post("https://payments.example/charges", json={"amountCents": 1250}, timeout=5)
charge = response.raise_for_status().json()
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self, TypedDict, Unpack
from urllib.parse import quote, urlencode, urlsplit

from . import _host
from ._errors import NonRetryable, Retryable


class ConnectionFailed(Retryable):
    """The connection failed, broke or timed out."""


class RequestRefused(NonRetryable):
    """The request is malformed, or the component lacks the grant."""


class Options(TypedDict, total=False):
    """The keyword arguments of a request."""

    params: Mapping[str, str | int]
    """Added to the URL's query."""
    headers: Mapping[str, str]
    json: Any
    """A body to send as JSON."""
    body: bytes | str
    timeout: float
    """Seconds for the whole exchange. Without it, only the handler's own time limit applies."""


@dataclass(frozen=True)
class Request:
    """A request as it is sent. Header names are in lower case."""

    method: str
    url: str
    headers: Mapping[str, str]
    body: bytes
    timeout: float | None

    @property
    def origin(self) -> str:
        """The only part of the URL that errors name: the rest may hold a secret."""
        url = urlsplit(self.url)
        return f"{url.scheme}://{url.netloc}"

    def json(self) -> Any:
        return json.loads(self.body)


@dataclass(frozen=True)
class Response:
    """A whole response. Header names are in lower case, and a repeated header's values are joined by commas."""

    status: int
    body: bytes = b""
    headers: Mapping[str, str] = field(default_factory=dict)
    request: Request | None = field(default=None, repr=False)

    @property
    def ok(self) -> bool:
        """Whether the status is 2xx."""
        return 200 <= self.status < 300

    @property
    def text(self) -> str:
        """The body as UTF-8."""
        return self.body.decode()

    def json(self) -> Any:
        return json.loads(self.body)

    def raise_for_status(self) -> Self:
        """Raises `Retryable` for 408, 429 and 5xx, and `NonRetryable` for anything else but 2xx."""
        if self.ok:
            return self
        error = Retryable if self.status in (408, 429) or self.status >= 500 else NonRetryable
        raise error(_failure(self.request, f"status {self.status}"))


def request(method: str, url: str, **options: Unpack[Options]) -> Response:
    """Sends a request and reads the whole response, whatever its status."""
    prepared = _prepare(method, url, options)
    return replace(_host.current().send(prepared), request=prepared)


async def request_async(method: str, url: str, **options: Unpack[Options]) -> Response:
    """As `request`, but lets the handler's other tasks run meanwhile."""
    prepared = _prepare(method, url, options)
    return replace(await _host.current().send_async(prepared), request=prepared)


get = partial(request, "GET")
post = partial(request, "POST")
put = partial(request, "PUT")
patch = partial(request, "PATCH")
delete = partial(request, "DELETE")
get_async = partial(request_async, "GET")
post_async = partial(request_async, "POST")
put_async = partial(request_async, "PUT")
patch_async = partial(request_async, "PATCH")
delete_async = partial(request_async, "DELETE")


def _failure(request: Request | None, reason: str) -> str:
    return f"{request.method} {request.origin} failed: {reason}" if request else reason


def _prepare(method: str, url: str, options: Options) -> Request:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(f"a request has no option {min(unknown)!r}; it has {', '.join(Options.__annotations__)}")
    if "json" in options and "body" in options:
        raise TypeError("a request takes `json` or `body`, not both")
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise RequestRefused("the URL is not valid: it must start with http:// or https://")
    if "@" in parts.netloc:
        raise RequestRefused("the URL is not valid: send the user and password in an `authorization` header")

    query = "&".join(filter(None, [parts.query, urlencode(options.get("params", {}))]))
    escape = partial(quote, safe="%/?:@!$&'()*+,;=[]")
    url = parts._replace(path=escape(parts.path or "/"), query=escape(query), fragment="").geturl()

    headers = {name.lower(): value for name, value in options.get("headers", {}).items()}
    body = options.get("body", b"")
    if "json" in options:
        body = json.dumps(options["json"], allow_nan=False)
        headers.setdefault("content-type", "application/json")
    body = body.encode() if isinstance(body, str) else body
    return Request(method.upper(), url, headers, body, options.get("timeout"))
