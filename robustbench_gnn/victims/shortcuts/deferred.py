"""A matrix that is written out only if a model wants more of it than a product with weights."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual
from torch.nn import functional

from robustbench_gnn.kernels.layers.project import project

_ATTRIBUTES = "shape", "ndim", "dtype", "device", "is_cpu", "is_cuda", "is_sparse"
_METHODS = "size", "dim", "numel", "__len__", "is_floating_point", "new_zeros", "new_ones"
_READING_NO_VALUE = {getattr(Tensor, name).__get__ for name in _ATTRIBUTES}
_READING_NO_VALUE |= {getattr(Tensor, name) for name in _METHODS}
_READING_THE_LAYOUT = Tensor.layout.__get__  # type: ignore[attr-defined]
_CONVERSIONS = {Tensor.to, Tensor.float, Tensor.double, Tensor.cpu}
_PRODUCTS = {torch.matmul, torch.mm, Tensor.matmul, Tensor.__matmul__, Tensor.mm, project}


class Operations(NamedTuple):
    """What can be had of a matrix. The shortcuts give None where they would gain nothing."""

    values: Callable[[], Tensor]
    times: Callable[[Tensor], Tensor | None]  # from (columns, outputs) weights
    dropped: Callable[[float], Tensor | None] = lambda rate: None  # after dropout
    layout: torch.layout = torch.strided  # of the values


class Deferred(Tensor):
    """To a model it is the tensor that it stands for, dense or sparse CSR.

    Any function without a shortcut is given the real one, which is made once. From then on every
    function is given that, since the model may have changed it in place.
    """

    _recipe: Operations
    _outline: Tensor  # a plain tensor of this shape and type, which takes no memory
    _real: Tensor | None

    @classmethod
    def of(cls, recipe: Operations, shape: tuple[int, ...], dtype: torch.dtype) -> "Deferred":
        outline = torch.full((), torch.nan, dtype=dtype).expand(shape)
        deferred = outline.as_subclass(cls)
        deferred._recipe, deferred._outline, deferred._real = recipe, outline, None
        return deferred

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return untraced(_called)(func, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:  # type: ignore[override]
        """This catches what TorchScript and extensions do without going through Python."""
        return func(*written_out(args), **written_out(kwargs or {}))

    def product(self, weight: Tensor) -> Tensor | None:
        """self @ weight, or None if there is no shortcut to that."""
        fits = weight.ndim == 2 and weight.shape[0] == self._outline.shape[1]
        is_plain = type(weight) in (Tensor, torch.nn.Parameter) and weight.layout == torch.strided
        is_alike = weight.dtype == self._outline.dtype and weight.is_cpu
        has_modes = torch.is_autocast_enabled("cpu") or torch.is_inference_mode_enabled()
        if self._real is not None or has_modes or not (fits and is_plain and is_alike):
            return None
        if unpack_dual(weight).tangent is not None:  # A product that we have kept has none.
            return None
        # The copy is ours to keep, whatever the model does to its weights.
        return self._recipe.times(weight.clone(memory_format=torch.contiguous_format))

    def _by_shortcut(self, func: Any, args: Any, kwargs: Any) -> Any:
        if func in _READING_NO_VALUE:
            return func(self._outline, *args, **kwargs)
        if func == _READING_THE_LAYOUT:
            return self._recipe.layout
        if func is functional.linear:
            return self._linear(*args, **kwargs)
        if func is functional.dropout:
            return self._dropout(*args, **kwargs)
        if func in _PRODUCTS and not kwargs:
            return self.product(*args)
        if func in _CONVERSIONS and func(self._outline, *args, **kwargs) is self._outline:
            return self
        return None

    def _linear(self, weight: Tensor, bias: Tensor | None = None) -> Tensor | None:
        if bias is not None and (bias.dtype, bias.shape) != (weight.dtype, weight.shape[:1]):
            return None
        product = self.product(weight.t())
        return product if product is None or bias is None else product + bias

    def _dropout(self, p: float, training: bool, inplace: bool) -> Tensor | None:
        if not 0 <= p < 1:
            return None
        if not (training and p):
            return self
        return None if inplace else self._recipe.dropped(p)


def _called(func: Any, args: Any, kwargs: Any) -> Any:
    if args and isinstance(args[0], Deferred) and args[0]._real is None:
        # If the arguments do not fit, the real function says so in its own words.
        with suppress(RuntimeError, TypeError):
            if (result := args[0]._by_shortcut(func, args[1:], kwargs)) is not None:
                return result
    return func(*written_out(args), **written_out(kwargs))


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Keep `torch.compile` out of a function. Unless that is loaded, nothing can be compiled."""
    return _disabled(function) if "torch._dynamo" in sys.modules else function


_disabled = cache(torch.compiler.disable)


def written_out(thing: Any) -> Any:
    """The same, with a real tensor for each deferred one in it."""
    if isinstance(thing, Deferred):
        if thing._real is None:
            thing._real = thing._recipe.values()
        return thing._real
    if type(thing) in (tuple, list):
        return type(thing)(map(written_out, thing))
    if type(thing) is dict:
        return {key: written_out(value) for key, value in thing.items()}
    return thing
