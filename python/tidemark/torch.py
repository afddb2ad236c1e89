"""Steps, zones, tensor accesses and owners for a PyTorch model, in one line."""

from collections.abc import Callable
from typing import Any

from . import _native

__all__ = ["Watch", "watch"]


class Watch:
    """Lasts until `stop`, or until the end of a `with` block. It need not be kept."""

    def __init__(self, undo: Callable[[], None] | None = None) -> None:
        self._undo = undo

    def stop(self) -> None:
        undo, self._undo = self._undo, None
        if undo is not None:
            undo()

    def __enter__(self) -> "Watch":
        return self

    def __exit__(self, kind: object, error: object, traceback: object) -> None:
        self.stop()


def watch(model: Any, optimizer: Any = None) -> Watch:
    """Watches a `torch.nn.Module`, and an optimizer or a list of them.

    A step ends after the last optimizer's step, or with no optimizer, after each call of the model.
    """
    if not _native.has("torch_enter"):
        return Watch()
    from ._watcher import Watcher

    several = isinstance(optimizer, list | tuple)
    optimizers = list(optimizer) if several else [] if optimizer is None else [optimizer]
    return Watch(Watcher(model, optimizers).stop)
