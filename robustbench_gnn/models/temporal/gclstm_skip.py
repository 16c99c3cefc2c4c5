"""GC-LSTM with each pair's own history added to its logit."""

from typing import ClassVar

import torch
from pydantic import NonNegativeInt, PositiveInt
from torch import Tensor, nn

from robustbench_gnn.models.network import SearchSpace
from robustbench_gnn.models.temporal.baselines import Decay, DecayRate
from robustbench_gnn.models.temporal.gclstm import GCLSTM, Encoded
from robustbench_gnn.models.temporal.sparse import PairValues
from robustbench_gnn.traits import Settings

_SCALE = 7.0  # logits between a pair that never was a link and one that always was


class GCLSTMSkip(GCLSTM):
    """GC-LSTM that starts out as the `decay` baseline, and learns what to add to it.

    Args:
        num_nodes: The number of nodes.
        window: The number of snapshots that it is given.
        directed: Whether links have a direction.
        hidden: The width of a node's state.
        k: The hops that a convolution reaches.
        decay: In a pair's own history, each step back weighs this many times as much.
    """

    citation = GCLSTM.citation
    paper_url = "https://arxiv.org/abs/1812.04206"
    description = "with each pair's own history added to its logit"
    look = "#D55E00", "s"

    search_space: ClassVar[SearchSpace] = GCLSTM.search_space | Decay.search_space
    # At GC-LSTM's own rate the network overfits within one epoch, before validation can stop it.
    training_defaults: ClassVar[Settings] = {"lr": 3e-4, "patience": 5}

    def __init__(
        self,
        num_nodes: int,
        window: int,
        directed: bool,
        hidden: PositiveInt = 256,
        k: NonNegativeInt = 3,
        decay: DecayRate = 0.7,
    ) -> None:
        super().__init__(num_nodes, window, directed, hidden, k)
        nn.init.zeros_(self.decoder_output.weight)
        self.baseline = Decay(num_nodes, window, directed, decay)
        self.lag_weights = nn.Parameter(torch.zeros(window))

    def logits(self, window: Tensor) -> Tensor:
        own_past = self._own_past(window)
        return super().logits(window) + _SCALE * own_past

    def sparse_forward(self, edge_index: list[Tensor], edge_weight: list[Tensor]) -> Encoded:
        history = PairValues.history(edge_index, edge_weight, self.baseline.num_nodes)
        added = history._replace(values=_SCALE * self._own_past(history.values))
        return super().sparse_forward(edge_index, edge_weight)._replace(added=added)

    def _own_past(self, window: Tensor) -> Tensor:
        return self.baseline(window) + torch.tensordot(self.lag_weights, window, dims=1)
