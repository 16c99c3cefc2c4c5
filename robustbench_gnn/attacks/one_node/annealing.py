"""Annealing against one node: each step draws one of the flips anew, from a shortlist."""

import math
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from robustbench_gnn.attacks.contract import Target
from robustbench_gnn.attacks.one_node.candidates import Candidates
from robustbench_gnn.attacks.one_node.judge import Judge, attack_one_node
from robustbench_gnn.attacks.one_node.relaxed import Relaxed
from robustbench_gnn.attacks.one_node.resemblance import MOST_GUESSES, resembling_guesses
from robustbench_gnn.attacks.one_node.space import in_turns, lowest_first
from robustbench_gnn.attacks.one_node.survey import Survey, likely_pairs
from robustbench_gnn.core.graph import Flips, Indices
from robustbench_gnn.kernels.unfolding import NONE
from robustbench_gnn.traits import Cost


class _Sizes(NamedTuple):
    surveyed: int  # the likely flips that are first tried alone
    chains: int  # each of which aims at one runner-up class
    shortlist: int  # the flips that a chain chooses from
    sweeps: int  # how often it draws each flip anew
    longlist: int  # the flips that are tried in each place of the best set in the end

    def scaled(self, effort: float) -> "_Sizes":
        return _Sizes(*(math.ceil(effort * size) for size in self))


# On neighbourhoods, and where each try takes a pass over the whole graph
_LOCAL, _WHOLE = _Sizes(3000, 3, 200, 2, 2000), _Sizes(50, 1, 10, 1, 0)
_MOST_PASSES = 500  # over the whole graph, to try every direct flip
_LARGE_GRAPH_WORK = 4_000_000  # the edges that a survey's passes may hold on a user's large graph
_BLOCK = 50_000  # the pairs that a gradient ranks, where each try takes a whole pass
_BEST_CONTROLLED = 2  # the nodes at which every flip is tried
_HEAT = 0.3  # the first temperature, as a share of the spread of a step's margins
_GUESSED_A_CHAIN = 3  # runner-up classes
_RESEMBLED = 2  # the runner-up classes that get guesses by resemblance
_DESCENTS, _STEEPEST = 2, 4  # the gradients at the best set, and the flips that each proposes


def effort_to_try_every_flip(nodes: int) -> int:
    """The effort at which every direct flip is tried alone, if the victim has no neighbourhoods."""
    return math.ceil(nodes / _MOST_PASSES)


def annealing_cost(budget: int, effort: float) -> Cost:
    """The passes over the whole graph. The wider search on neighbourhoods takes about as long."""
    sizes = _WHOLE.scaled(effort)
    steps = sizes.chains * sizes.sweeps * budget
    search = sizes.surveyed + steps * (sizes.shortlist + 2)
    return Cost(passes=search + _RESEMBLED * MOST_GUESSES + _DESCENTS * budget * (_STEEPEST + 2))


def anneal_one_node(target: Target, budget: int, effort: float, rng: np.random.Generator) -> Flips:
    """The search ends as soon as the node is lost."""

    def strategy(judge: Judge, candidates: Candidates) -> None:
        sizes = (_LOCAL if judge.is_cheap else _WHOLE).scaled(effort)
        affordable = effort * _LARGE_GRAPH_WORK / judge.work
        is_large = judge.is_cheap and judge.local is not None and judge.local.replay is not None
        if is_large and affordable < sizes.surveyed:
            sizes = sizes.scaled(max(affordable, _WHOLE.surveyed) / sizes.surveyed)
        survey = Survey(judge, candidates)
        survey.extend(_likeliest(judge, candidates, sizes.surveyed))
        is_affordable = effort >= effort_to_try_every_flip(target.graph.num_nodes)
        if is_large and affordable < target.graph.num_nodes:
            survey.extend(likely_pairs(judge, candidates, math.ceil(affordable)))
        elif not judge.has_won and (
            judge.is_cheap or (budget == 1 and candidates.is_direct and is_affordable)
        ):
            survey.extend(_all_at_the_best_nodes(survey))
        chains = _Chains(survey, budget, rng)
        if budget > 1 and not judge.has_won and len(survey.pairs):
            chains.run(sizes, target.found)
        if not judge.is_cheap:
            chains.look_beyond_the_survey()

    return attack_one_node(target, strategy)


def _likeliest(judge: Judge, candidates: Candidates, count: int) -> Indices:
    """Where each try takes a whole pass, the gradient helps to choose among many likely pairs."""
    pairs = likely_pairs(judge, candidates, count if judge.is_cheap else _BLOCK)
    count *= len(judge.space.own_ends)
    if judge.is_cheap or len(pairs) <= count:
        return pairs
    rankings, others = candidates.by_kind(pairs), judge.runners_up
    if judge.space.objective.relaxed_logits:
        with suppress(FloatingPointError):  # A gradient that breaks down is as good as none.
            gains = Relaxed(judge, candidates, pairs).gains(
                np.zeros(len(pairs), np.float32), others
            )
            rankings += [lowest_first(-row) for row in gains[:2]]
            rankings.append(lowest_first((judge.clean_margins[others, None] - gains).min(axis=0)))
    return pairs[in_turns(rankings, count)]


