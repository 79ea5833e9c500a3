"""Times each command, and the client crate, on an input and on ten times that. `make bench-commands` runs it.

Each figure is the wall time of a whole process, start-up included. A command that fails, or that does not report
the whole input, fails the run.
"""

from __future__ import annotations

import argparse
import functools
import itertools
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

from broker import exit_on_signals, private_broker
from large_contract import LAYOUTS, contract
from measure import FLAWED_ORDERS
from programs import build_components, build_host, running
from report import markdown
from scenarios import BENCH
from swap import new_project

CONTRACT_SIZES = (500, 5000)
MESSAGE_COUNTS = (10_000, 100_000)
HANDLER_FILES = {"rust": "src/lib.rs", "python": "src/handlers.py", "typescript": "src/handlers.ts"}


@dataclass
class Stopwatch:
    """Runs commands in a scratch folder, and keeps their times by name and size."""

    programs: Path
    scratch: Path
    env: dict[str, str]
    seconds: dict[str, dict[int, list[float]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))

    def run(self, program: str, *arguments: object, status: int = 0) -> str:
        command = [str(self.programs / program), *map(str, arguments)]
        done = subprocess.run(command, cwd=self.scratch, env=self.env, capture_output=True, text=True, check=False)
        if done.returncode != status:
            raise RuntimeError(f"{command} ended with status {done.returncode}:\n{done.stderr[-2000:]}")
        return done.stdout

    def time(self, name: str, size: int, *arguments: object, program: str = "leveret", status: int = 0) -> str:
        began = time.perf_counter()
        output = self.run(program, *arguments, status=status)
        self.seconds[name][size].append(time.perf_counter() - began)
        print(f"{name}, {size:,}: {self.seconds[name][size][-1]:.3f} s", file=sys.stderr)
        return output

    def write(self, name: str, text: str) -> Path:
        (self.scratch / name).write_text(text)
        return self.scratch / name

    def orders(self, count: int, size: int, *options: str) -> Path:
        return self.write("orders.jsonl", self.run("leveret-bench", "", "print", count, size, *options))

    def holds(self, queue: str, count: int) -> bool:
        return int(self.run("leveret-bench", queue, "count")) == count

    def take(self, queue: str, count: int) -> None:
        """Empties a queue that must hold so many messages."""
        if (found := int(self.run("leveret-bench", queue, "purge"))) != count:
            raise RuntimeError(f"{queue} holds {found} messages in place of {count}")


def expect(output: str, text: str, times: int = 1) -> None:
    if output.count(text) != times:
        raise RuntimeError(f"the output does not have {text} {times} times: {output[:500]}")


def contracts(watch: Stopwatch) -> None:
    for size in CONTRACT_SIZES:
        for layout in LAYOUTS:
            file = watch.write("large.yaml", contract(layout, size))
            watch.time(f"check, {layout.name}", size, "check", "--contract", file, status=int(layout.is_faulty))
        file = watch.write("large.yaml", contract(LAYOUTS[0], size))
        for command in ("wit", "topology graph"):
            watch.time(command, size, *command.split(), "--contract", file)
        exported = watch.time("asyncapi export", size, "asyncapi", "export", "--contract", file)
        watch.time("asyncapi import", size, "asyncapi", "import", watch.write("asyncapi.yaml", exported))
        wider = watch.write("wider.yaml", file.read_text().replace("minimum: 1,", "minimum: 0,"))
        watch.time("diff", size, "diff", file, wider)


def builds(watch: Stopwatch) -> None:
    for language, source in HANDLER_FILES.items():
        folder = Path(tempfile.mkdtemp(dir=watch.scratch), "quoter")
        new_project(watch.programs, folder, language)
        (folder / source).write_text((folder / source).read_text().replace("250", "275"))
        watch.time(f"build after an edit, {language}", 1, "build", "--config", folder / "leveret.toml")
        invoke = ("invoke", "getQuote", folder / "messages/quote.json", "--config", folder / "leveret.toml")
        expect(watch.time(f"invoke after that, {language}", 1, *invoke), "275")
        watch.time(f"invoke again, {language}", 1, *invoke)


def messages(watch: Stopwatch) -> None:
    config = ("--config", BENCH / "leveret.toml")
    watch.run("leveret", "topology", "apply", *config)
    watch.run("leveret", "precompile", *config)
    for count in MESSAGE_COUNTS:
        orders = watch.orders(count, 250)
        expect(watch.time("invoke", count, "invoke", "sumOrder", orders, *config), '"ok"', count)
        for name, options in {"publish": (), "publish, gzip": ("--compress", "gzip")}.items():
            watch.time(name, count, "publish", "orderPlaced", orders, *options, *config)
            watch.take("orders", count)
        watch.time("typed client, publish", count, "", "client", count, 250, program="leveret-bench")
        watch.take("orders", count)
        fill = ("", "fill", count - FLAWED_ORDERS, 250, "--exchange", "placed")
        watch.time("bare lapin, publish", count, *fill, program="leveret-bench")
        watch.take("orders", count)


