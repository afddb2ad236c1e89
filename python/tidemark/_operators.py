"""Has PyTorch call the recorder around each operator; see client/torch/operator_observer.cpp.

That needs the layout of a few C++ types, which changes by version. It is measured here, on calls
whose arguments are known, through reads that cannot crash.
"""

import contextlib
import ctypes
import functools
import os
import struct
from collections.abc import Callable
from ctypes import c_char_p, c_size_t, c_uint8, c_uint64, c_void_p
from typing import Any, NamedTuple, TypeVar

import torch

from . import _native

_ADD_GLOBAL = "_ZN2at17addGlobalCallbackENS_22RecordFunctionCallbackE"
_ADD_LOCAL = "_ZN2at22addThreadLocalCallbackENS_22RecordFunctionCallbackE"
_REMOVE = "_ZN2at14removeCallbackEm"
_NAME = "_ZNK2at14RecordFunction4nameEv"

# The end of a RecordFunctionCallback: its scopes (operators and autograd's nodes) as an array of
# bool or, in older versions, as a bitset; then that it needs inputs and outputs.
_OPTIONS = (
    bytes([1, 1, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 0, 0, 0, 0]),
    bytes([3, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0, 0, 0, 0, 0]),
)
_RECORD_WORDS = 64
_WORD = 8
_T = TypeVar("_T")


class _Callback(ctypes.Structure):
    _fields_ = (
        ("start", c_void_p),
        ("end", c_void_p),
        ("probability", ctypes.c_double),
        ("options", c_uint8 * 16),
    )


class _Owners(ctypes.Structure):
    _fields_ = (("forward", c_char_p), ("backward", c_char_p))


class _Layout(NamedTuple):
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


@functools.cache
def _library() -> ctypes.CDLL:
    library = ctypes.CDLL(torch._C.__file__)  # its symbols include those of what it links
    for name, argument, result in (
        (_ADD_GLOBAL, _Callback, c_uint64),
        (_ADD_LOCAL, _Callback, c_uint64),
        (_REMOVE, c_uint64, None),
        (_NAME, c_void_p, c_char_p),
    ):
        function = getattr(library, name)
        function.argtypes, function.restype = (argument,), result
    return library


def _register(how: str, start: Any, end: Any, options: bytes) -> Callable[[], None]:
    pointers = (ctypes.cast(function, c_void_p) for function in (start, end))
    handle = getattr(_library(), how)(_Callback(*pointers, 1.0, (c_uint8 * 16)(*options)))
    return functools.partial(getattr(_library(), _REMOVE), handle)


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
    remove = _register(_ADD_LOCAL, on_start, on_end, options)
    try:
        call()
    finally:
        remove()
    return found[0], found[1]


def _measure(options: bytes) -> _Layout:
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
    return _Layout(
        sequence_number=(inputs - 1) * _WORD,
        inputs=inputs * _WORD,
        outputs=outputs * _WORD,
        tensor_tag=tensor_tag,
        list_tag=list_tag,
        list_elements=elements * _WORD,
        tensor_storage=_read(argument._cdata, 8).index(storage._cdata) * _WORD,
        storage_data=_read(storage._cdata, 8).index(storage.data_ptr()) * _WORD,
    )


def _find_layout() -> tuple[bytes, _Layout]:
    for options in _OPTIONS:
        unknown = contextlib.suppress(AttributeError, LookupError, RuntimeError, ValueError)
        with unknown, torch.inference_mode(False), torch.enable_grad():
            return options, _measure(options)
    _notice("has types that Tidemark cannot read, so tensor accesses are not recorded")
    return _OPTIONS[0], _Layout()


def _notice(problem: str) -> None:
    _native.notice(*_native.text(f"PyTorch {torch.__version__} {problem}"))


@functools.cache
def _prepare() -> Callable[[], Callable[[], None]] | None:
    try:
        name = ctypes.cast(getattr(_library(), _NAME), c_void_p).value or 0
    except AttributeError:
        _notice("lacks the RecordFunction hooks, so operators and activations are not recorded")
        return None
    options, layout = _find_layout()
    callbacks = (c_void_p * 2)()
    _get_callbacks((c_size_t * (1 + len(layout)))(name, *layout), callbacks)
    return functools.partial(_register, _ADD_GLOBAL, callbacks[0], callbacks[1], options)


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
