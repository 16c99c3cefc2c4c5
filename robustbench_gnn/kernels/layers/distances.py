"""The Euclidean distance along each edge, without an (edges, channels) array."""

import numpy as np
import torch
from torch import Tensor

from robustbench_gnn.core.graph import Array
from robustbench_gnn.kernels.compiling.jit import kernel
from robustbench_gnn.kernels.compiling.lanes import LANES, load, padded, resized, splat, store
from robustbench_gnn.kernels.tensors import (
    Context,
    Gradients,
    arrays,
    higher_orders_from,
    suits_kernels,
)

_BLOCK = 128  # edges


def edge_distances(x: Tensor, y: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """‖x[source] − y[target]‖ for each edge. At distance 0 the gradient is 0."""
    version = _Distances.apply if suits_kernels(x) else edge_distances_plain
    return version(x, y, source, target)


def edge_distances_plain(x: Tensor, y: Tensor, source: Tensor, target: Tensor) -> Tensor:
    squares = (x[source] - y[target]).square().sum(dim=1)
    is_apart = squares != 0  # `norm` would give a second derivative of NaN at 0.
    return squares.where(is_apart, 1).sqrt() * is_apart


class _Distances(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Context, *inputs: Tensor) -> Tensor:
        distances = torch.from_numpy(_forward(*arrays(*inputs)))
        ctx.save_for_backward(*inputs, distances)
        return distances

    @staticmethod
    @higher_orders_from(edge_distances_plain)
    def backward(ctx: Context, grad: Tensor) -> Gradients:
        return *map(torch.from_numpy, _backward(*arrays(grad, *ctx.saved_tensors))), None, None


@kernel
def _forward(x: Array, y: Array, source: Array, target: Array) -> Array:
    """Take a block of edges at a time, so that their sums need not wait for one another."""
    sent, got = padded(x), padded(y)
    sums, squares = np.zeros(len(source), x.dtype), np.empty((_BLOCK, LANES), x.dtype)
    flat = squares.ravel()  # With rows of a known length, the sums are vectorised.
    for start in range(0, len(source), _BLOCK):
        block = sums[start : start + _BLOCK]
        for c in range(0, x.shape[1], LANES):
            for place in range(len(block)):
                edge = np.uintp(start + place)
                gaps = load(sent, source[edge], c) - load(got, target[edge], c)
                store(squares, place, 0, gaps * gaps)
            for place in range(len(block)):
                total = block[place]
                for lane in range(LANES):
                    total += flat[np.uintp(LANES * place + lane)]
                block[place] = total
    return np.sqrt(sums)


@kernel
def _backward(
    grad: Array, x: Array, y: Array, source: Array, target: Array, distances: Array
) -> tuple[Array, Array]:
    sent, got = padded(x), padded(y)
    d_x, d_y = np.zeros_like(sent), np.zeros_like(got)
    for c in range(0, x.shape[1], LANES):
        for edge in range(len(source)):
            if grad[edge] != 0 and distances[edge] != 0:
                j, i = source[edge], target[edge]
                pull = splat(grad[edge] / distances[edge]) * (load(sent, j, c) - load(got, i, c))
                store(d_x, j, c, load(d_x, j, c) + pull)
                store(d_y, i, c, load(d_y, i, c) - pull)
    return resized(d_x, x.shape[1]), resized(d_y, y.shape[1])
