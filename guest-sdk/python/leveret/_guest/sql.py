"""Statements over `leveret:host/database`."""

import json
import re
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from ..database import Jsonb, Row, Statement, StatementError, TransientError
from . import check, wit


def query(statement: Statement) -> list[Row]:
    table = _run(wit.database.query, statement)
    return [dict(zip(table.columns, map(_read, row), strict=True)) for row in table.rows]


def execute(statement: Statement) -> int:
    return int(_run(wit.database.execute, statement))


def _run(function: Callable[[str, str, list[Any]], Any], statement: Statement) -> Any:
    name, sql = check.instance(statement.database, str, "the name"), check.instance(statement.sql, str, "the SQL")
    parameters = [_write(value, f"${number}") for number, value in enumerate(statement.parameters, 1)]
    try:
        return function(name, sql, parameters)
    except wit.Err as error:
        facts = error.value
    kind = TransientError if facts.retryable else StatementError
    raise kind(facts.sqlstate, facts.message, detail=facts.detail, hint=facts.hint, constraint=facts.constraint)


def _write(value: object, place: str) -> Any:
    if isinstance(value, list | tuple):
        return wit.database.Value_Array([_write_scalar(item, f"an item of {place}") for item in value])
    return wit.database.Value_Scalar(_write_scalar(value, place))


def _write_scalar(value: object, place: str) -> Any:
    cases = wit.database
    # `bool` comes before `int`, and `datetime` before `date`: each before its base class.
    match value:
        case None:
            return cases.Scalar_Null()
        case bool():
            return cases.Scalar_Boolean(value)
        case int() if -(2**63) <= value < 2**63:
            return cases.Scalar_Integer(value)
        case int() | Decimal():
            return cases.Scalar_Numeric(str(value))
        case float():
            return cases.Scalar_Number(value)
        case str():
            return cases.Scalar_Text(value)
        case bytes() | bytearray():
            return cases.Scalar_Bytes(bytes(value))
        case UUID():
            return cases.Scalar_Uuid(str(value))
        case datetime():
            return (cases.Scalar_Timestamp if value.utcoffset() is None else cases.Scalar_Timestamptz)(
                value.isoformat()
            )
        case date():
            return cases.Scalar_Date(value.isoformat())
        case time():
            return cases.Scalar_Time(value.isoformat())
        case timedelta():
            return cases.Scalar_Interval(f"P{value.days}DT{value.seconds}.{value.microseconds:06}S")
        case dict() | Jsonb():
            return cases.Scalar_Json(check.json_text(value.value if isinstance(value, Jsonb) else value))
    check.wrong(value, "of a type that the database takes", place)


def _interval(text: str) -> timedelta:
    parts = re.fullmatch(r"P0M(.+)DT(.+)S", text)
    if parts is None:
        raise ValueError("a month has no fixed length")
    return timedelta(days=int(parts[1]), microseconds=int(Decimal(parts[2]).scaleb(6)))


def _time(text: str) -> time | str:
    # Python would read the end of a day as its start.
    return text if text.startswith("24") else time.fromisoformat(text)


_READERS: dict[type, Callable[[str], Any]] = {
    wit.database.Scalar_Numeric: Decimal,
    wit.database.Scalar_Uuid: UUID,
    wit.database.Scalar_Date: date.fromisoformat,
    wit.database.Scalar_Time: _time,
    wit.database.Scalar_Timestamp: datetime.fromisoformat,
    wit.database.Scalar_Timestamptz: datetime.fromisoformat,
    wit.database.Scalar_Interval: _interval,
}


def _read(value: Any) -> Any:
    return (
        list(map(_read_scalar, value.value))
        if isinstance(value, wit.database.Value_Array)
        else _read_scalar(value.value)
    )


def _read_scalar(scalar: Any) -> Any:
    value: Any = getattr(scalar, "value", None)
    if isinstance(scalar, wit.database.Scalar_Json):
        return json.loads(value)
    reader = _READERS.get(type(scalar))
    try:
        return reader(value) if reader else value
    except (ValueError, OverflowError):
        return value
