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
        target: Any = function
        if isinstance(target, staticmethod | classmethod):
            inner = self(target.__func__)
            return cast(_Function, type(target)(inner)) if PROFILED else function
        if isinstance(target, type) or not callable(target):
            what = "class" if isinstance(target, type) else type(target).__name__
            raise TypeError(f"tidemark.{type(self).__name__} decorates functions, not a {what}")
        if not PROFILED:
            return function
        scoped = functools.wraps(target)(_scoped(self, target))
        if isinstance(target, types.FunctionType) and not _suspends(target):
            return cast(_Function, scoped)
        return cast(_Function, _StandIn(self, target, scoped))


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


def _suspends(function: object) -> bool:
    """Whether a call only binds the arguments, and runs none of the body."""
    import inspect

    flags = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    return isinstance(function, types.FunctionType) and bool(function.__code__.co_flags & flags)


class _StandIn:
    """Passes for a callable that a plain wrapper would change: one with attributes of its own, such
    as a cache, or a generator function, which must stay one and yet refuse bad arguments at once.
    """

    def __init__(self, scope: Scope, target: Any, scoped: Callable[..., Any]) -> None:
        object.__getattribute__(self, "__dict__").update(
            _tidemark=(scope, scoped, _suspends(target)),
            __wrapped__=target,
            __doc__=scoped.__doc__,
            __module__=scoped.__module__,
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        _, scoped, suspends = self._tidemark
        if suspends:
            trial = self.__wrapped__(*args, **kwargs)
            if hasattr(trial, "close"):  # or a coroutine would warn that it was never awaited
                trial.close()
        return scoped(*args, **kwargs)

    def __get__(self, instance: object, kind: type | None = None) -> Any:
        target = self.__wrapped__
        bound = target.__get__(instance, kind) if hasattr(target, "__get__") else target
        if bound is target:
            return self
        if isinstance(bound, types.MethodType):
            return types.MethodType(self, bound.__self__)
        return self._tidemark[0](bound)

    def __getattribute__(self, name: str) -> Any:
        # `isinstance` and `inspect` go by `__class__`, and `functools.wraps` copies `__dict__`.
        own = object.__getattribute__(self, "__dict__")
        if name in ("__class__", "__dict__"):
            return getattr(own["__wrapped__"], name, {})
        try:
            return object.__getattribute__(self, name)
        except AttributeError:
            return getattr(own["__wrapped__"], name)

    def __setattr__(self, name: str, value: object) -> None:
        setattr(self.__wrapped__, name, value)

    def __reduce_ex__(self, protocol: object) -> Any:
        """By name, as a function is."""
        return getattr(self, "__qualname__", None) or (self._tidemark[0], (self.__wrapped__,))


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
