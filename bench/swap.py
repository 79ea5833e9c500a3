"""The longest pause between handled messages during a swap, beside a Node restart. `make bench-swap` runs it.

A caller keeps the RPC of a new project busy and times the silences between replies, so every worker is measured from
outside and in the same way. Each round measures a change, and then as long a time with no change: that shows how
much of the pause is the machine's. Every new version has a new digest, so it is compiled in full.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from broker import DEFAULT_VERSION, Node, exit_on_signals, private_broker
from programs import Running, build_components, build_host, running
from report import markdown, spread

BENCH = Path(__file__).resolve().parent
QUEUE = "rpc.get-quote"
IN_FLIGHT = 32
# A change is measured for this long after it is done, while the old version is taken down and the new one warms up.
AFTERMATH_SECONDS = 1.0


@dataclass(frozen=True)
class Round:
    pause_ms: float
    calm_pause_ms: float
    seconds_to_serve: float
    calm_rate: float


@contextlib.contextmanager
def probing(programs: Path, env: dict[str, str]) -> Iterator[Callable[[], tuple[int, float]]]:
    """Keeps the RPC busy. The function gives the replies since its last call, and the longest silence in ms."""
    command = [str(programs / "leveret-bench"), QUEUE, "probe", str(IN_FLIGHT)]
    with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as probe:

        def read() -> tuple[int, float]:
            assert probe.stdin and probe.stdout
            print(file=probe.stdin, flush=True)
            count, microseconds = map(int, probe.stdout.readline().split())
            return count, microseconds / 1000

        yield read


def measure(programs: Path, env: dict[str, str], change: Callable[[int], None], rounds: int) -> list[Round]:
    """`change` returns once the new version serves."""
    results = []
    with probing(programs, env) as read:
        time.sleep(AFTERMATH_SECONDS)
        for number in range(rounds):
            read()
            began = time.perf_counter()
            change(number)
            seconds = time.perf_counter() - began
            time.sleep(AFTERMATH_SECONDS)
            _, pause = read()
            time.sleep(seconds + AFTERMATH_SECONDS)
            count, calm_pause = read()
            if count == 0:
                raise RuntimeError("the new version answers nothing")
            results.append(Round(pause, calm_pause, seconds, count / (seconds + AFTERMATH_SECONDS)))
    return results


def new_project(programs: Path, folder: Path, language: str) -> list[str]:
    """Builds a project, and gives the command that runs it."""
    subprocess.run([programs / "leveret", "new", folder, "--lang", language], capture_output=True, check=True)
    # A quorum queue waits for the disk, and its own pauses would hide those of the worker.
    contract = folder / "contract.yaml"
    contract.write_text(contract.read_text().replace(f"  {QUEUE}:\n", f"  {QUEUE}:\n    type: classic\n"))
    build_components(programs, folder / "leveret.toml")
    return [str(programs / "leveret"), "run", "--config", str(folder / "leveret.toml")]


def swaps(worker: Running, file: Path) -> Callable[[int], None]:
    built = file.read_bytes()

    def swap(number: int) -> None:
        name = f"version-{number}".encode()
        custom_section = bytes([0, len(name) + 1, len(name)]) + name
        file.with_suffix(".next").write_bytes(built + custom_section)
        file.with_suffix(".next").rename(file)
        worker.wait_until("the swap", lambda: worker.log.read_text().count('"message":"swapped"') > number)

    return swap


def measure_restarts(programs: Path, env: dict[str, str], rounds: int) -> list[Round]:
    """The quickest restart there is: no drain, and the new process starts the moment that the old one has gone."""
    with contextlib.ExitStack() as current:

        def restart(_: int) -> None:
            current.close()
            worker = current.enter_context(running(["node", str(BENCH / "build/node/quoter.mjs")], env))
            worker.wait_until("Node to consume", lambda: "consuming" in worker.log.read_text())

        restart(0)
        return measure(programs, env, restart, rounds)


def compare(programs: Path, node: Node, languages: list[str], rounds: int) -> dict[str, list[Round]]:
    results = {}
    with tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "AMQP_URL": node.url, "LEVERET_CACHE_DIR": f"{scratch}/compiled", "RUST_LOG": "info"}
        for language in languages:
            folder = Path(scratch, language, "quoter")
            command = new_project(programs, folder, language)
            with running(command, {**env, "LEVERET_STATE_DIR": str(folder / "state")}) as worker:
                worker.wait_until_ready()
                swap = swaps(worker, folder / "build/quoter.wasm")
                results[f"Leveret swaps a {language} component"] = measure(programs, env, swap, rounds)
            node.api("DELETE", f"queues/%2F/{QUEUE}/contents")
        results["Node restarts"] = measure_restarts(programs, env, rounds)
    return results


def table(results: dict[str, list[Round]]) -> str:
    pauses = {name: statistics.median(each.pause_ms for each in rounds) for name, rounds in results.items()}
    rows = [["Change", "Longest pause, ms", "With no change, ms", "Of the restart", "Serves after, s", "Calls/s"]]
    for name, rounds in results.items():
        rows.append(
            [
                name,
                spread([each.pause_ms for each in rounds], ".1f"),
                spread([each.calm_pause_ms for each in rounds], ".1f"),
                f"{pauses[name] / pauses['Node restarts']:.1%}",
                spread([each.seconds_to_serve for each in rounds], ".1f"),
                f"{statistics.median(each.calm_rate for each in rounds):,.0f}",
            ]
        )
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--languages", nargs="+", choices=["rust", "python", "typescript"], default=["rust", "python"])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--dev", action="store_true", help="use the unoptimised build, to try the benchmark itself")
    args = parser.parse_args()

    exit_on_signals()
    programs = build_host(release=not args.dev)
    subprocess.run(["tsc", "--project", BENCH / "node"], check=True)
    with private_broker() as (node,):
        results = compare(programs, node, args.languages, args.rounds)
    print(f"RabbitMQ {DEFAULT_VERSION} and a {programs.name} build share {len(os.sched_getaffinity(0))} cores.")
    print(f"\nSwaps: {IN_FLIGHT} calls in flight, median (range) of {args.rounds} rounds\n\n{table(results)}")


if __name__ == "__main__":
    main()
