"""The coordinate-wise weighted median over each node's incoming edges.

With values sorted, the lower median is the first whose running weight reaches half the total, and
the upper one the first to pass it. A *pick* is the neighbour that a median came from: the
lowest-numbered one among equals. A NaN always wins, so that a diverged model shows.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from robustbench_gnn.core.graph import Array
from robustbench_gnn.kernels.compiling.jit import inlined, kernel
from robustbench_gnn.kernels.compiling.lanes import (
    LANES,
    load,
    padded,
    resized,
    splat,
    store,
    where,
)
from robustbench_gnn.kernels.constants import remembered
from robustbench_gnn.kernels.layers.halving import keys_of, picked_by_halving, room_for_halving
from robustbench_gnn.kernels.tensors import Context, Gradients, arrays, suits_kernels

Mailboxes = tuple[Array, Array, Array, Array | None]

_MANY = 24  # weighted values, from which on halving their range is quicker than a sort
_GROWTH = 4  # of a mailbox's size from one batch to the next. A GPU waits for each batch's launch.


def median(
    x: Tensor,
    source: Tensor,
    target: Tensor,
    weight: Tensor,
    upper: bool = False,
    shift: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """The medians and their picks, both (nodes, channels) like `x`, in memory linear in the edges.

    Every node needs an incoming edge of positive weight, such as its self-loop. A node's `shift`
    is added to its half of the total weight, which gives any other quantile.
    """
    version = _Median.apply if suits_kernels(x) else median_by_degree
    return version(x, source, target, weight, upper, shift)


def median_by_degree(
    x: Tensor,
    source: Tensor,
    target: Tensor,
    weight: Tensor,
    upper: bool = False,
    shift: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """Compute `median` on any device, with one batch for the nodes of similar degrees."""
    nodes, picks = len(x), torch.zeros_like(x, dtype=torch.int64)
    for group, senders, mass in _batches(nodes, source, target, weight):
        values = x.detach()[senders]  # (group, size, channels)
        ordered, order = values.sort(dim=1, stable=True)
        running = mass[..., None].take_along_dim(order, 1).cumsum(1)
        half = running[:, -1:] / 2 + (0 if shift is None else shift[group, None, None])
        rank = (running <= half if upper else running < half)[:, :-1].sum(1, keepdim=True)
        holders = torch.where(values == ordered.gather(1, rank), senders[..., None], nodes)
        picks[group] = torch.where(values.isnan(), senders[..., None] - nodes, holders).amin(1)
    picks %= nodes
    # The weights only choose among values, so their gradient is zero, not missing.
    return x.gather(0, picks) + 0 * weight.sum().to(x.dtype), picks


@remembered
def _batches(
    nodes: int, source: Tensor, target: Tensor, weight: Tensor
) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Each batch's nodes, and their (nodes, size) senders and weights.

    A short mailbox is filled with copies of its last edge, which weigh nothing.
    """
    present = torch.nonzero(weight > 0).squeeze(1)
    edges = present[target[present].argsort(stable=True)]
    degree = torch.bincount(target[edges], minlength=nodes)
    start, most = degree.cumsum(0) - degree, int(degree.max())
    batches, done = [], 0
    while done < most:
        size = min(_GROWTH * max(done, 1), most)
        group = torch.nonzero((done < degree) & (degree <= size)).squeeze(1)
        places, last = torch.arange(size, device=source.device), degree[group, None] - 1
        mailbox = edges[start[group, None] + places.minimum(last)]
        mass = weight.detach()[mailbox].double().masked_fill(places > last, 0)
        batches.append((group, source[mailbox], mass))
        done = size
    return batches


class _Median(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Context,
        x: Tensor,
        source: Tensor,
        target: Tensor,
        weight: Tensor,
        upper: bool,
        shift: Tensor | None,
    ) -> tuple[Tensor, Tensor]:
        (values,), nodes = arrays(x), len(x)
        mailboxes = mailboxes_of(nodes, source, target, weight)
        shifts = np.zeros(nodes) if shift is None else shift.double().numpy()
        medians, picks = map(torch.from_numpy, medians_of(values, mailboxes, upper, shifts))
        ctx.save_for_backward(picks, weight)
        ctx.mark_non_differentiable(picks)
        ctx.set_materialize_grads(False)
        return medians, picks

    @staticmethod
    def backward(ctx: Context, grad: Tensor, _: Tensor) -> Gradients:
        picks, weight = ctx.saved_tensors
        if torch.is_grad_enabled():  # A higher derivative is wanted, which only torch can follow.
            d_x = torch.zeros_like(grad).scatter_add(0, picks, grad)
        else:
            d_x = torch.from_numpy(route_back(arrays(grad)[0], picks.numpy(), len(grad)))
        return d_x, None, None, 0 * weight if ctx.needs_input_grad[3] else None, None, None


def medians_of(x: Array, mailboxes: Mailboxes, upper: bool, shifts: Array) -> tuple[Array, Array]:
    medians, picks = _medians(padded(x), *mailboxes, upper, shifts)
    return resized(medians, x.shape[1]), np.ascontiguousarray(picks[:, : x.shape[1]], np.int64)


@remembered
def mailboxes_of(nodes: int, source: Tensor, target: Tensor, weight: Tensor) -> Mailboxes:
    """The nodes in rising order of size, in which the processor foresees every loop's end.

    Their mailboxes follow, without the weights if all are 1.
    """
    indptr, senders, mass = _mailboxes(nodes, *arrays(source, target, weight))
    sizes = np.diff(indptr).clip(max=255).astype(np.uint8)  # numpy sorts bytes in linear time.
    return np.argsort(sizes, kind="stable"), indptr, senders, None if (mass == 1).all() else mass


