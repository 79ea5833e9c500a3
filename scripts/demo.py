"""Sends real messages through the Rust example, on a private RabbitMQ. `make demo` runs it.

What it prints is read back from the broker and the worker's log, and it fails if that is not what should happen.
"""

from __future__ import annotations

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from broker import Node, exit_on_signals, private_broker
from programs import Running, build_components, build_host, running
from tools import CHECKOUT

EXAMPLE = CHECKOUT / "examples/handlers/orders"
CONFIG = EXAMPLE / "leveret.toml"
MALFORMED = '{"orderId": "B-4", "items": ['


def show(label: str, text: str) -> None:
    print(f"  {label:<12} {text}", flush=True)


def expect(actual: object, expected: object) -> None:
    if actual != expected:
        raise RuntimeError(f"expected {expected!r}, and got {actual!r}")


@dataclass(frozen=True)
class Demo:
    leveret: list[str]
    env: dict[str, str]
    node: Node
    worker: Running

    def send(self, title: str, command: str, name: str, file: str, status: int = 0) -> str:
        print(f"\n{title}\n  $ leveret {command} {name} messages/{file}")
        path = EXAMPLE / "messages" / file
        show("sent", json.dumps(json.loads(path.read_text())))
        done = subprocess.run([*self.leveret, command, name, path], env=self.env, stdout=subprocess.PIPE, text=True)
        expect(done.returncode, status)
        return done.stdout.strip()

    def take(self, queue: str) -> dict[str, Any]:
        """Waits for a message on the queue, and removes it."""
        request = {"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}
        taken: list[dict[str, Any]] = []

        def attempt() -> bool:
            taken.extend(self.node.api("POST", f"queues/%2F/{queue}/get", request))
            return bool(taken)

        self.worker.wait_until(f"a message on {queue}", attempt)
        show(queue, taken[0]["payload"])
        return taken[0]

    def expect_receipt(self, order: str) -> None:
        expect(json.loads(self.take("receipt-mail")["payload"])["orderId"], order)

    def expect_dead_letter(self, kind: str) -> None:
        headers = self.take("orders-dlq")["properties"]["headers"]
        show("why", f"{headers['x-failure-kind']}: {headers['x-last-error']}")
        expect(headers["x-failure-kind"], kind)

    def retries(self) -> list[str]:
        lines = [json.loads(line) for line in self.worker.log.read_text().split("\n")[:-1]]
        return [f"attempt {line['attempt']}: {line['reason']}" for line in lines if line["message"] == "retrying"]

    def orders(self) -> None:
        self.send("1. An order succeeds, and its handler asks for a receipt", "publish", "orderPlaced", "succeeds.json")
        self.expect_receipt("B-1")

        self.send("2. An order fails, waits on the broker, and then succeeds", "publish", "orderPlaced", "retried.json")
        self.worker.wait_until("a retry", self.retries)
        show("retried", self.retries()[0])
        self.expect_receipt("B-2")

        self.send("3. The handler refuses an order", "publish", "orderPlaced", "refused.json")
        self.expect_dead_letter("non-retryable")

        print("\n4. Another client publishes a malformed order, which never reaches the handler")
        show("sent", MALFORMED)
        message = {"routing_key": "order.placed", "payload": MALFORMED, "payload_encoding": "string", "properties": {}}
        self.node.api("POST", "exchanges/%2F/orders/publish", message)
        self.expect_dead_letter("invalid")

    def calls(self) -> None:
        answer = self.send("5. An RPC is answered", "call", "getReceipt", "found.json")
        show("response", answer)
        expect(json.loads(answer), {"orderId": "A-1001", "totalCents": 3300})

        answer = self.send("6. An RPC gets a declared error", "call", "getReceipt", "not-found.json", status=1)
        show("error", answer)
        expect(json.loads(answer)["code"], "ORDER_NOT_FOUND")


def perform(programs: Path, node: Node) -> None:
    leveret = [str(programs / "leveret"), "--config", str(CONFIG)]
    env = {**os.environ, "AMQP_URL": node.url, "LEVERET_CACHE_DIR": str(node.folder / "compiled"), "RUST_LOG": "info"}
    with running([*leveret, "run"], env) as worker:
        worker.wait_until_ready()
        print(f"`leveret run` serves {EXAMPLE.relative_to(CHECKOUT)} from RabbitMQ at 127.0.0.1:{node.port}.")
        demo = Demo(leveret, env, node, worker)
        demo.orders()
        demo.calls()
    expect(worker.process.returncode, 0)


def main() -> None:
    exit_on_signals()
    programs = build_host()
    build_components(programs, CONFIG)
    print("\nStarting a private RabbitMQ.", flush=True)
    with private_broker() as (node,):
        perform(programs, node)
    print("\nThe worker has drained, and the broker has been stopped and removed.")


if __name__ == "__main__":
    main()
