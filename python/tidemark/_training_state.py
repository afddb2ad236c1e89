"""Gives owners to what lasts from step to step: parameters, gradients and optimizers' state."""

import weakref
from typing import Any

import torch
from torch.compiler import is_compiling

from . import _native
from ._tensors import assign

_PARAMETERS = _native.text("parameters")
_BUFFERS = _native.text("buffers")
_GRADIENTS = _native.text("gradients")
_STATE = _native.text("optimizer state")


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


class _StateMaker:
    """Stands in for the method in which PyTorch's optimizers make their state."""

    def __init__(self, optimizer: Any) -> None:
        self._optimizer = weakref.ref(optimizer)

    def __call__(self, group: Any, *args: Any, **kwargs: Any) -> Any:
        optimizer: Any = self._optimizer()
        result = type(optimizer)._init_group(optimizer, group, *args, **kwargs)
        assign([optimizer.state.get(parameter) for parameter in group["params"]], _STATE)
        return result


def before_step(optimizer: Any) -> None:
    """The peak often comes later in the first step, when the state must have its owner."""
    if not optimizer.state and hasattr(type(optimizer), "_init_group"):
        vars(optimizer).setdefault("_init_group", _StateMaker(optimizer))


def after_step(optimizer: Any) -> None:
    if isinstance(vars(optimizer).get("_init_group"), _StateMaker):
        del optimizer._init_group
    assign(optimizer.state, _STATE)


class TrainingState:
    def __init__(self, model: Any, optimizers: list[Any]) -> None:
        self._model = weakref.ref(model)
        self._optimizers = [weakref.ref(optimizer) for optimizer in optimizers]
        self._gradient_hooks: dict[int, _GradientHook] = {}

    def remove_hooks(self) -> None:
        for hook in self._gradient_hooks.values():
            hook.handle.remove()

    def assign_owners(self) -> None:
        """Done again in each step, since a model may be moved, loaded or cast at any time."""
        model = self._model()
        if model is None:
            return
        parameters = {id(parameter): parameter for parameter in model.parameters()}
        for reference in self._optimizers:
            optimizer = reference()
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
