"""What a Leveret handler written in Python uses.

A handler is a plain or `async` function in `src/handlers.py`, named after a consumer or an RPC of the contract.
`leveret build` writes this package, and the contract's own package `contract`, into `.leveret/python`.
"""

from . import database, http
from ._delivery import Delivery
from ._errors import CallRefused, CallUnanswered, NonRetryable, PublishError, Retryable, RpcError
from ._host import delivery, env
from ._values import ABSENT, Absent, CallOptions, HeaderValue, Json, PublishOptions

__all__ = [
    "ABSENT",
    "Absent",
    "CallOptions",
    "CallRefused",
    "CallUnanswered",
    "Delivery",
    "HeaderValue",
    "Json",
    "NonRetryable",
    "PublishError",
    "PublishOptions",
    "Retryable",
    "RpcError",
    "database",
    "delivery",
    "env",
    "http",
]
