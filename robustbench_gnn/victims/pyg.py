"""Making stock PyTorch Geometric models answer to an attacker's graph and edge weights."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.explain.algorithm.utils import clear_masks, set_masks
from torch_geometric.nn import (
    AGNNConv,
    FastRGCNConv,
    GATConv,
    GATv2Conv,
    HANConv,
    HGTConv,
    MessagePassing,
    RGCNConv,
    TransformerConv,
    aggr,
)
from torch_geometric.nn.aggr import Aggregation

from robustbench_gnn.kernels.layers.edges import node_sums
from robustbench_gnn.kernels.layers.reweighting import reweighted
from robustbench_gnn.traits import Settings
from robustbench_gnn.victims.calling.adjacency import normalisation_in, normalised

WeightsOf = Callable[[Tensor], Tensor]  # from the `edge_index` that a layer is given

_TINY = 1e-6
_IN_ANY_ORDER = aggr.SumAggregation, aggr.MeanAggregation, aggr.MaxAggregation, aggr.MinAggregation
_QUANTILES = aggr.MedianAggregation, aggr.QuantileAggregation


def layers_of(model: nn.Module) -> list[Any]:
    return [module for module in model.modules() if isinstance(module, MessagePassing)]


def weighs_exactly(model: nn.Module) -> bool:
    """Whether `weighted` gives each layer's own weighted version, and no mere mask."""
    return all(
        layer.aggr in ("add", "sum", "mean") and not isinstance(layer, TransformerConv | AGNNConv)
        for layer in layers_of(model)
    )


def needs_sorted_edges(model: nn.Module) -> bool:
    """Whether a layer may read each node's messages as a sequence, as an LSTM does."""
    return any(
        isinstance(module, Aggregation) and not isinstance(module, _IN_ANY_ORDER)
        for module in model.modules()
    )


def allow_any_graph(model: nn.Module) -> bool:
    """Make the layers answer for a changed graph. Say whether any had `cached=True`.

    Such a layer would answer every graph as the first. New edges come last, so R-GCN must not trust
    them to be sorted by their types. And a median must bear any node without neighbours.
    """
    for module in model.modules():
        if isinstance(module, RGCNConv):
            module.is_sorted = False
        elif type(module) in _QUANTILES:
            module.forward = partial(_quantiles, module)
    cached = [layer for layer in layers_of(model) if getattr(layer, "cached", False)]
    for layer in cached:
        layer.cached = False
        for name in vars(layer):
            if name.startswith("_cached_"):
                setattr(layer, name, None)
    return bool(cached)


def restore_quantiles(model: nn.Module) -> None:
    """Give its medians PyG's own code again, so that the model can be saved without ours."""
    for module in model.modules():
        if type(module) in _QUANTILES:
            vars(module).pop("forward", None)


def _quantiles(
    layer: Any, x: Tensor, index: Tensor, ptr: Tensor | None, dim_size: int, dim: int
) -> Tensor:
    """PyG's result. Its own code raises an IndexError if node 0 has no message, or the only one.

    A spare node with two messages is then put first. Nodes without any get the `fill_value`.
    """
    own = partial(type(layer).forward, layer)
    if len(index) > 1 and index.min() == 0:
        return own(x, index, ptr, dim_size, dim)
    shape = list(x.shape)
    shape[dim] = 2
    x, index = torch.cat([x.new_zeros(shape), x], dim), torch.cat([index.new_zeros(2), index + 1])
    return own(x, index, None, dim_size + 1, dim).narrow(dim % x.dim(), 1, dim_size)


def by_edge(edge_index: Tensor, weight: Tensor, nodes: int) -> WeightsOf:
    """Find the weights of a layer's edges among those of the graph."""

    def weights_of(edges: Tensor) -> Tensor:
        """A model may reverse or reorder the edges, or add loops, which weigh 1."""
        count = edge_index.shape[1]
        if any(torch.equal(edges[:, :count], own) for own in (edge_index, edge_index.flip(0))):
            rest = edges[:, count:]
            are_loops = not count or torch.equal(*rest)
            return torch.cat(
                [weight, weight.new_ones(rest.shape[1]) if are_loops else weights_of(rest)]
            )
        keys, order = (edge_index[0] * nodes + edge_index[1]).sort()
        found = weight.new_ones(edges.shape[1])
        for wanted in edges[1] * nodes + edges[0], edges[0] * nodes + edges[1]:
            places = torch.searchsorted(keys, wanted).clamp(max=count - 1)
            found = weight[order[places]].where(keys[places] == wanted, found)
        return found

    return weights_of


