"""Drains pre-filled queues with Leveret and its rivals, in turns on one private broker. `make bench` runs it.

scenarios.py has the backlogs and the contenders, and measure.py says how they are measured.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from broker import DEFAULT_VERSION, Node, exit_on_signals, private_broker
from measure import Contender, Result, Scenario, Track, drain
from postgres import Postgres, private_postgres
from programs import build_components, build_host, running
from report import markdown, spread
from scenarios import BENCH, CONFIGS, SCENARIOS, contender
from tools import CHECKOUT, WASM_TARGET

CHART_WIDTH = 20


@contextlib.contextmanager
def payments(programs: Path, node: Node) -> Iterator[None]:
    """Runs the slow web service, and sets $PAYMENTS_URL."""
    with running([str(programs / "leveret-bench"), "--url", node.url, "", "payments"], dict(os.environ)) as service:
        service.wait_until("the web service", lambda: service.log.read_text().endswith("\n"))
        os.environ["PAYMENTS_URL"] = service.log.read_text().strip()
        yield


@contextlib.contextmanager
def database(scenario: Scenario) -> Iterator[Postgres | None]:
    """Runs PostgreSQL, with its default of a flush for each commit, if the scenario stores its orders."""
    if scenario.queue != "stores":
        yield None
        return
    with private_postgres(durable=True) as postgres:
        postgres.sql("CREATE TABLE orders (id text PRIMARY KEY, total_cents bigint NOT NULL)")
        yield postgres


def build_middleware() -> None:
    target = Path(os.environ["LEVERET_GUEST_TARGET_DIR"])
    build = ["cargo", "build", "--release", "--target", WASM_TARGET, "--target-dir", str(target)]
    subprocess.run(build, cwd=CHECKOUT / "examples/middleware/tenant-check", check=True)
    shutil.copy(target / WASM_TARGET / "release/tenant_check.wasm", BENCH / "build")


def lay_track(node: Node, scenario: Scenario, programs: Path, scratch: Path, postgres: Postgres | None = None) -> Track:
    """A virtual host for the scenario. Leveret declares the queues for everyone, and so warms its cache too."""
    contract = scratch / f"{scenario.name}.yaml"
    contract.write_text((BENCH / "contract.yaml").read_text().replace("type: quorum", f"type: {scenario.queue_type}"))
    node.api("PUT", f"vhosts/{scenario.name}", {})
    env = {
        **os.environ,
        "AMQP_URL": f"{node.url}/{scenario.name}",
        "BENCH_CONTRACT": str(contract),
        "BENCH_CONCURRENCY": "500" if scenario.queue == "charges" else "",
        "DATABASE_URL": postgres.url if postgres else "",
        "LEVERET_CACHE_DIR": str(scratch / "compiled"),
        "LEVERET_STATE_DIR": str(scratch / "state"),
    }
    for name in scenario.contenders:
        if name.startswith("leveret"):
            each = contender(name, scenario, programs)
            with running(each.command, env | each.env) as leveret:
                leveret.wait_until_ready()
    return Track(env, programs / "leveret-bench", postgres)


def race(track: Track, scenario: Scenario, field: list[Contender], rounds: int) -> dict[str, list[Result]]:
    results: dict[str, list[Result]] = {each.name: [] for each in field}
    for number in range(rounds):
        # Each round starts with another contender, so that none always follows the same one.
        first = number % len(field)
        for each in field[first:] + field[:first]:
            result = drain(track, scenario, each)
            results[each.name].append(result)
            print(f"{scenario.name}, round {number + 1}: {each.name} {result.rate:,.0f}/s", file=sys.stderr)
    return results


def table(results: dict[str, list[Result]]) -> str:
    rates = {name: statistics.median(run.rate for run in runs) for name, runs in results.items()}
    first = next(iter(results))
    rows = [["Worker", "Messages/s", "CPU, µs each", "Peak memory, MB", f"Rate of {first} to this", ""]]
    for name, runs in results.items():
        rate = spread([run.rate for run in runs], ",.0f")
        cpu = spread([run.cpu_microseconds for run in runs], ".1f")
        memory = spread([run.peak_megabytes for run in runs], ".0f")
        bar = "█" * max(1, round(CHART_WIDTH * rates[name] / max(rates.values())))
        rows.append([name, rate, cpu, memory, f"{rates[first] / rates[name]:.2f}x", bar])
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scenarios", nargs="+", choices=[scenario.name for scenario in SCENARIOS])
    parser.add_argument("--contenders", nargs="+", help="in place of each scenario's own, such as leveret node-10")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--count", type=int, help="how many messages to measure, in place of the scenario's number")
    parser.add_argument("--dev", action="store_true", help="use the unoptimised build, to try the benchmark itself")
    args = parser.parse_args()

    exit_on_signals()
    programs = build_host(release=not args.dev)
    subprocess.run(["tsc", "--project", BENCH / "node"], check=True)
    scenarios = [
        dataclasses.replace(each, count=args.count or each.count, contenders=tuple(args.contenders or each.contenders))
        for each in SCENARIOS
        if not args.scenarios or each.name in args.scenarios
    ]
    commands = [contender(name, each, programs).command for each in scenarios for name in each.contenders]
    for config in CONFIGS:
        # The first one also builds what the configs in database/ run.
        if config == CONFIGS[0] or any(str(config) in command for command in commands):
            build_components(programs, config)
    if any("leveret-middleware" in each.contenders for each in scenarios):
        build_middleware()

    with private_broker() as (node,), tempfile.TemporaryDirectory() as scratch, payments(programs, node):
        print(f"RabbitMQ {DEFAULT_VERSION} and a {programs.name} build share {len(os.sched_getaffinity(0))} cores.")
        for scenario in scenarios:
            field = [contender(name, scenario, programs) for name in scenario.contenders]
            with database(scenario) as postgres:
                track = lay_track(node, scenario, programs, Path(scratch), postgres)
                results = race(track, scenario, field, args.rounds)
            print(f"\n{scenario.name}: {scenario.count:,} messages, median (range) of {args.rounds} rounds\n")
            print(table(results), flush=True)


if __name__ == "__main__":
    main()
