"""Does what each message names, with the Python SDK."""

import asyncio
import contextlib
import importlib
import logging
import random
import uuid
from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any

import sql
from contract import Action, ActionHeaders, Awkward, EchoError_, Point, WithDataData, call, publish
from leveret import Retryable, delivery, env, http

log = logging.getLogger(__name__)
generator = random.Random()


def act(action: Action, headers: ActionHeaders) -> Any:
    url = action.url
    actions: dict[str, Callable[[], Any]] = {
        "delivery": lambda: publish.report(properties(headers)),
        "log": lambda: log.debug("unseen") or log.warning("seen %d", 1),  # type: ignore[func-returns-value]
        "sql-values": lambda: publish.report(sql.values()),
        "sql-errors": lambda: publish.report(sql.errors()),
        "sql": lambda: sql.run(url),
        "crash": crash,
        "random": lambda: publish.report([random.random(), generator.random(), str(uuid.uuid4())]),
        "missing-env": lambda: env("MISSING"),
        "denied": lambda: publish.forbidden(1),
        "invalid": lambda: publish.text(""),
        "shapes": shapes,
        "get": lambda: publish.report(http.get(url, timeout=2).raise_for_status().text),
        "upload": lambda: publish.report(len(http.put(url, body=b"x" * (3 << 20)).body)),
        "get-twice-at-once": lambda: get_twice(url),
        "async-fails": fail_later,
        "returns-error": lambda: Retryable("returned"),
        "returns-false": lambda: False,
        "unawaited": lambda: fail_later() and None,
        "unawaited-task": start_task,
        "task-group": task_group,
        "nested-loop": lambda: asyncio.run(fail_later()),
        "context-manager": in_transaction,
        "exit": lambda: exit_now(),
        "wrong-type": lambda: publish.point(Point(x="1")),  # type: ignore[arg-type]
        "too-large": lambda: publish.count(2**32),
        "late-import": late_import,
    }
    return actions[action.name]()


def properties(headers: ActionHeaders) -> list[object]:
    return [
        headers.tenant,
        delivery.attempt,
        delivery.handler,
        delivery.routing_key,
        delivery.message_id,
        delivery.headers["count"] == 3,
        len(delivery.body),
        delivery.context.get("none"),
        env("GREETING"),
    ]


def crash() -> None:
    raise ValueError("the probe broke")


def exit_now() -> None:
    raise SystemExit(0)


def shapes() -> None:
    publish.text("a", compression="gzip", headers={"s": "x", "i": 1, "f": 1.5, "b": True})
    publish.list(["a"])
    publish.pair(("a", True))
    publish.maybe(None)
    publish.map({"k": "v"})
    publish.count(7)
    publish.point(Point(x=0.5))
    publish.blob(b"raw")


async def get_twice(url: str) -> None:
    responses = await asyncio.gather(http.get_async(url), http.get_async(url, timeout=60))
    publish.report([response.text for response in responses])


async def fail_later() -> None:
    await asyncio.sleep(0.001)
    raise Retryable("later")


async def start_task() -> None:
    asyncio.create_task(fail_later())  # noqa: RUF006


async def task_group() -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(fail_later())
        group.create_task(asyncio.sleep(3600))


@contextlib.contextmanager
def transaction() -> Iterator[None]:
    yield


def in_transaction() -> None:
    with transaction():
        raise Retryable("inside")


def late_import() -> None:
    from fractions import Fraction

    # The standard library imports `_strptime` and codecs only when they are first used.
    year = datetime.strptime("2001", "%Y").year
    publish.report([str(Fraction(1, 2)), year, "é".encode("cp1252")[0], importlib.import_module("csv").QUOTE_ALL])


async def echo(request: Awkward) -> Awkward:
    if request.tag == "WITH_DATA":
        raise EchoError_.WithData(WithDataData(why="asked"), "Own text.")
    if request.tag == "NAME":
        raise EchoError_.Name()
    if request.tag == "crash":
        crash()
    return request


def relay(tag: str) -> str:
    try:
        return call.echo(Awkward(tag=tag)).tag or ""
    except EchoError_.WithData as error:
        return f"{error.code} {error.data.why}"
    except EchoError_ as error:
        return error.code


def delete(body: bytes) -> bytes:
    return body
