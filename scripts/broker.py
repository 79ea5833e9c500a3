#!/usr/bin/env python3
"""Runs a private RabbitMQ on free loopback ports, until its input closes or it gets a signal.

Once the broker is up, one JSON line on stdout describes its nodes. Each line of input is then a command,
answered with a JSON line: `start NODE`, `stop NODE` (SIGTERM), `kill NODE` (SIGKILL), or `ctl NODE ARGUMENT...`
for rabbitmqctl. Nodes count from 0. The user and the password are `guest`.
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import json
import os
import random
import shlex
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from tools import TOOLS

DEFAULT_VERSION = os.environ.get("LEVERET_RABBITMQ", "4.2")
DEADLINE_SECONDS = 180
# Idle schedulers spin by default, which starves everything else on a small machine.
NO_SPINNING = "+sbwt none +sbwtdcpu none +sbwtdio none"
WITHOUT_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))
LOOPBACK_ONLY = "-kernel inet_dist_use_interface {127,0,0,1}"


def free_ports() -> Iterator[int]:
    """Ports below the ephemeral range, so that no outgoing connection takes one while its node is down."""
    for port in random.sample(range(10_000, 32_000), 1000):
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        yield port


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(what: str, condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {DEADLINE_SECONDS} s for {what}")
        time.sleep(0.05)


def exit_on_signals() -> None:
    """Makes a signal unwind the stack, so that every `with` block stops what it started."""
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda received, _: sys.exit(128 + received))


class Node:
    """One RabbitMQ server. It keeps its ports and its data when it is started again."""

    def __init__(self, name: str, folder: Path, prefix: Path, env: dict[str, str], ports: Iterator[int]) -> None:
        self.name = name
        self.folder = folder
        self.programs = prefix / "lib/rabbitmq/sbin"
        self.port, self.management_port, self.spare_port = next(ports), next(ports), next(ports)
        self.process: subprocess.Popen[bytes] | None = None
        self.env = {
            **env,
            "RABBITMQ_NODENAME": name,
            "RABBITMQ_DIST_PORT": str(next(ports)),
            "RABBITMQ_CONFIG_FILE": str(folder / "rabbitmq.conf"),
            "RABBITMQ_CONF_ENV_FILE": str(folder / "rabbitmq-env.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(folder / "data"),
            "RABBITMQ_LOG_BASE": str(folder / "log"),
            "RABBITMQ_PID_FILE": str(folder / "pid"),
        }

    @property
    def url(self) -> str:
        return f"amqp://guest:guest@127.0.0.1:{self.port}"

    @property
    def management_url(self) -> str:
        return f"http://127.0.0.1:{self.management_port}"

    def configure(self, extra: list[str]) -> None:
        settings = [
            f"listeners.tcp.1 = 127.0.0.1:{self.port}",
            "management.tcp.ip = 127.0.0.1",
            f"management.tcp.port = {self.management_port}",
            "log.console = true",
            "log.file = false",
            *(line.replace("{spare_port}", str(self.spare_port)) for line in extra),
        ]
        self.folder.mkdir()
        (self.folder / "rabbitmq.conf").write_text("\n".join(settings) + "\n")
        (self.folder / "plugins").write_text("[rabbitmq_management].\n")

    def start(self) -> None:
        """Does not wait: a cluster's nodes may need each other to come up."""
        if self.process is None:
            with open(self.folder / "output", "ab") as output:
                self.process = subprocess.Popen(
                    [self.programs / "rabbitmq-server"],
                    env=self.env,
                    cwd=self.folder,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )

    def is_up(self) -> bool:
        if self.process is None or self.process.poll() is not None:
            raise RuntimeError(f"{self.name} did not start:\n{(self.folder / 'output').read_text()[-4000:]}")
        return listens(self.port) and listens(self.management_port)

    def wait_until_up(self) -> None:
        wait_until(f"{self.name} to start", self.is_up)

    def stop(self) -> None:
        if self.process is not None:
            os.kill(int((self.folder / "pid").read_text()), signal.SIGTERM)
            self.process.wait(DEADLINE_SECONDS)
            self.process = None

    def kill(self) -> None:
        if self.process is not None:
            # The server is a shell script with the Erlang VM as its child.
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
            self.process = None
            wait_until(f"{self.name} to go", lambda: not listens(self.port))

    def ctl(self, *arguments: str) -> str:
        command = [str(self.programs / "rabbitmqctl"), "--quiet", *arguments]
        done = subprocess.run(command, env=self.env, stdin=subprocess.DEVNULL, capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(f"rabbitmqctl {shlex.join(arguments)}: {done.stdout}{done.stderr}")
        return done.stdout

    def members(self) -> int:
        """How many running nodes this one sees. Its API fails while a cluster is forming."""
        try:
            return sum(bool(member.get("running")) for member in self.api("GET", "nodes"))
        except OSError:
            return 0

    def api(self, method: str, path: str, body: object = None) -> Any:  # noqa: ANN401 (JSON)
        """Calls the management API. `path` is what follows `/api/`."""
        request = urllib.request.Request(
            f"{self.management_url}/api/{path}",
            method=method,
            data=None if body is None else json.dumps(body).encode(),
            headers={
                "Authorization": f"Basic {base64.b64encode(b'guest:guest').decode()}",
                "Content-Type": "application/json",
            },
        )
        with WITHOUT_PROXY.open(request, timeout=DEADLINE_SECONDS) as response:
            return json.loads(response.read() or "null")


@contextlib.contextmanager
def private_broker(
    version: str = DEFAULT_VERSION, size: int = 1, config: str = "", erlang: str = ""
) -> Iterator[list[Node]]:
    """The running nodes of a new broker. Leaving the block ends their processes and removes their data."""
    prefix = TOOLS[f"rabbitmq-{version}"].install()
    ports = free_ports()
    with contextlib.ExitStack() as started:
        home = Path(started.enter_context(tempfile.TemporaryDirectory(prefix="leveret-broker-")))
        # Written here because the nodes of a cluster would race to make it.
        (home / ".erlang.cookie").touch(0o600)
        (home / ".erlang.cookie").write_text(os.urandom(16).hex())
        epmd_port = next(ports)
        env = {
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "PATH": f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(epmd_port),
            "ERL_FLAGS": f"{NO_SPINNING} {LOOPBACK_ONLY} {erlang}",
        }
        # Left to itself, Erlang starts a port mapper as a daemon that outlives the node.
        epmd = started.enter_context(subprocess.Popen([prefix / "bin/epmd"], env=env, stderr=subprocess.DEVNULL))
        started.callback(epmd.kill)
        wait_until("epmd to start", lambda: listens(epmd_port))

        nodes = [Node(f"node{n}@localhost", home / f"node{n}", prefix, env, ports) for n in range(size)]
        cluster = [f"cluster_formation.classic_config.nodes.{n} = {node.name}" for n, node in enumerate(nodes)]
        for node in nodes:
            node.configure([*(cluster if size > 1 else []), *config.splitlines()])
            started.callback(node.kill)
            node.start()
        for node in nodes:
            node.wait_until_up()
        wait_until("the cluster to form", lambda: size == 1 or all(node.members() == size for node in nodes))
        yield nodes


def obey(line: str, nodes: list[Node]) -> str:
    match shlex.split(line):
        case ["start", *numbers]:
            for number in numbers:
                nodes[int(number)].start()
            for number in numbers:
                nodes[int(number)].wait_until_up()
        case ["stop", number]:
            nodes[int(number)].stop()
        case ["kill", number]:
            nodes[int(number)].kill()
        case ["ctl", number, *arguments]:
            return nodes[int(number)].ctl(*arguments)
        case _:
            raise ValueError("the commands are start, stop, kill and ctl, each followed by a node's number")
    return ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    versions = [name.removeprefix("rabbitmq-") for name in TOOLS if name.startswith("rabbitmq-")]
    parser.add_argument(
        "--version", choices=versions, default=DEFAULT_VERSION, help="default: $LEVERET_RABBITMQ or 4.2"
    )
    parser.add_argument("--nodes", type=int, default=1, help="more than one makes a cluster")
    parser.add_argument("--config", default="", help="more rabbitmq.conf lines; {spare_port} is a free port, for TLS")
    parser.add_argument("--erlang", default="", help="more flags for the Erlang VM")
    args = parser.parse_args()

    exit_on_signals()
    with private_broker(args.version, args.nodes, args.config, args.erlang) as nodes:
        fields = ["name", "url", "port", "management_port", "spare_port"]
        print(json.dumps([{field: getattr(node, field) for field in fields} for node in nodes]), flush=True)
        for line in sys.stdin:
            try:
                answer = {"output": obey(line, nodes)}
            except (OSError, RuntimeError, ValueError, IndexError, subprocess.SubprocessError) as error:
                answer = {"error": str(error)}
            print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
