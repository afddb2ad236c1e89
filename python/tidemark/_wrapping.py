"""Puts the calls of a function in a scope, and leaves all else about it as it was."""

import functools
import inspect
import sys
import types
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from typing import Any

from ._scopes import Scope

# Python looks these up on the type, so an instance cannot pass them on.
_SPECIAL_METHODS = (
    "__aenter__ __aexit__ __aiter__ __anext__ __await__ __bool__ __contains__ __delitem__ __dir__ "
    "__enter__ __eq__ __exit__ __getitem__ __hash__ __iter__ __len__ __next__ __repr__ "
    "__reversed__ __setitem__ __str__"
)


def wrapped(scope: Scope, target: Callable[..., Any]) -> Callable[..., Any]:
    if type(target) is types.MethodType:  # a copy of its object must get a method of its own
        return types.MethodType(wrapped(scope, target.__func__), target.__self__)
    if isinstance(target, types.FunctionType) and not _suspends(target):
        return functools.wraps(target)(_scoped(scope, target))
    special = tuple(name for name in _SPECIAL_METHODS.split() if _defines(type(target), name))
    return _stand_in_with(special)(scope, target)


def _defines(kind: type, name: str) -> bool:
    return any(name in vars(base) for base in kind.__mro__)


def _suspends(function: object) -> bool:
    """Whether a call only binds the arguments, and runs none of the body."""
    flags = inspect.CO_GENERATOR | inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    return isinstance(function, types.FunctionType) and bool(function.__code__.co_flags & flags)


class _StandIn:
    """Passes for a callable that a plain wrapper would change: one with attributes of its own, such
    as a cache, or a generator function, which must stay one and yet refuse bad arguments at once.
    """

    def __init__(self, scope: Scope, target: Any) -> None:
        scoped = functools.wraps(target)(_scoped(scope, target))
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
        bound = target.__get__(instance, kind) if _defines(type(target), "__get__") else target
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
        if name == "__code__":  # as `types.coroutine` does, to make a generator awaitable
            _StandIn.__init__(self, self._tidemark[0], self.__wrapped__)

    def __delattr__(self, name: str) -> None:
        delattr(self.__wrapped__, name)

    def __reduce_ex__(self, protocol: object) -> Any:
        """By name, as a function is."""
        return getattr(self, "__qualname__", None) or (self._tidemark[0], (self.__wrapped__,))


@functools.cache
def _stand_in_with(special: tuple[str, ...]) -> type[_StandIn]:
    def passing_on(name: str) -> Callable[..., Any]:
        return lambda self, *args: getattr(self.__wrapped__, name)(*args)

    return type("_StandIn", (_StandIn,), {name: passing_on(name) for name in special})


@types.coroutine
def _resumed_in(scope: Scope, task: Any) -> Generator[Any, Any, Any]:
    """Runs a generator or coroutine, and leaves the scope whenever it gives up the thread."""
    # Values wait in a list, since a variable would keep them alive while this is suspended.
    passing: list[Any] = [None]
    resume = task.send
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
            passing.append(error)
            resume = task.throw


def _first_turn(source: AsyncGenerator[Any, Any]) -> Awaitable[Any]:
    """Keeps it from the event loop, which would close it while its wrapper does so too."""
    hooks = sys.get_asyncgen_hooks()
    sys.set_asyncgen_hooks(firstiter=None, finalizer=lambda _: None)
    try:
        return source.asend(None)
    finally:
        sys.set_asyncgen_hooks(*hooks)


def _is_awaitable_generator(function: object) -> bool:
    code = getattr(function, "__code__", None)
    return code is not None and bool(code.co_flags & inspect.CO_ITERABLE_COROUTINE)


def _scoped(scope: Scope, function: Callable[..., Any]) -> Callable[..., Any]:
    def plain(*args: Any, **kwargs: Any) -> Any:
        with scope:
            return function(*args, **kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        return (yield from _resumed_in(scope, function(*args, **kwargs)))

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await _resumed_in(scope, function(*args, **kwargs))

    async def stream(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        source = function(*args, **kwargs)
        turn = _first_turn(source)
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
        return types.coroutine(generator) if _is_awaitable_generator(function) else generator
    if inspect.iscoroutinefunction(function):
        return coroutine
    return stream if inspect.isasyncgenfunction(function) else plain
