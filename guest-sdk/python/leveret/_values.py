"""Types that the contract's own types and functions are made of."""

import enum
from collections.abc import Mapping
from typing import Any, Final, Literal, TypeAlias, TypedDict

Json: TypeAlias = Any
"""Any JSON value, as `json.loads` gives it."""

HeaderValue: TypeAlias = str | int | float | bool | bytes


class Absent(enum.Enum):
    """The type of `ABSENT`."""

    ABSENT = enum.auto()

    def __bool__(self) -> Literal[False]:
        return False

    def __repr__(self) -> str:
        return "ABSENT"


ABSENT: Final = Absent.ABSENT
"""A property that is left out, where `None` stands for `null`."""


class PublishOptions(TypedDict, total=False):
    """The keyword arguments of a publisher."""

    message_id: str | None
    correlation_id: str | None
    priority: int | None
    expiration_ms: int | None
    headers: Mapping[str, HeaderValue]
    message_type: str | None
    app_id: str | None
    timestamp: int | None
    content_type: str | None
    compression: Literal["gzip", "deflate"] | None


class CallOptions(TypedDict, total=False):
    """The keyword arguments of a call."""

    timeout_ms: int | None
    priority: int | None
    headers: Mapping[str, HeaderValue]
