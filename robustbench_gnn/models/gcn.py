"""The graph convolutional network."""

from typing import ClassVar

from pydantic import PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.layers.edges import normalised, with_self_loops
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.kernels.local_form import LocalForm
from robustbench_gnn.models.layer import Layer, Trace
from robustbench_gnn.models.network import Depth, DropoutRate, Network, two_layer_form, widths


class GCNLayer(Layer):
    """A graph convolution: D^-1/2 (A + I) D^-1/2 X W + b.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        gain: Scales the first weights, which are Xavier's.
    """

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        h = project(x, self.weight)
        edges, weight = with_self_loops(h, edge_index, edge_weight)
        entries = normalised(edges, weight, h.shape[0])
        return Trace(weighted_sum(h, edges, entries, self.bias), edges)


class GCN(Network):
    """Graph convolutional network (Kipf & Welling, 2017)."""

    citation = """
        @inproceedings{kipf2017semi,
          author    = {Kipf, Thomas N. and Welling, Max},
          title     = {Semi-Supervised Classification with Graph Convolutional Networks},
          booktitle = {International Conference on Learning Representations},
          year      = {2017},
        }
    """
    paper_url = "https://arxiv.org/abs/1609.02907"
    look = "#0072B2", "o"

    is_plain_stack = True
    aggregation: ClassVar[str] = "gcn"
    edge_cost: ClassVar[float] = 1.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
    ) -> None:
        sizes = widths(in_channels, hidden, out_channels, layers)
        super().__init__([GCNLayer(*size) for size in sizes], dropout)

    def local_form(self, x: Tensor) -> LocalForm | None:
        return two_layer_form(self, x, "gcn")
