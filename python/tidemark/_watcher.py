"""The hooks of one `watch`. They hold no tensor, module or optimizer alive.

Module hooks are global ones: hooks on a module would be copied and pickled with it, and turn off
the fast path of PyTorch's transformer layers.
"""

import threading
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.compiler import is_compiling
from torch.nn.modules import module as modules

from . import _native, _operators
from ._training_state import TrainingState, after_step, before_step


class _Place(NamedTuple):
    """A module or an optimizer, as the capture names it."""

    subject: Callable[[], object]
    zone: tuple[bytes, int]
    owners: int


class _Entered(threading.local):
    def __init__(self) -> None:
        self.places: list[tuple[_Place, int | None]] = []  # each with the owners from before it

    def enter(self, place: _Place) -> None:
        _native.zone_begin(*place.zone)
        self.places.append((place, _operators.enter(place.owners)))

    def leave(self, place: _Place) -> None:
        """Also leaves those inside it, which an interrupt has kept from leaving."""
        while any(entered is place for entered, _ in self.places):
            entered, owners = self.places.pop()
            _operators.enter(owners)
            _native.zone_end()
            if entered is place:
                return


def _module_place(path: str, module: object) -> _Place:
    kind = type(module).__name__
    below = "/" + path.replace(".", "/") if path else ""
    zone = _native.text(f"{path} ({kind})" if path else kind)
    owners = _operators.owners("activations" + below, "backward" + below)
    return _Place(weakref.ref(module), zone, owners)


def _optimizer_place(optimizer: object) -> _Place:
    zone = _native.text(type(optimizer).__name__ + ".step")
    return _Place(weakref.ref(optimizer), zone, _operators.owners("optimizer step", "backward"))


class Watcher:
    def __init__(self, model: Any, optimizers: list[Any]) -> None:
        for value, kind in [(model, torch.nn.Module)] + [
            (optimizer, torch.optim.Optimizer) for optimizer in optimizers
        ]:
            if not isinstance(value, kind):
                raise TypeError(f"watch expected a {kind.__name__}, not {type(value).__name__}")
        self._model = weakref.ref(model)
        self._optimizers = [_optimizer_place(optimizer) for optimizer in optimizers]
        self._modules = {id(m): _module_place(path, m) for path, m in model.named_modules()}
        self._entered = _Entered()
        self._state = TrainingState(model, optimizers)
        self._step_begun = False

        self._state.assign_owners()
        _operators.observer.acquire()
        self._hooks = [
            modules.register_module_forward_pre_hook(self._before_module),
            modules.register_module_forward_hook(self._after_module, always_call=True),
        ]
        for optimizer in optimizers:
            self._hooks.append(optimizer.register_step_pre_hook(self._before_step))
            self._hooks.append(optimizer.register_step_post_hook(self._after_step))

    def stop(self) -> None:
        for hook in self._hooks:
            hook.remove()
        self._state.remove_hooks()
        while self._entered.places:
            self._entered.leave(self._entered.places[0][0])
        _operators.observer.release()

    def _place_of(self, module: object) -> _Place | None:
        place = self._modules.get(id(module))
        return place if place and place.subject() is module else None

    def _before_module(self, module: object, _arguments: object) -> None:
        if is_compiling() or not (place := self._place_of(module)):
            return
        if module is self._model():
            self._entered.leave(place)
        if not self._step_begun:
            self._step_begun = True
            self._state.assign_owners()
        self._entered.enter(place)

    def _after_module(self, module: object, _arguments: object, _output: object) -> None:
        if is_compiling() or not (place := self._place_of(module)):
            return
        self._entered.leave(place)
        if not self._optimizers and module is self._model():
            self._end_step()

    def _place_of_optimizer(self, optimizer: object) -> _Place:
        return next(place for place in self._optimizers if place.subject() is optimizer)

    def _before_step(self, optimizer: Any, _arguments: object, _options: object) -> None:
        if is_compiling():
            return
        place = self._place_of_optimizer(optimizer)
        self._entered.leave(place)
        self._entered.enter(place)
        before_step(optimizer)

    def _after_step(self, optimizer: Any, _arguments: object, _options: object) -> None:
        if is_compiling():
            return
        place = self._place_of_optimizer(optimizer)
        after_step(optimizer)
        self._entered.leave(place)
        if place is self._optimizers[-1]:
            self._end_step()

    def _end_step(self) -> None:
        if not self._step_begun:  # a compiled model calls no hook
            self._state.assign_owners()
        self._step_begun = False
        _native.step()
