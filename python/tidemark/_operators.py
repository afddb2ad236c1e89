"""Has PyTorch call the recorder around each operator; see client/torch/operator_observer.cpp."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_char_p, c_size_t, c_void_p

import torch

from . import _callbacks, _native
from ._layout import Layout, find_layout


class _Owners(ctypes.Structure):
    _fields_ = (("forward", c_char_p), ("backward", c_char_p))


def _notice(problem: str) -> None:
    _native.notice(*_native.text(f"PyTorch {torch.__version__} {problem}"))


@functools.cache
def _prepare() -> Callable[[], Callable[[], None]] | None:
    try:
        name = _callbacks.name_function()
    except AttributeError:
        _notice("lacks the RecordFunction hooks, so operators and activations are not recorded")
        return None
    found = find_layout()
    if found is None:
        _notice("has types that Tidemark cannot read, so tensor accesses are not recorded")
    options, layout = found or (_callbacks.OPTIONS[0], Layout())
    callbacks = (c_void_p * 2)()
    _get_callbacks((c_size_t * (1 + len(layout)))(name, *layout), callbacks)
    start, end = callbacks
    return functools.partial(_callbacks.register, _callbacks.ADD_GLOBAL, start, end, options)


class _Observer:
    """One pair of callbacks serves every watch."""

    def __init__(self) -> None:
        self._users = 0
        self._unregister: Callable[[], None] | None = None

    def acquire(self) -> None:
        self._users += 1
        if self._users == 1 and (register := _prepare()):
            self._unregister = register()

    def release(self) -> None:
        self._users -= 1
        if self._users == 0 and self._unregister:
            self._unregister()


observer = _Observer()
_get_callbacks = _native.bind("torch_callbacks", c_void_p, c_void_p)
# Takes what owners() gave, or None, for this thread's operators. Returns the one before.
enter = _native.bind("torch_enter", c_void_p, result=c_void_p)
_owners: dict[tuple[str, str], _Owners] = {}


def owners(forward: str, backward: str) -> int:
    """Whose the blocks are that operators make, and their nodes in the backward pass."""
    made = _Owners(_native.text(forward)[0], _native.text(backward)[0])
    return ctypes.addressof(_owners.setdefault((forward, backward), made))