def calls(watch: Stopwatch) -> None:
    folder = Path(tempfile.mkdtemp(dir=watch.scratch), "quoter")
    with running(new_project(watch.programs, folder, "rust"), watch.env) as worker:
        worker.wait_until_ready()
        for count in MESSAGE_COUNTS:
            requests = watch.write("requests.jsonl", '{"sku":"latte"}\n' * count)
            options = ("--concurrency", 256, "--config", folder / "leveret.toml")
            expect(watch.time("call, 256 at once", count, "call", "getQuote", requests, *options), "priceCents", count)


def dead_letters(watch: Stopwatch) -> None:
    config = ("--config", BENCH / "leveret.toml")
    for count in MESSAGE_COUNTS:
        watch.run("leveret", "publish", "orderPlaced", watch.orders(count, 250, "--wrong-totals"), *config)
        with running([str(watch.programs / "leveret"), "run", *map(str, config)], watch.env) as worker:
            worker.wait_until("the dead letters", functools.partial(watch.holds, "dead", count))
        expect(watch.time("dlq list", count, "dlq", "list", "dead", *config), f"{count} messages on")
        expect(
            watch.time("dlq replay --dry-run", count, "dlq", "replay", "dead", "--dry-run", *config),
            f"0 of {count} messages",
        )
        watch.time("dlq replay", count, "dlq", "replay", "dead", *config)
        watch.take("orders", count)


def github(watch: Stopwatch) -> None:
    """Real push events of 8 KB, as typed records. The corpus is the one that `make corpus` uses."""
    events = Path(os.environ["LEVERET_CORPUS"], "schemas/github-push").resolve()
    folder = Path(tempfile.mkdtemp(dir=watch.scratch), "pushes")
    watch.run("leveret", "new", folder)
    pushes = {
        "name": "pushes",
        "messages": {"push": {"payload": {"$ref": str(events / "schema.json")}}},
        "queues": {"pushes": {"onPoison": "drop"}},
        "consumers": {"onPush": {"queue": "pushes", "message": "push"}},
    }
    (folder / "contract.yaml").write_text(json.dumps(pushes))
    config = folder / "leveret.toml"
    config.write_text(
        'contract = "contract.yaml"\n[components.pushes]\npath = "a.wasm"\nsource = "."\nhandles = ["onPush"]'
    )
    handler = "fn on_push(push: contract::PushEvent) -> leveret::Result<()> { std::hint::black_box(push); Ok(()) }"
    (folder / "src/lib.rs").write_text(f"leveret::contract!();\n{handler}\n")
    build_components(watch.programs, config)
    watch.run("leveret", "precompile", "--config", config)
    lines = [json.dumps(json.loads(file.read_text())) + "\n" for file in sorted(events.glob("examples/*"))]
    for count in (1000, 10_000):
        file = watch.write("pushes.jsonl", "".join(itertools.islice(itertools.cycle(lines), count)))
        expect(
            watch.time("invoke, GitHub push events", count, "invoke", "onPush", file, "--config", config), '"ok"', count
        )


GROUPS = {group.__name__: group for group in (contracts, builds, messages, calls, dead_letters, github)}


def table(watch: Stopwatch) -> str:
    rows = [["Command", "Messages", "Seconds", "For ten times as many", "Growth"]]
    for name, by_size in watch.seconds.items():
        (size, small), *larger = ((size, statistics.median(times)) for size, times in by_size.items())
        growth = [f"{larger[0][1]:.3f}", f"{larger[0][1] / small:.1f}x"] if larger else ["", ""]
        rows.append([name, f"{size:,}", f"{small:.3f}", *growth])
    return markdown(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    usual = [name for name in GROUPS if name != "github" or "LEVERET_CORPUS" in os.environ]
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=usual, help="github needs $LEVERET_CORPUS")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    exit_on_signals()
    programs = build_host(release=True)
    build_components(programs, BENCH / "leveret.toml")
    with private_broker() as (node,), tempfile.TemporaryDirectory() as scratch:
        env = {
            **os.environ,
            "AMQP_URL": node.url,
            "CARGO_TARGET_DIR": os.environ["LEVERET_GUEST_TARGET_DIR"],
            "LEVERET_MANAGEMENT_URL": node.management_url,
            "LEVERET_STATE_DIR": f"{scratch}/state",
        }
        watch = Stopwatch(programs, Path(scratch), env)
        for number, name in itertools.product(range(args.rounds), args.groups):
            env["LEVERET_CACHE_DIR"] = f"{scratch}/compiled-{number}"
            GROUPS[name](watch)
    print(f"\nCommands: median of {args.rounds} rounds\n\n{table(watch)}")


if __name__ == "__main__":
    main()
