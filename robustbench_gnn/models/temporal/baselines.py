"""Predictors without weights, which a learned one has to beat."""

from typing import Annotated, ClassVar

from optuna.distributions import FloatDistribution
from pydantic import Field
from torch import Tensor, nn

from robustbench_gnn.models.network import SearchSpace
from robustbench_gnn.models.temporal.sparse import PairValues

DecayRate = Annotated[float, Field(gt=0, le=1)]


class Baseline(nn.Module):
    """Its `forward` scores each pair by that pair's own history, and one without a link as 0."""

    track: ClassVar[str] = "temporal"
    learns: ClassVar[bool] = False

    def __init__(self, num_nodes: int, window: int, directed: bool) -> None:
        super().__init__()
        self.num_nodes = num_nodes

    def sparse_forward(self, edge_index: list[Tensor], edge_weight: list[Tensor]) -> PairValues:
        history = PairValues.history(edge_index, edge_weight, self.num_nodes)
        return history._replace(values=self(history.values))

    def decode(self, z: PairValues, pairs: Tensor) -> Tensor:
        return z.at(pairs)

    def decode_block(self, z: PairValues, sources: Tensor, targets: Tensor) -> Tensor:
        return z.add_to(z.values.new_zeros(len(sources), len(targets)), sources, targets)


class CopyLast(Baseline):
    """The next snapshot is the last one."""

    description = "which repeats the latest snapshot"
    look = "#CC79A7", "v"

    def forward(self, window: Tensor) -> Tensor:
        return window[-1]


class EdgeBank(Baseline):
    """A pair is a link if it was one anywhere in the window (Poursafaei et al., 2022)."""

    citation = """
        @inproceedings{poursafaei2022towards,
          author    = {Poursafaei, Farimah and Huang, Shenyang and Pelrine, Kellin and Rabbany,
                       Reihaneh},
          title     = {Towards Better Evaluation for Dynamic Link Prediction},
          booktitle = {Advances in Neural Information Processing Systems},
          year      = {2022},
        }
    """
    paper_url = "https://arxiv.org/abs/2207.10128"
    look = "#009E73", "^"

    def forward(self, window: Tensor) -> Tensor:
        # No single removal erases a pair that has several links, which would leave an attacker
        # without a gradient. The quotient is 1 all the same, and each link gets its share of it.
        links = (window * window.detach()).sum(0)
        return (links / links.detach().clamp(min=1)).where(links > 1, 1 - (1 - window).prod(0))


class Decay(Baseline):
    """A pair's count of links, each step back weighing `decay` times as much."""

    description = "a decaying sum of the snapshots"
    look = "#555555", "D"

    search_space: ClassVar[SearchSpace] = {"decay": FloatDistribution(0.3, 1.0)}

    def __init__(self, num_nodes: int, window: int, directed: bool, decay: DecayRate = 0.7) -> None:
        super().__init__(num_nodes, window, directed)
        self.decay = decay

    def forward(self, window: Tensor) -> Tensor:
        # Step by step, so that pairs with the same past round alike and tie exactly.
        count, most = 0 * window[0], 0.0
        for snapshot in window:
            count, most = self.decay * count + snapshot, self.decay * most + 1
        return (count / most).clamp(max=1)
