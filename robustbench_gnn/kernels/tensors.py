"""Handing torch tensors to the kernels, and their gradients back to autograd."""

import warnings
from collections.abc import Callable
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from robustbench_gnn.core.graph import Array
from robustbench_gnn.kernels.constants import remembered

Context = Any  # torch's `ctx`, whose attributes it leaves untyped
Gradients = tuple[Tensor | None, ...]
Backward = Callable[..., Gradients]  # from the context, and the gradient to each output


def suits_kernels(x: Tensor) -> bool:
    """Whether `x` can go to a numba kernel. Anything else takes the torch version."""
    return x.is_cpu and x.dtype in (torch.float32, torch.float64)


def arrays(*tensors: Tensor) -> tuple[Array, ...]:
    """Return contiguous numpy views, so that each kernel is compiled once for each dtype."""
    return tuple([tensor.contiguous().numpy(force=True) for tensor in tensors])


@remembered
def constant_arrays(*tensors: Tensor) -> tuple[Array, ...]:
    """Return `arrays`, but convert a training's constant tensors only once."""
    return arrays(*tensors)


@remembered
def csr_arrays(matrix: Tensor) -> tuple[Array, ...]:
    return arrays(matrix.crow_indices(), matrix.col_indices(), matrix.values())


def csr_tensor(matrix: sparse.csr_array) -> Tensor:
    matrix = matrix if matrix.has_sorted_indices else matrix.sorted_indices()
    indptr, indices = torch.tensor(matrix.indptr).long(), torch.tensor(matrix.indices).long()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")
        warnings.filterwarnings("ignore", "Sparse invariant checks")  # torch 2.11 always warns.
        return torch.sparse_csr_tensor(
            indptr, indices, torch.tensor(matrix.data), matrix.shape, check_invariants=True
        )


def higher_orders_from(plain: Callable[..., Any]) -> Callable[[Backward], Backward]:
    """Decorate a backward pass, so that autograd differentiates `plain` under `create_graph`.

    A hand-written backward pass cannot give second and higher derivatives.
    `plain` takes the inputs of the forward pass, which must save them first and in their order.
    """

    def decorate(first_order: Backward) -> Backward:
        def backward(ctx: Context, *grads: Tensor) -> Gradients:
            if not torch.is_grad_enabled():
                return first_order(ctx, *grads)
            needed = ctx.needs_input_grad
            # Views keep the derivatives partial where one input was computed from another.
            inputs = [
                saved.view_as(saved) if is_needed else saved
                for saved, is_needed in zip(ctx.saved_tensors, needed, strict=False)
            ]
            wanted = [each for each, is_needed in zip(inputs, needed, strict=True) if is_needed]
            found = iter(torch.autograd.grad(plain(*inputs), wanted, grads, create_graph=True))
            return tuple(next(found) if is_needed else None for is_needed in needed)

        return backward

    return decorate
