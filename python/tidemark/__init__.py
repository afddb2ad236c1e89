"""Adds a program's own structure to a Tidemark capture. Does nothing unless it is profiled."""

import importlib
from types import ModuleType
from typing import SupportsFloat

from . import _native
from ._native import PROFILED
from ._scopes import owner, zone

__all__ = ["PROFILED", "counter", "mark", "owner", "step", "zone"]


def step() -> None:
    """Ends one frame, request or training step."""
    if PROFILED:
        _native.step()


def mark(text: str) -> None:
    """Puts a note on the timeline."""
    if PROFILED:
        _native.mark(*_native.text(text))


def counter(name: str, value: SupportsFloat) -> None:
    """Plots a value. It is converted only when profiled, so a tensor costs nothing otherwise."""
    if PROFILED:
        # PyTorch warns of float() on a tensor that has a gradient, such as a loss.
        number = value.item() if hasattr(value, "item") else value
        _native.counter(*_native.text(name), float(number))


def __getattr__(name: str) -> ModuleType:
    if name in ("cupy", "torch"):
        return importlib.import_module("." + name, __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
