"""Which passes take shortcuts, and what happens if a model cannot bear them."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.graph import disable_saved_tensors_hooks
from torch.overrides import has_torch_function

from robustbench_gnn.models import is_native
from robustbench_gnn.victims.shortcuts.deferred import written_out
from robustbench_gnn.victims.shortcuts.features import ConstantFeatures

_are_allowed = ContextVar("shortcuts", default=False)
_PLAIN = torch.zeros(())


@contextmanager
def taking_shortcuts() -> Iterator[None]:
    """Within this, or in a function that it decorates, a victim's passes may take shortcuts."""
    token = _are_allowed.set(True)
    try:
        yield
    finally:
        _are_allowed.reset(token)


class Shortcuts:
    """Those of one model, whose clean graph has the features `x`."""

    def __init__(self, model: nn.Module, x: Tensor | None) -> None:
        self._model, self._x = model, x
        self._are_borne, self._is_ours = not _is_compiled(model), is_native(type(model))
        self._features = ConstantFeatures(x) if x is not None else None
        # A model may know its features by their identity.
        self._whole = cache(self._features.whole) if self._features else None

    def rows(self, rows: Tensor, values: Callable[[], Tensor]) -> Tensor:
        """x[rows], which may be deferred until `values` has to write it out."""
        if self._are_taken and self._features and self._features.are_intact:
            return self._features.rows(rows, values)
        return values()

    def run(self, call: Callable[[Tensor | None], Any], x: Tensor | None) -> Any:
        """The output of `call(x)`. A model that fails only with shortcuts gets no more of them."""
        if not self._are_taken:
            return call(written_out(x))
        with suppress(Exception), ExitStack() as changes:  # The plain call shows a real fault.
            # Checkpointing would repeat a part of the pass later, and expect the same operations.
            changes.enter_context(disable_saved_tensors_hooks("shortcuts are being taken"))
            if "torch_geometric" in sys.modules:
                from robustbench_gnn.victims.shortcuts.messages import fuse_messages

                fuse_messages(self._model, changes)
            if self._features and self._whole and x is self._x and self._features.are_intact:
                return written_out(call(self._whole(self._model.training)))
            return written_out(call(x))
        output = call(written_out(x))
        self._are_borne = False
        return output

    @property
    def _are_taken(self) -> bool:
        """Whoever watches a pass through a `TorchFunctionMode` expects the usual operations."""
        if self._is_ours and torch.is_grad_enabled():  # Ours gain only from a known product.
            return False
        return self._are_borne and _are_allowed.get() and not has_torch_function((_PLAIN,))


def _is_compiled(model: nn.Module) -> bool:
    """Whether some part of it would have to be compiled anew, or cannot be changed."""
    return any(
        isinstance(module, torch.jit.ScriptModule)
        or getattr(module, "_compiled_call_impl", None)
        or hasattr(module.forward, "_torchdynamo_orig_callable")
        or type(module).__name__ == "OptimizedModule"
        for module in model.modules()
    )
