"""Drains pre-filled queues with Leveret and its rivals, in turns on one private broker. `make bench` runs it.

To add a backlog, extend `SCENARIOS`. To add a rival, extend `contenders`. measure.py says how they are measured.
"""

from __future__ import annotations

import argparse
import dataclasses
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from broker import DEFAULT_VERSION, Node, exit_on_signals, private_broker
from measure import Contender, Result, Scenario, Track, drain
from programs import build_components, build_host, running
from report import markdown, spread

BENCH = Path(__file__).resolve().parent
CONFIG = BENCH / "leveret.toml"
SCENARIOS = [
    Scenario("quorum-250B", "quorum", size=250, count=200_000, warm_up=20_000),
    Scenario("classic-250B", "classic", size=250, count=200_000, warm_up=20_000),
]


def contenders(programs: Path) -> list[Contender]:
    """The first is the one that the others are compared with."""
    node_worker = ["node", str(BENCH / "build/node/worker.mjs")]
    return [
        Contender("leveret", [str(programs / "leveret"), "run", "--config", str(CONFIG)]),
        Contender("floor", [str(programs / "leveret-bench"), "orders", "floor"], reads_messages=False),
        *(Contender(f"node-{prefetch}", [*node_worker, str(prefetch)]) for prefetch in (10, 250, 8000)),
    ]


def lay_track(node: Node, scenario: Scenario, programs: Path, scratch: Path) -> Track:
    """A virtual host for the scenario. Leveret declares the queues for everyone, and so warms its cache too."""
    contract = scratch / f"{scenario.name}.yaml"
    contract.write_text((BENCH / "contract.yaml").read_text().replace("type: quorum", f"type: {scenario.queue_type}"))
    node.api("PUT", f"vhosts/{scenario.name}", {})
    env = {
        **os.environ,
        "AMQP_URL": f"{node.url}/{scenario.name}",
        "BENCH_CONTRACT": str(contract),
        "LEVERET_CACHE_DIR": str(scratch / "compiled"),
    }
    with running(contenders(programs)[0].command, env) as leveret:
        leveret.wait_until_ready()
    return Track(env, programs / "leveret-bench")


def race(track: Track, scenario: Scenario, field: list[Contender], rounds: int) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {contender.name: [] for contender in field}
    for number in range(rounds):
        # Each round starts with another contender, so that none always follows the same one.
        first = number % len(field)
        for contender in field[first:] + field[:first]:
            result = drain(track, scenario, contender)
            results[contender.name].append(result)
            print(f"{scenario.name}, round {number + 1}: {contender.name} {result.rate:,.0f}/s", file=sys.stderr)
    return results


def table(results: dict[str, list[Result]]) -> str:
    rates = {name: statistics.median(run.rate for run in runs) for name, runs in results.items()}
    first = next(iter(results))
    rows = [["Worker", "Messages/s", "CPU, µs each", "Peak memory, MB", f"Rate of {first} to this"]]
    for name, runs in results.items():
        rate = spread([run.rate for run in runs], ",.0f")
        cpu = spread([run.cpu_microseconds for run in runs], ".1f")
        memory = spread([run.peak_megabytes for run in runs], ".0f")
        rows.append([name, rate, cpu, memory, f"{rates[first] / rates[name]:.2f}x"])
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenarios", nargs="+", choices=[scenario.name for scenario in SCENARIOS])
    parser.add_argument("--contenders", nargs="+", choices=[contender.name for contender in contenders(Path())])
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--count", type=int, help="how many messages to measure, in place of the scenario's number")
    parser.add_argument("--dev", action="store_true", help="use the unoptimised build, to try the benchmark itself")
    args = parser.parse_args()

    exit_on_signals()
    programs = build_host(release=not args.dev)
    build_components(programs, CONFIG)
    subprocess.run(["tsc", "--project", BENCH / "node"], check=True)
    field = [each for each in contenders(programs) if not args.contenders or each.name in args.contenders]
    scenarios = [each for each in SCENARIOS if not args.scenarios or each.name in args.scenarios]
    with private_broker() as (node,), tempfile.TemporaryDirectory() as scratch:
        print(f"RabbitMQ {DEFAULT_VERSION} and a {programs.name} build share {len(os.sched_getaffinity(0))} cores.")
        for scenario in scenarios:
            scenario = dataclasses.replace(scenario, count=args.count or scenario.count)
            results = race(lay_track(node, scenario, programs, Path(scratch)), scenario, field, args.rounds)
            print(f"\n{scenario.name}: {scenario.count:,} messages, median (range) of {args.rounds} rounds\n")
            print(table(results), flush=True)


if __name__ == "__main__":
    main()
