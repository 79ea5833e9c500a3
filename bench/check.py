"""Times `leveret check` on generated contracts of 500 and 5,000 messages, to show how it grows.

Each message has a schema of its own, a publisher and a consumer. The layouts are those that would make a naive
routing walk quadratic, and the last has a mistake in every consumer.
"""

from __future__ import annotations

import argparse
import resource
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SIZES = (500, 5_000)
PASSES = 3


@dataclass(frozen=True)
class Layout:
    """How the consumers are arranged."""

    name: str
    shares_a_queue: bool = False
    is_faulty: bool = False


LAYOUTS = [
    Layout("a queue each"),
    Layout("one shared queue", shares_a_queue=True),
    Layout("an error each", is_faulty=True),
]

MESSAGE = """\
  event{index}:
    payload:
      type: object
      required: [id, lines{index}]
      properties:
        id: {{ type: string, format: uuid }}
        state: {{ enum: [new, paid, state-{index}] }}
        lines{index}:
          type: array
          items:
            type: object
            required: [sku]
            properties:
              sku: {{ type: string, minLength: 1 }}
              quantity: {{ type: integer, minimum: 1, maximum: {index} }}"""


def contract(layout: Layout, size: int) -> str:
    """The contract's text."""
    indices = range(1, size + 1)
    queues = [1] if layout.shares_a_queue else indices
    lines = ["name: large", "exchanges: { events: {}, dlx: {} }", "messages:"]
    lines += [MESSAGE.format(index=index) for index in indices]
    lines.append("queues:")
    for index in queues:
        lines.append(f"  work-{index}: {{ deadLetter: {{ exchange: dlx }}, retry: {{ mode: ttl-backoff }} }}")
        lines.append(f"  dead-{index}: {{}}")
    lines.append("bindings:")
    for index in indices:
        queue = 1 if layout.shares_a_queue else index
        lines.append(f"  dead{index}: {{ queue: dead-{queue}, exchange: dlx, routingKey: shop.event{index}.# }}")
    lines += [
        f"  retried{index}: {{ queue: dead-{index}, exchange: dlx, routingKey: work-{index} }}" for index in queues
    ]
    lines.append("publishers:")
    for index in indices:
        lines.append(f"  send{index}: {{ exchange: events, routingKey: shop.event{index}.new, message: event{index} }}")
    lines.append("consumers:")
    for index in indices:
        name = f"{'wrok' if layout.is_faulty else 'work'}-{1 if layout.shares_a_queue else index}"
        lines.append(f"  on{index}: {{ event: send{index}, queue: {name}, routingKey: shop.event{index}.* }}")
    return "\n".join(lines) + "\n"


def cpu_seconds_of_children() -> float:
    """User and system time together."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(binary: Path, path: Path, layout: Layout) -> tuple[float, float]:
    """The CPU and wall seconds of one check, which must end as the layout should."""
    cpu, started = cpu_seconds_of_children(), time.perf_counter()
    result = subprocess.run([binary, "check", "--contract", path], capture_output=True, text=True, check=False)
    seconds = cpu_seconds_of_children() - cpu, time.perf_counter() - started
    if result.returncode != int(layout.is_faulty):
        raise SystemExit(f"check ended with status {result.returncode} on '{layout.name}':\n{result.stderr[:2000]}")
    return seconds


def main() -> None:
    """Prints the best of a few passes for each layout and size."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of leveret")
    binary: Path = parser.parse_args().binary.resolve()

    print(f"{'layout':<18}{'messages':>9}{'CPU ms':>9}{'wall ms':>9}{'CPU growth':>12}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "contract.yaml"
        for layout in LAYOUTS:
            smallest = 0.0
            for size in SIZES:
                path.write_text(contract(layout, size))
                cpu, wall = min(measure(binary, path, layout) for _ in range(PASSES))
                smallest = smallest or cpu
                print(f"{layout.name:<18}{size:>9}{cpu * 1000:>9.0f}{wall * 1000:>9.0f}{cpu / smallest:>11.1f}x")


if __name__ == "__main__":
    main()
