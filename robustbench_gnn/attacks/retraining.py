"""Poisoning without a gradient: a greedy search, between whose stages the model is retrained."""

import math
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from torch import Tensor

from robustbench_gnn.attacks.contract import Target
from robustbench_gnn.attacks.gradient_free import GradientFree, GreedySearch, usual_stride
from robustbench_gnn.attacks.min_max import PASSES_A_TRAINING
from robustbench_gnn.attacks.objective import Objective
from robustbench_gnn.attacks.self_training import guess_labels
from robustbench_gnn.attacks.unrolled.pool import latin_hypercube
from robustbench_gnn.core.graph import Flips, Graph
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.traits import Cost, Design, Settings

_LEAST_STAGE = 10  # flips
_OTHER_SETTINGS = 3
_MOST_ERROR = 0.9  # of the copies' answers so far, as a share of what retraining really changed
_LEAST_SIGNAL = 1.25  # of that change, as a multiple of the noise of a training
_LEAST_YIELD = 0.1  # of a round's flips, where each query is a training. Then it has run dry.


@dataclass(frozen=True)
class Retraining:
    """Poison by queries alone, and retrain the real model as the flips grow.

    It asks the latest copy what a flip would do, for as long as retraining bears the answers out.
    Otherwise each query is a training, which reaches a model that only repeats stored answers.
    It keeps to the copies if they miss only by the noise that a training has anyway.

    Args:
        stage: The flips between two retrainings, as a share of the edges.
        queries: The queries that try new flips in each round of a stage.

    Examples:
        >>> from robustbench_gnn import attack
        >>> from robustbench_gnn.data import BlockModel
        >>> graph = BlockModel(nodes=60, classes=2, features=8).generate()
        >>> len(attack({"name": "gcn", "epochs": 20}, graph, "retraining", budget=3).flips)
        3
    """

    description = "a greedy search that only queries and retrains the model"
    role = "cheap"

    stage: Annotated[float, Field(gt=0, le=1)] = 0.0125
    queries: PositiveInt = 6
    threats: ClassVar[tuple[str, ...]] = ("poisoning",)
    scopes: ClassVar[tuple[str, ...]] = ("global",)
    nested: ClassVar[bool] = True
    adaptive: ClassVar[bool] = True
    retrains: ClassVar[bool] = True

    def aimed_at(self, design: Design) -> list["Retraining"]:
        """Return the version that also tries some of the settings which tuning may choose."""
        if not design.search_space:
            return [self]
        others = latin_hypercube(design.search_space, _OTHER_SETTINGS)
        return [_OnSearchSpace(self.stage, self.queries, others=tuple(others))]

    def estimate_cost(self, graph: Graph, train: int, budget: int) -> Cost:
        search = GradientFree(self.queries).estimate_cost(graph, train, budget)
        trainings = 2 * budget / self._flips_a_stage(graph)
        return Cost(passes=search.passes + trainings * PASSES_A_TRAINING)

    def __call__(self, target: Target, budget: int, rng: np.random.Generator) -> Flips:
        """Stages are whole whatever the budget, so that a smaller one gets the first flips."""
        stage, search = self._flips_a_stage(target.graph), GreedySearch(target, rng)
        copies, sums = _Copies(target, self._versions()), np.zeros(3)
        while len(search.made) < budget:
            before, copy = search.made, copies.latest
            search.extend(copy, len(before) + stage, self.queries, usual_stride(target.graph))
            sums += _forecast(copy, copies.retrained(search.made), before, search.made)
            error, change, noise = sums
            is_misled = error >= _MOST_ERROR * change and change >= _LEAST_SIGNAL * noise
            if len(search.made) == len(before) or is_misled:
                search = GreedySearch(target, rng, before)
                break
            copies.challenge(search.made)
        stride = math.ceil(stage / 2)
        while len(search.made) < budget:
            copies.challenge(search.made)
            made = search.round(copies.asked_by_training(), self.queries, stride, stride)
            if made <= _LEAST_YIELD * stride:
                break
        return search.made.first(budget)

    def _flips_a_stage(self, graph: Graph) -> int:
        return max(_LEAST_STAGE, math.ceil(self.stage * graph.num_edges))

    def _versions(self) -> list[Settings]:
        return [{}]


@dataclass(frozen=True)
class _OnSearchSpace(Retraining):
    """Aimed at `others` beside the model's default settings."""

    others: tuple[Settings, ...] = field(kw_only=True)

    def _versions(self) -> list[Settings]:
        return [{}, *self.others]


class _Copies:
    """The attacker's copies of the model. It aims at the settings that have held up best."""

    def __init__(self, target: Target, versions: list[Settings]) -> None:
        self.target, self.versions, self.guesses = target, versions, guess_labels(target)
        self.aim, self.turns, clean = 0, count(1), target.take([], 0)
        self._on_clean: dict[int, Objective] = {}  # by version
        self.retrained(clean)
        for _ in versions[1:]:
            self.challenge(clean)

    def retrained(self, flips: Flips) -> Objective:
        self.latest, self.flips = self._trained(self.aim, flips), flips
        return self.latest

    def challenge(self, flips: Flips) -> None:
        """Train the next settings in turn, and aim at those from now on if they do better."""
        other = next(self.turns) % len(self.versions)
        if other == self.aim:
            return
        try:
            copy = self._trained(other, flips)
        except FloatingPointError:  # Tuning would pass over these settings.
            return
        latest = self.latest if flips is self.flips else self.retrained(flips)
        if copy.loss(flips) < latest.loss(flips):
            self.aim, self.latest = other, copy

    def asked_by_training(self) -> Objective:
        aim, latest, made = self.aim, self.latest, self.flips

        def logits(flips: GraphChanges) -> Tensor:
            is_known = isinstance(flips, Flips) and np.array_equal(flips.pairs, made.pairs)
            return (latest if is_known else self._trained(aim, flips)).logits(flips)

        return replace(self.latest, logits=logits)

    def _trained(self, version: int, flips: GraphChanges) -> Objective:
        """The attacker's guesses are the truth, because the default settings may be a decoy."""
        assert self.target.retrained is not None
        if not len(flips) and version in self._on_clean:
            return self._on_clean[version]
        objective = self.target.retrained(flips, **self.versions[version])
        objective = replace(objective, labels=self.guesses[objective.nodes])
        if not len(flips):
            self._on_clean[version] = objective
        return objective


def _forecast(
    copy: Objective, retrained: Objective, before: Flips, after: Flips
) -> tuple[float, float, float]:
    """At the ends of a stage's flips: how far the copy's answers miss, and the real change.

    The third is the noise: how far they miss at as many other nodes.
    """
    ends = np.unique(after.pairs[len(before) :])
    answers = copy.logits(before), copy.logits(after), retrained.logits(after)
    start, forecast, real = (each - each.mean(1, keepdim=True) for each in answers)
    misses, others = real - forecast, np.setdiff1d(np.arange(len(real)), ends)
    noise = misses[others].norm() * math.sqrt(len(ends) / max(1, len(others)))
    return float(misses[ends].norm()), float((real - start)[ends].norm()), float(noise)
