"""GraphSAGE with the mean aggregator."""

from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.layers.edges import node_sums, with_self_loops, without_loops
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.layer import Layer, Trace, xavier
from robustbench_gnn.models.network import Depth, DropoutRate, Network, widths


class SAGELayer(Layer):
    """X W_own + (the mean of the neighbours' rows of X) W + b."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__(in_channels, out_channels)
        self.own_weight = xavier(in_channels, out_channels, self.gain)

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        h = project(x, self.weight)
        looped, weight = with_self_loops(h, edge_index, edge_weight)
        edges, weight = without_loops(looped, len(h)), weight[: -len(h)]
        # A node's last edge fades with its weight. In a true mean it would have no gradient.
        degrees = node_sums(weight, edges[1], len(h)).clamp(min=1)
        mean = weighted_sum(h, edges, weight / degrees.index_select(0, edges[1]), self.bias)
        return Trace(project(x, self.own_weight) + mean, looped)


class GraphSAGE(Network):
    """Weighs a node's own features apart from the mean of its neighbours' (Hamilton et al., 2017).

    It is the form that PyTorch Geometric made usual: it samples no neighbours, and does not scale
    the hidden states to length 1.
    """

    citation = """
        @inproceedings{hamilton2017inductive,
          author    = {Hamilton, William L. and Ying, Rex and Leskovec, Jure},
          title     = {Inductive Representation Learning on Large Graphs},
          booktitle = {Advances in Neural Information Processing Systems},
          year      = {2017},
        }
    """
    paper_url = "https://arxiv.org/abs/1706.02216"
    description = "with the mean of all neighbours"
    look = "#EE8866", "^"

    aggregation: ClassVar[str] = "mean"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 32,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
    ) -> None:
        sizes = widths(in_channels, hidden, out_channels, layers)
        super().__init__([SAGELayer(*size) for size in sizes], dropout)
