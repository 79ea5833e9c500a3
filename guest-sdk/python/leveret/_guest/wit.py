"""The bindings that componentize-py generates while it builds, under short names."""

from importlib import import_module
from importlib.util import find_spec
from typing import Any


def interface(name: str) -> Any:
    return import_module(f"wit_world.imports.{name}")


def optional_interface(name: str) -> Any:
    return interface(name) if find_spec(f"wit_world.imports.{name}") else None


def exported_interface(name: str) -> Any:
    return import_module(f"wit_world.exports.{name}")


_support: Any = import_module("componentize_py_types")
Err = _support.Err
Some = _support.Some

calling = interface("leveret_host_calling_0_1_0")
database = interface("leveret_host_database_0_1_0")
delivery = interface("leveret_host_delivery_0_1_0")
errors = interface("leveret_host_errors_0_1_0")
logging = interface("leveret_host_logging_0_1_0")
publishing = interface("leveret_host_publishing_0_1_0")

clock = interface("wasi_clocks_monotonic_clock_0_2_0")
http = interface("wasi_http_types_0_2_0")
outgoing_handler = interface("wasi_http_outgoing_handler_0_2_0")
poll = interface("wasi_io_poll_0_2_0")
streams = interface("wasi_io_streams_0_2_0")
