"""The PostgreSQL databases in the component's `allow.database`.

A message's statements are one transaction, which the host commits if the handler succeeds.

main = Database("main")
for row in main.query("SELECT sku FROM stock WHERE available < $1", 10):
    print(row["sku"])
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any, TypeAlias
from uuid import UUID

from . import _host
from ._errors import NonRetryable, Retryable


@dataclass(frozen=True)
class Jsonb:
    """A parameter to send as JSON. A `dict` is sent so anyway, but a `list` would be an array."""

    value: Any


Scalar: TypeAlias = (
    bool | int | float | Decimal | str | bytes | UUID | date | time | timedelta | dict[str, Any] | Jsonb | None
)
Parameter: TypeAlias = Scalar | Sequence[Scalar]
Row: TypeAlias = dict[str, Any]
"""Values by column. What Python's types cannot hold, such as `infinity` or an interval with months, is a `str`."""


class DatabaseError(Exception):
    """A statement failed. It is a `TransientError` or a `StatementError`."""

    def __init__(
        self,
        sqlstate: str,
        message: str,
        *,
        detail: str | None = None,
        hint: str | None = None,
        constraint: str | None = None,
    ) -> None:
        super().__init__(f"{message} (SQLSTATE {sqlstate})")
        self.sqlstate = sqlstate
        """PostgreSQL's code, such as `23505` for a duplicate key."""
        self.detail = detail
        """May quote the data."""
        self.hint = hint
        self.constraint = constraint


class TransientError(DatabaseError, Retryable):
    """A lost connection, a deadlock, a serialisation failure or the like."""


class StatementError(DatabaseError, NonRetryable):
    """The statement or its data is wrong, or the component lacks the grant."""


@dataclass(frozen=True)
class Statement:
    """A statement as it is sent."""

    database: str
    sql: str
    parameters: tuple[Parameter, ...]


@dataclass(frozen=True)
class Database:
    """A database, by its name in `leveret.toml`. The host connects when there is a statement to run."""

    name: str

    def query(self, sql: str, *parameters: Parameter) -> list[Row]:
        """Runs one statement, in which `$1` is the first parameter, and gives its rows."""
        return _host.current().query(Statement(self.name, sql, parameters))

    def query_first(self, sql: str, *parameters: Parameter) -> Row | None:
        """As `query`, but gives only the first row, if there is one."""
        return next(iter(self.query(sql, *parameters)), None)

    def execute(self, sql: str, *parameters: Parameter) -> int:
        """As `query`, but gives how many rows the statement affected."""
        return _host.current().execute(Statement(self.name, sql, parameters))
