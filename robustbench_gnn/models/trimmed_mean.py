"""The trimmed-mean network."""

from typing import Annotated, ClassVar

from optuna.distributions import FloatDistribution
from pydantic import Field, PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.layers.clamped_sum import clamped_sum
from robustbench_gnn.kernels.layers.edges import ends, node_sums, only_into, with_self_loops
from robustbench_gnn.kernels.layers.median import median
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.local_form import LocalForm
from robustbench_gnn.models.layer import Layer, Trace
from robustbench_gnn.models.network import (
    Depth,
    DropoutRate,
    Network,
    SearchSpace,
    two_layer_form,
    widths,
)


class TrimmedMeanLayer(Layer):
    """In each channel of X W, the mean of a neighbourhood less its ⌊trim × size⌋ at either end."""

    def __init__(self, in_channels: int, out_channels: int, trim: float) -> None:
        super().__init__(in_channels, out_channels)
        self.trim = trim

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        h = project(x, self.weight)
        edges, weight = only_into(self.rows, *with_self_loops(h, edge_index, edge_weight))
        if weight.requires_grad:
            return Trace(stand_in(h, edges, weight, self.trim) + self.bias, edges)
        total = node_sums(weight, edges[1], len(h))
        cut = (self.trim * total.double() + 1e-9).floor().to(total)
        return Trace(trimmed_mean(h, edges, weight, total, cut) + self.bias, edges)


def stand_in(x: Tensor, edges: Tensor, weight: Tensor, trim: float) -> Tensor:
    """Return a trimmed mean whose cut is smooth in the weights, so an attacker has a gradient."""
    total = node_sums(weight, edges[1], len(x))
    return trimmed_mean(x, edges, weight, total, trim * (total - 1))


def trimmed_mean(x: Tensor, edges: Tensor, weight: Tensor, total: Tensor, cut: Tensor) -> Tensor:
    """The weighted mean without the lowest and the highest `cut` of each node's `total` weight.

    Clamping moves the weight that is cut onto the two quantiles, from where it is subtracted.
    """
    (source, target), kept = ends(edges), total - 2 * cut
    low, _ = median(x, source, target, weight, upper=True, shift=-kept.detach() / 2)
    high, _ = median(x, source, target, weight, shift=kept.detach() / 2)
    clamped = clamped_sum(x, low, high, source, target, weight)
    return (clamped - cut.unsqueeze(1) * (low + high)) / kept.unsqueeze(1)


class TrimmedMeanGNN(Network):
    """Trimmed-mean aggregation, between the mean and the median (Chen et al., 2021).

    Args:
        trim: The share of a neighbourhood that is cut at each end, below 0.5.
    """

    citation = """
        @inproceedings{chen2021understanding,
          author    = {Chen, Liang and Li, Jintang and Peng, Qibiao and Liu, Yang and Zheng, Zibin
                       and Yang, Carl},
          title     = {Understanding Structural Vulnerability in Graph Convolutional Networks},
          booktitle = {International Joint Conference on Artificial Intelligence},
          year      = {2021},
        }
    """
    paper_url = "https://arxiv.org/abs/2108.06280"
    look = "#56B4E9", "v"

    aggregation: ClassVar[str] = "mean"
    search_space: ClassVar[SearchSpace] = Network.search_space | {
        # Below a third, nothing is cut at a node of two neighbours. Tuning on clean data would
        # drift there, and turn the defence into a plain mean for most nodes.
        "trim": FloatDistribution(0.34, 0.49)
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        trim: Annotated[float, Field(ge=0, lt=0.5)] = 0.45,
    ) -> None:
        sizes = widths(in_channels, hidden, out_channels, layers)
        super().__init__([TrimmedMeanLayer(*size, trim=trim) for size in sizes], dropout)

    def local_form(self, x: Tensor) -> LocalForm | None:
        if not isinstance(first := self.layers[0], TrimmedMeanLayer):
            return None
        return two_layer_form(self, x, "trimmed-mean", first.trim)
