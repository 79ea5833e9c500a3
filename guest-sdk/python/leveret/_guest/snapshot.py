"""Imports the handlers at build time, so that the snapshot behaves like a program that has just started."""

import ast
import importlib
import importlib.abc
import importlib.util
import linecache
import os
import random
import re
import sys
import weakref
import zlib
from collections.abc import Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any
from unittest import mock

# Large parts of the standard library that a handler has no use for.
_LEFT_OUT = {"ensurepip", "idlelib", "pydoc_data", "site-packages", "test", "tkinter", "turtledemo", "venv"}

# Where componentize-py mounts its second `--python-path`.
_SOURCES = "/1/"

_unseeded: weakref.WeakSet[random.Random] = weakref.WeakSet()


class BuildError(Exception):
    """A mistake in the handlers that stops the build."""


def load(name: str, mistakes: list[str]) -> ModuleType:
    """Imports the author's module, and whatever its functions may import later. Adds to `mistakes`."""
    spec = importlib.util.find_spec(name)
    if spec is None or spec.origin is None:
        raise BuildError(f"there is no src/{name}.py")

    with _environment_guard(mistakes), _seed_tracker():
        try:
            module = importlib.import_module(name)
        except Exception:
            if mistakes:
                raise BuildError("\n".join(mistakes)) from None
            raise
        seen: set[str] = set()
        while sources := {file: package for file, package in _loaded_sources() if file not in seen}:
            seen.update(sources)
            for file, package in sources.items():
                mistakes.extend(_import_deferred(file, package))
    sys.meta_path.append(_Archive())
    return module


def as_written(text: str) -> str:
    """Names the author's files as the author knows them."""
    return re.sub(f'(^|File "){_SOURCES}', r"\1src/", text)


def reseed() -> None:
    """Every instance starts from the same snapshot, so the generators in it would repeat each other."""
    for generator in _unseeded:
        generator.seed()


def _seed_tracker() -> Any:
    seed = random.Random.seed

    def track(generator: random.Random, a: Any = None, version: int = 2) -> None:
        (_unseeded.add if a is None else _unseeded.discard)(generator)
        seed(generator, a, version)

    return mock.patch.object(random.Random, "seed", track)


def _environment_guard(mistakes: list[str]) -> Any:
    """A variable read now would be missing, and its default would be baked in without a word."""
    environ = type(os.environ)
    read = environ.__getitem__

    def guard(self: Any, name: str) -> Any:
        frame: FrameType | None = sys._getframe(1)
        while frame and frame.f_globals["__name__"] in ("os", "collections.abc", "leveret._host"):
            frame = frame.f_back
        if frame and frame.f_code.co_filename.startswith(_SOURCES):
            place = f"{as_written(frame.f_code.co_filename)}:{frame.f_lineno}"
            mistakes.append(f"{place} reads {name} on import, which happens at build time: read it in a function")
        return read(self, name)

    return mock.patch.object(environ, "__getitem__", guard)


def _loaded_sources() -> Iterator[tuple[str, str | None]]:
    for module in list(sys.modules.values()):
        spec = getattr(module, "__spec__", None)
        if spec and spec.origin and spec.origin.startswith(_SOURCES):
            yield spec.origin, spec.parent


def _import_deferred(file: str, package: str | None) -> Iterator[str]:
    """Runs the imports inside a file's functions now, so that a wrong one fails the build and not a message."""
    lines = linecache.getlines(file)
    # An entry without a time is never checked against the file, so tracebacks keep their source lines.
    linecache.cache[file] = (0, None, lines, file)
    for statement in _unconditional_imports(ast.parse("".join(lines))):
        try:
            exec(compile(ast.Module([statement], []), file, "exec"), {"__name__": "", "__package__": package})
        except ImportError as error:
            yield f"{as_written(file)}:{statement.lineno}: {error}"


def _unconditional_imports(node: ast.AST, in_function: bool = False) -> Iterator[ast.stmt]:
    """Leaves out imports that the code itself expects to fail, or only makes on some condition of the platform."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.Import | ast.ImportFrom):
            if in_function:
                yield child
        elif not _guards_imports(child):
            is_function = isinstance(child, ast.FunctionDef | ast.AsyncFunctionDef)
            yield from _unconditional_imports(child, in_function or is_function)


def _guards_imports(node: ast.AST) -> bool:
    if isinstance(node, ast.Try):
        caught = [ast.unparse(handler.type) for handler in node.handlers if handler.type]
        return any("ImportError" in names or "ModuleNotFoundError" in names for names in caught)
    return isinstance(node, ast.If) and any(word in ast.unparse(node.test) for word in ("TYPE_CHECKING", "sys."))


class _Archive(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    """The source of every module not imported yet. A running component has no files to import from."""

    def __init__(self) -> None:
        self._sources: dict[str, tuple[str, bytes]] = {}
        for root in reversed(sys.path):
            if os.path.isdir(root):
                self._add(Path(root), "")

    def _add(self, folder: Path, prefix: str) -> None:
        for path in folder.iterdir():
            name = prefix + path.name.removesuffix(".py")
            if name in _LEFT_OUT or path.name == "__pycache__" or not path.stem.isidentifier():
                continue
            if path.suffix == ".py":
                self._keep(name, path)
            elif not path.suffix and path.is_dir():
                self._keep(name, path / "__init__.py")
                self._add(path, f"{name}.")

    def _keep(self, name: str, path: Path) -> None:
        if name not in sys.modules:
            self._sources[name] = (str(path), zlib.compress(path.read_bytes() if path.exists() else b"", 1))

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._sources:
            return None
        file = self._sources[name][0]
        spec = ModuleSpec(name, self, origin=file, is_package=file.endswith("/__init__.py"))
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        file, source = self._sources[module.__name__]
        exec(compile(zlib.decompress(source), file, "exec", dont_inherit=True), vars(module))
