"""One host with 100 consumers, and two hosts on one queue. `make bench-consumers` runs it.

Each host is on default settings. Its own `/metrics` says how many messages it has handled.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from broker import WITHOUT_PROXY, exit_on_signals, free_ports, private_broker
from latency import idle_share
from measure import FLAWED_ORDERS, Contender, Scenario, Track, drain
from programs import Running, build_components, build_host, running
from report import markdown, spread
from scenarios import BENCH

CONSUMERS = 100
BACKLOG = 300_000
SLOW_MESSAGES = 200
SUM = """
fn {name}(order: contract::Order) -> leveret::Result<()> {{
    let total: i64 = order.items.iter().map(|item| i64::from(item.quantity) * item.price_cents).sum();
    std::thread::sleep(std::time::Duration::from_secs({seconds}));
    if total == order.total_cents {{ Ok(()) }} else {{ Err(leveret::Error::non_retryable("a wrong total")) }}
}}"""
CONFIG = """contract = "contract.yaml"
served_elsewhere = "*"
admin.listen = "127.0.0.1:${{ADMIN_PORT:-0}}"
[components.many]
path = "build/many.wasm"
source = "."
handles = {handles}
"""


@dataclass(frozen=True)
class Host:
    running: Running
    port: int

    def runs(self) -> int:
        with WITHOUT_PROXY.open(f"http://127.0.0.1:{self.port}/metrics") as page:
            return sum(map(int, re.findall(r"^leveret_messages_total\S+ (\d+)$", page.read().decode(), re.MULTILINE)))


@dataclass(frozen=True)
class Project:
    """Queue `qN` has the consumer `onN`, and the handler of queue `slow` takes a second."""

    programs: Path
    folder: Path
    track: Track

    def build(self) -> None:
        subprocess.run([self.programs / "leveret", "new", self.folder], capture_output=True, check=True)
        handlers = {f"on{number}": f"q{number}" for number in range(CONSUMERS)} | {"dawdle": "slow"}
        lines = [(BENCH / "contract.yaml").read_text().partition("exchanges:")[0]]
        lines += ["exchanges: { dlx: { type: fanout } }", "bindings: { dead: { queue: dead, exchange: dlx } }"]
        lines += ["queues:", "  dead: {}"]
        lines += [f"  {queue}: {{ deadLetter: {{ exchange: dlx }} }}" for queue in handlers.values()]
        lines += [
            "consumers:",
            *(f"  {name}: {{ queue: {queue}, message: order }}" for name, queue in handlers.items()),
        ]
        (self.folder / "contract.yaml").write_text("\n".join(lines))
        functions = "".join(SUM.format(name=name, seconds=int(name == "dawdle")) for name in handlers)
        (self.folder / "src/lib.rs").write_text(f"leveret::contract!();{functions}")
        (self.folder / "leveret.toml").write_text(CONFIG.format(handles=list(handlers)))
        (self.folder / "one.toml").write_text(CONFIG.format(handles=["on0"]))
        build_components(self.programs, self.folder / "leveret.toml")

    def command(self, config: str) -> list[str]:
        return [str(self.programs / "leveret"), "run", "--config", str(self.folder / config)]

    @contextlib.contextmanager
    def host(self, config: str, port: int) -> Iterator[Host]:
        env = self.track.env | {"ADMIN_PORT": str(port), "LEVERET_STATE_DIR": str(self.folder / f"state-{port}")}
        with running(self.command(config), env) as process:
            process.wait_until_ready()
            yield Host(process, port)


def all_busy(project: Project, port: int) -> float:
    """The rate when every queue has a share of the backlog, from the first sight of the host to the last message."""
    for number in range(CONSUMERS):
        project.track.amqp(f"q{number}", "fill", str(BACKLOG // CONSUMERS - FLAWED_ORDERS), "250")
    with project.host("leveret.toml", port) as host:
        before, began = host.runs(), time.perf_counter()
        # Scraping so often would take a good part of a core, so that waits for the end.
        project.track.amqp("q0", "watch")
        host.running.wait_until("the backlog", lambda: host.runs() >= BACKLOG)
        return (BACKLOG - before) / (time.perf_counter() - began)


def larger_share(project: Project, ports: list[int]) -> float:
    with project.host("leveret.toml", ports[0]) as first, project.host("leveret.toml", ports[1]) as second:
        project.track.amqp("slow", "fill", str(SLOW_MESSAGES - FLAWED_ORDERS), "250")
        first.running.wait_until("the backlog", lambda: first.runs() + second.runs() >= SLOW_MESSAGES)
        return max(first.runs(), second.runs()) / SLOW_MESSAGES


def measure(project: Project, ports: list[int]) -> Iterator[tuple[str, str, float]]:
    """Each figure of one round, with its name and its format."""
    with project.host("leveret.toml", ports[0]) as host:
        yield f"{CONSUMERS} idle consumers, of a core", ".2%", idle_share(host.running.process.pid)
        began = time.perf_counter()
        host.runs()
        yield "A scrape of their metrics, ms", ".1f", (time.perf_counter() - began) * 1000
    backlog = Scenario("", (), count=BACKLOG, warm_up=20_000, queue="q0")
    for name, config in {"1 consumer": "one.toml", f"1 busy consumer of {CONSUMERS}": "leveret.toml"}.items():
        yield (
            f"{name}, messages/s",
            ",.0f",
            drain(project.track, backlog, Contender(name, project.command(config))).rate,
        )
    yield f"{CONSUMERS} busy consumers, messages/s", ",.0f", all_busy(project, ports[0])
    yield f"The larger share of {SLOW_MESSAGES} one-second messages", ".0%", larger_share(project, ports)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    rounds = parser.parse_args().rounds

    exit_on_signals()
    programs = build_host(release=True)
    figures: dict[tuple[str, str], list[float]] = defaultdict(list)
    with private_broker() as (node,), tempfile.TemporaryDirectory() as scratch:
        env = {**os.environ, "AMQP_URL": node.url}
        env |= {"LEVERET_CACHE_DIR": f"{scratch}/compiled", "LEVERET_STATE_DIR": f"{scratch}/state"}
        project = Project(programs, Path(scratch, "many"), Track(env, programs / "leveret-bench"))
        project.build()
        ports = [port for port, _ in zip(free_ports(), range(2), strict=False)]
        for _ in range(rounds):
            for name, form, value in measure(project, ports):
                figures[name, form].append(value)
    rows = [[name, spread(values, form)] for (name, form), values in figures.items()]
    print(f"\nConsumers: median (range) of {rounds} rounds\n\n{markdown([['Figure', 'Value'], *rows])}")


if __name__ == "__main__":
    main()
