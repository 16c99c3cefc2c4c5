"""Features times weights, for dense or sparse features.

torch transposes a CSR matrix anew in every backward pass, at 20 times the cost of the product.
Its dense product is slow for the few columns of a last layer.
"""

import numpy as np
import torch
from torch import Tensor
from torch.overrides import handle_torch_function, has_torch_function

from robustbench_gnn.core.graph import Array
from robustbench_gnn.kernels.compiling.jit import kernel
from robustbench_gnn.kernels.compiling.lanes import LANES, load, padded, resized, splat, store
from robustbench_gnn.kernels.layers.csr import Csr, add_transposed_product, times
from robustbench_gnn.kernels.tensors import (
    Context,
    Gradients,
    arrays,
    csr_arrays,
    higher_orders_from,
    suits_kernels,
)


def project(x: Tensor, weight: Tensor) -> Tensor:
    """x @ weight"""
    if type(x) is not Tensor and has_torch_function((x,)):  # It may know the product already.
        return handle_torch_function(project, (x,), x, weight)
    fits = suits_kernels(x) and (x.shape[-1], x.dtype) == (weight.shape[0], weight.dtype)
    if x.layout == torch.sparse_csr and fits and not x.requires_grad:
        return _Project.apply(x, weight)
    if x.layout == torch.strided and x.ndim == 2 and fits and weight.shape[1] <= LANES:
        return _Narrow.apply(x, weight)
    return x @ weight


def dense_product(x: Array, weight: Array) -> Array:
    """Compute x @ weight on arrays, without recording anything for autograd."""
    if weight.shape[1] <= LANES:
        return _times_narrow(x, weight)
    return (torch.from_numpy(x) @ torch.from_numpy(weight)).numpy()


def gradient_to_weight(x: Array, d_out: Array) -> Array:
    """xᵀ @ d_out"""
    if d_out.shape[1] <= LANES:
        return _transposed_times_narrow(x, d_out)
    return (torch.from_numpy(x).T @ torch.from_numpy(d_out)).numpy()


def sparse_gradient_to_weight(x: Csr, features: int, d_out: Array) -> Array:
    """xᵀ @ d_out. It sums in torch's memory, which is faster as it starts on a cache line."""
    zeros = torch.from_numpy(d_out).new_zeros(features, d_out.shape[1])
    return add_transposed_product(zeros.numpy(), x, d_out)


def gradient_to_input(d_out: Array, weight: Array) -> Array:
    return (torch.from_numpy(d_out) @ torch.from_numpy(weight).T).numpy()


def _csr_product_plain(matrix: Tensor, weight: Tensor) -> Tensor:
    rows = torch.repeat_interleave(matrix.crow_indices().diff())
    terms = matrix.values().unsqueeze(1) * weight[matrix.col_indices()]
    return weight.new_zeros(matrix.shape[0], weight.shape[1]).index_add(0, rows, terms)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, matrix: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(matrix, weight)
        ctx.matrix, (dense,) = csr_arrays(matrix), arrays(weight)
        return torch.from_numpy(times(ctx.matrix, dense))

    @staticmethod
    @higher_orders_from(_csr_product_plain)
    def backward(ctx: Context, grad: Tensor) -> Gradients:
        (_, weight), (d_out,) = ctx.saved_tensors, arrays(grad)
        return None, torch.from_numpy(sparse_gradient_to_weight(ctx.matrix, len(weight), d_out))


class _Narrow(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, x: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(x, weight)
        return torch.from_numpy(_times_narrow(*arrays(x, weight)))

    @staticmethod
    @higher_orders_from(torch.matmul)
    def backward(ctx: Context, grad: Tensor) -> Gradients:
        (x, weight), (to_x, to_weight) = ctx.saved_tensors, ctx.needs_input_grad
        d_weight = (
            torch.from_numpy(_transposed_times_narrow(*arrays(x, grad))) if to_weight else None
        )
        return grad @ weight.T if to_x else None, d_weight


@kernel
def _times_narrow(x: Array, narrow: Array) -> Array:
    rows, out = padded(narrow), np.empty((len(x), LANES), x.dtype)
    for i in range(len(x)):
        sums = splat(x.dtype.type(0))
        for k in range(x.shape[1]):
            sums = sums + splat(x[i, k]) * load(rows, k, 0)
        store(out, i, 0, sums)
    return resized(out, narrow.shape[1])


@kernel
def _transposed_times_narrow(x: Array, narrow: Array) -> Array:
    rows, out = padded(narrow), np.zeros((x.shape[1], LANES), x.dtype)
    for i in range(len(x)):
        row = load(rows, i, 0)
        for k in range(x.shape[1]):
            store(out, k, 0, load(out, k, 0) + splat(x[i, k]) * row)
    return resized(out, narrow.shape[1])
