"""The graph attention network."""

from typing import ClassVar

import torch
from optuna.distributions import CategoricalDistribution
from pydantic import PositiveInt
from torch import Tensor, nn

from robustbench_gnn.kernels.layers.attention import attention, elu
from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.edges import ends, with_self_loops
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.reweighting import reweighted, wants_secants
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.layer import Layer, Trace, xavier
from robustbench_gnn.models.network import Depth, DropoutRate, Network, SearchSpace, widths

_GAIN = 1.414


class GATLayer(Layer):
    """Attention over each node and its neighbours.

    Args:
        in_channels: The width of the input.
        out_channels: The width of each head.
        heads: The number of heads.
        concat: Whether the heads are concatenated, or else averaged.
        dropout: The share of attention weights dropped in training.
    """

    before_dropout: ClassVar[str] = "attend"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        heads: int = 1,
        concat: bool = True,
        dropout: float = 0.0,
    ) -> None:
        super().__init__(in_channels, heads * out_channels, _GAIN)
        self.source_attention = xavier(heads, out_channels, _GAIN)
        self.target_attention = xavier(heads, out_channels, _GAIN)
        if not concat:
            self.bias = nn.Parameter(torch.zeros(out_channels))
        self.heads, self.concat, self.dropout = heads, concat, dropout

    def vectors(self) -> Tensor:
        """(heads × channels, 2 × heads): one product applies each head's own two vectors."""
        both = torch.stack([self.source_attention, self.target_attention], dim=2)
        own = torch.eye(self.heads, dtype=both.dtype, device=both.device)
        return (both.unsqueeze(3) * own[:, None, None]).view(-1, 2 * self.heads)

    def attend(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """X W (nodes, heads × channels), the edges with loops, and the (edges, heads) attention."""
        h = project(x, self.weight)
        edges, weight = with_self_loops(h, edge_index, edge_weight)
        sent, got = project(h, self.vectors()).chunk(2, dim=1)  # (nodes, heads) each
        if wants_secants(weight):
            shares = attention(sent, got, *ends(edges), torch.ones_like(weight))
            return h, edges, reweighted(shares, edges[1], weight, len(h))
        return h, edges, attention(sent, got, *ends(edges), weight)

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        h, edges, shares = self.attend(x, edge_index, edge_weight)
        kept = dropout(shares, self.dropout, self.training)
        if self.concat or self.heads == 1:
            return Trace(weighted_sum(h, edges, kept, self.bias), edges, attention=shares)
        mean = weighted_sum(h, edges, kept).unflatten(1, (self.heads, -1)).mean(1)
        return Trace(mean + self.bias, edges, attention=shares)


class GAT(Network):
    """Graph attention network (Veličković et al., 2018).

    Args:
        hidden: The width of each head of a hidden layer.
        heads: The heads of a hidden layer, which are concatenated.
        output_heads: The heads of the last layer, which are averaged.
        dropout: The share of hidden values, and of attention weights, dropped in training.
    """

    citation = r"""
        @inproceedings{velickovic2018graph,
          author    = {Veli{\v{c}}kovi{\'c}, Petar and Cucurull, Guillem and Casanova, Arantxa and
                       Romero, Adriana and Li{\`o}, Pietro and Bengio, Yoshua},
          title     = {Graph Attention Networks},
          booktitle = {International Conference on Learning Representations},
          year      = {2018},
        }
    """
    paper_url = "https://arxiv.org/abs/1710.10903"
    look = "#E69F00", "s"
    traces_attention = True

    is_plain_stack = True
    aggregation: ClassVar[str] = "mean"
    search_space: ClassVar[SearchSpace] = Network.search_space | {
        "hidden": CategoricalDistribution([8, 16]),
        "heads": CategoricalDistribution([2, 4, 8]),
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 8,
        heads: PositiveInt = 8,
        output_heads: PositiveInt = 1,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
    ) -> None:
        *inner, last = widths(in_channels, heads * hidden, out_channels, layers)
        stack = [GATLayer(inputs, hidden, heads, dropout=dropout) for inputs, _ in inner]
        stack.append(GATLayer(*last, heads=output_heads, concat=False, dropout=dropout))
        super().__init__(stack, dropout, elu)
