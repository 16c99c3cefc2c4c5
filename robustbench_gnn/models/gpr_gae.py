"""A GCN behind a self-supervised purifier of the graph."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar

import torch
from pydantic import PositiveInt
from torch import Tensor, nn
from torch.nn import functional

from robustbench_gnn.kernels.constants import remembered
from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.edges import (
    normalised_without_loops,
    with_self_loops,
    without_loops,
)
from robustbench_gnn.kernels.layers.pair_scores import pair_scores
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.gcn import GCNLayer
from robustbench_gnn.models.layer import Trace
from robustbench_gnn.models.network import Depth, DropoutRate, Network, widths
from robustbench_gnn.traits import Settings

# The purifier's training, as in its authors' code
_TRAINING = {"lr": 0.01, "weight_decay": 1e-4}
_FAKE = 0.75  # random pairs for each edge
_MASKED = 0.2  # the share of the edges and of those pairs that the encoder does not see
_HEAVIEST = 3.0  # The others get random weights from 1 to this.
_INPUT_DROPOUT = 0.7
_SYMMETRY = 0.2  # the weight of the loss on the difference between a pair's two directions


class Purifier(nn.Module):
    """An auto-encoder that gives each edge its chance of being real: see docs/methods.md."""

    def __init__(self, in_channels: int, width: int, hops: int) -> None:
        super().__init__()
        self.encoder = nn.Linear(in_channels, width)
        self.filters = nn.Parameter(torch.empty(hops, hops + 1))  # Row k weighs hops 0 to k + 1.
        self.decoder = nn.Linear(2 * (hops + 1) * width, 4 * width)
        self.readout = nn.Linear(4 * width, 1)
        self.reset_parameters()

    @torch.no_grad()
    def reset_parameters(self) -> None:
        drawn = (2 * torch.rand(self.filters.shape, device="cpu") - 1).tril(1)
        self.filters.copy_(drawn / drawn.abs().sum(1, keepdim=True))

    def encoded(self, x: Tensor) -> Tensor:
        return project(x, self.encoder.weight.T) + self.encoder.bias

    def log_odds(self, h: Tensor, edges: Tensor, entries: Tensor, pairs: Tensor) -> Tensor:
        """Those of the (2, pairs) in each direction, from `encoded` and the normalised graph."""
        powers = [h]
        for _ in range(len(self.filters)):
            powers.append(weighted_sum(powers[-1], edges, entries))
        filtered = torch.tensordot(self.filters.tril(1), torch.stack(powers), dims=1)
        embedded = functional.elu(torch.cat([h, *filtered], 1))  # (nodes, (hops + 1) × width)
        # The decoder's first layer is linear in each end, so it runs on the nodes.
        first, second = self.decoder.weight.chunk(2, 1)
        ends = functional.linear(embedded, first, self.decoder.bias), embedded @ second.T
        scores = pair_scores(*ends, self.readout.weight, _both_ways(pairs))
        return scores.view(2, -1) + self.readout.bias

    def loss(self, x: Tensor, real: Tensor) -> Tensor:
        """That of telling the (2, edges) `real` from random pairs, on a graph that holds both.

        Each edge is given once, with its lower end first. All draws are made on the CPU.
        """
        nodes = x.shape[0]
        fake = torch.randint(nodes, (2, int(_FAKE * real.shape[1]))).sort(0).values
        is_edge = torch.isin(fake[0] * nodes + fake[1], real[0] * nodes + real[1])
        pairs = torch.cat([real, fake[:, ~is_edge & (fake[0] != fake[1])]], 1)
        seen = pairs[:, torch.rand(pairs.shape[1]) >= _MASKED]
        weight = torch.empty(seen.shape[1]).uniform_(1, _HEAVIEST).repeat(2)

        h, edges = self.encoded(_with_dropout(x)), _both_ways(seen).to(x.device)
        entries = normalised_without_loops(edges, weight.to(h), nodes)
        odds = self.log_odds(h, edges, entries, pairs.to(x.device))
        one_way, other_way = odds.sigmoid()
        losses = (
            functional.softplus(-odds[:, : real.shape[1]]),
            functional.softplus(odds[:, real.shape[1] :]),
            _SYMMETRY * (one_way - other_way).square(),
        )
        return torch.stack([each.sum() / max(1, each.numel()) for each in losses]).sum()


def _both_ways(pairs: Tensor) -> Tensor:
    return torch.cat([pairs, pairs.flip(0)], 1)


def _with_dropout(x: Tensor) -> Tensor:
    is_sparse = x.layout == torch.sparse_csr
    dropped = x.clone()
    values = dropped.values() if is_sparse else dropped
    values.mul_(dropout(torch.ones(values.shape), _INPUT_DROPOUT, training=True).to(values))
    return dropped


class GPRGAE(Network):
    """A GCN on edges that a self-supervised auto-encoder has weighed (Lee & Park, 2025).

    A run trains the purifier first, without labels, and then the GCN. In a loop of your own,
    minimise the loss that `pretraining` gives, and freeze the purifier.

    Args:
        hidden: The width of each hidden layer of the GCN.
        layers: The number of the GCN's layers, the last included.
        width: The width of the purifier's encoder. The paper's is 128.
        hops: The reach of its longest filter.
        steps: How often it weighs the edges, each time on the graph that it gave before.
    """

    citation = """
        @inproceedings{lee2025self,
          author    = {Lee, Woohyun and Park, Hogun},
          title     = {Self-supervised Adversarial Purification for Graph Neural Networks},
          booktitle = {International Conference on Machine Learning},
          year      = {2025},
        }
    """
    paper_url = "https://proceedings.mlr.press/v267/lee25af.html"
    description = "with a GCN that is trained on the purified graph"
    look = "#CC3311", "d"
    copied_by_surrogate = False

    aggregation: ClassVar[str] = "gcn"
    edge_cost: ClassVar[float] = 20.0

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 64,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        width: PositiveInt = 16,
        hops: Depth = 7,
        steps: Depth = 5,
    ) -> None:
        sizes = widths(in_channels, hidden, out_channels, layers)
        super().__init__([GCNLayer(*size) for size in sizes], dropout)
        self.purifier, self.steps = Purifier(in_channels, width, hops), steps

    def pretraining(
        self, x: Tensor, edge_index: Tensor
    ) -> tuple[nn.Module, Callable[[], Tensor], Settings]:
        """The purifier, its loss on a new random corruption of this graph, and Adam's settings."""
        ordered = edge_index.cpu().sort(0).values
        real = ordered[:, ordered[0] != ordered[1]].unique(dim=1)
        return self.purifier, partial(self.purifier.loss, x, real), _TRAINING

    def purified(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """The edges without loops, and each one's weight times its chance of being real.

        The chance alone would make an edge of weight 0 present, and hide it from a gradient.
        """
        h, nodes = self.purifier.encoded(x), x.shape[0]
        edges, weight = with_self_loops(h, edge_index, edge_weight)
        edges, weight = without_loops(edges, nodes), weight[:-nodes]
        chances = torch.ones_like(weight)
        for _ in range(self.steps):
            entries = normalised_without_loops(edges, weight, nodes, chances)
            chances = self.purifier.log_odds(h, edges, entries, edges).sigmoid().mean(0)
        return edges, weight * chances

    _purified_once = remembered(purified)

    def preprocessed(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor
    ) -> tuple[tuple[Tensor, Tensor], Callable[[Tensor, Tensor, Tensor], Tensor]]:
        """The two halves of `forward`: the purified graph, and the logits on such a graph."""

        def logits(x: Tensor, edges: Tensor, weight: Tensor) -> Tensor:
            return Network.trace(self, x, edges, weight)[-1].output

        return self.purified(x, edge_index, edge_weight), logits

    def trace(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> list[Trace]:
        """Once the purifier is frozen, a training purifies each of its graphs only once."""
        purify = self.purified if self.purifier.filters.requires_grad else self._purified_once
        return super().trace(x, *purify(x, edge_index, edge_weight))