def _all_at_the_best_nodes(survey: Survey) -> Indices:
    """Every flip at the controlled nodes that did best, which includes every direct flip."""
    candidates = survey.candidates
    tried = candidates.split(survey.pairs)[lowest_first(survey.margins.min(axis=1)), 0]
    best = in_turns([np.append(tried, candidates.controlled)], len(tried) + 1)[:_BEST_CONTROLLED]
    removals = candidates.removals[np.isin(candidates.split(candidates.removals)[:, 0], best)]
    return np.concatenate([removals, candidates.additions(best)])


class _Chains:
    def __init__(self, survey: Survey, budget: int, rng: np.random.Generator) -> None:
        self.survey, self.judge, self.candidates = survey, survey.judge, survey.candidates
        self.budget, self.rng = budget, rng

    def run(self, sizes: _Sizes, found: Flips | None) -> None:
        """Each chain starts from the best guess, which may be the flips for a smaller budget."""
        judge, survey = self.judge, self.survey
        others = judge.runners_up[: _GUESSED_A_CHAIN * sizes.chains]
        guesses = [guess for other in others for guess in survey.guesses(other, self.budget)]
        if found is not None:
            guesses.append(found.pairs[: self.budget])
        guesses = self.candidates.distinct_sets(guesses)
        margins = judge.of_sets(guesses)

        for runner_up in others[lowest_first(margins[:, others].min(axis=0))][: sizes.chains]:
            shortlist = survey.shortlist(runner_up, sizes.shortlist * len(judge.space.own_ends))
            flips = guesses[margins[:, runner_up].argmin()]
            for temperature in np.linspace(0, _HEAT, sizes.sweeps)[::-1]:
                flips = self._sweep(flips, shortlist, runner_up, temperature)
        if sizes.longlist and not judge.has_won:
            runner_up = int(judge.of_sets([judge.best]).argmin())
            self._sweep(judge.best, survey.shortlist(runner_up, sizes.longlist), runner_up, 0)

    def look_beyond_the_survey(self) -> None:
        """A short survey misses flips that work only together, or only on a node that has moved."""
        judge = self.judge
        for runner_up in judge.runners_up[:_RESEMBLED]:
            if not judge.has_won:
                judge.of_sets(resembling_guesses(self.survey, runner_up, self.budget))
        if judge.space.objective.relaxed_logits and len(self.survey.pairs) and not judge.has_won:
            with suppress(FloatingPointError):
                self._descend(likely_pairs(judge, self.candidates, _BLOCK))

    def _descend(self, pairs: Indices) -> None:
        """Sweep the best set with those of `pairs` that have the steepest gradient after it."""
        judge = self.judge
        for _ in range(_DESCENTS):
            flips = judge.best
            runner_up = int(judge.space.margins(judge.best_outputs, judge.label).argmin())
            pairs = self.candidates.distinct(np.concatenate([flips, pairs]))
            are_made = np.arange(len(pairs)) < len(flips)
            relaxed = Relaxed(judge, self.candidates, pairs)
            (gains,) = relaxed.gains(are_made.astype(np.float32), np.array([runner_up]))
            steepest = pairs[~are_made][lowest_first(-gains[~are_made])[:_STEEPEST]]
            self._sweep(flips, steepest, runner_up, 0)
            if judge.has_won or np.array_equal(judge.best, flips):
                break

    def _sweep(self, flips: Indices, pairs: Indices, runner_up: int, temperature: float) -> Indices:
        """Each place in turn keeps its flip, is left empty, or takes one of `pairs`."""
        places = np.full((self.budget, 2), NONE)
        places[: len(flips)] = flips
        for place in reversed(range(self.budget)):
            if self.judge.has_won:
                break
            held, places[place] = places[[place]], NONE
            made = places[places[:, 0] != NONE]
            options = self.candidates.distinct(np.concatenate([held[held[:, 0] != NONE], pairs]))
            options = options[self.candidates.may_follow(options, made)]
            options = np.append(options, [[NONE, NONE]], 0)
            margins = self.judge.of_each(options, made)[:, runner_up]
            # Gumbel's trick draws an option with a chance in proportion to exp(−margin / T).
            noise = temperature * margins.std() * self.rng.gumbel(size=len(margins))
            places[place] = options[(margins - noise).argmin()]
        return places[places[:, 0] != NONE]
