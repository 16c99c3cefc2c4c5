"""What an accuracy curve says. Curves are indexed by their budgets, which rise from 0."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.integrate import trapezoid

from robustbench_gnn.core.errors import percent

RAUC_BUDGET = 0.15
_LEAST_NOISE = 0.005  # in accuracy
_CLEAR_LEAD = 0.01
MISLEADS = "So the gradient misleads there, and a stronger attack may exist."
_POINTS = 1501


def rauc(worst: pd.Series, floor: float) -> float:
    """The mean, over budgets to 15% or the curve's end, of the share of the MLP's error avoided.

    It follows Mujkanovic et al. (2022). `worst` is a worst case of `Scores`, so it never rises.
    """
    budgets = np.linspace(0, min(RAUC_BUDGET, worst.index[-1]), _POINTS)
    lead = (np.interp(budgets, worst.index, worst) - floor).clip(min=0)
    return float(trapezoid(lead, dx=1 / (_POINTS - 1)) / (1 - floor)) if floor < 1 else 0.0


def crossing(worst: pd.Series, floor: float) -> float | None:
    """The budget at which the curve first falls to `floor`, on a line between its two points."""
    below = np.flatnonzero(worst <= floor)
    if not len(below):
        return None
    around = worst.iloc[max(0, below[0] - 1) : below[0] + 1]
    return float(np.interp(-floor, -around, around.index))


def masking_signs(
    attacked: pd.DataFrame, random: pd.DataFrame | None, name_of: Callable[[float], str] = percent
) -> list[str]:
    """What suggests that an attack is failing. Both have a column for each independent run."""
    signs = []
    # An attack that leaves nothing right cannot do better, whatever random does.
    if len(attacked) > 1 and attacked.iloc[1:].mean().mean() > _LEAST_NOISE:
        reference = attacked.iloc[0] if random is None else random.iloc[1:].mean()
        if not _beyond_noise(reference - attacked.iloc[1:].mean()):
            signs.append("does no clear harm" if random is None else "does not clearly beat random")
    for place, budget in enumerate(attacked.index[1:], 1):
        lowest = attacked.iloc[:place].mean(axis=1).idxmin()
        if _beyond_noise(attacked.loc[budget] - attacked.loc[lowest]):
            return [*signs, f"does less harm at {name_of(budget)} than at {name_of(lowest)}"]
    return signs


def transfer_signs(attacked: pd.DataFrame, random: pd.DataFrame | None) -> list[str]:
    """What shows that a transferred attack misses. The tables are those of `masking_signs`."""
    if len(attacked) == 1:
        return []
    signs, mean = [], attacked.iloc[1:].mean()
    if _beyond_noise(mean - attacked.iloc[0]):
        signs.append("raises the score")
    if random is not None and _beyond_noise(mean - random.iloc[1:].mean()):
        signs.append("does less harm than random")
    return signs


class Beaten(NamedTuple):
    cheap: str
    gradient: str
    lead: float


def beaten_gradient(
    gradients: Mapping[str, pd.Series], cheap: Mapping[str, pd.Series]
) -> Beaten | None:
    """Find whether a cheap attack leads every gradient attack by over a point beyond the noise.

    Each attack has its mean attacked score in every run, and none if it did not run.
    """

    def strongest(attacks: Mapping[str, pd.Series]) -> str | None:
        means = {label: runs.mean() for label, runs in attacks.items() if len(runs)}
        return min(means, key=means.__getitem__, default=None)

    first, second = strongest(cheap), strongest(gradients)
    if first is None or second is None:
        return None
    leads = gradients[second] - cheap[first]
    return Beaten(first, second, leads.mean()) if _beyond_noise(leads - _CLEAR_LEAD) else None


def _beyond_noise(differences: pd.Series) -> bool:
    """Whether the mean of paired differences is positive by more than two standard errors."""
    error = differences.sem() if len(differences) > 1 else _LEAST_NOISE
    return bool(differences.mean() > max(2 * error, _LEAST_NOISE))
