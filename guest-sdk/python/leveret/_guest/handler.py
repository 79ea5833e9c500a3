"""Runs the author's functions so that only finished work counts as success."""

import inspect
import logging
import sys
import traceback
import types
import typing
import warnings
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .. import _host
from .._errors import NonRetryable, Retryable, RpcError
from . import loop, snapshot, wit
from .host import Host, LogHandler, wellformed

_TRACEBACK_FRAMES = 8

_never_awaited: list[BaseException] = []


@dataclass(frozen=True, kw_only=True)
class Signature:
    """What the contract asks of one handler."""

    name: str
    function: str
    parameters: Sequence[Any]
    response: Any
    text: str


class Component:
    """The author's handlers, and the host that they get when the first message comes."""

    def __init__(self, host: Host, signatures: Sequence[Signature]) -> None:
        self._host = host
        self._log = LogHandler()
        logging.basicConfig(handlers=[self._log], format="%(message)s", level=logging.NOTSET)
        warnings.filterwarnings("error", "coroutine .* was never awaited", RuntimeWarning)
        sys.unraisablehook = _note_unraisable
        sys.excepthook = _report_build_error

        mistakes: list[str] = []
        module = snapshot.load("handlers", mistakes)
        mistakes += [mistake for signature in signatures if (mistake := _mistake(module, signature))]
        if mistakes:
            raise snapshot.BuildError("\n".join(mistakes))
        self._functions = {signature.name: getattr(module, signature.function) for signature in signatures}

    def run(
        self,
        name: str,
        arguments: tuple[Any, ...],
        respond: Callable[[Any], Any] | None = None,
        errors: Any = wit.errors,
        declared: Callable[[RpcError], Any] | None = None,
    ) -> Any:
        """Calls a handler. `errors` is the module of its `handler-error`; the callables make WIT values."""
        if _host.installed is None:
            _host.installed = self._host
            self._log.connect()
            snapshot.reseed()
        try:
            try:
                return _call(self._functions[name], arguments, respond)
            except* RpcError as group:
                error = _leaves(group)[0]
                if declared is None or error.rpc != name:
                    raise
                failure = errors.HandlerError_RpcError(declared(error))
        except BaseException as error:
            retryable = all(isinstance(leaf, Retryable) for leaf in _leaves(error))
            case = errors.HandlerError_Retryable if retryable else errors.HandlerError_NonRetryable
            failure = case(wellformed("\n".join(map(_reason, _leaves(error)))))
        raise wit.Err(failure)


def _call(function: Callable[..., Any], arguments: tuple[Any, ...], respond: Callable[[Any], Any] | None) -> Any:
    _never_awaited.clear()
    result = function(*arguments)
    if result is not None and inspect.isawaitable(result):
        result = loop.run(result)
    if _never_awaited:
        raise NonRetryable(f"{_never_awaited[0]}, so its work was not done")
    if isinstance(result, BaseException):
        raise NonRetryable(f"the handler returned {result!r}: raise it instead")
    if respond is not None:
        return respond(result)
    if result is not None:
        raise NonRetryable(f"the handler returned a {type(result).__name__}: a consumer returns None, or raises")
    return None


def _note_unraisable(unraisable: Any) -> None:
    if inspect.iscoroutine(unraisable.object) or "was never awaited" in str(unraisable.exc_value):
        _never_awaited.append(unraisable.exc_value.with_traceback(None))
    else:
        sys.__unraisablehook__(unraisable)


def _leaves(error: BaseException) -> list[Any]:
    if isinstance(error, BaseExceptionGroup):
        return [leaf for inner in error.exceptions for leaf in _leaves(inner)]
    return [error]


def _reason(error: BaseException) -> str:
    if isinstance(error, Retryable | NonRetryable):
        return str(error) or type(error).__name__
    # The exception comes first, since a header keeps only the start of a reason.
    lines = [*traceback.format_exception_only(error), "Traceback (most recent call last):\n", *_frames(error)]
    return snapshot.as_written("".join(lines))


def _frames(error: BaseException) -> list[str]:
    frames = traceback.extract_tb(error.__traceback__)
    plumbing = (
        "/leveret/_guest/",
        "/leveret_component.py",
        "/0/contract/",
        "/asyncio/",
        "/importlib/",
        "<frozen importlib",
    )
    own = [frame for frame in frames if not any(part in frame.filename for part in plumbing)]
    return traceback.format_list(own[-_TRACEBACK_FRAMES:])


def _report_build_error(_kind: object, error: BaseException, _traceback: object) -> None:
    """`leveret build` shows what is between these marks, and none of componentize-py's own trace."""
    text = str(error) if isinstance(error, snapshot.BuildError) else _reason(error)
    print(f"<leveret>{text}</leveret>", file=sys.stderr)


def _mistake(module: types.ModuleType, signature: Signature) -> str | None:
    function = getattr(module, signature.function, None)
    problem = _problem(function, signature) if callable(function) else "is missing"
    return problem and f"{signature.function} in src/handlers.py {problem}. {signature.name} needs: {signature.text}"


def _problem(function: Callable[..., Any], signature: Signature) -> str | None:
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return "is a generator, so its body would never run"
    try:
        inspect.signature(function, follow_wrapped=False).bind(*signature.parameters)
    except TypeError:
        return "has the wrong number of parameters"
    try:
        hints: Mapping[str, Any] = typing.get_type_hints(function)
    except (NameError, TypeError):
        # They name something that only a type checker sees.
        return None
    # A decorator may change what the function inside it takes and gives.
    if hasattr(function, "__wrapped__"):
        return None
    for name, given in zip(inspect.signature(function).parameters, signature.parameters, strict=False):
        if not _may_fit(given, hints.get(name, Any)):
            return f"has the wrong type for `{name}`"
    returned = hints.get("return", Any)
    if not _may_fit(returned, signature.response) and not _may_fit(returned, Awaitable):
        return "has the wrong return type"
    return None


def _may_fit(given: Any, wanted: Any) -> bool:
    """False only if both are classes, and the first is no kind of the second. A type checker can tell more."""
    classes = [type(None) if hint is None else typing.get_origin(hint) or hint for hint in (given, wanted)]
    if any(hint in (Any, typing.Union, types.UnionType) or getattr(hint, "_is_protocol", False) for hint in classes):
        return True
    return not all(isinstance(hint, type) for hint in classes) or issubclass(*classes) or classes == [int, float]
