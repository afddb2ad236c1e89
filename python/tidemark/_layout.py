"""The layout of a few of PyTorch's C++ types, which changes by version.

It is measured on calls whose arguments are known, through reads that cannot crash.
"""

import contextlib
import ctypes
import os
import struct
from collections.abc import Callable
from ctypes import c_void_p
from typing import Any, NamedTuple, TypeVar

import torch

from ._callbacks import ADD_LOCAL, OPTIONS, register

_RECORD_WORDS = 64
_WORD = 8
_T = TypeVar("_T")


class Layout(NamedTuple):
    """As in client/torch/call_record.hpp."""

    sequence_number: int = 0
    inputs: int = 0
    outputs: int = 0
    tensor_tag: int = 0
    list_tag: int = 0
    list_elements: int = 0
    tensor_storage: int = 0
    storage_data: int = 0


class _Sighting(NamedTuple):
    """The words of an object, and the payload and tag of the IValue that each may point to."""

    words: tuple[int, ...]
    values: list[tuple[int, int]]

    def pointer_to(self, payload: int) -> int:
        return [value[0] for value in self.values].index(payload)

    def has_vector_of_one(self, at: int, tag: int) -> bool:
        return self.words[at + 1] - self.words[at] == 2 * _WORD and self.values[at][1] == tag


def _read(address: int, count: int) -> tuple[int, ...]:
    """Zeros stand for what cannot be read."""
    size = count * _WORD
    try:
        with open("/proc/self/mem", "rb", buffering=0) as memory:
            data = os.pread(memory.fileno(), size, address)
    except (OSError, OverflowError):
        data = b""
    return struct.unpack(f"{count}Q", data.ljust(size, b"\0"))


def _sight(address: int) -> _Sighting:
    words = _read(address, _RECORD_WORDS)
    values = [_read(word, 2) for word in words]
    return _Sighting(words, [(payload, tag & 0xFFFFFFFF) for payload, tag in values])


def _observe(options: bytes, call: Callable[[], Any], look: Callable[[int], _T]) -> tuple[_T, _T]:
    """What `look` finds in the record of the outermost call, at its start and at its end."""
    records: list[int] = []
    found: list[_T] = []

    def note(record: int) -> None:
        records.append(record)
        if record == records[0]:
            found.append(look(record))

    def start(context: int, record: int) -> int:
        c_void_p.from_address(context).value = None  # the std::unique_ptr that it returns
        note(record)
        return context

    on_start = ctypes.CFUNCTYPE(c_void_p, c_void_p, c_void_p)(start)
    on_end = ctypes.CFUNCTYPE(None, c_void_p, c_void_p)(lambda record, _: note(record))
    remove = register(ADD_LOCAL, on_start, on_end, options)
    try:
        call()
    finally:
        remove()
    return found[0], found[1]


def _measure(options: bytes) -> Layout:
    """Raises LookupError or ValueError if anything is not as expected."""
    argument = torch.ones(1, device="cpu", requires_grad=True)
    results = []
    start, end = _observe(options, lambda: results.append(argument.neg()), _sight)
    node = results[0].grad_fn
    backward, _ = _observe(options, lambda: node(argument), _sight)
    inputs = start.pointer_to(argument._cdata)
    outputs = end.pointer_to(results[0]._cdata)
    tensor_tag = start.values[inputs][1]

    def look_at_list(record: int) -> tuple[int, _Sighting]:
        payload, tag = _sight(record).values[inputs]
        return tag, _sight(payload)

    (list_tag, items), _ = _observe(options, lambda: torch.cat([argument]), look_at_list)
    elements = items.pointer_to(argument._cdata)
    if not (
        start.words[inputs + 1] == 1
        and start.words[inputs - 1] == backward.words[inputs - 1] == node._sequence_nr()
        and end.has_vector_of_one(outputs, tensor_tag)
        and items.has_vector_of_one(elements, tensor_tag)
    ):
        raise ValueError("unknown layout")
    storage = argument.untyped_storage()
    return Layout(
        sequence_number=(inputs - 1) * _WORD,
        inputs=inputs * _WORD,
        outputs=outputs * _WORD,
        tensor_tag=tensor_tag,
        list_tag=list_tag,
        list_elements=elements * _WORD,
        tensor_storage=_read(argument._cdata, 8).index(storage._cdata) * _WORD,
        storage_data=_read(storage._cdata, 8).index(storage.data_ptr()) * _WORD,
    )


def find_layout() -> tuple[bytes, Layout] | None:
    """With the options that this version takes."""
    for options in OPTIONS:
        unknown = contextlib.suppress(AttributeError, LookupError, RuntimeError, ValueError)
        with unknown, torch.inference_mode(False), torch.enable_grad():
            return options, _measure(options)
    return None
