"""A model whose neighbours only cast votes, so that its worst case can be counted."""

from typing import NamedTuple

import numpy as np

from robustbench_gnn.core.graph import Flips, Floats, Graph, Indices

NO_VOTE = -1


class VotingForm(NamedTuple):
    """A node's logits are its `own`, plus 1 for the class that each of its neighbours votes for.

    No edge changes either array.
    """

    own: Floats  # (nodes, classes)
    votes: Indices  # for each node a class, or `NO_VOTE`

    @property
    def ballots(self) -> Floats:
        """The votes as one-hot rows, or rows of zeros."""
        return (self.votes[:, None] == np.arange(self.own.shape[1])).astype(np.float32)

    def logits(self, graph: Graph) -> Floats:
        return self.own + graph.adjacency() @ self.ballots

    def changes(self, graph: Graph, flips: Flips) -> Floats:
        """What the flips add to the `logits`: each gives or takes a vote at both of its ends."""
        signs = np.tile(np.where(graph.has_edges(flips.pairs), -1, 1), 2)
        voters, receivers = flips.pairs.T.ravel(), flips.pairs.T[::-1].ravel()
        votes, classes = self.votes[voters], self.own.shape[1]
        is_cast = votes != NO_VOTE
        places = receivers[is_cast] * classes + votes[is_cast]
        sums = np.bincount(places, signs[is_cast], self.own.size)
        return sums.astype(np.float32).reshape(self.own.shape)


def votes_needed(logits: Floats, labels: Indices) -> Floats:
    """For each row and other class, the votes by which that must gain on the label to beat it.

    A tie goes to the lower class, as in `argmax`. It is 0 or less for a class that is ahead
    already, and infinite for the label itself.
    """
    rows, classes = np.arange(len(labels)), np.arange(logits.shape[1])
    leads = logits[rows, labels, None].astype(float) - logits
    needed = np.where(classes < labels[:, None], np.ceil(leads), np.floor(leads) + 1)
    needed[rows, labels] = np.inf
    return needed


def affordable(costs: Floats, budget: int) -> Indices:
    """The places of as many costs as the budget can pay, the lowest first."""
    order = np.argsort(costs, kind="stable")
    return order[np.cumsum(costs[order]) <= budget]
