"""The attack: where the search starts, which evaluator it gets, and how long it runs."""

import math
from contextlib import suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from robustbench_gnn.attacks.annealing.moves import (
    QUERIES,
    LocalEvaluator,
    QueryEvaluator,
    Screening,
)
from robustbench_gnn.attacks.annealing.outputs import VictimOutputs
from robustbench_gnn.attacks.annealing.schedule import anneal
from robustbench_gnn.attacks.contract import Effort, Target
from robustbench_gnn.attacks.gradient_free import GradientFree
from robustbench_gnn.attacks.objective import Objective
from robustbench_gnn.attacks.one_node.annealing import anneal_one_node, annealing_cost
from robustbench_gnn.attacks.prbcd import PRBCD
from robustbench_gnn.core.graph import Flips, Graph
from robustbench_gnn.traits import Cost

# A search's size is its budget plus a share of the edges: a small budget in a large graph has many
# pairs to choose from. Beyond the full size, steps grow wider and no more numerous.
_EDGES_A_FLIP, _FULL_SIZE = 20, 1000
_EXACT_STEPS, _QUERY_STEPS, _LEAST_STEPS = 300, 1000, 4
_EXACT_MOVES_A_FLIP = 5  # in a step
_NODES_A_MOVE = 8  # in a query
_LEAST_STAKE = 0.25
_SECONDS_A_MOVE = 3e-6  # to draw it and to credit it
_BYTES_A_MOVE = 1000
_TOLERANCE = 1e-3  # between a local form's logits and the real ones, as a share of a node's largest


@dataclass(frozen=True)
class Annealing:
    """Improve the best flips of `prbcd` and `gradient-free` by annealing on the real model.

    It adds, moves and undoes flips, and needs nothing of the victim but its logits. Two-layer GCNs,
    medians and trimmed means are searched faster, by recomputing only what each move reaches.
    Against one node it searches that node's neighbourhood, and tries every single direct flip.

    Args:
        effort: A factor on the number of moves that are tried, and so on the time.
    """

    description = "simulated annealing on the model's outputs"

    effort: Effort = 1.0
    adaptive: ClassVar[bool] = True
    knows_directions: ClassVar[bool] = True

    def estimate_cost(self, graph: Graph, train: int, budget: int) -> Cost:
        """Estimate the search by queries. That on a local form is faster on a sparse graph."""
        size = _size(graph, budget)
        steps, moves = self._steps(_QUERY_STEPS, size), _query_moves(graph)
        start = _prbcd(size).estimate_cost(graph, train, budget)
        passes = start.passes + 5000 * budget / max(1, graph.num_edges) + steps * (QUERIES + 2)
        memory = max(start.memory, _BYTES_A_MOVE * max(moves, _EXACT_MOVES_A_FLIP * size))
        way_out = "Lower the budget, or the effort of {name}."
        return Cost(_SECONDS_A_MOVE * steps * moves, passes, memory, way_out)

    def estimate_node_cost(self, budget: int) -> Cost:
        return annealing_cost(budget, self.effort)

    def __call__(self, target: Target, budget: int, rng: np.random.Generator) -> Flips:
        objective, graph = target.objective, target.graph
        assert objective is not None
        if not budget:
            return target.take([], 0)
        if target.node is not None:
            return anneal_one_node(target, budget, self.effort, rng)
        size = _size(graph, budget)
        start = _start(target, budget, size, rng)
        outputs = VictimOutputs(objective, start)

        found = None
        if exact := _local_evaluator(target, outputs, start):
            steps, moves = self._steps(_EXACT_STEPS, size), _EXACT_MOVES_A_FLIP * size
            found = anneal(target, outputs, exact, start, budget, steps, moves, rng)
            if not _agrees(exact, objective, found):
                found = None
        if found is None:
            screening = Screening(objective.screening) if objective.screening else None
            evaluator = QueryEvaluator(outputs.logits, graph, screening)
            steps = self._steps(_QUERY_STEPS * _stake(outputs, start), size)
            moves = _query_moves(graph)
            found = anneal(target, outputs, evaluator, start, budget, steps, moves, rng)
        return max(found, start, key=objective.loss)

    def _steps(self, at_full_size: float, size: int) -> int:
        share = min(1, size / _FULL_SIZE)
        return max(_LEAST_STEPS, math.ceil(self.effort * share * at_full_size))


def _size(graph: Graph, budget: int) -> int:
    return budget + graph.num_edges // _EDGES_A_FLIP


def _stake(outputs: VictimOutputs, start: Flips) -> float:
    """Return a factor on the steps, which is 1 if the start leaves half the scored nodes right."""
    right = 1 - outputs.errors(outputs.logits(start)) / len(outputs.objective.nodes)
    return max(2 * right, _LEAST_STAKE)


def _query_moves(graph: Graph) -> int:
    return QUERIES * math.ceil(graph.num_nodes / _NODES_A_MOVE)


def _prbcd(size: int) -> PRBCD:
    """Return the PR-BCD that makes the start: the default, or a shorter one for a tiny search."""
    if size >= _FULL_SIZE // 10:
        return PRBCD()
    return PRBCD(block=50 * size, steps=max(_LEAST_STEPS, size // 2))


def _start(target: Target, budget: int, size: int, rng: np.random.Generator) -> Flips:
    """Return the better flips of `gradient-free` and `prbcd`, as each makes them on its own."""
    target = replace(target, on_flip=lambda: None)
    assert target.objective is not None
    found = [GradientFree()(target, budget, deepcopy(rng))]
    if target.objective.relaxed_logits:
        with suppress(FloatingPointError):  # A gradient that breaks down is as good as none.
            found.append(_prbcd(size)(target, budget, deepcopy(rng)))
    return max(found, key=target.objective.loss)


def _local_evaluator(target: Target, outputs: VictimOutputs, start: Flips) -> LocalEvaluator | None:
    """Return the fast evaluator, if the victim offers a local form that gives its real logits."""
    objective, graph = outputs.objective, target.graph
    form = objective.local_form() if objective.local_form else None
    if form is None or not form.fits(*outputs.clean.shape):
        return None
    evaluator = LocalEvaluator(form, graph, target.limits.caps(graph))
    if all(_agrees(evaluator, objective, flips) for flips in (start.first(0), start)):
        return evaluator
    return None


def _agrees(evaluator: LocalEvaluator, objective: Objective, flips: Flips) -> bool:
    real, own = objective.logits(flips).numpy(), evaluator.state(flips).logits
    sizes = np.abs(real).max(axis=1, keepdims=True)
    return bool((np.abs(own - real) <= _TOLERANCE * (sizes + np.median(sizes))).all())
