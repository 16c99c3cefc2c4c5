"""The floor of a comparison, and which models are above it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from robustbench_gnn.core.errors import listed, rounded_percent
from robustbench_gnn.records.run.schema import Model
from robustbench_gnn.report.analysis.comparison import Comparison
from robustbench_gnn.report.robustness import crossing

_ANY_DEFENCE = "unrolled"  # This attack trains the model itself, and needs no surrogate.


@dataclass(frozen=True)
class Floor:
    """One ranking's contenders beside the baseline that they have to beat."""

    comparison: Comparison

    @cached_property
    def model(self) -> Model | None:
        """The model with the best clean mean among those that the threat cannot reach."""
        return self._best(self._unreachable)

    @property
    def mlp(self) -> pd.Series | None:
        """The clean score, in each run, of the best plain MLP, to which RAUC's paper compares."""
        best = self._best([m for m in self._unreachable if (m.name or m.label) == "mlp"])
        return self._clean(best) if best else None

    @cached_property
    def label(self) -> str | None:
        """The label of the floor, if it is ranked. On snapshots that is the best baseline."""
        best = [self.model.label] if self.model else []
        floors = best if self._unreachable else self.comparison.baselines
        return next((model for model in self.means if model in floors), None)

    @cached_property
    def means(self) -> dict[str, float]:
        """Each model's attacked mean in percent, the best first."""
        return {model: 100 * runs.mean() for model, runs in self.comparison.ranking.scores.items()}

    @property
    def contenders(self) -> list[str]:
        return [model for model in self.means if model not in self.comparison.baselines]

    @cached_property
    def break_evens(self) -> dict[str, float | None]:
        """For each contender, the budget at which its mean falls to the floor's.

        It is 0 if the model is no better on the clean graph, and None if it stays above.
        """
        if self.model is None or not self.comparison.is_attacked:
            return {}
        # Rounded, since equal scores may have been summed in another order.
        level, worst = round(self._clean(self.model).mean(), 12), self.comparison.worst
        return {model: crossing(worst[model].means.round(12), level) for model in self.contenders}

    @property
    def ahead(self) -> list[str]:
        """The contenders whose mean is above the floor's, surely or as it is rounded."""
        if self.label is None:
            return []
        level = round(self.means[self.label], 1)
        return [m for m in self.contenders if round(self.means[m], 1) > level or m in self.winners]

    @cached_property
    def winners(self) -> list[str]:
        """The contenders that a paired test puts above the floor, with Holm's correction."""
        return self.comparison.ranking.surely_above(self.label, self.contenders)

    @property
    def is_judged(self) -> bool:
        return self.label is not None and bool(self.contenders)

    @property
    def is_guess(self) -> bool:
        return self.is_judged and self.comparison.dataset.summary.get("features") == 0

    @property
    def not_copied(self) -> list[str]:
        """The models whose defence the adaptive poisoning attacks leave out."""
        comparison = self.comparison
        if not (comparison.threat.poisons and comparison.adaptive_attacks):
            return []
        knowing = {a.label for a in comparison.run.attacks if a.adaptive and a.name == _ANY_DEFENCE}
        uncopied = (m.label for m in comparison.models if not m.about.copied_by_surrogate)
        return [model for model in uncopied if knowing.isdisjoint(comparison.attacks_on(model))]

    def findings(self) -> Iterator[str]:
        """Say up to which budget each contender stays above the floor."""
        comparison, points = self.comparison, self.break_evens
        if self.model is None or not points:
            return
        label, level = self.model.label, 100 * self._clean(self.model).mean()
        reads = "reads no edge at test time" if self.model.distilled else "uses no edges"
        metric, top = comparison.in_a_sentence(), comparison.budgets[-1]
        yield f"The floor is {label}, which {reads} and has {level:.1f}% {metric}."
        above = [model for model in points if points[model] is None]
        surely = comparison.ranking_at(top).surely_above(label, points)
        where = f"above the floor at {comparison.name_of(top)}"
        if sure := [model for model in above if model in surely]:
            yield f"Still {where}: {listed(sure)}."
        if unsure := [model for model in above if model not in surely]:
            yield f"Not surely {where}, despite a higher mean: {listed(unsure)}."
        if falling := sorted(((at, model) for model, at in points.items() if at), reverse=True):
            amount = "{:.1f} flips".format if comparison.counts_flips else rounded_percent
            budgets = listed(f"{amount(point)} for {model}" for point, model in falling)
            yield f"Reading the graph pays up to a budget of about {budgets}."
        if below := [model for model in points if points[model] == 0]:
            yield f"No better than the floor even without an attack: {listed(below)}."

    def sentence(self) -> str:
        """Say which contenders are above the floor on average over the budgets."""
        said = [self._verdict()]
        if self.is_guess:
            said.append("The graph has no features, so that floor can only guess.")
        if doubtful := [model for model in self.ahead if model in self.not_copied]:
            said.append(f"No standard attack copies the defence of {listed(doubtful)}.")
        return " ".join(said)

    def _verdict(self) -> str:
        if self.label is None or not self.contenders:
            return "It lacks a floor or a model to set beside it."
        best = self.contenders[0]
        floor, score = f"the floor of {self.means[self.label]:.1f}% ({self.label})", self._at(best)
        if not self.ahead:
            return f"No model's mean is above {floor}. The best graph model is {score}."
        if not self.comparison.ranking.has_splits:
            return f"On one split, {self._subject(self.ahead)} above {floor}."
        if self.winners:
            return f"{self._subject(self.winners)} surely above {floor}."
        return f"No model is surely above {floor}. The best graph model is {score}."

    def _at(self, model: str) -> str:
        return f"{model} at {self.means[model]:.1f}%"

    def _subject(self, models: list[str]) -> str:
        return f"{listed(map(self._at, models))} {'is' if len(models) == 1 else 'are'}"

    @property
    def _unreachable(self) -> list[Model]:
        """The models that may be the floor. A distilled one must not see the scored nodes."""
        comparison, aim = self.comparison, self.comparison.targeting
        if comparison.dataset.track != "node" or (aim and aim.depends_on_victim):
            return []
        fair = comparison.threat.hides_scored
        return [m for m in comparison.models if m.baseline and (fair or not m.distilled)]

    def _best(self, models: list[Model]) -> Model | None:
        scored = [model for model in models if len(self._clean(model))]
        return max(scored, key=lambda model: self._clean(model).mean(), default=None)

    def _clean(self, model: Model) -> pd.Series:
        return self.comparison.worst[model.label].runs.iloc[0].dropna()
