"""A ranking in which the stored challenges count beside the protocol's own attacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from robustbench_gnn.core.errors import listed
from robustbench_gnn.core.notes import Note, warning
from robustbench_gnn.records.entries.challenge import Challenge
from robustbench_gnn.records.scores import Scores
from robustbench_gnn.report.analysis.comparison import Comparison, Curve, Curves
from robustbench_gnn.report.table import Number, Table

EXPLAINED = (
    "Best known also counts the challenges, which are further attacks that anyone may send in. "
    "The ranks and the curves follow it, so a model that nobody has challenged may stand too high."
)
_NO_DIFFERENCE = 1e-9


@dataclass(frozen=True, eq=False)
class BestKnown(Comparison):
    """Its `worst` is the best known score, so the ranks, the floor and the curves follow that."""

    challenges: Sequence[Challenge] = ()

    @cached_property
    def standard(self) -> Curves:
        return self.worst_case(self.attacks)

    @cached_property
    def worst(self) -> Curves:
        if not self.challenges:
            return self.standard
        # The clean scores stay the entry's, even if a challenger's processor rounds otherwise.
        added = (self._rows_of(challenge).query("budget > 0") for challenge in self.challenges)
        best = self._curves(Scores(pd.concat([self._finished(self.attacks, ""), *added])).worst())
        return self.standard | {c.model.label: best[c.model.label] for c in self.challenges}

    def tried_on(self, model: str) -> list[str]:
        own = [each for each in self.challenges if each.model.label == model]
        return [*super().tried_on(model), *(f"the challenge {name_of(each)}" for each in own)]

    def alone(self, challenge: Challenge) -> Curve:
        """The challenged model's scores under that attack and no other."""
        return self._curves(Scores(self._rows_of(challenge)).worst())[challenge.model.label]

    def drift(self, challenge: Challenge) -> float:
        """How far the challenge's clean scores are from the entry's, on average over the runs."""
        clean = self.standard[challenge.model.label].runs.loc[0]
        return float((self.alone(challenge).runs.loc[0] - clean).abs().mean())

    def beaten_budgets(self, challenge: Challenge, curves: Curves) -> list[float]:
        """Where its own mean is below that of `curves`, by more than its `drift` explains.

        One lucky run is not enough: a model that is trained on other flips scores differently
        even if they are no stronger.
        """
        gains = curves[challenge.model.label].means - self.alone(challenge).means
        least = self.drift(challenge) + _NO_DIFFERENCE
        return [budget for budget in self.budgets[1:] if gains[budget] > least]

    def warnings_on(self, challenge: Challenge) -> list[Note]:
        subject = f"{name_of(challenge)} against {challenge.model.label}"
        own = (each for each in challenge.caveats if each.label != challenge.model.label)
        found = [warning(each.code, each.text, subject) for each in own]
        if (drift := self.drift(challenge)) > _NO_DIFFERENCE:
            clause = (
                f"met a victim whose clean scores are {100 * drift:.2f} points from the entry's, "
                "as on another processor. Only a larger gain counts as a win"
            )
            found.append(warning("other-victim", clause, subject))
        return found

    def challenges_table(self) -> Table:
        rows = []
        for challenge in self.challenges:
            model, beaten = challenge.model.label, self.beaten_budgets(challenge, self.standard)
            curves = self.alone(challenge), self.standard[model], self.worst[model]
            said = model, name_of(challenge), challenge.credit, listed(self.headings(beaten))
            rows.append([*said, *(Number(100 * curve.attacked.mean()) for curve in curves)])
        return Table(
            f"{self.title}: the challenges, by {self.in_a_sentence()} (%)",
            ["Model", "Attack", "Credit", "Stronger at", "Alone", "Standard", "Best known"],
            rows,
            [
                "Each figure is a mean over the budgets. Alone is that under the challenge only.",
                "Stronger at names the budgets at which it leaves less than the standard attacks.",
            ],
            [note for challenge in self.challenges for note in self.warnings_on(challenge)],
        )

    def _rows_of(self, challenge: Challenge) -> pd.DataFrame:
        rows = challenge.results()
        return rows[(rows["metric"] == self.ranked_by) & rows["budget"].isin(self.budgets)]


def challenged(comparison: Comparison) -> BestKnown | None:
    """Return the comparison if it has any challenge."""
    return comparison if isinstance(comparison, BestKnown) and comparison.challenges else None


def name_of(challenge: Challenge) -> str:
    """A reader should know that nobody saw stored flips being made."""
    attack = challenge.challenger
    return f"{attack.label} (replayed)" if attack.name == "replay" else attack.label
