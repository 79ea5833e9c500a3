#!/usr/bin/env python3
"""Runs a private PostgreSQL on a free loopback port, until its input closes or it gets a signal.

Once it is up, one JSON line on stdout describes it. Each line of input is then a command, answered with a JSON
line: `start`, `stop` (a fast shutdown) or `crash` (an immediate one). The user is `leveret`.
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from broker import exit_on_signals, free_ports, listens, wait_until
from tools import TOOLS

USER, PASSWORD = "leveret", "swordfish"
NOBODY = 65534
# Both servers refuse to run as root.
OWNER: dict[str, Any] = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}


class Postgres:
    """One server. It keeps its port and its data when it is started again."""

    def __init__(self, home: Path, port: int) -> None:
        self.home, self.port = home, port
        self.programs = TOOLS["postgresql"].install() / "bin"
        self.process: subprocess.Popen[bytes] | None = None

    @property
    def url(self) -> str:
        return f"postgres://{USER}:{PASSWORD}@127.0.0.1:{self.port}/postgres"

    def write(self, name: str, text: str) -> Path:
        """A file that only the servers' user can read."""
        path = self.home / name
        path.touch(0o600)
        path.write_text(text)
        os.chown(path, OWNER.get("user", -1), -1)
        return path

    def spawn(self, *command: str | Path, **env: str) -> subprocess.Popen[bytes]:
        with open(self.home / "output", "ab") as output:
            return subprocess.Popen(
                command, cwd=self.home, env=env, stdin=subprocess.DEVNULL, stdout=output, stderr=output, **OWNER
            )

    def check(self, process: subprocess.Popen[bytes]) -> None:
        if process.poll():
            raise RuntimeError(f"{process.args!r} failed:\n{(self.home / 'output').read_text()[-2000:]}")

    def create(self, durable: bool, tls: Path | None) -> None:
        options = ["-D", "data", "-U", USER, "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"]
        with self.spawn(self.programs / "initdb", *options, "--pwfile", self.write("password", PASSWORD)) as initdb:
            initdb.wait()
        self.check(initdb)
        settings = [f"port = {self.port}", "listen_addresses = '127.0.0.1'", f"unix_socket_directories = '{self.home}'"]
        settings.append(f"fsync = {durable}")
        if tls:
            for setting, name in [("ssl_cert_file", "server.pem"), ("ssl_key_file", "server.key")]:
                settings += ["ssl = on", f"{setting} = '{self.write(name, (tls / name).read_text())}'"]
        with open(self.home / "data/postgresql.conf", "a") as config:
            config.write("\n".join(settings) + "\n")

    def start(self) -> None:
        process = self.process = self.spawn(self.programs / "postgres", "-D", "data")

        def is_ready() -> bool:
            self.check(process)
            return subprocess.run([self.programs / "pg_isready", "--quiet", "--dbname", self.url]).returncode == 0

        wait_until("PostgreSQL to start", is_ready)

    def stop(self, how: signal.Signals = signal.SIGQUIT) -> None:
        if self.process:
            self.process.send_signal(how)
            self.process.wait()
            self.process = None

    def shut_down(self) -> None:
        self.stop(signal.SIGINT)

    def sql(self, statement: str) -> str:
        psql = [str(self.programs / "psql"), "--no-psqlrc", "-qAt", self.url, "-c", statement]
        return subprocess.check_output(psql, text=True).strip()

    @contextlib.contextmanager
    def pgbouncer(self, port: int) -> Iterator[None]:
        """PgBouncer in transaction mode, with two server connections for each database, which it uses in turn."""
        prefix = TOOLS["pgbouncer"].install() / "usr"
        users = self.write("users", f'"{USER}" "{PASSWORD}"\n')
        settings = [
            f"[databases]\n* = host=127.0.0.1 port={self.port}\n[pgbouncer]",
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =",
            f"auth_type = scram-sha-256\nauth_file = {users}",
            "pool_mode = transaction\ndefault_pool_size = 2\nserver_round_robin = 1\n",
        ]
        config = self.write("pgbouncer.ini", "\n".join(settings))
        libraries = str(next(prefix.glob("lib/*-linux-gnu*")))
        with self.spawn(prefix / "sbin/pgbouncer", config, LD_LIBRARY_PATH=libraries) as process:
            try:
                wait_until("PgBouncer to start", lambda: process.poll() or listens(port))
                self.check(process)
                yield
            finally:
                process.kill()


@contextlib.contextmanager
def private_postgres(durable: bool = False, tls: Path | None = None) -> Iterator[Postgres]:
    """A new, running server. Leaving the block ends it and removes its data."""
    with tempfile.TemporaryDirectory(prefix="leveret-postgres-") as home:
        os.chown(home, OWNER.get("user", -1), -1)
        server = Postgres(Path(home), next(free_ports()))
        server.create(durable, tls)
        try:
            server.start()
            yield server
        finally:
            server.stop()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tls", type=Path, help="a folder with server.pem and server.key")
    parser.add_argument("--pgbouncer", action="store_true", help="also run PgBouncer in front of it")
    args = parser.parse_args()

    exit_on_signals()
    pooled_port = next(free_ports()) if args.pgbouncer else None
    with (
        private_postgres(tls=args.tls) as server,
        server.pgbouncer(pooled_port) if pooled_port else contextlib.nullcontext(),
    ):
        places = {"psql": str(server.programs / "psql"), "sockets": str(server.home)}
        print(json.dumps({"url": server.url, "port": server.port, "pooled_port": pooled_port, **places}), flush=True)
        commands: dict[str, Callable[[], None]] = {
            "start": server.start,
            "stop": server.shut_down,
            "crash": server.stop,
        }
        for line in sys.stdin:
            commands[line.strip()]()
            print(json.dumps({"output": ""}), flush=True)


if __name__ == "__main__":
    main()
