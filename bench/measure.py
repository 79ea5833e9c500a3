"""One contender draining one backlog, measured from outside, the same way for all.

The rate is how fast the broker's count of ready messages falls. Once a consumer's window is full, the broker
hands out one message for each ack, so that is the rate of finished work whatever the prefetch. The clock starts
after a warm-up longer than any window, which leaves out start-up, and stops before the queue runs dry.
"""

from __future__ import annotations

import os
import re
import subprocess
import time
from dataclasses import dataclass, field
from pathlib import Path

from postgres import Postgres
from programs import running

FLAWED_ORDERS = 2
STALL_SECONDS = 60


@dataclass(frozen=True)
class Output:
    """The queue that a contender must send to, and for what share of the messages."""

    queue: str
    share: float
    tolerance: float = 0


@dataclass(frozen=True)
class Scenario:
    """A backlog."""

    name: str
    contenders: tuple[str, ...]
    """The first is the one that the others are compared with."""
    count: int
    """How many messages are measured."""
    warm_up: int
    """How many go before them."""
    size: int = 250
    queue: str = "orders"
    """Each queue of the contract has its own kind of work."""
    queue_type: str = "quorum"
    output: Output | None = None
    fill_options: tuple[str, ...] = ()


@dataclass(frozen=True)
class Contender:
    """A program that consumes the scenario's queue at $AMQP_URL until it is signalled."""

    name: str
    command: list[str]
    env: dict[str, str] = field(default_factory=dict)
    reads_messages: bool = True
    is_slow: bool = False
    """It gets a fifth of the messages, which still takes it seconds."""


@dataclass(frozen=True)
class Result:
    rate: float
    cpu_microseconds: float
    peak_megabytes: float


@dataclass(frozen=True)
class Sample:
    ready: int
    seconds: float
    cpu_seconds: float


@dataclass(frozen=True)
class Track:
    """Where contenders run: a virtual host with the contract's topology, and the `leveret-bench` program."""

    env: dict[str, str]
    helper: Path
    postgres: Postgres | None = None
    """Where each order must end up as a row."""

    def amqp(self, *arguments: str) -> str:
        return subprocess.check_output([self.helper, *arguments], env=self.env, text=True)

    def ready(self, queue: str) -> int:
        return int(self.amqp(queue, "count"))


def cpu_seconds(pid: int) -> float:
    """User and system time of all threads."""
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def peak_megabytes(pid: int) -> float:
    (kibibytes,) = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(kibibytes) * 1024 / 1e6


def watch(track: Track, queue: str, worker: subprocess.Popen[bytes]) -> list[Sample]:
    """A sample each time that the count falls, until it is zero."""
    samples: list[Sample] = []
    with subprocess.Popen([track.helper, queue, "watch"], env=track.env, stdout=subprocess.PIPE) as watcher:
        for line in watcher.stdout or []:
            sample = Sample(int(line), time.perf_counter(), cpu_seconds(worker.pid))
            if not samples or sample.ready < samples[-1].ready:
                samples.append(sample)
            if worker.poll() is not None or sample.seconds > samples[-1].seconds + STALL_SECONDS:
                watcher.kill()
                raise RuntimeError(f"the contender stopped with {sample.ready} messages to go")
    return samples


def is_idle(pid: int) -> bool:
    before = cpu_seconds(pid)
    time.sleep(0.5)
    return cpu_seconds(pid) - before < 0.015


def drain(track: Track, scenario: Scenario, contender: Contender) -> Result:
    """Fills the queue, has the contender empty it, and checks that it dealt rightly with every message."""
    count, warm_up = (number // (5 if contender.is_slow else 1) for number in (scenario.count, scenario.warm_up))
    track.amqp(scenario.queue, "fill", str(warm_up + count), str(scenario.size), *scenario.fill_options)
    dead_before = track.ready("dead")
    with running(contender.command, track.env | contender.env) as worker:
        samples = [sample for sample in watch(track, scenario.queue, worker.process) if 0 < sample.ready <= count]
        worker.wait_until("the last window to be handled", lambda: is_idle(worker.process.pid))
        peak = peak_megabytes(worker.process.pid)

    # Whatever the contender had not acked comes back, now that it has gone.
    time.sleep(0.5)
    left, dead = track.ready(scenario.queue), track.ready("dead") - dead_before
    expected = FLAWED_ORDERS if contender.reads_messages else 0
    if (left, dead) != (0, expected):
        raise RuntimeError(f"{contender.name} left {left} messages, and dead-lettered {dead} in place of {expected}")
    if output := scenario.output:
        sent, due = int(track.amqp(output.queue, "purge")), output.share * (warm_up + count)
        if abs(sent - due) > output.tolerance * due:
            raise RuntimeError(f"{contender.name} sent {sent} messages to {output.queue} in place of {due:.0f}")
    if postgres := track.postgres:
        rows = int(postgres.sql("SELECT count(*) FROM orders"))
        # Each drain gets the same orders.
        postgres.sql("TRUNCATE orders; SET client_min_messages = warning; DROP TABLE IF EXISTS leveret_handled")
        if rows != warm_up + count:
            raise RuntimeError(f"{contender.name} stored {rows} orders in place of {warm_up + count}")
    if len(samples) < 2:
        raise RuntimeError(f"{contender.name} finished too soon to be measured: raise --count")

    first, last = samples[0], samples[-1]
    handled = first.ready - last.ready
    return Result(
        handled / (last.seconds - first.seconds), (last.cpu_seconds - first.cpu_seconds) / handled * 1e6, peak
    )
