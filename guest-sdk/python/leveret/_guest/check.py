"""Checks on what leaves a handler. The bindings would coerce a wrong value, or abort without naming it."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn


def wrong(value: object, expected: str, place: str) -> NoReturn:
    raise TypeError(f"{place} must be {expected}, not {type(value).__name__}")


def instance(value: object, kind: type, place: str) -> Any:
    return value if isinstance(value, kind) else wrong(value, kind.__name__, place)


def integer(value: object, least: int, most: int, place: str) -> int:
    if not isinstance(value, int) or isinstance(value, bool):
        wrong(value, "int", place)
    if not least <= value <= most:
        raise ValueError(f"{place} must be between {least} and {most}")
    return value


def number(value: object, place: str) -> float:
    return value if isinstance(value, float | int) and not isinstance(value, bool) else wrong(value, "float", place)


def sequence(value: object, place: str) -> Sequence[Any]:
    return value if isinstance(value, list | tuple) else wrong(value, "list", place)


def fixed(value: object, length: int, place: str) -> Sequence[Any]:
    items = sequence(value, place)
    if len(items) != length:
        raise ValueError(f"{place} must have {length} items, not {len(items)}")
    return items


def members(value: object, place: str) -> list[tuple[str, Any]]:
    if not isinstance(value, Mapping):
        wrong(value, "dict", place)
    return [(instance(key, str, f"a key of {place}"), member) for key, member in value.items()]


def case(value: Any, cases: Mapping[str, Any], place: str) -> Any:
    if value not in cases:
        raise ValueError(f"{place} must be one of {', '.join(map(repr, cases))}")
    return cases[value]


def json_text(value: object) -> str:
    return json.dumps(value, allow_nan=False, separators=(",", ":"))


def pick(value: object, kinds: Sequence[type | tuple[type, ...]], place: str) -> int:
    """The index of the first of a union's kinds that the value is of. An `int` also serves as a `float`."""
    if isinstance(value, bool):
        matches = [index for index, kind in enumerate(kinds) if kind is bool]
    else:
        matches = [index for index, kind in enumerate(kinds) if isinstance(value, kind)]
        matches += [index for index, kind in enumerate(kinds) if kind is float and isinstance(value, int)]
    return matches[0] if matches else wrong(value, "one of the types of its union", place)
