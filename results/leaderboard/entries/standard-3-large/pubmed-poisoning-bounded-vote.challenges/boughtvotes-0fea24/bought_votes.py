"""A poisoning attack on bounded-vote, for graphs on which the defender notices a bad teacher."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from bad_teacher import BadTeacher

from robustbench_gnn import Flips
from robustbench_gnn.attacks import Target
from robustbench_gnn.attacks.exact.matching import flips_for
from robustbench_gnn.attacks.exact.problem import Problem
from robustbench_gnn.certificates.voting import affordable


@dataclass(frozen=True)
class BoughtVotes:
    """Spoil the teacher, retrain, and spend the rest on the votes of the cheapest test nodes.

    More flips against the teacher gain nothing once the defender turns to another. The defaults
    were chosen on a split of Amazon Photo that is not the leaderboard's.

    Args:
        teacher: The most flips against the teacher, as a share of the edges. They never take more
            than half of the budget.
        steps: The steps of gradient ascent that find them.
    """

    teacher: float = 0.02
    steps: int = 30

    threats: ClassVar[tuple[str, ...]] = ("poisoning",)
    scopes: ClassVar[tuple[str, ...]] = ("global",)
    adaptive: ClassVar[bool] = True
    retrains: ClassVar[bool] = True

    def __call__(self, target: Target, budget: int, rng: np.random.Generator) -> Flips:
        graph, clean = target.graph, target.take([], 0)
        if not budget:
            return clean
        most = min(budget // 2, int(self.teacher * graph.num_edges))
        first = BadTeacher(self.steps)(target, most, rng)

        # The clean model guesses the labels better than the poisoned one.
        guesses = target.retrained(clean).logits(clean).argmax(1).numpy()
        labelled = np.append(target.train, target.val)
        nodes = np.setdiff1d(np.arange(graph.num_nodes), labelled)
        form, limits = (
            target.retrained(first).voting_form(),
            replace(target.limits, spared=labelled),
        )
        problem = Problem(form, graph.flipped(first), nodes, guesses[nodes], limits)

        rest, costs = budget - len(first), problem.costs
        plan = {row: int(costs[row].argmin()) for row in affordable(costs.min(1), rest).tolist()}
        second = flips_for(problem, plan, rest)
        return target.take(np.concatenate([first.pairs, second.pairs]), budget)