@kernel
def _mailboxes(nodes: int, source: Array, target: Array, weight: Array) -> tuple[Any, ...]:
    """The edges of positive weight as a CSR matrix, with a row for each target."""
    indptr = np.zeros(nodes + 1, np.int64)
    for edge in range(len(source)):
        indptr[np.uintp(target[edge] + 1)] += weight[edge] > 0
    for node in range(nodes):
        indptr[node + 1] += indptr[node]
    free, senders, mass = indptr.copy(), np.empty(indptr[-1], np.int32), np.empty(indptr[-1])
    for edge in range(len(source)):
        if weight[edge] > 0:
            i = np.uintp(target[edge])
            senders[np.uintp(free[i])], mass[np.uintp(free[i])] = source[edge], weight[edge]
            free[i] += 1
    return indptr, senders, mass


@kernel
def _medians(
    x: Array,
    order: Array,
    indptr: Array,
    senders: Array,
    mass: Array | None,
    upper: bool,
    shifts: Array,
) -> tuple[Array, Array]:
    """Find the medians of `x`, padded to a multiple of LANES. Without `mass`, edges weigh 1."""
    width, most = x.shape[1], 0
    for i in order:
        most = max(most, indptr[i + 1] - indptr[i])
    medians, picks = np.empty((len(order), width), x.dtype), np.empty((len(order), width), np.int32)
    values, room = np.empty((most, width), x.dtype), room_for_halving()
    keys = np.empty((0, 0), np.uint16)
    if mass is not None and most >= _MANY:
        keys = keys_of(x)
    for i in order:
        first, size, whole = indptr[i], indptr[i + 1] - indptr[i], 0.0
        if size == 1:
            for c in range(0, width, LANES):
                store(medians, i, c, load(x, senders[first], c))
                store(picks, i, c, splat(senders[first]))
            continue
        for k in range(size):
            whole += 1.0 if mass is None else mass[first + k]
        half = whole / 2 + shifts[i]
        if mass is not None and size >= _MANY:
            own = slice(first, first + size)
            if picked_by_halving(x, keys, senders[own], mass[own], half, upper, room, picks[i]):
                for c in range(width):
                    medians[i, c] = x[np.uintp(picks[i, c]), c]
                continue
        for k in range(size):
            for c in range(0, width, LANES):
                store(values, k, c, load(x, senders[first + k], c))
        sort_rows(values, size)
        rank = int(min(max(np.floor(half) if upper else np.ceil(half) - 1, 0), size - 1))
        for c in range(0, width, LANES):
            if mass is None:
                middle = load(values, rank, c)
            else:
                middle = _at_weight(values, x, senders, mass, first, size, c, half, upper)
            middle, holder = _holder(x, senders, first, size, c, middle)
            store(medians, i, c, middle)
            store(picks, i, c, holder)
    return medians, picks


@inlined
def _power_below(size: int) -> int:
    """The largest power of two that is less than `size`, or 1."""
    power = 1
    while 2 * power < size:
        power *= 2
    return power


@inlined
def sort_rows(values: Array, size: int) -> None:
    """Sort each column of values[:size] by Batcher's merge exchange (Knuth, Algorithm 5.2.2M).

    Its comparisons do not depend on the data, so each one runs on all channels at once.
    """
    p = top = _power_below(size)
    while p > 0:
        q, r, gap = top, 0, p
        while gap > 0:
            k = r
            while k + gap < size:
                for c in range(0, values.shape[1], LANES):
                    a, b = load(values, k, c), load(values, k + gap, c)
                    store(values, k, c, where(b < a, b, a))
                    store(values, k + gap, c, where(a < b, b, a))
                k = ((k | p) + 1) & ~p | r  # the next k with k & p == r
            q, r, gap = q // 2, p, q - p
        p //= 2


@inlined
def _at_weight(
    values: Array,
    x: Array,
    senders: Array,
    mass: Array,
    first: int,
    size: int,
    c: int,
    half: float,
    upper: bool,
) -> Any:
    """Of a mailbox's sorted `values`, the first whose running weight reaches or passes `half`.

    It bisects, which is quicker than sorting the weights too. In each lane, the part that is left
    moves to the top of `values`.
    """
    left, part, zero = size, _power_below(size), splat(0.0)
    while part:
        pivot, running = load(values, part - 1, c), zero
        for entry in range(np.uintp(first), np.uintp(first + size)):
            running = running + where(load(x, senders[entry], c) <= pivot, splat(mass[entry]), zero)
        goes_on = running <= splat(half) if upper else running < splat(half)
        for k in range(part):
            later = load(values, min(part + k, left - 1), c)
            store(values, k, c, where(goes_on, later, load(values, k, c)))
        left, part = part, part // 2
    return load(values, 0, c)


@inlined
def _holder(x: Array, senders: Array, first: int, size: int, c: int, middle: Any) -> Any:
    """The lowest sender that holds `middle`, and that value. A NaN comes before all others."""
    nobody = splat(np.int32(len(x)))
    holder, broken, result = nobody, nobody, middle
    for entry in range(np.uintp(first), np.uintp(first + size)):
        value, j = load(x, senders[entry], c), splat(senders[entry])
        holder = where(value == middle, where(j < holder, j, holder), holder)
        broken = where(value != value, where(j < broken, j, broken), broken)
        result = where(value != value, value, result)
    return result, where(broken < nobody, broken, holder)


@kernel
def route_back(grad: Array, picks: Array, nodes: int) -> Array:
    """Send each median's gradient back to the sender that it was picked from."""
    d_x = np.zeros((nodes, grad.shape[1]), grad.dtype)
    for i in range(len(grad)):
        for channel in range(grad.shape[1]):
            d_x[np.uintp(picks[i, channel]), channel] += grad[i, channel]
    return d_x
