"""The generalised PageRank network."""

from typing import ClassVar

import torch
from optuna.distributions import FloatDistribution
from pydantic import PositiveInt
from torch import Tensor, nn

from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.edges import normalised
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.mlp import Decoupled
from robustbench_gnn.models.network import Depth, DropoutRate, SearchSpace, Share


class GPRGNN(Decoupled):
    """An MLP whose logits spread with a learned weight for each hop (Chien et al., 2021).

    Args:
        hidden: The width of each hidden layer of the MLP.
        layers: The number of the MLP's layers, the last included.
        dropout: The share of hidden values, and of the logits before they spread, dropped
            in training.
        hops: The steps of propagation.
        alpha: The weights start as those of `APPNP` with this alpha.
    """

    citation = """
        @inproceedings{chien2021adaptive,
          author    = {Chien, Eli and Peng, Jianhao and Li, Pan and Milenkovic, Olgica},
          title     = {Adaptive Universal Generalized {PageRank} Graph Neural Network},
          booktitle = {International Conference on Learning Representations},
          year      = {2021},
        }
    """
    paper_url = "https://arxiv.org/abs/2006.07988"
    look = "#332288", ">"

    aggregation: ClassVar[str] = "pagerank"
    search_space: ClassVar[SearchSpace] = Decoupled.search_space | {
        "alpha": FloatDistribution(0.05, 0.9, log=True)
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 64,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        hops: Depth = 10,
        alpha: Share = 0.1,
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, layers, dropout)
        self.alpha = alpha
        self.hop_weights = nn.Parameter(torch.empty(hops + 1))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """α (1 − α)^k for hop k. The last hop has all that is left of 1."""
        weights = (1 - self.alpha) ** torch.arange(len(self.hop_weights), device="cpu")
        weights[:-1] *= self.alpha
        self.hop_weights.copy_(weights)

    def propagate(self, logits: Tensor, edges: Tensor, weight: Tensor) -> Tensor:
        """Σ γ_k Â^k H"""
        entries = normalised(edges, weight, len(logits))
        powers = [dropout(logits, self.dropout, self.training)]
        for _ in range(len(self.hop_weights) - 1):
            powers.append(weighted_sum(powers[-1], edges, entries))
        return torch.tensordot(self.hop_weights, torch.stack(powers), dims=1)
