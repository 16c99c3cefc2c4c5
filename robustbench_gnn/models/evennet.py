"""The network that ignores the neighbours at an odd number of hops."""

from typing import Annotated, ClassVar

import torch
from optuna.distributions import FloatDistribution
from pydantic import Field, PositiveInt
from torch import Tensor, nn

from robustbench_gnn.kernels.constants import remembered
from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.edges import normalised_without_loops, without_loops
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.mlp import Decoupled
from robustbench_gnn.models.network import Depth, DropoutRate, SearchSpace, Share


class EvenNet(Decoupled):
    """An MLP whose logits spread over an even number of hops only (Lei et al., 2022).

    Args:
        hidden: The width of each hidden layer of the MLP.
        layers: The number of the MLP's layers, the last included.
        dropout: The share of hidden values, and of the logits before they spread, dropped
            in training.
        hops: The longest walk, which is even.
        alpha: The learned weight of k hops starts as α (1 − α)^k.
    """

    citation = """
        @inproceedings{lei2022evennet,
          author    = {Lei, Runlin and Wang, Zhen and Li, Yaliang and Ding, Bolin and Wei, Zhewei},
          title     = {{EvenNet}: Ignoring Odd-Hop Neighbors Improves Robustness of Graph Neural
                       Networks},
          booktitle = {Advances in Neural Information Processing Systems},
          year      = {2022},
        }
    """
    paper_url = "https://arxiv.org/abs/2205.13892"
    look = "#EE3377", "o"
    copied_by_surrogate = False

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
        hops: Annotated[int, Field(ge=2, le=1000, multiple_of=2)] = 10,
        alpha: Share = 0.1,
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, layers, dropout)
        self.alpha = alpha
        self.hop_weights = nn.Parameter(torch.empty(hops // 2 + 1))
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        hops = 2 * torch.arange(len(self.hop_weights), device="cpu")
        self.hop_weights.copy_(self.alpha * (1 - self.alpha) ** hops)

    def propagate(self, logits: Tensor, edges: Tensor, weight: Tensor) -> Tensor:
        """Σ γ_k P^2k H. P has no self-loops, as they would turn odd walks into even ones."""
        edges, entries = _walk(edges, weight, len(logits))
        powers = [dropout(logits, self.dropout, self.training)]
        for _ in range(len(self.hop_weights) - 1):
            odd = weighted_sum(powers[-1], edges, entries)
            powers.append(weighted_sum(odd, edges, entries))
        return torch.tensordot(self.hop_weights, torch.stack(powers), dims=1)


@remembered
def _walk(edges: Tensor, weight: Tensor, nodes: int) -> tuple[Tensor, Tensor]:
    """The edges of P, and its entries."""
    edges = without_loops(edges, nodes)
    return edges, normalised_without_loops(edges, weight[:-nodes], nodes)
