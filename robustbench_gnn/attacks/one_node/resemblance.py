"""Guesses against a model that ignores a neighbour whose outputs are unlike the node's own."""

import numpy as np

from robustbench_gnn.attacks.one_node.space import lowest_first
from robustbench_gnn.attacks.one_node.survey import AMPLE, Survey
from robustbench_gnn.core.graph import Indices, first_places

_SHIFTS = 0.25, 0.5, 0.75, 1, 1.5, 2  # towards the runner-up, as shares of the target's margin
MOST_GUESSES = 2 * len(_SHIFTS)


def resembling_guesses(survey: Survey, runner_up: int, budget: int) -> list[Indices]:
    """Sets of new partners that lean only a little further to the runner-up than the node does.

    Together they can draw it over, where one that is firmly of that class does nothing. Each shift
    gives one set without a removal, and one that first removes the firmest supporter of the node.
    In an indirect attack, the node that they resemble is the one that they are joined to.
    """
    judge, candidates, space = survey.judge, survey.candidates, survey.judge.space
    if not len(own := candidates.controlled[:1]):
        return []
    margins = space.margins(space.clean, judge.label)
    margins[:, judge.label] = 0
    offsets = margins - margins[own]
    offsets -= offsets.mean(axis=1, keepdims=True)  # A constant on all logits changes nothing.
    distances = np.square(offsets).sum(axis=1)
    leanings = offsets[:, judge.label] - offsets[:, runner_up]

    supporters = candidates.split(candidates.removals)[:, 1]
    removal = candidates.removals[lowest_first(leanings[supporters])[:1]]
    ample, guesses = AMPLE * budget + len(candidates.edges), []
    for shift in np.multiply(_SHIFTS, margins[judge.node, runner_up]):
        # But for a constant, this is the squared distance from the node with that much less margin.
        partners = space.partners_by(distances - shift * leanings)[:ample]
        additions = _in_the_best_form(survey, candidates.additions(own, partners), runner_up)
        for order in (additions, np.concatenate([removal, additions])):
            guesses.append(candidates.take(order, budget))
    return candidates.distinct_sets(guesses)


def _in_the_best_form(survey: Survey, additions: Indices, runner_up: int) -> Indices:
    """Keep one direction, relation and row of attributes: those whose first pair does most alone.

    A median may ignore every single flip. Then an edge towards the attacker's node is preferred.
    """
    pairing, own = survey.judge.space.pairing, survey.candidates.controlled[0]
    is_outward = survey.candidates.ends(additions)[:, 0] == own
    forms = 2 * pairing.forms_of(additions) + is_outward
    if len(firsts := first_places(forms)) < 2:
        return additions
    margins = survey.margins_after(additions[firsts])[:, runner_up]
    return additions[forms == forms[firsts[np.lexsort((is_outward[firsts], margins))[0]]]]
