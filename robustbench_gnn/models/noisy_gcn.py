"""A GCN that is trained with noise on its hidden states."""

from typing import ClassVar

import torch
from optuna.distributions import FloatDistribution
from pydantic import NonNegativeFloat, PositiveInt
from torch import Tensor, nn

from robustbench_gnn.models.gcn import GCN
from robustbench_gnn.models.network import Depth, DropoutRate, SearchSpace


class NoisyReLU(nn.Module):
    """ReLU, before which Gaussian noise of the standard deviation `noise` is added in training."""

    def __init__(self, noise: float) -> None:
        super().__init__()
        self.noise = noise

    def forward(self, h: Tensor) -> Tensor:
        return (h.add(torch.randn_like(h), alpha=self.noise) if self.training else h).relu()


class NoisyGCN(GCN):
    """A GCN whose hidden states get Gaussian noise in training (Ennadir et al., 2024).

    As in its authors' code there is no noise at test time, so the trained model is a plain GCN.

    Args:
        noise: The noise's standard deviation, which is the paper's β.
    """

    citation = r"""
        @inproceedings{ennadir2024simple,
          author    = {Ennadir, Sofiane and Abbahaddou, Yassine and Lutzeyer, Johannes F. and
                       Vazirgiannis, Michalis and Bostr{\"o}m, Henrik},
          title     = {A Simple and Yet Fairly Effective Defense for Graph Neural Networks},
          booktitle = {AAAI Conference on Artificial Intelligence},
          year      = {2024},
        }
    """
    paper_url = "https://arxiv.org/abs/2402.13987"
    look = "#77AADD", "s"

    search_space: ClassVar[SearchSpace] = GCN.search_space | {"noise": FloatDistribution(0.0, 0.15)}

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        noise: NonNegativeFloat = 0.1,
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, layers, dropout)
        self.activation = NoisyReLU(noise)
