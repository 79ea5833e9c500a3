"""An asyncio event loop that waits with `wasi:io/poll`."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from . import wit


class Loop(asyncio.BaseEventLoop):
    """asyncio's own scheduler, timers and tasks, with this object in the place of a selector."""

    def __init__(self) -> None:
        super().__init__()
        self._selector = self
        self._waiting: dict[asyncio.Future[None], Any] = {}
        self.tasks: list[asyncio.Task[Any]] = []

    def create_task(self, coro: Any, **options: Any) -> asyncio.Task[Any]:
        task = super().create_task(coro, **options)
        self.tasks.append(task)
        return task

    async def ready(self, pollable: Any) -> None:
        future = self.create_future()
        self._waiting[future] = pollable
        try:
            await future
        finally:
            del self._waiting[future]

    def select(self, timeout: float | None) -> list[asyncio.Future[None]]:
        futures, pollables = list(self._waiting), list(self._waiting.values())
        if timeout == 0:
            return [future for future, pollable in self._waiting.items() if pollable.ready()]
        if timeout is not None:
            with wit.clock.subscribe_duration(int(timeout * 1e9)) as timer:
                ready = wit.poll.poll([*pollables, timer])
        elif pollables:
            ready = wit.poll.poll(pollables)
        else:
            raise RuntimeError("the handler awaits something that can never happen")
        return [futures[index] for index in ready if index < len(futures)]

    def _process_events(self, futures: list[asyncio.Future[None]]) -> None:
        for future in futures:
            if not future.done():
                future.set_result(None)

    def _write_to_self(self) -> None:
        """There is no other thread that could need to wake the loop."""


_loop = Loop()


def run(awaitable: Awaitable[Any]) -> Any:
    """Runs a handler and every task that it starts, so that no work is lost or left to the next message."""
    try:
        result = _loop.run_until_complete(awaitable)
        _finish_tasks(cancel=False)
        for task in _loop.tasks:
            # asyncio's mark of an exception that nobody has looked at.
            if task._log_traceback:
                task.result()
        return result
    except BaseException:
        _finish_tasks(cancel=True)
        raise
    finally:
        _loop.tasks.clear()


def _finish_tasks(*, cancel: bool) -> None:
    while pending := [task for task in _loop.tasks if not task.done()]:
        if cancel:
            for task in pending:
                task.cancel()
        _loop.run_until_complete(asyncio.wait(pending))


# So that `asyncio.run` works in a plain handler.
for _module in (asyncio, asyncio.events):
    vars(_module)["new_event_loop"] = Loop
