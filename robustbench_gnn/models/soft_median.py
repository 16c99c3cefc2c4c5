"""The soft-median network."""

from typing import ClassVar

from optuna.distributions import FloatDistribution
from pydantic import PositiveFloat, PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.layers.edges import ends, normalised, only_into, with_self_loops
from robustbench_gnn.kernels.layers.median import median
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.soft_sum import soft_sum
from robustbench_gnn.models.layer import Layer, Trace
from robustbench_gnn.models.network import Depth, DropoutRate, Network, SearchSpace, widths


class SoftMedianLayer(Layer):
    """A GCN layer that moves each row's weight towards the neighbours nearest to their median."""

    def __init__(self, in_channels: int, out_channels: int, temperature: float) -> None:
        super().__init__(in_channels, out_channels)
        self.temperature = temperature

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        h = project(x, self.weight)
        edges, weight = with_self_loops(h, edge_index, edge_weight)
        return self.aggregate(h, *only_into(self.rows, edges, normalised(edges, weight, len(h))))

    def aggregate(self, h: Tensor, edges: Tensor, entries: Tensor) -> Trace:
        """The soft median of `h` in each row of the matrix with these entries."""
        centres, picks = median(h, *ends(edges), entries)
        total, shares = soft_sum(h, centres, edges, entries, self.temperature * h.shape[1] ** 0.5)
        return Trace(total + self.bias, edges, attention=shares, picks=picks)


class SoftMedianGNN(Network):
    """Soft median aggregation, which turns into a GCN as it warms (Geisler et al., 2021).

    Args:
        temperature: The lower it is, the more weight goes to the neighbours nearest the median.
    """

    citation = r"""
        @inproceedings{geisler2021robustness,
          author    = {Geisler, Simon and Schmidt, Tobias and {\c{S}}irin, Hakan and Z{\"u}gner,
                       Daniel and Bojchevski, Aleksandar and G{\"u}nnemann, Stephan},
          title     = {Robustness of Graph Neural Networks at Scale},
          booktitle = {Advances in Neural Information Processing Systems},
          year      = {2021},
        }
    """
    paper_url = "https://arxiv.org/abs/2110.14038"
    description = "without the diffusion"
    look = "#CC79A7", "D"

    aggregation: ClassVar[str] = "gcn"
    search_space: ClassVar[SearchSpace] = Network.search_space | {
        "temperature": FloatDistribution(0.1, 2.0, log=True)
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        temperature: PositiveFloat = 0.5,
    ) -> None:
        sizes = widths(in_channels, hidden, out_channels, layers)
        super().__init__([SoftMedianLayer(*s, temperature=temperature) for s in sizes], dropout)
