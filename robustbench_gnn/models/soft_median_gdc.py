"""The soft-median network on a diffused graph."""

from collections.abc import Callable
from typing import Annotated, ClassVar

import torch
from optuna.distributions import FloatDistribution
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.approximation import may_approximate
from robustbench_gnn.kernels.constants import remembered
from robustbench_gnn.kernels.layers.diffusion import PageRank, WantedEntries
from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.edges import node_sums, normalised, with_self_loops
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.models.layer import Trace
from robustbench_gnn.models.network import Depth, DropoutRate, Network, SearchSpace, widths
from robustbench_gnn.models.sharing import GraphCache
from robustbench_gnn.models.soft_median import SoftMedianGNN, SoftMedianLayer

Matrix = tuple[Tensor, Tensor]  # the places, as (2, entries) edges, and their values

_GASTEIGER = r"""
    @inproceedings{gasteiger2019diffusion,
      author    = {Gasteiger, Johannes and Wei{\ss}enberger, Stefan and G{\"u}nnemann, Stephan},
      title     = {Diffusion Improves Graph Learning},
      booktitle = {Advances in Neural Information Processing Systems},
      year      = {2019},
    }
"""


class Diffusion:
    """A graph's `top` PageRank entries for each node, scaled to a sum of 1."""

    def __init__(self, alpha: float, top: int) -> None:
        self.alpha, self.top = alpha, top
        self._latest = GraphCache[Matrix]()

    @remembered
    def __call__(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None) -> Matrix:
        nodes, (edges, weight) = x.shape[0], with_self_loops(x, edge_index, edge_weight)
        if weight.requires_grad:
            return self._differentiable(nodes, edges, weight)

        def whole() -> Matrix:
            rank = PageRank(_a_hat(nodes, edges, weight), nodes, self.alpha)
            return self._of_rows(rank, torch.arange(nodes, device=edges.device))

        return self._latest.of(nodes, edges, weight, whole)

    def reaching(
        self, rows: Tensor, layers: int, x: Tensor, edge_index: Tensor, is_rough: bool = False
    ) -> Matrix:
        """Diffuse only the rows that `layers` layers read for `rows`. The others get a loop."""
        nodes, (edges, weight) = x.shape[0], with_self_loops(x, edge_index, None)
        rank = PageRank(_a_hat(nodes, edges, weight), nodes, self.alpha, is_rough)
        for _ in range(layers - 1):
            rows = torch.cat([rows, self._of_rows(rank, rows)[0][0]]).unique()
        is_read = edges.new_zeros(nodes, dtype=torch.bool).index_fill(0, rows, True)
        return _cut_to(is_read, *self._of_rows(rank, rows))

    def _of_rows(self, rank: PageRank, rows: Tensor) -> Matrix:
        wanted = WantedEntries(rows, self.top, rows.new_empty(2, 0))
        return _scaled(*rank.entries(wanted), rank.nodes)

    def _differentiable(self, nodes: int, edges: Tensor, weight: Tensor) -> Matrix:
        # A far node is not among the largest entries, so an edge to it would have no gradient.
        # Each absent pair therefore gets an entry with the value 0 and the true slope.
        absent, a_hat = edges[:, weight == 0], _a_hat(nodes, edges, weight)
        rank = PageRank(a_hat, nodes, self.alpha, may_approximate())
        rows = torch.arange(nodes, device=edges.device)
        places, values = rank.entries(WantedEntries(rows, self.top, absent))
        values = rank.with_gradient(places, values, a_hat[1])
        largest, extra = values.split([len(values) - absent.shape[1], absent.shape[1]])
        return _scaled(places, torch.cat([largest, extra - extra.detach()]), nodes)


def _a_hat(nodes: int, edges: Tensor, weight: Tensor) -> Matrix:
    """The normalised adjacency, without the edges' directions."""
    both_ways = torch.cat([edges, edges.flip(0)], 1)
    return both_ways, normalised(both_ways, weight.repeat(2) / 2, nodes)


def _scaled(places: Tensor, values: Tensor, nodes: int) -> Matrix:
    """With each row scaled to a sum of 1."""
    return places, values / node_sums(values, places[1], nodes).index_select(0, places[1])


@remembered
def _cut_to(rows: Tensor, places: Tensor, values: Tensor) -> Matrix:
    """Keep the entries in the mask `rows`. Other nodes get a self-loop, as a median needs one."""
    is_kept, others = rows[places[1]], torch.nonzero(~rows).T.expand(2, -1)
    loops = values.new_ones(others.shape[1])
    return torch.cat([places[:, is_kept], others], 1), torch.cat([values[is_kept], loops])


