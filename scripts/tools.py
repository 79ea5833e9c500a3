#!/usr/bin/env python3
"""Installs the project's tools into a cache folder, and prints the environment that finds them.

The folder is $LEVERET_TOOLS, or else ~/.cache/leveret. To add a Python or npm package, pin it under
scripts/pins. To add a program, add an entry to `TOOLS`.
"""

from __future__ import annotations

import argparse
import fcntl
import hashlib
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
PINS = CHECKOUT / "scripts" / "pins"
USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("LEVERET_TOOLS") or USER_CACHE / "leveret").resolve()
# Database servers refuse to run as root, and the user that they run as instead cannot see into root's home.
IS_CLOSED = os.geteuid() == 0 and any(folder.exists() and not folder.stat().st_mode & 0o001 for folder in CACHE.parents)
OPEN_CACHE = Path("/var/cache/leveret") if IS_CLOSED else CACHE
WASM_TARGET = "wasm32-wasip2"


@dataclass(frozen=True)
class Tool:
    """Something that installs into a folder of its own."""

    name: str
    pins: str
    """Everything that decides what is installed. New pins get a new folder, so branches can share a cache."""
    fill: Callable[[Path], None]
    programs: str | None = None
    """The subfolder that goes on PATH."""
    variables: Callable[[Path], dict[str, str]] = lambda _: {}
    cache: Path = CACHE

    @property
    def folder(self) -> Path:
        return self.cache / f"{self.name}-{hashlib.sha256(self.pins.encode()).hexdigest()[:8]}"

    def install(self) -> Path:
        """Installs the tool unless it is there, and returns its folder."""
        self.cache.mkdir(parents=True, exist_ok=True)
        # Venvs and conda packages cannot be moved into place, so a last file marks a finished install.
        finished = self.folder / ".installed"
        with open(f"{self.folder}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                print(f"Installing {self.name} into {self.folder}", file=sys.stderr)
                shutil.rmtree(self.folder, ignore_errors=True)
                self.folder.mkdir()
                self.fill(self.folder)
                finished.touch()
        return self.folder


def run(*command: str | Path, cwd: Path | None = None, env: dict[str, str] | None = None) -> None:
    """Runs a step of an install. Its output goes to stderr, since stdout may be on its way to `eval`."""
    subprocess.run(command, cwd=cwd, env={**os.environ, **(env or {})}, stdout=sys.stderr, check=True)


def rustc(*arguments: str) -> str:
    return subprocess.check_output(["rustc", *arguments], text=True).strip()


def venv(name: str, requirements: str, programs: str | None = None) -> Tool:
    """A Python environment with these requirements."""

    def fill(folder: Path) -> None:
        run(sys.executable, "-m", "venv", folder)
        (folder / "requirements.txt").write_text(requirements)
        run(folder / "bin/python", "-m", "pip", "install", "--quiet", "-r", folder / "requirements.txt")

    return Tool(name, f"{sys.version_info[:2]} {requirements}", fill, programs)


RATTLER = venv("rattler", "py-rattler==0.30.0")


def conda_install(package: str, version: str, prefix: Path, *options: str) -> None:
    python, script = RATTLER.install() / "bin/python", CHECKOUT / "scripts/conda_install.py"
    run(python, script, package, version, prefix, "--downloads", CACHE / "conda-downloads", *options)


def conda(name: str, package: str, version: str, programs: str | None = None) -> Tool:
    """A conda-forge package with its dependencies."""
    return Tool(name, f"{package} {version}", lambda folder: conda_install(package, version, folder), programs)


NODE = conda("node", "nodejs", "24.16.0", programs="bin")


def fill_npm(folder: Path) -> None:
    shutil.copy(PINS / "package.json", folder)
    path = f"{NODE.install() / 'bin'}{os.pathsep}{os.environ['PATH']}"
    run("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", cwd=folder, env={"PATH": path})


def toolchain_has_wasm() -> bool:
    return Path(rustc("--print", "target-libdir", "--target", WASM_TARGET)).is_dir()


def fill_wasm(folder: Path) -> None:
    if toolchain_has_wasm():
        return
    try:
        run("rustup", "target", "add", WASM_TARGET)
    except (OSError, subprocess.CalledProcessError):
        print(f"rustup cannot add {WASM_TARGET}, so its standard library is built from source", file=sys.stderr)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            build_wasm_sysroot(folder / "lib/rustlib" / WASM_TARGET / "lib", Path(scratch))


def build_wasm_sysroot(libraries: Path, scratch: Path) -> None:
    """Builds the standard library from conda-forge's Rust source, next to Debian's WASI libc."""
    conda_install("rust-src", rustc("--version").split()[1], scratch / "source", "--no-deps")
    run("cargo", "new", "--quiet", "--lib", "--vcs", "none", scratch / "empty")
    build = {
        "RUSTC_BOOTSTRAP": "1",
        "__CARGO_TESTS_ONLY_SRC_ROOT": str(scratch / "source/lib/rustlib/src/rust/library"),
        "CARGO_TARGET_DIR": str(scratch / "target"),
        "CARGO_ENCODED_RUSTFLAGS": "",
    }
    options = ["--quiet", "--release", "--target", WASM_TARGET, "-Zbuild-std=std,panic_abort"]
    run("cargo", "build", *options, cwd=scratch / "empty", env=build)
    (libraries / "self-contained").mkdir(parents=True)
    for built in (scratch / "target" / WASM_TARGET / "release/deps").iterdir():
        if built.suffix in (".rlib", ".rmeta") and not built.name.startswith("libempty"):
            shutil.copy(built, libraries)

    libc = unpack_debian_package("wasi-libc", scratch)
    for file in [*libc.rglob("libc.a"), *libc.rglob("crt1-*.o")]:
        shutil.copy(file, libraries / "self-contained")


def unpack_debian_package(package: str, scratch: Path) -> Path:
    """Uses package lists of its own: the system's may be empty, and only root can update them."""
    (scratch / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::Lists={scratch / 'lists'}", f"-oDir::Cache={scratch}"]
    run(*apt, "update")
    run(*apt, "download", package, cwd=scratch)
    run("dpkg", "-x", next(scratch.glob(f"{package}_*.deb")), scratch / package)
    return scratch / package


def debian(package: str) -> Tool:
    """The programs of a Debian package that needs no other."""

    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            shutil.move(unpack_debian_package(package, Path(scratch)) / "usr/bin", folder / "bin")

    return Tool(package, package, fill, programs="bin")


# conda-forge has no PgBouncer. After it come those of its libraries that a bare system lacks.
PGBOUNCER_PACKAGES = ["pgbouncer", "libc-ares2", "libevent-2.1-7"]


def fill_pgbouncer(folder: Path) -> None:
    for package in PGBOUNCER_PACKAGES:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            shutil.copytree(unpack_debian_package(package, Path(scratch)) / "usr", folder / "usr", dirs_exist_ok=True)


def wasm_variables(folder: Path) -> dict[str, str]:
    return {} if toolchain_has_wasm() else {"CARGO_TARGET_WASM32_WASIP2_RUSTFLAGS": f"--sysroot={folder}"}


def fill_promtool(folder: Path) -> None:
    """Takes the one on PATH, or else Debian's: conda-forge's Prometheus comes without it."""
    (folder / "bin").mkdir()
    if found := shutil.which("promtool"):
        shutil.copy(found, folder / "bin")
        return
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        unpacked = unpack_debian_package("prometheus", Path(scratch) / "whole")
        if not (unpacked / "usr/bin/promtool").exists():
            # Newer releases give it a package of its own.
            unpacked = unpack_debian_package("promtool", Path(scratch) / "split")
        shutil.copy(unpacked / "usr/bin/promtool", folder / "bin")


TOOLS = {
    tool.name: tool
    for tool in [
        conda("rabbitmq-4.2", "rabbitmq-server", "4.2.5"),
        conda("rabbitmq-3.13", "rabbitmq-server", "3.13.7"),
        Tool("wasm", rustc("--version") + rustc("--print", "sysroot"), fill_wasm, variables=wasm_variables),
        replace(conda("postgresql", "postgresql", "18.6"), cache=OPEN_CACHE),
        Tool("pgbouncer", " ".join(PGBOUNCER_PACKAGES), fill_pgbouncer, cache=OPEN_CACHE),
        NODE,
        Tool("promtool", "", fill_promtool, programs="bin"),
        venv("otlp", "opentelemetry-proto==1.46.2\nprotobuf==7.37.1"),
        Tool(
            "npm",
            NODE.pins + (PINS / "package.json").read_text(),
            fill_npm,
            programs="node_modules/.bin",
            variables=lambda folder: {"NODE_PATH": str(folder / "node_modules")},
        ),
        conda("oras", "oras", "1.2.3", programs="bin"),
        debian("docker-registry"),
        venv("python", (PINS / "requirements.txt").read_text(), programs="bin"),
    ]
}


def link_node_modules() -> None:
    """ES modules and tsc look for packages only in the folders above the importing file."""
    link, packages = CHECKOUT / "node_modules", TOOLS["npm"].folder / "node_modules"
    if link.resolve() != packages:
        link.unlink(missing_ok=True)
        link.symlink_to(packages)


def claim_build_folder(target: Path) -> None:
    """Makes this checkout's files newer than whatever another checkout has built in `target`.

    Cargo tells checkouts apart by file times alone, so it would take the other's build for ours.
    """
    owner = target / "checkout"
    if owner.exists() and owner.read_text() == str(CHECKOUT):
        return
    for folder, subfolders, files in os.walk(CHECKOUT):
        subfolders[:] = [name for name in subfolders if name not in (".git", "target")]
        for name in files:
            os.utime(Path(folder, name), follow_symlinks=False)
    target.mkdir(parents=True, exist_ok=True)
    owner.write_text(str(CHECKOUT))


def prepare(tools: Iterable[Tool]) -> dict[str, str]:
    """Installs the tools, and returns the variables to use them with. PATH holds only what to put in front."""
    target = Path(os.environ.get("CARGO_TARGET_DIR") or CACHE / "target").resolve()
    claim_build_folder(target)
    variables = {
        "LEVERET_TOOLS": str(CACHE),
        "CARGO_TARGET_DIR": str(target),
        "LEVERET_GUEST_TARGET_DIR": os.environ.get("LEVERET_GUEST_TARGET_DIR") or str(target / "guests"),
    }
    path = [target / "debug"]
    for tool in tools:
        folder = tool.install()
        variables.update(tool.variables(folder))
        if tool.programs:
            path.append(folder / tool.programs)
        if tool.name == "npm":
            link_node_modules()
    return {**variables, "PATH": os.pathsep.join(map(str, path))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tools", help=f"`all`, or names with commas between them: {', '.join(TOOLS)}")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="what to run with them; else exports are printed")
    args = parser.parse_args()
    names = list(TOOLS) if args.tools == "all" else args.tools.split(",")
    if unknown := [name for name in names if name not in TOOLS]:
        parser.error(f"no tool is named {unknown[0]}; there are {', '.join(TOOLS)}")

    try:
        variables = prepare(TOOLS[name] for name in names)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(f"The set-up failed: {error}")
    path = variables.pop("PATH")
    if args.command:
        os.environ.update(variables, PATH=f"{path}{os.pathsep}{os.environ['PATH']}")
        os.execvp(args.command[0], args.command)
    for name, value in variables.items():
        print(f"export {name}={shlex.quote(value)}")
    print(f'export PATH={shlex.quote(path)}:"$PATH"')


if __name__ == "__main__":
    main()
