"""GNNGuard."""

from typing import ClassVar

import torch
from optuna.distributions import FloatDistribution
from pydantic import PositiveInt
from torch import Tensor, nn

from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.edges import node_sums, with_self_loops, without_loops
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.similarity import cosine
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.jaccard import Threshold
from robustbench_gnn.models.layer import Layer, Trace
from robustbench_gnn.models.network import Depth, DropoutRate, Network, SearchSpace, widths


class GuardLayer(Layer):
    """A sum over the neighbours, each weighted by its importance: see docs/methods.md.

    Pruning multiplies the weights by 0 or 1, and neighbours are counted by their weights, so an
    attacker's gradient passes through both.
    """

    def __init__(self, in_channels: int, out_channels: int, threshold: float) -> None:
        super().__init__(in_channels, out_channels)
        self.threshold = threshold

    def trace(
        self,
        x: Tensor,
        edge_index: Tensor,
        edge_weight: Tensor | None = None,
        memory: tuple[Tensor, Tensor] | None = None,
    ) -> Trace:
        """Run the layer. `memory` holds β and the edges' importances in the layer before."""
        h = project(x, self.weight)
        edges, weight = with_self_loops(h, edge_index, edge_weight)
        proper, nodes = without_loops(edges, len(h)), len(h)
        similarity, target = cosine(x, proper), proper[1]
        kept = weight[:-nodes] * ((similarity >= self.threshold) & (similarity > 0))
        count, total = node_sums(kept, target, nodes), node_sums(kept * similarity, target, nodes)
        own = 1 / (count + 1)
        scale = own * count.where(total > 0, 1) / total.where(total > 0, 1)
        importance = torch.cat([kept * similarity * scale.index_select(0, target), own])
        if memory is not None:
            importance = importance.lerp(memory[1], memory[0])
        return Trace(weighted_sum(h, edges, importance, self.bias), edges, importance.unsqueeze(1))


class GNNGuard(Network):
    """Each layer prunes and weighs edges by the similarity of their ends (Zhang & Zitnik, 2020).

    Args:
        threshold: The least cosine similarity at which an edge is kept.
    """

    citation = """
        @inproceedings{zhang2020gnnguard,
          author    = {Zhang, Xiang and Zitnik, Marinka},
          title     = {{GNNGuard}: Defending Graph Neural Networks against Adversarial Attacks},
          booktitle = {Advances in Neural Information Processing Systems},
          year      = {2020},
        }
    """
    paper_url = "https://arxiv.org/abs/2006.08149"
    description = "with a fixed pruning threshold"
    look = "#999933", "h"

    aggregation: ClassVar[str] = "guard"
    compares_features: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = Network.search_space | {
        "threshold": FloatDistribution(0.0, 0.3)
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        threshold: Threshold = 0.1,
    ) -> None:
        sizes = widths(in_channels, hidden, out_channels, layers)
        super().__init__([GuardLayer(*size, threshold=threshold) for size in sizes], dropout)
        self.memory_logit = nn.Parameter(torch.zeros(()))

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.memory_logit)

    def trace(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> list[Trace]:
        traces: list[Trace] = []
        memory = None
        for layer in self.layers:
            assert isinstance(layer, GuardLayer)
            last = layer.trace(x, edge_index, edge_weight, memory)
            traces.append(last)
            assert last.attention is not None
            x = dropout(self.activation(last.output), self.dropout, self.training)
            memory = self.memory_logit.sigmoid(), last.attention[:, 0]
        return traces
