"""The probe's use of a database."""

from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from typing import Any
from uuid import UUID

from leveret.database import Database, DatabaseError, Jsonb

main = Database("main")


def values() -> list[object]:
    """Stores a value of each type, and says whether each came back as it went."""
    big = 9_007_199_254_740_993
    sent: dict[str, Any] = {
        "nothing": None,
        "flag": True,
        "big": big,
        "half": 0.5,
        "bytes": b"\x00\xff",
        "words": ['a"b', None],
        "document": Jsonb([{"big": big}]),
        "money": Decimal("12345678901234567890.10"),
        "id": UUID("00112233-4455-6677-8899-aabbccddeeff"),
        "day": date(2030, 1, 31),
        "moment": datetime(2030, 1, 31, 12, 0, 0, 250_000, UTC),
        "span": timedelta(days=-1, seconds=0.5),
    }
    insert = "INSERT INTO things VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12) RETURNING *"
    same = main.query(insert, *sent.values()) == [{**sent, "document": [{"big": big}]}]

    others: dict[str, Any] = {"a": datetime(2030, 1, 1), "b": time(1, 2, tzinfo=UTC), "c": {"k": 1}, "d": 2**70}
    rest = "SELECT $1 a, $2 b, $3 c, $4 d, date 'infinity' e, interval '1 month' f, time '24:00' g"
    same &= main.query_first(rest, *others.values()) == {**others, "e": "infinity", "f": "P1M0DT0S", "g": "24:00:00"}
    return [same, main.execute("UPDATE things SET flag = flag"), main.query_first("SELECT WHERE false") is None]


def errors() -> list[object]:
    main.execute("SAVEPOINT before")
    try:
        main.execute("INSERT INTO things (big) VALUES (1), (1)")
    except DatabaseError as error:
        main.execute("ROLLBACK TO before")
        return [error.sqlstate, error.constraint, error.detail]
    return []


def run(sql: str) -> None:
    main.execute(sql)
