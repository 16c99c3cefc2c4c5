"""The annealing loop: it cools, and prices the flips so that they stay near the budget."""

import math

import numpy as np

from robustbench_gnn.attacks.annealing.moves import MoveEvaluator, Moves
from robustbench_gnn.attacks.annealing.outputs import VictimOutputs
from robustbench_gnn.attacks.annealing.proposals import Proposer
from robustbench_gnn.attacks.contract import Target
from robustbench_gnn.core.graph import Flips
from robustbench_gnn.kernels.search.moves import Pricing

_TEMPERATURES = 0.055, 0.022  # at the start and at the end
# Beyond this median degree of the scored nodes, the temperature falls in proportion. A flip gains
# so much less there that the usual one would undo the search's work.
_USUAL_DEGREE = 4
_SOFTNESS = 0.8, 0.1  # the same, in typical margins
_PROGRESS_WEIGHTS, _SECOND_WEIGHTS = (0.62, 0.33), (1.0, 0.5)  # the same, of the loss's terms
_FIRST_PRICE = 0.6
_LEAST_STIFFNESS, _STIFFNESS = 0.01, 0.2  # The second is for a whole budget of flips too many.
_PRICE_RATES, _SHORT = (0.8, 0.3), (40, 100)  # It has to adapt faster if the steps are so few.
_MOST_FELT = 10  # The price follows the excess of flips, up to so many.
_SETTLING = 0.85  # From this share of the steps on, no flip is added beyond the budget.
_URGENCY = 20  # A factor on the stiffness if there are too many even so. It doubles with each step.


def anneal(
    target: Target,
    outputs: VictimOutputs,
    evaluator: MoveEvaluator,
    start: Flips,
    budget: int,
    steps: int,
    moves_a_step: int,
    rng: np.random.Generator,
) -> Flips:
    """Return the flips that caused the most errors, of all within the budget that were met."""
    proposer, state = Proposer(target, outputs, rng), evaluator.state(start)
    best, most_errors = start, outputs.errors(state.logits)
    price, stiffness = _FIRST_PRICE, max(_LEAST_STIFFNESS, _STIFFNESS / budget)
    urgency, price_rate = 1.0, float(np.interp(steps, _SHORT, _PRICE_RATES))
    degree = np.median(target.graph.degrees[outputs.objective.nodes])
    warmth = _USUAL_DEGREE / max(degree, _USUAL_DEGREE)
    for step, progress in enumerate(np.linspace(0, 1, steps)):
        ceiling = budget if progress >= _SETTLING else budget + math.ceil(budget / 10)
        pairs = proposer.draw(state, moves_a_step)
        temperature = warmth * _between(*_TEMPERATURES, progress)
        moves = Moves(pairs, rng.exponential(temperature, len(pairs)))
        goal = outputs.goal(_between(*_SOFTNESS, progress))._replace(
            margins=outputs.margins_to_close(state.logits),
            progress_weight=_between(*_PROGRESS_WEIGHTS, progress),
            second_weight=_between(*_SECOND_WEIGHTS, progress),
        )
        urgency = max(_URGENCY, 2 * urgency) if len(state.flips) > ceiling else 1.0
        pricing = Pricing(price, urgency * stiffness, budget, ceiling)
        state, accepted = evaluator.step(state, moves, goal, pricing)
        proposer.learn(accepted)

        excess = len(state.flips) - budget
        price += price_rate * stiffness * min(max(excess, -_MOST_FELT), _MOST_FELT)
        price = max(price, 0.0)
        errors = outputs.errors(state.logits)
        if excess <= 0 and errors >= most_errors:
            best, most_errors = state.flips, errors
        for _ in range(budget * step // steps, budget * (step + 1) // steps):
            target.on_flip()
    return best


def _between(first: float, last: float, progress: float) -> float:
    return first * (last / first) ** progress
