"""Zones and owners, as context managers and as decorators."""

import functools
import types
from collections.abc import AsyncGenerator, Callable, Generator
from typing import Any, TypeVar, cast

from . import _native
from ._native import PROFILED

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Scope:
    """Holds no state but its name, so one may be used again, nested, and on any thread."""

    __slots__ = ("_name",)
    _begin: Callable[..., None]
    _end: Callable[..., None]

    def __init__(self, name: str) -> None:
        if callable(name):
            kind = type(self).__name__
            raise TypeError(f'tidemark.{kind} needs a name, as in @tidemark.{kind}("load")')
        if PROFILED:
            self._name = _native.text(name)

    def __enter__(self) -> None:
        if PROFILED:
            self._begin(*self._name)

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        if PROFILED:
            self._end()

    def __call__(self, function: _Function) -> _Function:
        if not PROFILED:
            return function
        return cast(_Function, functools.wraps(function)(_scoped(self, function)))


class zone(Scope):
    """A timed scope, which also sums what its thread allocates and frees."""

    __slots__ = ()
    _begin = staticmethod(_native.zone_begin)
    _end = staticmethod(_native.zone_end)


class owner(Scope):
    """A scope whose blocks belong to `name`. Nested owners are joined by '/'."""

    __slots__ = ()
    _begin = staticmethod(_native.owner_begin)
    _end = staticmethod(_native.owner_end)


@types.coroutine
def _resumed_in(scope: Scope, task: Any) -> Generator[Any, Any, Any]:
    """Runs a generator or coroutine, and leaves the scope whenever it gives up the thread."""
    # Values wait in a list, since a variable would keep them alive while this is suspended.
    resume, passing = task.send, [None]
    while True:
        try:
            with scope:
                passing.append(resume(passing.pop()))
        except StopIteration as end:
            return end.value
        try:
            passing.append((yield passing.pop()))
            resume = task.send
        except BaseException as error:
            passing.append(cast(Any, error))
            resume = task.throw


def _scoped(scope: Scope, function: Callable[..., Any]) -> Callable[..., Any]:
    import inspect  # slow to import, and of no use to a program that is not profiled

    def plain(*args: Any, **kwargs: Any) -> Any:
        with scope:
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _resumed_in(scope, function(*args, **kwargs)))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _resumed_in(scope, function(*args, **kwargs))

    async def stream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        source = function(*args, **kwargs)
        turn = source.asend(None)
        while True:
            try:
                passing = [await _resumed_in(scope, turn)]
            except StopAsyncIteration:
                return
            try:
                turn = source.asend((yield passing.pop()))
            except BaseException as error:
                turn = source.athrow(error)

    if inspect.isgeneratorfunction(function):
        return generator
    if inspect.iscoroutinefunction(function):
        return coroutine
    return stream if inspect.isasyncgenfunction(function) else plain
