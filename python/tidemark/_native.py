"""The recorder's C functions, if this process has them.

A `struct tidemark_text` is passed as its two members, which is the same call while all the
arguments fit in registers.
"""

import ctypes
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_size_t, c_uint64
from typing import Any

TEXT = (c_char_p, c_size_t)
DEVICE_POOL = 2

# PyDLL keeps the GIL: letting go of it costs more than the call, and would switch threads.
_process = ctypes.PyDLL(None)


def has(name: str) -> bool:
    return hasattr(_process, "tidemark_" + name)


def bind(name: str, *arguments: Any, result: Any = None) -> Callable[..., Any]:
    if not has(name):
        return lambda *_: None
    function = _process["tidemark_" + name]
    function.argtypes = arguments
    function.restype = result
    return function


def text(value: object) -> tuple[bytes, int]:
    data = str(value).encode("utf-8", "backslashreplace")
    return data, len(data)


PROFILED = has("step")

zone_begin = bind("zone_begin", *TEXT)
zone_end = bind("zone_end")
owner_begin = bind("owner_begin", *TEXT)
owner_end = bind("owner_end")
step = bind("step")
mark = bind("mark", *TEXT)
counter = bind("counter", *TEXT, c_double)
notice = bind("notice", *TEXT)
pool = bind("pool", *TEXT, c_int, c_int, *TEXT)
alloc_in = bind("alloc_in", *TEXT, c_uint64, c_uint64, *TEXT)
free_in = bind("free_in", *TEXT, c_uint64)
out_of_memory = bind("out_of_memory", *TEXT, c_uint64, c_uint64, c_uint64)
set_owner = bind("set_owner", *TEXT, c_uint64, *TEXT)
