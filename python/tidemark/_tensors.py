"""Gives the blocks of tensors that already exist to an owner."""

import functools
from collections.abc import Mapping
from typing import Any

import torch
from torch._subclasses.fake_tensor import is_fake

from . import _native


@functools.cache
def _pool_of(device: Any) -> tuple[bytes, int]:
    return _native.text(f"torch:{device}")


def assign(value: object, owner: tuple[bytes, int]) -> None:
    """`value` is a tensor, or holds some in lists and dictionaries. Anything else is left alone."""
    if isinstance(value, torch.Tensor):
        # A subclass, such as an uninitialized parameter, must not notice.
        with torch._C.DisableTorchFunctionSubclass():
            _assign_tensor(value, owner)
    elif isinstance(value, Mapping):
        assign(list(value.values()), owner)
    elif isinstance(value, list | tuple):
        for item in value:
            assign(item, owner)


def _assign_tensor(tensor: Any, owner: tuple[bytes, int]) -> None:
    if hasattr(tensor, "__tensor_flatten__"):  # a wrapper, such as a DTensor
        assign([getattr(tensor, name) for name in tensor.__tensor_flatten__()[0]], owner)
    elif tensor.is_meta or is_fake(tensor):  # it has no memory, and to ask for any gives a warning
        return
    elif tensor.is_sparse:
        assign([tensor._indices(), tensor._values()], owner)
    elif torch._C._has_storage(tensor) and (address := tensor.data_ptr()):
        start = address - tensor.storage_offset() * tensor.element_size()
        _native.set_owner(*_pool_of(tensor.device), start, *owner)
