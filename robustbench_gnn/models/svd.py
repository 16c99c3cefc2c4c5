"""A GCN on a low-rank approximation of the graph."""

from typing import ClassVar

import torch
from optuna.distributions import CategoricalDistribution
from pydantic import PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.approximation import approximating, may_approximate
from robustbench_gnn.kernels.constants import remembered
from robustbench_gnn.kernels.layers.edges import with_self_loops
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.subspace import Subspace
from robustbench_gnn.kernels.layers.truncated_svd import truncated_svd
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.layer import Layer, Trace
from robustbench_gnn.models.network import Depth, DropoutRate, Network, SearchSpace, widths
from robustbench_gnn.models.sharing import GraphCache

_LEAST_DEGREE = 1e-3  # A low-rank row can sum to less than 0, which has no square root.
_CLOSE = 0.005  # a lead that the subspace's error could turn, as a share of the logits' range


class LowRank:
    """Products with the best approximation of a given rank to a graph's adjacency matrix."""

    def __init__(self, rank: int) -> None:
        self.rank = rank
        self._latest = {is_rough: GraphCache[list[Tensor]]() for is_rough in (False, True)}
        self._subspace = Subspace(rank)

    @remembered
    def factors(self, nodes: int, edges: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
        """U, s and V."""
        present = weight.nonzero()[:, 0]
        kept = edges.gather(1, present.expand(2, -1)), weight.index_select(0, present)

        def solved() -> list[Tensor]:
            graph = kept[0].cpu().numpy(), kept[1].cpu().numpy(), nodes
            found = self._subspace.components(*graph) if may_approximate() else None
            parts = found or truncated_svd(*graph, self.rank)
            return [torch.from_numpy(part).to(weight).contiguous() for part in parts]

        return tuple(self._latest[may_approximate()].of(nodes, *kept, solved))

    @remembered
    def scale(self, nodes: int, edges: Tensor, weight: Tensor) -> Tensor:
        """D^-1/2, as a column."""
        degrees = 1 + self.times(weight.new_ones(nodes, 1), edges, weight)
        return degrees.clamp(min=_LEAST_DEGREE).rsqrt()

    def times(self, x: Tensor, edges: Tensor, weight: Tensor) -> Tensor:
        u, s, v = self.factors(len(x), edges, weight.detach() if weight.requires_grad else weight)
        if not weight.requires_grad:
            return project(u, s.unsqueeze(1) * (v.T @ x))
        # With P = U Uᵀ and Q = V Vᵀ, A Q + P A (I − Q) has the same value. Its gradient to A is the
        # true one but for terms in the ratio of the dropped singular values to the kept ones.
        inside = v @ (v.T @ x)
        spread = weighted_sum(inside, edges, weight)
        return spread + u @ (u.T @ weighted_sum(x - inside, edges, weight))


@remembered
def without_loops(nodes: int, edges: Tensor, weight: Tensor) -> tuple[Tensor, Tensor]:
    return edges[:, :-nodes], weight[:-nodes]


class LowRankLayer(Layer):
    """D^-1/2 (A_k + I) D^-1/2 X W + b, where D holds the row sums of A_k + I."""

    def __init__(self, in_channels: int, out_channels: int, low_rank: LowRank) -> None:
        super().__init__(in_channels, out_channels)
        self.low_rank = low_rank

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        h = project(x, self.weight)
        edges, weight = with_self_loops(h, edge_index, edge_weight)
        graph = without_loops(len(h), edges, weight)
        scale = self.low_rank.scale(len(h), *graph)
        total = scale * (self.low_rank.times(scale * h, *graph) + scale * h)
        return Trace(total + self.bias, edges)


class SVDGCN(Network):
    """A GCN on the graph's largest singular components (Entezari et al., 2020).

    Args:
        rank: The number of singular components kept.
    """

    citation = """
        @inproceedings{entezari2020all,
          author    = {Entezari, Negin and Al-Sayouri, Saba A. and Darvishzadeh, Amirali and
                       Papalexakis, Evangelos E.},
          title     = {All You Need Is Low (Rank): Defending Against Adversarial Attacks on Graphs},
          booktitle = {ACM International Conference on Web Search and Data Mining},
          year      = {2020},
        }
    """
    paper_url = "https://doi.org/10.1145/3336191.3371789"
    look = "#000000", "X"
    copied_by_surrogate = False
    is_plain_stack = True

    aggregation: ClassVar[str] = "mean"
    search_space: ClassVar[SearchSpace] = Network.search_space | {
        "rank": CategoricalDistribution([10, 20, 50, 100])
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        rank: PositiveInt = 50,
    ) -> None:
        sizes, shared = widths(in_channels, hidden, out_channels, layers), LowRank(rank)
        super().__init__([LowRankLayer(*size, low_rank=shared) for size in sizes], dropout)

    def node_logits(self, x: Tensor, edge_index: Tensor, node: int) -> Tensor:
        """One row of `forward`. A search ends at its first win, so a close one is solved anew."""
        with approximating():
            row: Tensor = self(x, edge_index)[node]
        best, second = row.topk(2).values
        is_close = best - second <= _CLOSE * (best - row.min()).clamp(min=1)
        return self(x, edge_index)[node] if is_close else row
