"""The audit's strategy: add one flip after another until the decision changes, then try fewer."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustbench_gnn.attacks.contract import Target
from robustbench_gnn.attacks.objective import Objective
from robustbench_gnn.attacks.one_node.candidates import Candidates
from robustbench_gnn.attacks.one_node.judge import Judge, verified
from robustbench_gnn.attacks.one_node.resemblance import MOST_GUESSES, resembling_guesses
from robustbench_gnn.attacks.one_node.space import SearchSpace, in_turns, lowest_first
from robustbench_gnn.attacks.one_node.survey import Survey
from robustbench_gnn.core.graph import UNLABELLED, Flips, Floats, Indices
from robustbench_gnn.victims.victim import Victim

# The edges that passes may hold: for the typical node, for a node's single flips, and for a step.
_TYPICAL_WORK, _SURVEY_WORK, _STEP_WORK = 4_000_000, 400_000, 15_000
_SURVEYED, _SHORTLISTED = 24, 8  # at the least, however long that takes
_REMOVALS_AN_ADDITION = 8  # in a survey, since one edge may be all that gives an account away
_RUNNERS_UP = 3
_TYPICAL_NODES = 5  # of which one without a hub nearby is chosen


def _most_removals(work: float) -> int:
    """The most removals that are tried alone, if each try takes so many edges."""
    return _REMOVALS_AN_ADDITION * _surveyed(work)


def _surveyed(work: float) -> int:
    return max(_SURVEYED, int(_SURVEY_WORK / work))


class Verified(NamedTuple):
    pairs: Indices
    outputs: Floats | None  # the node's after those flips alone, if a shared pass vouches for them
    was_searched_again: bool


class FewestFlips:
    """Seeks the fewest of a node's own edges that change the decision on it, node after node."""

    def __init__(self, victim: Victim, target: Target, most: int, effort: float = 1) -> None:
        """`effort` scales the tries on each node, though never below a least number."""
        asked = victim.for_search()
        objective = Objective.of(asked, np.arange(len(victim.decisions)), victim.decisions)
        objective = replace(objective, is_exact=True)  # A random model's search must end too.
        clean, isolated = asked.with_guesses(asked.clean).numpy(), victim.isolated_logits()
        self.space = SearchSpace(replace(target, objective=objective), clean, isolated)
        self.victim, self.most, self.effort = victim, most, effort
        # The decision on each node of a type that is scored
        self._classes = np.where(victim.data.schema.is_audited, victim.decisions, UNLABELLED)
        self._tried_partners: dict[int, list[Indices]] = {}

    def search(self, node: int) -> Indices:
        """The smallest set that seemed to work, or else the closest. It has yet to be verified."""
        judge, candidates = self._start(node)
        self._strategy(judge, candidates)
        return judge.best

    def needed(self, node: int) -> int:
        """The flips that seemed to change the decision, or one more than the most if it held."""
        judge, candidates = self._start(node)
        self._strategy(judge, candidates)
        return len(judge.best) if judge.has_won else self.most + 1

    def strongest_additions(self, node: int) -> Indices:
        """The new edges that a search tries alone, by how far each lowers the node's margin."""
        judge, candidates = self._start(node)
        additions = self._additions(judge, candidates)
        return additions[lowest_first(judge.of_each(additions).min(axis=1))]

    def verified(self, found: dict[int, Indices]) -> Iterator[Verified]:
        """Check each node's flips on the whole graph.

        Several nodes share one pass over the whole graph. One for which that does not vouch gets a
        pass of its own, and a new search if that belies the first. It has yet to be scored.
        """
        starts, outputs = [self._start(node) for node in found], None
        together = starts[0][1].distinct(np.concatenate(list(found.values())))
        if len(found) > 1 and self.victim.local_queries:
            outputs = self.victim.logits(Flips(together)).numpy()
        for (node, flips), (first, candidates) in zip(found.items(), starts, strict=True):
            first.of_sets([flips])
            is_sure = outputs is not None and first.is_borne_out(together, outputs[node])
            judge = first if is_sure else verified(first, candidates, self._strategy)
            is_turned = (judge.best[:, :1] != node) & (not self.space.graph.is_directed)
            flips = np.where(is_turned, judge.best[:, ::-1], judge.best)
            yield Verified(flips, judge.best_outputs if is_sure else None, judge is not first)

    def work(self, node: int) -> float:
        """About how many edges the passes hold, if the node falls to half of the most flips."""
        judge, candidates = self._start(node)
        removals = min(len(candidates.removals), _most_removals(judge.work))
        additions = min(_surveyed(judge.work), len(self.space.clean) * len(self.space.own_ends))
        guesses = 0 if judge.local else MOST_GUESSES * self.most / 2
        return judge.work * (removals + additions + self.most * _shortlisted(judge, 0) + guesses)

    def likely_partners(self, label: int) -> list[Indices]:
        """Rankings of the partners who may take a node from the class `label` of two."""
        rankings = [ranking for _, ranking in self.space.promises(label, 1 - label)]
        if self.victim.local_queries and label in self._classes:
            tried = [each[1 - label] for each in self._tried_on_a_typical_node(label)]
            return [*tried, rankings[-1]]
        return rankings

    def tries_every_removal(self, node: int) -> bool:
        judge, candidates = self._start(node)
        return len(candidates.removals) <= _most_removals(judge.work)

    def _start(self, node: int) -> tuple[Judge, Candidates]:
        judge = Judge(self.space, node, int(self.victim.decisions[node]), self.victim.local_queries)
        judge.work /= self.effort
        return judge, Candidates(self.space, node, [node])

    def _strategy(self, judge: Judge, candidates: Candidates) -> None:
        survey, few = Survey(judge, candidates), _shortlisted(judge, 0)
        removals, additions = self._removals(judge, candidates), self._additions(judge, candidates)
        survey.extend(np.concatenate([removals[:few], additions[:few]]))
        survey.extend(np.concatenate([removals, additions]))
        for guess in _by_resemblance(survey, judge.runners_up[0], 1):
            survey.extend(guess)
        if judge.has_won or not len(survey.pairs):
            return
        others = judge.runners_up[:_RUNNERS_UP]
        chains = {other: survey.pairs[[survey.margins[:, other].argmin()]] for other in others}
        for size in range(2, min(self.most, len(survey.pairs)) + 1):
            for other, flips in chains.items():
                # Some aggregations yield only to several flips of a kind, which a guess has.
                sets = _extended(survey, flips, other) + survey.guesses(other, size)
                chains[other] = _best_of(survey, sets + _by_resemblance(survey, other, size), other)
            if judge.has_won:
                break
        while judge.has_won and len(judge.best) > 2 and _shrank(survey):
            pass

    def _removals(self, judge: Judge, candidates: Candidates) -> Indices:
        """The edges to the partners that are most firmly of the node's own class come first."""
        partners = candidates.split(candidates.removals)[:, 1]
        rankings = [lowest_first(-promise[partners]) for promise, _ in self._promises(judge)]
        return candidates.removals[in_turns(rankings, _most_removals(judge.work))]

    def _additions(self, judge: Judge, candidates: Candidates) -> Indices:
        """Neighbours are partners too, as an outgoing edge can come back by way of one."""
        count = _surveyed(judge.work * self.space.pairing.choices) // len(self.space.own_ends) + 1
        rankings = [candidates.split(candidates.edges)[:, 1]]
        rankings += [ranking for _, ranking in self._promises(judge)]
        if (
            judge.local
            and count < len(self.space.clean)
            and self.space.target.limits.only != "remove"
        ):
            tried = self._tried_on_a_typical_node(judge.label)
            rankings[:0] = [
                each[other] for other in judge.runners_up[:_RUNNERS_UP] for each in tried
            ]
        return candidates.additions(candidates.controlled, in_turns(rankings, count))

    def _promises(self, judge: Judge) -> list[tuple[Floats, Indices]]:
        others = judge.runners_up[:_RUNNERS_UP]
        return [each for other in others for each in self.space.promises(judge.label, other)]

    def _tried_on_a_typical_node(self, label: int) -> list[Indices]:
        """For each relation and direction, (classes, partners) rankings by their effect on a node.

        A partner who helps one node helps most. So many are tried once, on a node with few edges.
        """
        if label not in self._tried_partners:
            alike = np.flatnonzero(self._classes == label)
            nodes = alike[lowest_first(self.space.degrees[alike])][len(alike) // 4 :]
            starts = sorted(map(self._start, nodes[:_TYPICAL_NODES].tolist()), key=_work)
            judge, candidates = starts[len(starts) // 2]
            rankings = [ranking for _, ranking in self._promises(judge)]
            work = judge.work * self.space.pairing.choices
            partners = in_turns(rankings, max(1, int(_TYPICAL_WORK / work)))
            pairs = candidates.additions(candidates.controlled, partners)
            ways = self.space.pairing.ways(pairs, judge.node)
            self._tried_partners[label] = [
                candidates.split(each)[:, 1][lowest_first(judge.of_each(each).T)]
                for each in (pairs[ways == way] for way in np.unique(ways))
            ]
        return self._tried_partners[label]


def _work(start: tuple[Judge, Candidates]) -> float:
    return start[0].work


def _shrank(survey: Survey) -> bool:
    """Drop the flip of the best set that matters least, and draw each of the others anew."""
    judge, found = survey.judge, survey.judge.best
    runner_up = int(judge.of_sets([found]).argmin())
    flips = _best_of(survey, [np.delete(found, place, 0) for place in range(len(found))], runner_up)
    for _ in range(min(len(flips), _SHORTLISTED)):
        if len(judge.best) < len(found):
            break
        # The first place is drawn anew, and moves to the end.
        sets = [np.roll(flips, -1, 0), *_extended(survey, flips[1:], runner_up)]
        flips = _best_of(survey, sets, runner_up)
    return len(judge.best) < len(found)


def _extended(survey: Survey, flips: Indices, runner_up: int) -> list[Indices]:
    """Sets of `flips` and one flip more from a shortlist."""
    options = survey.shortlist(runner_up, len(flips) + _shortlisted(survey.judge, len(flips)))
    options = options[survey.candidates.may_follow(options, flips)]
    before = np.broadcast_to(flips, (len(options), *flips.shape))
    return list(np.concatenate([before, options[:, None]], axis=1))


def _by_resemblance(survey: Survey, runner_up: int, size: int) -> list[Indices]:
    """Guesses for the closest class, where each try takes a whole pass and the survey is short.

    With local queries, the survey has the partners that were tried on a typical node.
    """
    judge = survey.judge
    if judge.local or judge.has_won or runner_up != judge.runners_up[0]:
        return []
    return resembling_guesses(survey, runner_up, size)


def _best_of(survey: Survey, sets: list[Indices], runner_up: int) -> Indices:
    sets = survey.candidates.distinct_sets(sets)
    return sets[survey.judge.of_sets(sets)[:, runner_up].argmin()]


def _shortlisted(judge: Judge, made: int) -> int:
    return max(_SHORTLISTED, int(_STEP_WORK / (judge.work + made)))
