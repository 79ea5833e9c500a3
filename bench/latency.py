"""Start-up, one call at a time, and idling, beside a Node worker and a bare lapin loop. `make bench-latency` runs it.

Each worker serves the RPC of a new project, on a classic queue. They take turns, and each round starts a new process.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from broker import exit_on_signals, private_broker
from programs import build_host, running
from report import markdown, spread
from swap import BENCH, QUEUE, new_project

CALLS = 3000
IDLE_SECONDS = 3


@dataclass(frozen=True)
class Round:
    start_ms: float
    p50_microseconds: float
    p99_microseconds: float
    idle_share: float


def cpu_nanoseconds(pid: int) -> int:
    """Of all threads, and finer than the clock ticks of /proc/PID/stat."""
    return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))


def idle_share(pid: int) -> float:
    """The share of a core that a process takes, once it has had a second to settle."""
    time.sleep(1)
    before = cpu_nanoseconds(pid)
    time.sleep(IDLE_SECONDS)
    return (cpu_nanoseconds(pid) - before) / (IDLE_SECONDS * 1e9)


def measure(command: list[str], ready: str, ping: list[str], env: dict[str, str]) -> Round:
    began = time.perf_counter()
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as worker:
        try:
            if not any(ready in line for line in worker.stdout or []):
                raise RuntimeError(f"{command[0]} did not start")
            start_ms = (time.perf_counter() - began) * 1000
            idle = idle_share(worker.pid)
            p50, p99 = map(float, subprocess.check_output(ping, env=env).split())
        finally:
            worker.terminate()
    return Round(start_ms, p50, p99, idle)


def table(results: dict[str, list[Round]]) -> str:
    rows = [["Worker", "Start to ready, ms", "Call p50, µs", "Call p99, µs", "Idle, of a core"]]
    for name, rounds in results.items():
        rows.append(
            [
                name,
                spread([each.start_ms for each in rounds], ".0f"),
                spread([each.p50_microseconds for each in rounds], ".0f"),
                spread([each.p99_microseconds for each in rounds], ".0f"),
                spread([each.idle_share for each in rounds], ".2%"),
            ]
        )
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds

    exit_on_signals()
    programs = build_host(release=True)
    subprocess.run(["tsc", "--project", BENCH / "node"], check=True)
    helper = [str(programs / "leveret-bench"), QUEUE]
    with private_broker() as (node,), tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "AMQP_URL": node.url, "LEVERET_CACHE_DIR": f"{scratch}/compiled"}
        workers = {
            "leveret": (new_project(programs, Path(scratch, "quoter"), "rust"), '"message":"ready"'),
            "node": (["node", str(BENCH / "build/node/quoter.mjs")], "consuming"),
            "lapin": ([*helper, "echo"], "consuming"),
        }
        # This declares the queue for everyone, and warms the cache of compiled code.
        with running(workers["leveret"][0], env) as leveret:
            leveret.wait_until_ready()
        results: dict[str, list[Round]] = {name: [] for name in workers}
        for _ in range(rounds):
            for name, (command, ready) in workers.items():
                results[name].append(measure(command, ready, [*helper, "ping", str(CALLS)], env))
    print(f"\nLatency: {CALLS:,} calls, one at a time; median (range) of {rounds} rounds\n\n{table(results)}")


if __name__ == "__main__":
    main()
