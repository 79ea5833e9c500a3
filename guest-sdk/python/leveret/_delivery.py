"""What is known of the message being handled."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

from ._values import HeaderValue


class Context(Protocol):
    """What middleware has set for a message."""

    def get(self, key: str, /) -> str | None: ...


@dataclass(frozen=True, kw_only=True)
class Delivery:
    """A message's properties. `leveret.delivery` asks the host for each one as it is read."""

    attempt: int = 1
    """1 on the first run."""
    handler: str = ""
    """The consumer or RPC that the message is for, as the contract names it."""
    queue: str = ""
    exchange: str = ""
    """The exchange that the message was first published to, also after a retry."""
    routing_key: str = ""
    """The key that the message was first published with, also after a retry."""
    redelivered: bool = False
    """Whether the broker has delivered this message before without getting an answer."""
    message_id: str | None = None
    correlation_id: str | None = None
    reply_to: str | None = None
    content_type: str | None = None
    content_encoding: str | None = None
    message_type: str | None = None
    """The AMQP `type` property."""
    app_id: str | None = None
    user_id: str | None = None
    """The user that first published the message, if it said so. The broker vouches for it on the first run only."""
    priority: int | None = None
    timestamp: int | None = None
    """Seconds since the Unix epoch."""
    expiration_ms: int | None = None
    persistent: bool = True
    headers: Mapping[str, HeaderValue] = field(default_factory=dict)
    """Every header, the broker's included. A table or an array comes as JSON text."""
    body: bytes = b""
    """The body as it was published, after decompression."""
    context: Context = field(default_factory=dict[str, str])
    """What middleware has set."""
