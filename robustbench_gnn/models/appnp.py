"""Approximate personalised propagation of neural predictions."""

from typing import ClassVar

from optuna.distributions import FloatDistribution
from pydantic import PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.layers.edges import normalised
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.mlp import Decoupled
from robustbench_gnn.models.network import Depth, DropoutRate, SearchSpace, Share


class APPNP(Decoupled):
    """An MLP whose logits spread by personalised PageRank (Gasteiger et al., 2019).

    Args:
        hidden: The width of each hidden layer of the MLP.
        layers: The number of the MLP's layers, the last included.
        hops: The steps of propagation.
        alpha: The share of a node's own logits that each step puts back.
    """

    citation = r"""
        @inproceedings{gasteiger2019predict,
          author    = {Gasteiger, Johannes and Bojchevski, Aleksandar and G{\"u}nnemann, Stephan},
          title     = {Predict then Propagate: Graph Neural Networks meet Personalized {PageRank}},
          booktitle = {International Conference on Learning Representations},
          year      = {2019},
        }
    """
    paper_url = "https://arxiv.org/abs/1810.05997"
    look = "#44AA99", "<"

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
        self.hops, self.alpha = hops, alpha

    def propagate(self, logits: Tensor, edges: Tensor, weight: Tensor) -> Tensor:
        """Z ← (1 − α) Â Z + α H, from Z = H."""
        entries = (1 - self.alpha) * normalised(edges, weight, len(logits))
        smoothed, own = logits, self.alpha * logits
        for _ in range(self.hops):
            smoothed = weighted_sum(smoothed, edges, entries) + own
        return smoothed
