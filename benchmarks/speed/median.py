"""Median aggregation, forward and backward, from an unsorted list of edges on every side."""

from collections.abc import Callable, Iterator

import torch
from torch_geometric.nn.aggr import MeanAggregation, MedianAggregation

from benchmarks.measuring import in_turns
from benchmarks.speed.row import Row, repeated
from robustbench_gnn.data import load_dataset
from robustbench_gnn.kernels.layers.edges import with_self_loops
from robustbench_gnn.kernels.layers.median import median


def rows(device: str) -> Iterator[Row]:
    for name in "cora", "polblogs":
        for channels in 16, 64:
            seconds = in_turns(_sides(name, channels, device), 7)
            work = f"Median, {name.title()}, {channels} channels"
            yield Row(work, "PyG `MedianAggregation`", seconds[:, [0, 2]])
            yield Row(work, "PyG's gather and mean", seconds[:, [1, 2]])


def _sides(name: str, channels: int, device: str) -> list[Callable[[], float]]:
    graph = load_dataset(name).graph
    x, pull = torch.randn(2, graph.num_nodes, channels, device=device)
    edge_index = torch.tensor(graph.edge_index, device=device)
    (source, target), weight = with_self_loops(x.requires_grad_(), edge_index, None)

    def side(forward: Callable[[], torch.Tensor]) -> Callable[[], float]:
        return repeated(lambda: torch.autograd.grad(forward(), x, pull))

    their_median, their_mean = MedianAggregation().to(device), MeanAggregation()
    return [
        side(lambda: their_median(x.index_select(0, source), target, dim_size=len(x))),
        side(lambda: their_mean(x.index_select(0, source), target, dim_size=len(x))),
        side(lambda: median(x, source, target, weight)[0]),
    ]
