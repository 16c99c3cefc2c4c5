"""Products of a graph's features with weights: by their sparsity, and once for the same weights."""

from collections import deque
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.tensors import csr_tensor, suits_kernels
from robustbench_gnn.victims.shortcuts.deferred import Deferred, Operations

# The share of non-zero features up to which a sparse product is taken. On one core it draws level
# with the dense one at about a half.
SPARSE_BELOW, SPARSE_ON_A_CARD_BELOW = 0.4, 0.2
_LAYOUTS = torch.strided, torch.sparse_csr
_MOST_PRODUCTS = 4  # that are kept. Together they are no larger than the dense features.


class ConstantFeatures:
    """Hands out deferred versions of `x`, for as long as nobody can have changed it."""

    def __init__(self, x: Tensor) -> None:
        self.x = x
        is_plain = type(x) is Tensor and x.layout in _LAYOUTS and not x.is_inference()
        # The count of writes is private to torch. Without it, no features are constant.
        self._writes = getattr(x, "_version", None) if is_plain and x.ndim == 2 else None
        self._products = deque[tuple[Tensor, Tensor]](maxlen=_MOST_PRODUCTS)

    @property
    def are_intact(self) -> bool:
        is_unwritten = self._writes is not None and self._writes == self.x._version
        return is_unwritten and suits_kernels(self.x) and not self.x.requires_grad

    def whole(self, is_training: bool) -> Tensor:
        """Only a training draws its dropout sparsely: a search relies on the seeds' draws."""
        recipe = Operations(self._given_away, self._times, layout=self.x.layout)
        recipe = recipe._replace(dropped=self._dropped) if is_training else recipe
        return Deferred.of(recipe, self.x.shape, self.x.dtype)

    def rows(self, rows: Tensor, values: Callable[[], Tensor]) -> Tensor:
        """x[rows], which `values` writes out."""

        def times(weight: Tensor) -> Tensor | None:
            product = self._known(weight)
            if product is None and len(rows) >= len(self.x):
                product = self._times(weight)
            return None if product is None else product.index_select(0, rows)

        recipe = Operations(values, times, layout=self.x.layout)
        return Deferred.of(recipe, (len(rows), self.x.shape[1]), self.x.dtype)

    def _given_away(self) -> Tensor:
        """A model that holds the real features can write to them without torch's knowledge."""
        self._writes = None
        self._products.clear()
        return self.x

    def _times(self, weight: Tensor) -> Tensor | None:
        if not self.are_intact:
            return None
        if (product := self._known(weight)) is not None:
            return product.clone()
        product = project(self.x if self._sparse is None else self._sparse, weight)
        if not weight.requires_grad:
            self._products.append((weight, product.clone()))
            while sum(kept.numel() for _, kept in self._products) > self.x.numel():
                self._products.popleft()
        return product

    def _known(self, weight: Tensor) -> Tensor | None:
        """Weights are known by their values, so that no way of changing them is missed."""
        if weight.requires_grad:
            return None
        return next((kept for own, kept in self._products if torch.equal(own, weight)), None)

    def _dropped(self, rate: float) -> Tensor | None:
        """Dropout leaves a zero as it is, so only the other entries need a draw."""
        if not self.are_intact or (whole := self._sparse) is None:
            return None
        parts = whole.crow_indices(), whole.col_indices(), dropout(whole.values(), rate, True)
        matrix = torch.sparse_csr_tensor(*parts, whole.shape, check_invariants=False)
        recipe = Operations(matrix.to_dense, partial(project, matrix))
        return Deferred.of(recipe, whole.shape, whole.dtype)

    @cached_property
    def _sparse(self) -> Tensor | None:
        """A sparse version of dense features, if that is quicker."""
        if self.x.layout != torch.strided:
            return None
        x = self.x.numpy()
        if np.count_nonzero(is_stored := x != 0) >= SPARSE_BELOW * x.size:
            return None
        places = np.divmod(np.flatnonzero(is_stored), x.shape[1])
        return csr_tensor(sparse.csr_array((x[places], places), x.shape))