class DiffusedLayer(SoftMedianLayer):
    """The soft median over a node's entries of the diffused graph."""

    def __init__(
        self, in_channels: int, out_channels: int, temperature: float, diffusion: Diffusion
    ) -> None:
        super().__init__(in_channels, out_channels, temperature)
        self.diffusion = diffusion

    def trace(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        matrix: Matrix | None = None,
    ) -> Trace:
        """Run the layer on the diffused graph `matrix`, or diffuse the edges if none is given."""
        h = project(x, self.weight)
        return self.aggregate(h, *(matrix or self.diffusion(h, edge_index, edge_weight)))


class SoftMedianGDC(Network):
    """The soft median over each node's nearest nodes by PageRank (Geisler et al., 2021).

    The diffusion ignores the edges' directions. Its memory is linear in the nodes, and its time
    grows with nodes × edges.

    Args:
        temperature: The lower it is, the more weight goes to the nodes nearest the median.
        alpha: The chance that PageRank's walk returns to its start in a step.
        top: The entries that each node keeps.
    """

    citation = SoftMedianGNN.citation + _GASTEIGER
    paper_url = "https://arxiv.org/abs/2110.14038"
    look = "#AA4499", "d"
    copied_by_surrogate = False

    aggregation: ClassVar[str] = "pagerank"
    edge_cost: ClassVar[float] = 60.0
    search_space: ClassVar[SearchSpace] = Network.search_space | {
        "temperature": FloatDistribution(0.1, 2.0, log=True)
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 64,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        temperature: PositiveFloat = 0.5,
        alpha: Annotated[float, Field(ge=0.01, le=1)] = 0.15,
        top: PositiveInt = 64,
    ) -> None:
        sizes = widths(in_channels, hidden, out_channels, layers)
        shared = Diffusion(alpha, top)
        super().__init__([DiffusedLayer(*size, temperature, shared) for size in sizes], dropout)
        self.diffusion = shared

    def trace(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> list[Trace]:
        """The graph is diffused once for all layers, and so is the gradient to it."""
        return self._trace_on(self.diffusion(x, edge_index, edge_weight), x)

    def preprocessed(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor
    ) -> tuple[Matrix, Callable[[Tensor, Tensor, Tensor], Tensor]]:
        """The two halves of `forward`: the diffused graph, and the logits on such a graph.

        Many passes on one graph can add up their gradients, and go back through the diffusion once.
        """

        def logits(x: Tensor, places: Tensor, values: Tensor) -> Tensor:
            return self._trace_on((places, values), x)[-1].output

        return self.diffusion(x, edge_index, edge_weight), logits

    def node_logits(self, x: Tensor, edge_index: Tensor, node: int) -> Tensor:
        """One row of `forward`, for which few rows of the graph need to be diffused."""
        matrix = self.diffusion.reaching(
            edge_index.new_full((1,), node), len(self.layers), x, edge_index
        )
        return self._trace_on(matrix, x)[-1].output[node]

    def screening(self, x: Tensor, edge_index: Tensor, nodes: Tensor) -> Callable[[Tensor], Tensor]:
        """A guess of the logits on graphs like this one, for a search to screen its moves by.

        Only the rising `nodes` are worked out anew. All others keep their states of this graph.
        """
        kept = [trace.output for trace in self.trace(x, edge_index)]

        def guess(edge_index: Tensor) -> Tensor:
            matrix, given = self.diffusion.reaching(nodes, 1, x, edge_index, is_rough=True), x
            for layer, stale in zip(self.layers, kept, strict=True):
                assert isinstance(layer, DiffusedLayer)
                fresh = layer.trace(given, matrix[0], None, matrix).output
                output = stale.index_copy(0, nodes, fresh.index_select(0, nodes))
                given = self.activation(output)
            return output

        return guess

    def _trace_on(self, matrix: Matrix, x: Tensor) -> list[Trace]:
        traces: list[Trace] = []
        for layer in self.layers:
            assert isinstance(layer, DiffusedLayer)
            if traces:
                x = dropout(self.activation(traces[-1].output), self.dropout, self.training)
            # The earlier layers' `rows` follow the plain graph's edges, and so are too few here.
            if layer is self.layers[-1] and layer.rows is not None:
                matrix = _cut_to(layer.rows, *matrix)
            traces.append(layer.trace(x, matrix[0], None, matrix))
        return traces
