"""PyTorch's RecordFunction callbacks, by their binary interface."""

import ctypes
import functools
from collections.abc import Callable
from ctypes import c_char_p, c_uint8, c_uint64, c_void_p
from typing import Any

import torch

ADD_GLOBAL = "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"
ADD_LOCAL = "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE"
_REMOVE = "_ZN2at14removeCallbackEm"
_NAME = "_ZNK2at14RecordFunction4nameEv"

# The end of a RecordFunctionCallback: its scopes (operators and autograd's nodes) as an array of
# bool or, in older versions, as a bitset; then that it needs inputs and outputs.
OPTIONS = (
    bytes([1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0]),
    bytes([3, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0]),
)


class _Callback(ctypes.Structure):
    _fields_ = (
        ("start", c_void_p),
        ("end", c_void_p),
        ("probability", ctypes.c_double),
        ("options", c_uint8 * 16),
    )


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(torch._C.__file__)  # its symbols include those of what it links
    for name, argument, result in (
        (ADD_GLOBAL, _Callback, c_uint64),
        (ADD_LOCAL, _Callback, c_uint64),
        (_REMOVE, c_uint64, None),
        (_NAME, c_void_p, c_char_p),
    ):
        function = getattr(library, name)
        function.argtypes, function.restype = (argument,), result
    return library


def register(how: str, start: Any, end: Any, options: bytes) -> Callable[[], None]:
    pointers = (ctypes.cast(function, c_void_p) for function in (start, end))
    handle = getattr(_library(), how)(_Callback(*pointers, 1.0, (c_uint8 * 16)(*options)))
    return functools.partial(getattr(_library(), _REMOVE), handle)


def name_function() -> int:
    """The address of RecordFunction::name. Raises AttributeError if PyTorch lacks these hooks."""
    return ctypes.cast(getattr(_library(), _NAME), c_void_p).value or 0
