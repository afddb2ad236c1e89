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
from ._tensors import assign

_PARAMETERS = _native.text("parameters")
_BUFFERS = _native.text("buffers")
_GRADIENTS = _native.text("gradients")
_STATE = _native.text("optimizer state")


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


def _own_gradient(parameter: Any) -> None:
    if not is_compiling():
        assign(parameter.grad, _GRADIENTS)


def _content_of(parameter: Any) -> object:
    """After two swaps, the address alone may be the same again."""
    return parameter._cdata, parameter.dtype, parameter.device


class _GradientHook:
    """Has not even a weak reference to its parameter: `swap_tensors` refuses one that has any."""

    def __init__(self, parameter: Any) -> None:
        self.handle = parameter.register_post_accumulate_grad_hook(_own_gradient)
        self._content = _content_of(parameter)
        _own_gradient(parameter)

    def is_on(self, parameter: Any) -> bool:
        hooks = parameter._post_accumulate_grad_hooks
        return hooks is not None and self.handle.id in hooks

    def follow_swap(self, parameter: Any) -> None:
        """A swap leaves the hooks listed, but they are not called until the list is set again."""
        content = _content_of(parameter)
        if content == self._content:
            return
        self._content = content
        parameter._post_accumulate_grad_hooks = parameter._post_accumulate_grad_hooks
        _own_gradient(parameter)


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
        self._gradient_hooks: dict[int, _GradientHook] = {}
        self._step_begun = False

        self._assign_owners()
        _operators.observer.acquire()
        self._hooks = [
            modules.register_module_forward_pre_hook(self._before_module),
            modules.register_module_forward_hook(self._after_module, always_call=True),
        ]
        for optimizer in optimizers:
            self._hooks.append(optimizer.register_step_pre_hook(self._before_step))
            self._hooks.append(optimizer.register_step_post_hook(self._after_step))

    def stop(self) -> None:
        for hook in self._hooks + [hook.handle for hook in self._gradient_hooks.values()]:
            hook.remove()
        while self._entered.places:
            self._entered.leave(self._entered.places[0][0])
        _operators.observer.release()

    def _assign_owners(self) -> None:
        """Done again in each step, since a model may be moved, loaded or cast at any time."""
        model = self._model()
        if model is None:
            return
        parameters = {id(parameter): parameter for parameter in model.parameters()}
        for place in self._optimizers:
            optimizer: Any = place.subject()
            if optimizer is not None:
                assign(optimizer.state, _STATE)
                for group in optimizer.param_groups:
                    parameters.update((id(parameter), parameter) for parameter in group["params"])
        assign(list(model.buffers()), _BUFFERS)
        for parameter in parameters.values():
            assign(parameter, _PARAMETERS)
            if parameter.requires_grad and parameter.is_leaf:
                self._follow_gradient(parameter)

    def _follow_gradient(self, parameter: Any) -> None:
        known = self._gradient_hooks.get(id(parameter))
        if known and known.is_on(parameter):
            known.follow_swap(parameter)
        elif not torch.nn.parameter.is_lazy(parameter):
            self._gradient_hooks[id(parameter)] = _GradientHook(parameter)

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
            self._assign_owners()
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
        if not optimizer.state:
            _own_state_once_made(optimizer)

    def _after_step(self, optimizer: Any, _arguments: object, _options: object) -> None:
        if is_compiling():
            return
        place = self._place_of_optimizer(optimizer)
        if isinstance(vars(optimizer).get("_init_group"), _StateMaker):
            del optimizer._init_group
        assign(optimizer.state, _STATE)
        self._entered.leave(place)
        if place is self._optimizers[-1]:
            self._end_step()

    def _end_step(self) -> None:
        if not self._step_begun:  # a compiled model calls no hook
            self._assign_owners()
        self._step_begun = False
        _native.step()


class _StateMaker:
    """Stands in for the method in which PyTorch's optimizers make their state."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = weakref.ref(optimizer)

    def __call__(self, group: Any, *args: Any, **kwargs: Any) -> Any:
        optimizer: Any = self._optimizer()
        result = type(optimizer)._init_group(optimizer, group, *args, **kwargs)
        assign([optimizer.state.get(parameter) for parameter in group["params"]], _STATE)
        return result


def _own_state_once_made(optimizer: Any) -> None:
    """The peak often comes later in the first step, when the state must have its owner."""
    if hasattr(type(optimizer), "_init_group"):
        vars(optimizer).setdefault("_init_group", _StateMaker(optimizer))
