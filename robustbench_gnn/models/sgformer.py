"""The simplified graph transformer."""

from dataclasses import replace
from typing import ClassVar

from optuna.distributions import CategoricalDistribution, FloatDistribution
from pydantic import PositiveInt
from torch import Tensor
from torch.nn import functional

from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.models.gcn import GCNLayer
from robustbench_gnn.models.layer import Layer, Trace, xavier
from robustbench_gnn.models.mlp import LinearLayer
from robustbench_gnn.models.network import Depth, DropoutRate, Network, SearchSpace, Share, widths


class GlobalAttention(Layer):
    """Linear attention among all nodes, on Z = ReLU(X W + b). The edges are ignored.

    A node takes the mean of Z's rows with the weights I + Q Kᵀ / N. The queries Q and the keys K
    are affine in Z, and each has a Frobenius norm of 1.
    """

    def __init__(self, in_channels: int, out_channels: int, dropout: float) -> None:
        super().__init__(in_channels, out_channels)
        # The last row of each is its bias.
        self.to_queries = xavier(out_channels + 1, out_channels, self.gain)
        self.to_keys = xavier(out_channels + 1, out_channels, self.gain)
        self.dropout = dropout

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        z = dropout((project(x, self.weight) + self.bias).relu(), self.dropout, self.training)
        z = functional.pad(z, (0, 1), value=1)  # The ones carry the biases, and sum the weights.
        gram = z.T @ z  # It gives both norms and Kᵀ Z, so Q and K are never formed.
        queries, keys = (w / (w * (gram @ w)).sum().sqrt() for w in (self.to_queries, self.to_keys))
        sums = z.addmm(z, queries @ (keys.T @ gram), alpha=1 / len(z))
        values, totals = sums.split(len(self.bias), dim=1)
        return Trace(dropout(values / totals, self.dropout, self.training))


class SGFormer(Network):
    """One layer of attention among all nodes, beside a GCN (Wu et al., 2023).

    It follows its authors' code for the citation graphs. A linear layer gives the logits from a
    mix of the two branches.

    Args:
        hidden: The width of the attention, and of each layer of the GCN.
        layers: The number of the GCN's layers.
        dropout: The share of the GCN's hidden values dropped in training.
        attention_dropout: The same for the attention's input and output.
        graph_weight: The GCN's share of the mix, which is the paper's α.
    """

    citation = """
        @inproceedings{wu2023sgformer,
          author    = {Wu, Qitian and Zhao, Wentao and Yang, Chenxiao and Zhang, Hengrui and Nie,
                       Fan and Jiang, Haitian and Bian, Yatao and Yan, Junchi},
          title     = {{SGFormer}: Simplifying and Empowering Transformers for Large-Graph
                       Representations},
          booktitle = {Advances in Neural Information Processing Systems},
          year      = {2023},
        }
    """
    paper_url = "https://arxiv.org/abs/2306.10759"
    look = "#BBCC33", "D"

    aggregation: ClassVar[str] = "gcn"
    edge_cost: ClassVar[float] = 6.0
    search_space: ClassVar[SearchSpace] = Network.search_space | {
        "layers": CategoricalDistribution([2, 3, 4]),
        "attention_dropout": FloatDistribution(0.0, 0.6),
        "graph_weight": FloatDistribution(0.5, 0.8),
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 64,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        attention_dropout: DropoutRate = 0.2,
        graph_weight: Share = 0.8,
    ) -> None:
        sizes = widths(in_channels, hidden, hidden, layers)
        super().__init__([GCNLayer(*size) for size in sizes], dropout)
        self.attention = GlobalAttention(in_channels, hidden, attention_dropout)
        self.head = LinearLayer(hidden, out_channels)
        self.graph_weight = graph_weight

    def trace(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> list[Trace]:
        *hidden, last = super().trace(x, edge_index, edge_weight)
        mixed = self.attention(x, edge_index).lerp(last.output, self.graph_weight)
        return [*hidden, replace(last, output=self.head(mixed, edge_index))]
