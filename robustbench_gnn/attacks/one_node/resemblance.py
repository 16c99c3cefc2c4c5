"""Guesses against a model that ignores a neighbour whose outputs are unlike the node's own."""

import numpy as np

from robustbench_gnn.attacks.one_node.candidates import Candidates
from robustbench_gnn.attacks.one_node.judge import Judge
from robustbench_gnn.attacks.one_node.space import lowest_first
from robustbench_gnn.core.graph import Indices

_SHIFTS = 0.25, 0.5, 0.75, 1, 1.5, 2  # towards the runner-up, as shares of the node's margin
_AMPLE = 20  # partners for each flip of a guess, since the limits may refuse many
MOST_GUESSES = 2 * len(_SHIFTS)


def resembling_guesses(
    judge: Judge, candidates: Candidates, runner_up: int, budget: int
) -> list[Indices]:
    """Sets of new partners that lean only a little further to the runner-up than the node does.

    Together they can draw it over, where one that is firmly of that class does nothing. Each shift
    gives one set without a removal, and one that first removes the firmest supporter of the node.
    """
    space = judge.space
    margins = space.margins(space.clean, judge.label)
    margins[:, judge.label] = 0
    offsets = margins - margins[judge.node]
    offsets -= offsets.mean(axis=1, keepdims=True)  # A constant on all logits changes nothing.
    distances = np.square(offsets).sum(axis=1)
    leanings = offsets[:, judge.label] - offsets[:, runner_up]

    supporters = candidates.split(candidates.removals)[:, 1]
    removal = candidates.removals[lowest_first(leanings[supporters])[:1]]
    ample, guesses = _AMPLE * budget + len(candidates.edges), []
    for shift in np.multiply(_SHIFTS, margins[judge.node, runner_up]):
        # But for a constant, this is the squared distance from the node with that much less margin.
        partners = space.partners_by(distances - shift * leanings)[:ample]
        additions = candidates.additions(candidates.controlled[:1], partners)
        for order in (additions, np.concatenate([removal, additions])):
            guesses.append(candidates.take(order, budget))
    return candidates.distinct_sets(guesses)
