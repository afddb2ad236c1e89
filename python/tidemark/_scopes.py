"""Zones and owners, as context managers and as decorators."""

from collections.abc import Callable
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
        from ._wrapping import wrapped  # it needs `inspect`, which is slow to import

        return cast(_Function, wrapped(self, target))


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
