"""The host that a handler talks to: the real one in a component, or `leveret.testing.Host` in a test."""

import os
from typing import TYPE_CHECKING, Any, Protocol, cast

from ._delivery import Delivery
from ._errors import NonRetryable
from ._values import CallOptions, PublishOptions

if TYPE_CHECKING:
    from .database import Row, Statement
    from .http import Request, Response


class Host(Protocol):
    @property
    def delivery(self) -> Delivery: ...
    def publish(self, publisher: str, payload: Any, options: PublishOptions) -> None: ...
    def call(self, rpc: str, request: Any, options: CallOptions) -> Any: ...
    def query(self, statement: "Statement") -> list["Row"]: ...
    def execute(self, statement: "Statement") -> int: ...
    def send(self, request: "Request") -> "Response": ...
    async def send_async(self, request: "Request") -> "Response": ...


installed: Host | None = None


def current() -> Host:
    if installed is None:
        raise RuntimeError("there is no host here: use it inside a handler, or in `with leveret.testing.Host():`")
    return installed


class _CurrentDelivery:
    def __getattr__(self, name: str) -> Any:
        # Test runners probe a module's globals for special attributes.
        if name not in Delivery.__dataclass_fields__:
            raise AttributeError(f"a delivery has no {name!r}")
        return getattr(current().delivery, name)


delivery = cast(Delivery, _CurrentDelivery())
"""The message being handled."""


def env(name: str) -> str:
    """A variable of the component's `env` in `leveret.toml`. Raises `NonRetryable` if it has none of this name."""
    value = os.environ.get(name)
    if value is None:
        raise NonRetryable(f'{name} is not set: add `env.{name} = "..."` to the component in leveret.toml')
    return value
