"""Finding out what single flips do, and making shortlists and first guesses from that."""

import numpy as np

from robustbench_gnn.attacks.one_node.candidates import Candidates
from robustbench_gnn.attacks.one_node.judge import Judge
from robustbench_gnn.attacks.one_node.space import in_turns
from robustbench_gnn.core.graph import Floats, Indices
from robustbench_gnn.victims.neighbourhoods.evaluator import NO_FLIPS

_SHARES_REMOVED = 0, 0.2, 0.4, 0.6, 0.8, 1  # of the flips in a guess
AMPLE = 20  # pairs for each flip of a guess, since the limits may refuse many


def likely_pairs(judge: Judge, candidates: Candidates, count: int) -> Indices:
    """Up to `count` removals, and as many additions in each direction, without asking the model."""
    promises = (judge.space.promises(judge.label, other) for other in judge.runners_up)
    own = candidates.controlled[: int(np.sqrt(count))]
    rankings = [ranking for each in promises for _, ranking in each]
    additions = candidates.additions(own, in_turns(rankings, count // max(1, len(own))))
    return np.concatenate([candidates.sparsest_first(candidates.removals)[:count], additions])


class Survey:
    """The flips that were tried alone, and the (pairs, classes) margins that they left."""

    def __init__(self, judge: Judge, candidates: Candidates) -> None:
        self.judge, self.candidates = judge, candidates
        self.pairs, self.margins = NO_FLIPS, judge.of_each(NO_FLIPS)
        self._rankings: dict[int, list[Indices]] = {}

    def extend(self, pairs: Indices) -> None:
        """Try those of the pairs that are new, unless the node is lost already."""
        if not self.judge.has_won:
            pairs = pairs[~np.isin(self.candidates.keys(pairs), self.candidates.keys(self.pairs))]
            self.margins = np.concatenate([self.margins, self.judge.of_each(pairs)])
            self.pairs, self._rankings = np.concatenate([self.pairs, pairs]), {}

    def margins_after(self, pairs: Indices) -> Floats:
        """The (pairs, classes) margins. They are the clean ones if the node is lost already."""
        self.extend(pairs)
        tried = dict(zip(self.candidates.keys(self.pairs).tolist(), self.margins, strict=True))
        keys = self.candidates.keys(pairs).tolist()
        return np.array([tried.get(key, self.judge.clean_margins) for key in keys])

    def shortlist(self, runner_up: int, count: int) -> Indices:
        return self.pairs[in_turns(self._ranked(runner_up), count)]

    def guesses(self, runner_up: int, budget: int) -> list[Indices]:
        """Sets that spend the budget on the best removals and additions, in several proportions."""
        removals, *additions = self._ranked(runner_up)
        if not self.judge.local:  # Each guess takes a pass, so only one or two rankings are used.
            additions = additions[:1] if self.judge.space.isolated is None else additions[::2]
        counts = sorted({min(round(share * budget), len(removals)) for share in _SHARES_REMOVED})
        ample = AMPLE * budget
        orders = (
            np.concatenate([removals[:count], ranking[:ample], removals[count:ample]])
            for ranking in additions
            for count in counts
        )
        return [self.candidates.take(self.pairs[order], budget) for order in orders]

    def _ranked(self, runner_up: int) -> list[Indices]:
        """Places among the pairs: a ranking of the removals, and then several of the additions.

        A median may ignore every single flip. Then the partners' own margins tell them apart.
        """
        if runner_up not in self._rankings:
            removals, additions = self.candidates.by_kind(self.pairs)
            margins, partners = self.margins[:, runner_up], self.candidates.split(self.pairs)[:, 1]
            promises = self.judge.space.promises(self.judge.label, runner_up)
            own = [promise[partners] for promise, _ in promises]
            rankings = [
                removals[np.lexsort((-own[0][removals], margins[removals]))],
                additions[np.lexsort((own[0][additions], margins[additions]))],
                *(additions[np.lexsort((margins[additions], each[additions]))] for each in own),
            ]
            rankings = [self.candidates.best_of_each_edge(self.pairs, each) for each in rankings]
            apart = self.candidates.by_relation(self.pairs, rankings[1])
            mixed = [in_turns(apart, len(additions))] if apart else []
            self._rankings[runner_up] = rankings + mixed
        return self._rankings[runner_up]
