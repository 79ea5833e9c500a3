"""A stand-in for the host, for pytest or unittest.

It validates nothing and grants everything: `leveret invoke` tests the built component against the real host.
Logging and `os.environ` are Python's own, so `caplog` and `monkeypatch.setenv` work as usual.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from . import _host
from ._delivery import Delivery
from ._values import CallOptions, PublishOptions
from .database import Row, Statement
from .http import Request, Response


@dataclass(frozen=True)
class Published:
    """A message that a handler published."""

    publisher: str
    payload: Any
    options: PublishOptions = field(default_factory=PublishOptions)


@dataclass(kw_only=True)
class Host:
    """The host of the handlers that are called inside its `with` block."""

    delivery: Delivery = field(default_factory=Delivery)
    """What `leveret.delivery` reports."""
    http: Callable[[Request], Response] | None = None
    """Answers every HTTP request. It may raise `http.ConnectionFailed`."""
    calls: Mapping[str, Callable[[Any], Any]] = field(default_factory=dict)
    """Answers calls, by the RPC's name in the contract. Each may raise a declared error."""
    sql: Callable[[Statement], list[Row] | int] | None = None
    """Answers every SQL statement, with its rows or how many it affected. It may raise a `database.DatabaseError`."""
    statements: list[Statement] = field(default_factory=list)
    """The SQL statements run so far."""
    published: list[Published] = field(default_factory=list)
    """The messages published so far."""
    requests: list[Request] = field(default_factory=list)
    """The HTTP requests sent so far."""

    def __enter__(self) -> Self:
        self._outer, _host.installed = _host.installed, self
        return self

    def __exit__(self, *_: object) -> None:
        _host.installed = self._outer

    def publish(self, publisher: str, payload: Any, options: PublishOptions) -> None:
        self.published.append(Published(publisher, payload, options))

    def call(self, rpc: str, request: Any, options: CallOptions) -> Any:
        if rpc not in self.calls:
            raise AssertionError(f"the handler calls {rpc}: answer it with `Host(calls={{{rpc!r}: ...}})`")
        return self.calls[rpc](request)

    def query(self, statement: Statement) -> list[Row]:
        answer = self._run(statement)
        return [] if isinstance(answer, int) else answer

    def execute(self, statement: Statement) -> int:
        answer = self._run(statement)
        return answer if isinstance(answer, int) else len(answer)

    def _run(self, statement: Statement) -> list[Row] | int:
        self.statements.append(statement)
        if self.sql is None:
            raise AssertionError("the handler runs a statement: answer it with `Host(sql=...)`")
        return self.sql(statement)

    def send(self, request: Request) -> Response:
        self.requests.append(request)
        if self.http is None:
            raise AssertionError("the handler sends an HTTP request: answer it with `Host(http=...)`")
        return self.http(request)

    async def send_async(self, request: Request) -> Response:
        return self.send(request)
