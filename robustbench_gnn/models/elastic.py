"""The network with elastic message passing."""

from typing import ClassVar

from optuna.distributions import FloatDistribution
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.layers.edges import node_sums, normalised, without_loops
from robustbench_gnn.kernels.layers.flows import clipped_flows
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.mlp import Decoupled
from robustbench_gnn.models.network import Depth, DropoutRate, SearchSpace


class ElasticGNN(Decoupled):
    """An MLP whose logits are smoothed under an ℓ21 and an ℓ2 penalty (Liu et al., 2021).

    The first penalty lets no single edge pull hard. The defaults are those that the authors' code
    gives for attacked graphs. On a small graph it may learn nothing in its first 50 epochs or so.

    Args:
        hidden: The width of each hidden layer of the MLP.
        layers: The number of the MLP's layers, the last included.
        hops: The steps of propagation.
        lambda1: The weight of the distances between neighbours' scaled logits.
        lambda2: The weight of the squares of those distances.
    """

    citation = """
        @inproceedings{liu2021elastic,
          author    = {Liu, Xiaorui and Jin, Wei and Ma, Yao and Li, Yaxin and Liu, Hua and Wang,
                       Yiqi and Yan, Ming and Tang, Jiliang},
          title     = {Elastic Graph Neural Networks},
          booktitle = {International Conference on Machine Learning},
          year      = {2021},
        }
    """
    paper_url = "https://arxiv.org/abs/2107.06996"
    look = "#004488", "s"
    copied_by_surrogate = False

    aggregation: ClassVar[str] = "pagerank"
    edge_cost: ClassVar[float] = 5.0
    search_space: ClassVar[SearchSpace] = Decoupled.search_space | {
        "lambda1": FloatDistribution(0.0, 15.0),
        "lambda2": FloatDistribution(0.0, 15.0),
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        hops: Depth = 10,
        lambda1: NonNegativeFloat = 9.0,
        lambda2: NonNegativeFloat = 3.0,
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, layers, dropout)
        self.hops, self.lambda1, self.gamma = hops, lambda1, 1 / (1 + lambda2)

    def propagate(self, logits: Tensor, edges: Tensor, weight: Tensor) -> Tensor:
        """The steps of docs/methods.md. `flows` is Z / λ1, so that its rows are clipped at 1."""
        nodes, gamma = len(logits), self.gamma
        entries, own = (1 - gamma) * normalised(edges, weight, nodes), gamma * logits
        scale = node_sums(weight, edges[1], nodes).rsqrt().unsqueeze(1)  # D^-1/2
        proper = without_loops(edges, nodes), weight[:-nodes]
        flows = logits.new_zeros(len(weight) - nodes, logits.shape[1])
        smoothed, correction = logits, logits.new_zeros(())  # F, and γ Δᵀ Z
        for _ in range(self.hops):
            smoothed = weighted_sum(smoothed, edges, entries) + own
            if self.lambda1:
                predicted = (smoothed - correction) * (scale / (2 * gamma * self.lambda1))
                flows, sums = clipped_flows(flows, predicted, *proper)
                correction = sums * (gamma * self.lambda1 * scale)
                smoothed = smoothed - correction
        return smoothed
