"""Sends real messages through the Rust example, on a private RabbitMQ, and swaps it live. `make demo` runs it.

What it prints is read back from the broker and the worker's log, and it fails if that is not what should happen.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from broker import Node, exit_on_signals, private_broker
from programs import Running, build_components, build_host, running
from tools import CHECKOUT

EXAMPLE = CHECKOUT / "examples/handlers/orders"
CONFIG = EXAMPLE / "leveret.toml"
MALFORMED = '{"orderId": "B-4", "items": ['
SHIPPING_CENTS = 490
BATCH = 50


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

    def take_into(self, taken: list[dict[str, Any]], queue: str, most: int) -> int:
        """Moves messages from the queue to the list, and gives its length."""
        request = {"count": most, "ackmode": "ack_requeue_false", "encoding": "auto"}
        taken.extend(self.node.api("POST", f"queues/%2F/{queue}/get", request))
        return len(taken)

    def take(self, queue: str) -> dict[str, Any]:
        """Waits for a message on the queue, and removes it."""
        taken: list[dict[str, Any]] = []
        self.worker.wait_until(f"a message on {queue}", lambda: self.take_into(taken, queue, 1))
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

    def place_orders(self, first: int) -> int:
        """Publishes a batch of like orders, numbered from `first`. Gives the next number."""
        order = json.loads((EXAMPLE / "messages/succeeds.json").read_text())
        lines = "".join(json.dumps({**order, "orderId": f"C-{first + n}"}) + "\n" for n in range(BATCH))
        publish = [*self.leveret, "publish", "orderPlaced"]
        subprocess.run(publish, env=self.env, input=lines, text=True, capture_output=True, check=True)
        return first + BATCH

    def receipts(self, count: int) -> list[dict[str, Any]]:
        """Waits for this many receipts, and removes them and any others."""
        taken: list[dict[str, Any]] = []
        self.worker.wait_until("the receipts", lambda: self.take_into(taken, "receipt-mail", count + 1) >= count)
        return [json.loads(message["payload"]) for message in taken]

    def swap(self, next_version: Path) -> None:
        print(f"\n7. A version that adds {SHIPPING_CENTS} cents for shipping goes live while orders keep coming")
        sent = self.place_orders(0)
        receipts = self.receipts(sent)
        print(f"  $ leveret deploy orders {next_version.name}")
        command = [*self.leveret, "deploy", "orders", str(next_version)]
        with subprocess.Popen(command, env=self.env, stdout=subprocess.PIPE, text=True) as deploy:
            while deploy.poll() is None:
                sent = self.place_orders(sent)
            show("verdict", deploy.communicate()[0].strip())
        expect(deploy.returncode, 0)
        sent = self.place_orders(sent)

        receipts += self.receipts(sent - len(receipts))
        expect(sorted(receipt["orderId"] for receipt in receipts), sorted(f"C-{n}" for n in range(sent)))
        (old, before), (new, after) = sorted(Counter(receipt["totalCents"] for receipt in receipts).items())
        expect(new - old, SHIPPING_CENTS)
        show("receipts", f"{sent} for {sent} orders, each once: {before} for {old} cents and {after} for {new}")
        status = json.loads(subprocess.check_output([*self.leveret, "status", "--json"], env=self.env))
        expect((status["pid"], status["reconnects"]), (self.worker.process.pid, 0))
        show("worker", "the same process, on the same connection")


def build_next_version(programs: Path, scratch: Path) -> Path:
    """Builds a copy of the example in which every total starts from the price of shipping."""
    copy = scratch / EXAMPLE.relative_to(CHECKOUT)
    shutil.copytree(EXAMPLE, copy, ignore=shutil.ignore_patterns("build", "target", ".leveret"))
    (scratch / "contracts").symlink_to(CHECKOUT / "contracts")
    source = copy / "src/lib.rs"
    source.write_text(source.read_text().replace("try_fold(0_i64", f"try_fold({SHIPPING_CENTS}_i64"))
    build_components(programs, copy / CONFIG.name)
    return (copy / "build/orders.wasm").rename(scratch / "orders-with-shipping.wasm")


def perform(programs: Path, node: Node, next_version: Path) -> None:
    leveret = [str(programs / "leveret"), "--config", str(CONFIG)]
    folders = {"LEVERET_CACHE_DIR": str(node.folder / "compiled"), "LEVERET_STATE_DIR": str(node.folder / "state")}
    env = {**os.environ, **folders, "AMQP_URL": node.url, "RUST_LOG": "info"}
    with running([*leveret, "run"], env) as worker:
        worker.wait_until_ready()
        print(f"`leveret run` serves {EXAMPLE.relative_to(CHECKOUT)} from RabbitMQ at 127.0.0.1:{node.port}.")
        demo = Demo(leveret, env, node, worker)
        demo.orders()
        demo.calls()
        demo.swap(next_version)
    expect(worker.process.returncode, 0)


def main() -> None:
    exit_on_signals()
    programs = build_host()
    build_components(programs, CONFIG)
    with tempfile.TemporaryDirectory() as scratch:
        next_version = build_next_version(programs, Path(scratch))
        print("\nStarting a private RabbitMQ.", flush=True)
        with private_broker() as (node,):
            perform(programs, node, next_version)
    print("\nThe worker has drained, and the broker has been stopped and removed.")


if __name__ == "__main__":
    main()
