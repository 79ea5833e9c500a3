"""How a handler fails. Any other exception that it lets through is a dead letter with its traceback."""

from typing import ClassVar


class Retryable(Exception):
    """A failure that another run may not meet: the queue's retry mode decides."""


class NonRetryable(Exception):
    """A failure that every run would meet: the message is dead-lettered."""


class RpcError(Exception):
    """A declared error of an RPC. `contract.errors` has a subclass for each."""

    rpc: ClassVar[str]
    code: ClassVar[str]
    data: object

    def __init__(self, data: object, message: str | None) -> None:
        super().__init__(f"{self.rpc} answered {self.code}" + (f": {message}" if message else ""))
        self.data = data
        self.message = message


class PublishError(NonRetryable):
    """The payload breaks the publisher's schema, an option cannot be sent, or the component lacks the grant."""


class CallUnanswered(Retryable):
    """A call timed out, or the broker was unavailable."""


class CallRefused(NonRetryable):
    """A call breaks a schema, the component lacks the grant, or the RPC's own handler failed."""
