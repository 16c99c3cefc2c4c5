"""The network with robust unbiased aggregation."""

from typing import Annotated, ClassVar

from optuna.distributions import FloatDistribution
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.layers.distances import edge_distances
from robustbench_gnn.kernels.layers.edges import node_sums, without_loops
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.mlp import Decoupled
from robustbench_gnn.models.network import Depth, DropoutRate, SearchSpace

_SMOOTHING = 0.01  # added to a squared distance, so that W stays finite where two nodes agree


class RUNG(Decoupled):
    """An MLP whose logits spread only between nodes that nearly agree (Hou et al., 2024).

    It follows the paper: its equation 8, and its range of 0.5 to 5 for `gamma`.

    Args:
        hidden: The width of each hidden layer of the MLP.
        layers: The number of the MLP's layers, the last included.
        hops: The steps of propagation.
        gamma: The distance between two nodes' scaled logits from which their edge is ignored.
        lam_hat: 1 / (1 + λ), where λ ties each node to its own logits.
    """

    citation = """
        @inproceedings{hou2024robust,
          author    = {Hou, Zhichao and Feng, Ruiqi and Derr, Tyler and Liu, Xiaorui},
          title     = {Robust Graph Neural Networks via Unbiased Aggregation},
          booktitle = {Advances in Neural Information Processing Systems},
          year      = {2024},
        }
    """
    paper_url = "https://arxiv.org/abs/2311.14934"
    look = "#997700", "*"
    copied_by_surrogate = False

    aggregation: ClassVar[str] = "pagerank"
    edge_cost: ClassVar[float] = 6.0
    search_space: ClassVar[SearchSpace] = Decoupled.search_space | {
        "gamma": FloatDistribution(0.5, 5.0, log=True),
        "lam_hat": FloatDistribution(0.6, 0.95),
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 64,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        hops: Depth = 10,
        gamma: PositiveFloat = 3.0,
        lam_hat: Annotated[float, Field(gt=0, lt=1)] = 0.9,
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, layers, dropout)
        self.hops, self.gamma, self.lam = hops, gamma, 1 / lam_hat - 1

    def propagate(self, logits: Tensor, edges: Tensor, weight: Tensor) -> Tensor:
        """The paper's equation 8, on U = D^-1/2 F: U ← (λ D U0 + (W ⊙ A) U) / (λ d + Σ W ⊙ A)."""
        nodes = len(logits)
        degrees = node_sums(weight, edges[1], nodes).unsqueeze(1)
        edges, weight = without_loops(edges, nodes), weight[:-nodes]  # A loop has W = 0.
        scaled = logits * degrees.rsqrt()
        anchor = self.lam * degrees
        own = anchor * scaled
        for _ in range(self.hops):
            kept = weight * self._trust(scaled, edges)
            total = anchor + node_sums(kept, edges[1], nodes).unsqueeze(1)
            scaled = (own + weighted_sum(scaled, edges, kept)) / total
        return scaled * degrees.sqrt()

    def _trust(self, scaled: Tensor, edges: Tensor) -> Tensor:
        """W = max(0, 1 / 2y − 1 / 2γ), for the distance y along each edge."""
        squares = edge_distances(scaled, scaled, edges[0], edges[1]).square()
        return ((squares + _SMOOTHING).rsqrt() - 1 / self.gamma).relu() / 2
