"""The graph random neural network."""

from typing import Annotated, ClassVar, Literal

import torch
from optuna.distributions import CategoricalDistribution, FloatDistribution
from pydantic import Field, NonNegativeFloat, PositiveInt
from torch import Tensor
from torch.nn import functional

from robustbench_gnn.kernels.layers.dropout import dropout
from robustbench_gnn.kernels.layers.edges import normalised, with_self_loops
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.layers.weighted_sum import weighted_sum
from robustbench_gnn.models.layer import Layer, Trace
from robustbench_gnn.models.mlp import LinearLayer
from robustbench_gnn.models.network import Depth, DropoutRate, Network, SearchSpace, widths


class RandomPropagation(Layer):
    """The mean of Â^k X W for k = 0 to `hops`, plus b. Training drops whole rows of X.

    The paper multiplies by W last. Doing so first gives the same, with far fewer channels to move.
    """

    def __init__(self, in_channels: int, out_channels: int, hops: int, drop_node: float) -> None:
        super().__init__(in_channels, out_channels)
        self.hops, self.drop_node = hops, drop_node

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        h = project(x, self.weight)
        edges, weight = with_self_loops(h, edge_index, edge_weight)
        entries = normalised(edges, weight, len(h))
        shares = h.new_full((len(h), 1), 1 / (self.hops + 1))
        total = h = h * dropout(shares, self.drop_node, self.training)
        for _ in range(self.hops):  # Horner's rule
            total = weighted_sum(total, edges, entries) + h
        return Trace(total + self.bias, edges)


class GRAND(Network):
    """An MLP on smoothed features, trained to agree across random drops (Feng et al., 2020).

    The defaults are its authors' for Cora, without their dropout on the MLP's input.

    Args:
        hidden: The width of each hidden layer of the MLP.
        layers: The number of the MLP's layers, the last included.
        hops: The highest power of the graph that smooths the features.
        drop_node: The share of the nodes whose features a training pass drops.
        passes: The training passes of an epoch, each with its own drops. It is the paper's S.
        consistency: The weight in the loss of the passes' disagreement. It is the paper's λ.
        temperature: The lower it is, the sharper is the guess with which they are to agree.
        class_weight: "balanced" weighs each class's cross-entropy by 1 / its share.
    """

    citation = """
        @inproceedings{feng2020graph,
          author    = {Feng, Wenzheng and Zhang, Jie and Dong, Yuxiao and Han, Yu and Luan, Huanbo
                       and Xu, Qian and Yang, Qiang and Kharlamov, Evgeny and Tang, Jie},
          title     = {Graph Random Neural Networks for Semi-Supervised Learning on Graphs},
          booktitle = {Advances in Neural Information Processing Systems},
          year      = {2020},
        }
    """
    paper_url = "https://arxiv.org/abs/2005.11079"
    look = "#BB5566", "v"
    copied_by_surrogate = False

    aggregation: ClassVar[str] = "pagerank"
    edge_cost: ClassVar[float] = 10.0
    search_space: ClassVar[SearchSpace] = Network.search_space | {
        "hops": CategoricalDistribution([2, 5, 8]),
        "consistency": FloatDistribution(0.5, 1.0),
        "temperature": FloatDistribution(0.1, 0.5),
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 32,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        hops: Depth = 8,
        drop_node: DropoutRate = 0.5,
        passes: Annotated[int, Field(ge=1, le=100)] = 4,
        consistency: NonNegativeFloat = 1.0,
        temperature: Annotated[float, Field(ge=0.001, le=1)] = 0.5,
        class_weight: Literal["balanced"] | None = None,
    ) -> None:
        first, *later = widths(in_channels, hidden, out_channels, layers)
        stack = RandomPropagation(*first, hops, drop_node), *(LinearLayer(*size) for size in later)
        super().__init__(stack, dropout)
        self.passes, self.consistency, self.temperature = passes, consistency, temperature
        self.class_weight = class_weight

    def training_loss(
        self, logits: Tensor, x: Tensor, edge_index: Tensor, y: Tensor, train: Tensor
    ) -> Tensor:
        """The passes' cross-entropy, and their squared distance from their sharpened mean.

        In eval mode every pass would give `logits`. So a poisoner, who trains in that mode on
        weighted edges, gets the whole loss through them.
        """
        others = [self(x, edge_index) for _ in range(self.passes - 1) if self.training]
        logs = torch.stack([logits, *others]).mT.log_softmax(1)  # (passes, classes, nodes)
        chances = logs.exp()
        sharpened = (chances.detach().mean(0).log() / self.temperature).softmax(0)
        disagreement = (chances - sharpened).square().sum(1).mean()
        balance = None
        if self.class_weight:
            balance = 1 / y.bincount(minlength=logits.shape[1]).clamp(min=1).to(logits.dtype)
        labelled = functional.nll_loss(
            logs.index_select(2, train), y.expand(len(logs), -1), balance
        )
        return labelled + self.consistency * disagreement
