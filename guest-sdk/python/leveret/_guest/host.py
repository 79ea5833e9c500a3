"""The real host, through `leveret:host` and the contract's own imports."""

import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, cast

from .._delivery import Delivery
from .._errors import CallRefused, CallUnanswered, PublishError, RpcError
from .._values import CallOptions, HeaderValue, PublishOptions
from . import check, exchange, sql, wit

# `bool` comes before `int`, its base class.
_HEADER_CASES = {bool: "Boolean", int: "Integer", float: "Number", str: "Text", bytes: "Bytes"}
_INTEGER_OPTION_BITS = {"priority": 8, "expiration_ms": 32, "timeout_ms": 32, "timestamp": 64}


@dataclass(frozen=True)
class Call:
    """How to call one RPC."""

    send: Callable[[Any, Any], Any]
    declared_error: Callable[[Any], RpcError] | None


class _Context:
    def get(self, key: str, /) -> str | None:
        return cast(str | None, wit.delivery.context(key))


class _Delivery:
    context = _Context()

    @property
    def headers(self) -> dict[str, HeaderValue]:
        return {name: value.value for name, value in wit.delivery.headers()}

    def __getattr__(self, name: str) -> Any:
        return getattr(wit.delivery, name)()


@dataclass(frozen=True)
class Host:
    publishers: Mapping[str, Callable[[Any, Any], None]]
    calls: Mapping[str, Call]

    delivery = cast(Delivery, _Delivery())
    query = staticmethod(sql.query)
    execute = staticmethod(sql.execute)
    send = staticmethod(exchange.send)
    send_async = staticmethod(exchange.send_async)

    def publish(self, publisher: str, payload: Any, options: PublishOptions) -> None:
        try:
            return self.publishers[publisher](payload, _options(wit.publishing.PublishOptions, options))
        except wit.Err as error:
            reason = getattr(error.value, "value", "denied")
        raise PublishError(f"cannot publish {publisher}: {reason}")

    def call(self, rpc: str, request: Any, options: CallOptions) -> Any:
        call = self.calls[rpc]
        try:
            return call.send(request, _options(wit.calling.CallOptions, options))
        except wit.Err as error:
            cause = error.value.value
        match type(cause):
            case wit.calling.CallFailure_Timeout:
                raise CallUnanswered(f"{rpc}: no reply came in time")
            case wit.calling.CallFailure_Unavailable:
                raise CallUnanswered(f"{rpc}: {cause.value}")
            case wit.calling.CallFailure_Denied:
                raise CallRefused(f"{rpc}: denied")
            case wit.calling.CallFailure_HandlerFailed:
                raise CallRefused(f"{rpc}: its handler failed: {cause.value}")
        if isinstance(cause, wit.calling.CallFailure_Invalid) or call.declared_error is None:
            raise CallRefused(f"{rpc}: {cause.value}")
        raise call.declared_error(cause)


def _options(record: Any, options: Mapping[str, Any]) -> Any:
    if not options:
        return None
    names = [field.name for field in fields(record)]
    if unknown := options.keys() - names:
        raise TypeError(f"there is no option {min(unknown)!r}; there are {', '.join(names)}")
    return record(*(_option(name, options.get(name)) for name in names))


def _option(name: str, value: Any) -> Any:
    if name == "headers":
        return [(key, _header(key, header)) for key, header in check.members(value or {}, name)]
    if value is None:
        return None
    if name == "compression":
        return check.case(value, {case.name.lower(): case for case in wit.publishing.Compression}, name)
    if name in _INTEGER_OPTION_BITS:
        return check.integer(value, 0, 2 ** _INTEGER_OPTION_BITS[name] - 1, name)
    return check.instance(value, str, name)


def _header(name: str, value: object) -> Any:
    for kind, case in _HEADER_CASES.items():
        if isinstance(value, kind):
            return getattr(wit.publishing, f"HeaderValue_{case}")(value)
    check.wrong(value, "str, int, float, bool or bytes", f"the header {name!r}")


def wellformed(text: str) -> str:
    """A WIT string cannot hold a lone surrogate."""
    return text.encode(errors="replace").decode()


class LogHandler(logging.Handler):
    """Sends `logging`'s records to the host, once there is one."""

    LEVELS = (
        (logging.ERROR, wit.logging.Level.ERROR),
        (logging.WARNING, wit.logging.Level.WARN),
        (logging.INFO, wit.logging.Level.INFO),
        (logging.DEBUG, wit.logging.Level.DEBUG),
        (logging.NOTSET, wit.logging.Level.TRACE),
    )
    connected = False

    def connect(self) -> None:
        self.connected = True
        # Records that the host would drop are then not even made.
        if logging.root.level == logging.NOTSET:
            kept = [least for least, level in self.LEVELS if wit.logging.enabled(level)]
            logging.root.setLevel(min(kept, default=logging.CRITICAL + 1))

    def emit(self, record: logging.LogRecord) -> None:
        try:
            text = wellformed(self.format(record))
        except Exception:
            return self.handleError(record)
        if self.connected:
            wit.logging.log(next(level for least, level in self.LEVELS if record.levelno >= least), text)
        else:
            print(text, file=sys.stderr)
