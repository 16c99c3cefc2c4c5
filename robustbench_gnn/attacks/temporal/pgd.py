"""Projected gradient ascent on a window's relaxed flips."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from robustbench_gnn.attacks.projection import largest, project
from robustbench_gnn.attacks.temporal.candidates import NodePool, flips_among
from robustbench_gnn.attacks.temporal.contract import TemporalAttack, Window
from robustbench_gnn.attacks.temporal.objective import WindowObjective
from robustbench_gnn.attacks.temporal.ranking import Scale, as_logits, as_ranks
from robustbench_gnn.core.graph import Floats, Indices
from robustbench_gnn.traits import Cost

_SUPPORT = 4  # relaxed flips for each one in the budget: a haze over all pairs would round badly
_JITTER = 0.1  # parts the many pairs with equal gradients, which would else rise together
_CHECK_EVERY = 3  # steps
_POOLED = 4  # ordered pairs of the pool, at least, for each flip of the budget
_SCALES = as_logits, as_ranks  # that are tried after the scores' own


@dataclass(frozen=True)
class TemporalPGD(TemporalAttack):
    """Follow the victim's own gradient, through its input rows and its Laplacians.

    The relaxed flips are rounded every few steps, and the rounding that hurts most is returned.
    So that no model gains by the scale of its scores, their logits and their ranks are tried too,
    and so are the flips made against `decay`. A victim whose training has left it no gradient at
    all meets `temporal-gradient-free` in place of the searches, and the run's notes say so.

    A call returns rows of (snapshot, source, target).

    Args:
        steps: The gradient steps of each search.
        lr: About how far the leading flips move in the first step. Later steps are shorter.
        pool: On more than twice this many nodes, a step considers the window's own pairs and all
            pairs among this many, or more for a large budget. A model that takes matrices meets
            all pairs at once.
        cap: If given, a snapshot's flips are at most this share of the pairs that changed since the
            snapshot before.
    """

    description = "projected gradient descent on a smoothed average precision"

    steps: PositiveInt = 20
    lr: PositiveFloat = 1.0
    pool: Annotated[int, Field(ge=4, le=1000)] = 100
    nested: ClassVar[bool] = False
    adaptive: ClassVar[bool] = True
    needs_gradient: ClassVar[bool] = True

    def estimate_cost(self) -> Cost:
        """For one window."""
        return Cost(passes=9 * self.steps)

    def __call__(self, window: Window, budget: int, rng: np.random.Generator) -> Indices:
        objective = window.objective
        assert objective is not None
        if not objective.has_gradient:  # A run has refused such a class, but training can end so.
            from robustbench_gnn.attacks.temporal.gradient_free import TemporalGradientFree

            return TemporalGradientFree()(window, budget, rng)
        found = [self._search(window, objective, None, budget, rng)]
        # With generators of their own, every victim meets the same flips from the baseline.
        for_scales, for_baseline = rng.spawn(2)
        found += [self._search(window, objective, each, budget, for_scales) for each in _SCALES]
        found.append(self.against_baseline(window, budget, for_baseline))
        return window.snapshots.links_of(max(found, key=objective.loss))

    def against_baseline(self, window: Window, budget: int, rng: np.random.Generator) -> Indices:
        assert window.baseline is not None
        return self._search(window, window.baseline, None, budget, rng)

    def _search(
        self,
        window: Window,
        objective: WindowObjective,
        scale: Scale | None,
        budget: int,
        rng: np.random.Generator,
    ) -> Indices:
        """The keys of the best flips found, along the gradient of the scores on `scale`."""
        snapshots, nodes = window.snapshots, window.snapshots.num_nodes
        keys, amounts = np.empty(0, np.int64), np.empty(0, np.float32)
        if not budget:
            return keys
        best, best_keys = objective.loss(keys), keys

        def judge(keys: Indices) -> float:
            nonlocal best, best_keys
            rounded = snapshots.keys_of(window.take(keys.tolist(), budget))
            loss = objective.loss(rounded)
            if loss > best:
                best, best_keys = loss, rounded
            return loss

        pool, size = None, max(self.pool, math.isqrt(_POOLED * budget))
        if nodes <= 2 * size or objective.has_dense_gradient:
            relaxed = objective.relaxed(flips_among(snapshots, np.arange(nodes)), rng)
        else:
            pool = NodePool(snapshots, objective.target, size, rng)
        for step in range(self.steps):
            if pool:
                relaxed = objective.relaxed(pool.candidates(keys[amounts > 0]), rng)
            candidates = relaxed.candidates
            starts = np.searchsorted(candidates, np.arange(snapshots.count + 1) * nodes**2)
            before = np.zeros(len(candidates), np.float32)
            before[np.searchsorted(candidates, keys[amounts > 0])] = amounts[amounts > 0]
            gains = relaxed.gains(before, scale)
            # A recurrent victim's gradient may explode towards old snapshots that barely matter.
            options = gains, _levelled(gains, starts)
            if not step:
                losses = [judge(candidates[largest(g, _SUPPORT * budget)]) for g in options]
            gains = options[np.argmax(losses)]
            if pool:
                gains *= 1 + _JITTER * rng.random(len(gains), np.float32)
                pool.learn(candidates[largest(gains, size**2 // 8)])
            else:  # A pair's jitter goes by its key.
                gains *= (
                    1 + _JITTER * rng.random(snapshots.count * nodes**2, np.float32)[candidates]
                )
            leading = largest(gains, budget)
            if not len(leading):
                break
            # At first the leading flips move by about `lr`, whatever the scale of the loss.
            moved = before + gains * np.float32(self.lr / np.sqrt(step + 1) / gains[leading].mean())
            places, amounts = _within_limits(moved, starts, window.caps, budget)
            keys = candidates[places]
            if (self.steps - 1 - step) % _CHECK_EVERY == 0:
                judge(keys)
        return best_keys


def _levelled(gains: Floats, starts: Indices) -> Floats:
    """Scale the gains so that every snapshot has the same largest one."""
    rows = np.split(gains, starts[1:-1])
    return np.concatenate([row / (np.abs(row).max(initial=0) or 1) for row in rows])


def _within_limits(
    moved: Floats, starts: Indices, caps: Indices, budget: int
) -> tuple[Indices, Floats]:
    """Project onto each snapshot's cap and the budget. Gives places and amounts, largest first."""
    if (caps >= budget).all():
        places = largest(moved, _SUPPORT * budget)
        upper = np.ones(len(places), np.float32)
    else:
        rows = np.split(moved, starts[1:-1])
        kept = [starts[t] + largest(rows[t], _SUPPORT * cap) for t, cap in enumerate(caps)]
        places = np.concatenate(kept)
        upper = np.concatenate([project(moved[kept[t]], cap) for t, cap in enumerate(caps)])
    amounts = project(moved[places], budget, upper)
    order = np.lexsort((-moved[places], -amounts))
    return places[order], amounts[order]
