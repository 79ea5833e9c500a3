"""Installs Leveret from git and from its packaged crates, and has each binary handle a message with its sources gone.

`make check-install` runs it, on the last commit. It builds without optimisation in the usual build folder, so that
only Leveret's own crates are compiled.
"""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

from broker import Node, exit_on_signals, private_broker
from programs import running
from tools import CHECKOUT


def run(*command: str | Path, cwd: Path, env: dict[str, str] | None = None) -> str:
    print("+", *command, flush=True)
    return subprocess.run(command, cwd=cwd, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


def install_from_git(clone: Path, root: Path) -> None:
    try:
        run("cargo", "install", "--locked", "--debug", "--root", root, "--git", clone.as_uri(), "leveret", cwd=clone)
    finally:
        # Cargo keeps copies of the repository, under its folder's name.
        cargo_home = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo"))
        for copy in list(cargo_home.glob(f"git/*/{clone.name}-*")):
            shutil.rmtree(copy)


def unpack_crates(clone: Path, folder: Path) -> dict[str, Path]:
    """What a registry would serve, by the crate's name."""
    metadata = json.loads(run("cargo", "metadata", "--no-deps", "--format-version=1", cwd=clone))
    versions = {crate["name"]: crate["version"] for crate in metadata["packages"] if crate["publish"] is None}
    chosen = [f"--package={name}" for name in versions]
    # Installing them is the verification.
    run("cargo", "package", "--locked", "--no-verify", "--target-dir", folder, *chosen, cwd=clone)
    for archive in folder.glob("package/*.crate"):
        with tarfile.open(archive) as crate:
            crate.extractall(folder)
    return {name: folder / f"{name}-{version}" for name, version in versions.items()}


def install_from_crates(clone: Path, folder: Path, root: Path) -> None:
    crates = unpack_crates(clone, folder)
    binary = crates.pop("leveret")
    # The libraries stand in for the registry's. Packaging drops the workspace's profiles, which the cached builds used.
    patches = [f"patch.crates-io.{name}.path = {json.dumps(str(path))}\n" for name, path in crates.items()]
    profiles = (clone / "Cargo.toml").read_text().partition("[profile.dev]")[1:]
    config = folder / "config.toml"
    config.write_text("".join([*patches, *profiles]))
    shutil.rmtree(clone)

    # This moves the lock file's entries for the libraries to the patches, and keeps every other version.
    run("cargo", "--config", config, "update", "--workspace", cwd=binary)
    run("cargo", "--config", config, "install", "--locked", "--debug", "--root", root, "--path", ".", cwd=binary)


def handle_a_message(root: Path, node: Node) -> None:
    leveret, project = root / "bin/leveret", root / f"from-{root.name}"
    env = {
        **os.environ,
        "AMQP_URL": node.url,
        "CARGO_TARGET_DIR": os.environ["LEVERET_GUEST_TARGET_DIR"],
        "LEVERET_CACHE_DIR": str(root / "compiled"),
        "RUST_LOG": "info",
    }
    # These need no compiler, and show that the other languages' templates and SDKs came along.
    for language in ["python", "typescript"]:
        run(leveret, "new", language, "--lang", language, cwd=root)
    run(leveret, "new", project, cwd=root)
    run(leveret, "build", cwd=project, env=env)

    receipts: list[dict[str, str]] = []

    def take_receipt() -> bool:
        request = {"count": 1, "ackmode": "ack_requeue_false", "encoding": "auto"}
        receipts.extend(node.api("POST", "queues/%2F/receipts/get", request))
        return bool(receipts)

    with running([str(leveret), "run", "--config", str(project / "leveret.toml")], env) as worker:
        worker.wait_until_ready()
        run(leveret, "publish", "orderPlaced", "messages/order.json", cwd=project, env=env)
        worker.wait_until("a receipt", take_receipt)
    receipt = json.loads(receipts[0]["payload"])
    if (receipt, worker.process.returncode) != ({"orderId": "A-1001", "totalCents": 500}, 0):
        raise RuntimeError(f"the receipt is {receipt}, and the worker's exit status {worker.process.returncode}")
    print(f"ok: {run(leveret, '--version', cwd=root).strip()}, from {root.name}, handled an order: {receipt}")


def main() -> None:
    exit_on_signals()
    # These builds are never repeated.
    os.environ["CARGO_INCREMENTAL"] = "0"
    with tempfile.TemporaryDirectory(prefix="leveret-install-") as scratch:
        home = Path(scratch)
        sources = home / "sources"
        clone = sources / home.name
        run("git", "clone", "--quiet", CHECKOUT, clone, cwd=home)
        install_from_git(clone, home / "git")
        install_from_crates(clone, sources / "crates", home / "crates")
        shutil.rmtree(sources)
        with private_broker() as (node,):
            for route in ["git", "crates"]:
                handle_a_message(home / route, node)


if __name__ == "__main__":
    main()
