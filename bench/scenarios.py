"""What `run.py` measures: the backlogs, and who drains each."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from measure import Contender, Output, Scenario

BENCH = Path(__file__).resolve().parent
CONFIGS = [BENCH / "leveret.toml", BENCH / "python/leveret.toml", BENCH / "typescript/leveret.toml"]
LEVERET = ("leveret",)


def node(*prefetches: int) -> tuple[str, ...]:
    return tuple(f"node-{prefetch}" for prefetch in prefetches)


SCENARIOS = [
    Scenario("quorum-250B", (*LEVERET, "floor", *node(10, 250, 2000, 8000)), count=200_000, warm_up=20_000),
    Scenario("classic-250B", (*LEVERET, "floor"), count=200_000, warm_up=20_000, queue_type="classic"),
    Scenario("16KB", (*LEVERET, *node(250)), count=15_000, warm_up=3000, size=16_000),
    Scenario("1MB", (*LEVERET, *node(10)), count=300, warm_up=100, size=1_000_000),
    Scenario("settings", (*LEVERET, "leveret-500", "leveret-4000", "leveret-isolated"), count=200_000, warm_up=20_000),
    Scenario(
        "features",
        (*LEVERET, "leveret-middleware", "leveret-traced"),
        count=200_000,
        warm_up=20_000,
        fill_options=("--tenant", "acme"),
    ),
    Scenario("gzip-16KB", (*LEVERET, *node(250)), count=15_000, warm_up=3000, size=16_000, fill_options=("--gzip",)),
    Scenario(
        "languages",
        ("leveret-python", "leveret-typescript", "faststream-250", *node(10)),
        count=100_000,
        warm_up=10_000,
    ),
    Scenario(
        "publish",
        (*LEVERET, *node(10, 2000)),
        count=80_000,
        warm_up=10_000,
        queue="forwards",
        output=Output("totals", share=1),
    ),
    Scenario(
        "retries",
        (*LEVERET, *node(10, 2000)),
        count=150_000,
        warm_up=15_000,
        queue="flaky",
        output=Output("flaky-wait-3600000ms", share=0.1, tolerance=0.05),
    ),
    Scenario("http-20ms", (*LEVERET, *node(500)), count=50_000, warm_up=5000, queue="charges"),
    Scenario(
        "insert",
        (*LEVERET, "leveret-once", *node(250), "node_transaction-250"),
        count=30_000,
        warm_up=5000,
        queue="stores",
    ),
]


def contender(name: str, scenario: Scenario, programs: Path) -> Contender:
    """A number after a name is its prefetch."""
    kind, _, variant = name.partition("-")
    match kind:
        case "leveret":
            config = BENCH / (variant if variant in ("python", "typescript") else ".") / "leveret.toml"
            if variant == "middleware":
                config = BENCH / "middleware.toml"
            if scenario.queue == "stores":
                config = BENCH / "database" / ("once.toml" if variant == "once" else "insert.toml")
            env = {"BENCH_PREFETCH": variant} if variant.isdigit() else {}
            env |= {"BENCH_ISOLATION": "message"} if variant == "isolated" else {}
            env |= {"OTEL_EXPORTER_OTLP_ENDPOINT": os.environ.get("PAYMENTS_URL", "")} if variant == "traced" else {}
            return Contender(name, [str(programs / "leveret"), "run", "--config", str(config)], env)
        case "floor":
            return Contender(name, [str(programs / "leveret-bench"), scenario.queue, "floor"], reads_messages=False)
        case "node" | "node_transaction":
            command = ["node", str(BENCH / "build/node/worker.mjs"), scenario.queue, variant]
            env = {"BENCH_TRANSACTION": "1"} if kind == "node_transaction" else {}
            return Contender(name, command, env, is_slow=variant == "10" and scenario.size < 1000)
        case "faststream":
            return Contender(name, [sys.executable, str(BENCH / "faststream_worker.py"), variant], is_slow=True)
    raise ValueError(f"no contender is named {name}")
