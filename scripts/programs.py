"""Building and running Leveret, for the demo and the benchmark. Both run under tools.py, which sets the folders."""

from __future__ import annotations

import contextlib
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from broker import wait_until
from tools import CHECKOUT


def build_host(release: bool = False) -> Path:
    """Builds the workspace's programs, and returns their folder."""
    # With `--examples`, features resolve as they do for tests, so no dependency is built twice.
    option = "--release" if release else "--examples"
    subprocess.run(["cargo", "build", "--workspace", "--locked", "--bins", option], cwd=CHECKOUT, check=True)
    return Path(os.environ["CARGO_TARGET_DIR"]) / ("release" if release else "debug")


def build_components(programs: Path, config: Path) -> None:
    env = {**os.environ, "CARGO_TARGET_DIR": os.environ["LEVERET_GUEST_TARGET_DIR"]}
    subprocess.run([programs / "leveret", "build", "--config", config], env=env, stdout=sys.stderr, check=True)


@dataclass(frozen=True)
class Running:
    process: subprocess.Popen[bytes]
    log: Path

    def wait_until(self, what: str, condition: Callable[[], object]) -> None:
        """Fails at once if the process ends."""
        wait_until(what, lambda: self.process.poll() is not None or condition())
        if self.process.poll() is not None:
            raise RuntimeError(f"exit status {self.process.returncode} while waiting for {what}")

    def wait_until_ready(self) -> None:
        self.wait_until("Leveret to consume", lambda: '"message":"ready"' in self.log.read_text())


@contextlib.contextmanager
def running(command: list[str], env: dict[str, str]) -> Iterator[Running]:
    """A process that gets SIGTERM when the block ends. What it printed is shown if the block fails."""
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(command, env=env, stdout=log, stderr=log) as process:
        try:
            yield Running(process, Path(log.name))
        except Exception:
            print(Path(log.name).read_text(errors="replace")[-4000:], file=sys.stderr)
            raise
        finally:
            process.terminate()