def by_relation(relations: list[tuple[Tensor, Tensor]]) -> WeightsOf:
    """The same by relation. A layer gets the edges of one, perhaps with loops, or those of all."""

    def weights_of(edges: Tensor) -> Tensor:
        for own, weight in relations:
            count = len(weight)
            if torch.equal(edges[:, :count], own) and torch.equal(*edges[:, count:]):
                return torch.cat([weight, weight.new_ones(edges.shape[1] - count)])
        every = torch.cat([weight for _, weight in relations])
        return every if len(every) == edges.shape[1] else every.new_ones(edges.shape[1])

    return weights_of


@contextmanager
def weighted(model: nn.Module, weights_of: WeightsOf, nodes: int) -> Iterator[None]:
    """Within this, each layer weighs the edges, whether or not the model passes weights on.

    That is exact for sums, means, the attention of GAT, HGT and HAN, and layers that take weights.
    For others it is an approximation: an explanation mask on the messages.
    """

    def weigh_attention(layer: Any, inputs: tuple[Any, ...], attention: Tensor) -> Tensor:
        return reweighted(attention, inputs[0][1], weights_of(inputs[0]), nodes)

    def weigh_messages(layer: Any, args: tuple[Any, ...], kwargs: Settings) -> Any:
        call = inspect.signature(layer.forward).bind(*args, **kwargs)
        edges = call.arguments["edge_index"]
        own, given = weights_of(edges), call.arguments.get("edge_weight")
        if layer.aggr == "mean" or isinstance(layer, TransformerConv | AGNNConv):
            set_masks(layer, _undiluted(edges[1], own, nodes), edges, apply_sigmoid=False)
        elif given is not None and (powers := normalisation_in(edges, given, nodes)):
            # The model has normalised the edges itself, and has counted the absent ones too.
            call.arguments["edge_weight"] = normalised(edges, own, nodes, powers)
        elif "edge_weight" in call.signature.parameters:
            call.arguments["edge_weight"] = own if given is None else own * given
        else:
            set_masks(layer, own, edges, apply_sigmoid=False)
        return call.args, call.kwargs

    pending: list[Tensor] = []  # the weights for a layer's next calls of `message`

    def split_by_relation(layer: Any, args: tuple[Any, ...], kwargs: Settings) -> None:
        """R-GCN averages each relation apart, in one round of messages or in one for each."""
        given = inspect.signature(layer.forward).bind(*args, **kwargs).arguments
        edges, types, count = given["edge_index"], given["edge_type"], layer.num_relations
        own = weights_of(edges)
        if layer.aggr == "mean":
            own = _undiluted(edges[1] * count + types, own, nodes * count)
        apart = (own[types == each] for each in range(count))
        pending[:] = [own] if isinstance(layer, FastRGCNConv) else apart

    def weigh_relation(layer: Any, inputs: tuple[Settings], messages: Tensor) -> Tensor:
        return messages * pending.pop(0)[:, None]

    def note_edges(layer: Any, inputs: tuple[Any, ...]) -> None:
        pending[:] = [weights_of(inputs[0])]

    def weigh_attended(layer: Any, inputs: tuple[Settings], messages: Tensor) -> Tensor:
        """With values of 1, the layer's messages are its attention."""
        (given,), own = inputs, pending.pop()[:, None]
        values, target = "v_j" if isinstance(layer, HGTConv) else "x_j", given["index"]
        attention = layer.message(**given | {values: torch.ones_like(given[values])})
        total = attention.new_zeros(nodes, attention.shape[1]).index_add(0, target, own * attention)
        return messages * own / total.where(total > _TINY, 1)[target]

    def hooks_on(layer: Any) -> Iterator[Any]:
        if isinstance(layer, GATConv | GATv2Conv):
            yield layer.register_edge_update_forward_hook(weigh_attention)
        elif isinstance(layer, RGCNConv):
            yield layer.register_forward_pre_hook(split_by_relation, with_kwargs=True)
            yield layer.register_message_forward_hook(weigh_relation)
        elif isinstance(layer, HGTConv | HANConv):
            yield layer.register_propagate_forward_pre_hook(note_edges)
            yield layer.register_message_forward_hook(weigh_attended)
        else:
            yield layer.register_forward_pre_hook(weigh_messages, with_kwargs=True)

    with ExitStack() as stack:
        stack.callback(clear_masks, model)
        for hook in (hook for layer in layers_of(model) for hook in hooks_on(layer)):
            stack.enter_context(hook)
        yield


def _undiluted(target: Tensor, weight: Tensor, nodes: int) -> Tensor:
    """The mask that turns a mean over all edges, absent ones too, into the weighted mean."""
    count, total = (node_sums(w, target, nodes) for w in (torch.ones_like(weight), weight))
    return weight * (count / total.where(total > _TINY, 1))[target]
