"""The weighted sum over incoming edges: a sparse product whose every gradient is sparse too.

torch's own sparse product allocates a dense matrix for the gradient to its values.
"""

import numpy as np
import torch
from torch import Tensor

from robustbench_gnn.core.graph import Array
from robustbench_gnn.kernels.compiling.jit import kernel
from robustbench_gnn.kernels.compiling.lanes import (
    LANES,
    load,
    padded,
    resized,
    splat,
    store,
    total,
)
from robustbench_gnn.kernels.tensors import (
    Context,
    Gradients,
    arrays,
    constant_arrays,
    higher_orders_from,
    suits_kernels,
)


def weighted_sum(x: Tensor, edges: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """out[i] = bias + Σ weight[e] · x[j] over the edges e from j to i.

    x and out: (nodes, channels), edges: (2, edges). `weight` is (edges,), or (edges, heads) with
    each head acting on its own run of the channels.
    """
    version = _WeightedSum.apply if suits_kernels(x) else weighted_sum_plain
    return version(x, edges, weight, bias)


def weighted_sum_plain(
    x: Tensor, edges: Tensor, weight: Tensor, bias: Tensor | None = None
) -> Tensor:
    by_head = weight[:, None, None] if weight.ndim == 1 else weight[:, :, None]
    messages = by_head * x.unflatten(1, (by_head.shape[1], -1))[edges[0]]
    out = torch.zeros_like(x).index_add(0, edges[1], messages.flatten(1))
    return out if bias is None else out + bias


class _WeightedSum(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Context, x: Tensor, edges: Tensor, weight: Tensor, bias: Tensor | None
    ) -> Tensor:
        ctx.save_for_backward(x, edges, weight, bias)
        (source, target), shares = constant_arrays(edges, weight)
        (sent,) = arrays(x)
        start = np.zeros(x.shape[1], sent.dtype) if bias is None else arrays(bias)[0]
        ctx.arrays = sent, source, target, _by_head(shares)
        return torch.from_numpy(scatter(sent, source, target, _by_head(shares), start, len(sent)))

    @staticmethod
    @higher_orders_from(weighted_sum_plain)
    def backward(ctx: Context, grad: Tensor) -> Gradients:
        (d_out,), weight = arrays(grad), ctx.saved_tensors[2]
        x, source, target, shares = ctx.arrays
        to_x, _, to_weight, to_bias = ctx.needs_input_grad
        d_x = d_weight = None
        if to_x:
            start = np.zeros(x.shape[1], x.dtype)
            d_x = torch.from_numpy(scatter(d_out, target, source, shares, start, len(x)))
        if to_weight:
            dots = edge_dots(shares.shape[1], x, d_out, source, target)
            d_weight = torch.from_numpy(dots.reshape(weight.shape))
        return d_x, None, d_weight, grad.sum(0) if to_bias else None


def _by_head(weight: Array) -> Array:
    return weight.reshape(-1, 1) if weight.ndim == 1 else weight


@kernel
def scatter(
    x: Array, source: Array, target: Array, weight: Array, start: Array, nodes: int
) -> Array:
    """Add the weighted messages to `start` for `nodes` targets. `weight` is (edges, heads)."""
    heads = weight.shape[1]
    channels = x.shape[1] // heads
    rows, first = padded(x.reshape(-1, channels)), padded(start.reshape(-1, channels))
    out = np.empty((nodes * heads, rows.shape[1]), x.dtype)  # a row for each node and head
    for c in range(0, channels, LANES):
        for head in range(heads):
            for i in range(head, len(out), heads):
                store(out, i, c, load(first, head, c))
        if heads == 1:  # A loop of one head would take longer than its body.
            latest, sums = -1, load(first, 0, c)
            for edge in range(len(source)):
                j, i = source[edge], target[edge]
                if i != latest:  # In a run of edges into one node, the sums stay in a register.
                    latest, sums = i, load(out, i, c)
                sums = sums + splat(weight[edge, 0]) * load(rows, j, c)
                store(out, i, c, sums)
            continue
        for edge in range(len(source)):
            for head in range(heads):
                j, i = heads * source[edge] + head, heads * target[edge] + head
                store(out, i, c, load(out, i, c) + splat(weight[edge, head]) * load(rows, j, c))
    return resized(out, channels).reshape(nodes, x.shape[1])


@kernel
def edge_dots(heads: int, x: Array, y: Array, source: Array, target: Array) -> Array:
    """x[source] · y[target], for each edge and head."""
    channels = x.shape[1] // heads
    sent, got = padded(x.reshape(-1, channels)), padded(y.reshape(-1, channels))
    dots = np.empty((len(source), heads), x.dtype)
    for edge in range(len(source)):
        for head in range(heads):
            j, i = heads * source[edge] + head, heads * target[edge] + head
            sums = load(sent, j, 0) * load(got, i, 0)
            for c in range(LANES, channels, LANES):
                sums = sums + load(sent, j, c) * load(got, i, c)
            dots[edge, head] = total(sums)
    return dots
