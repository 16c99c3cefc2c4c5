"""Ranking attacks by their harm, each against those that had the same limits and victims."""

import math
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

import pandas as pd

from robustbench_gnn.core.errors import listed
from robustbench_gnn.records.history.identity import attack_tables, targets_digest
from robustbench_gnn.records.metrics import direction
from robustbench_gnn.records.run.schema import Attack
from robustbench_gnn.report.analysis.comparison import Comparison, Curve
from robustbench_gnn.report.analysis.doubts import reachable_models
from robustbench_gnn.report.analysis.ranking import Ranking


def harm_of(curve: Curve, metric: str) -> pd.Series:
    """Each run's loss in this metric, on average over the budgets above 0. Higher is worse."""
    return (direction(metric) * (curve.runs.iloc[0] - curve.attacked)).dropna()


@dataclass(frozen=True, eq=False)
class AttackRanking:
    """Attacks that share their threat, limits and budgets, and finished on each of the `models`.

    Every figure is a mean over these models. One that the record lacks is NaN.
    """

    comparison: Comparison
    attacks: list[Attack]
    models: list[str]
    title: str
    unfinished: list[Attack]  # that have the same limits, and lack a score on some of the models

    @cached_property
    def harms(self) -> Ranking:
        """All the attacks by their harm. The ensembles are among them, for paired tests."""
        comparison = self.comparison

        def harm(attack: str) -> pd.Series:
            curves = comparison.by_attack[attack]
            on_each = [harm_of(curves[model], comparison.ranked_by) for model in self.models]
            return pd.concat(on_each, axis=1).mean(axis=1)

        return comparison.ranked({attack.label: harm(attack.label) for attack in self.attacks})

    @cached_property
    def ranking(self) -> Ranking:
        """The single attacks. An ensemble takes its members' worst, so it cannot lose to them."""
        singles = (attack.label for attack in self.attacks if not attack.members)
        return self.comparison.ranked({label: self.harms.scores[label] for label in singles})

    def rivals_of(self, label: str) -> list[str]:
        """The attacks to test this one against. None of them holds it, nor is held by it."""
        parts = {attack.label: {*(attack.members or [attack.label])} for attack in self.attacks}
        if (own := parts.get(label)) is None:
            return []
        return [
            each for each in self.harms.scores if not (own <= parts[each] or own >= parts[each])
        ]

    def flips(self, attack: Attack) -> float:
        """The flips that it spent, on average over the budgets above 0."""
        comparison, rows = self.comparison, self.comparison.rows
        own = rows[(rows["attack"] == attack.label) & (rows["metric"] == comparison.ranked_by)]
        is_counted = own["model"].isin(self.models) & own["budget"].isin(comparison.budgets[1:])
        return float(own.loc[is_counted, "flips"].mean())

    def shift(self, attack: Attack, field: str) -> float:
        """Average the `degree_shift` or the `similarity_shift` over the budgets above 0."""
        shifts = [
            shift
            for each in self.comparison.run.spending
            if each.attack == attack.label and each.model in self.models
            if each.budget in self.comparison.budgets
            for shift in getattr(each, field) * each.runs
        ]
        return fmean(shifts) if shifts else math.nan

    def seconds(self, attack: Attack) -> float:
        """The time for one model and one split. An ensemble has that of all its members."""
        return fmean(
            sum(
                self._seconds(part, model)
                for part in attack.members or [attack.label]
                if part in self.comparison.attacks_on(model)
            )
            for model in self.models
        )

    def _seconds(self, attack: str, model: str) -> float:
        comparison, aim = self.comparison, self.comparison.targeting
        run = comparison.run
        times = {
            each.model: each.for_one(run.splits) for each in run.times if each.attack == attack
        }
        if model in times or not (aim and aim.depends_on_victim):
            return times.get(model, times.get("", math.nan))
        # Each model has its own targets, so even a transferred attack ran once for each.
        learned = set(comparison.labels) - set(comparison.baselines)
        return times.get("", math.nan) / sum(attack in comparison.attacks_on(m) for m in learned)


def rank_attacks(comparison: Comparison) -> list[AttackRanking]:
    """Rank a comparison's attacks, apart for each set of limits and each set of victims.

    No attack gains by lacking a score on a model that is hard to harm. It is left out of the
    ranking on all the models, and gets another on its own models, where its rivals stand again.
    """
    if not comparison.is_attacked:
        return []
    rankings, models = list[AttackRanking](), reachable_models(comparison)
    finished = {
        attack: frozenset(model for model in models if curves[model].is_complete)
        for attack, curves in comparison.by_attack.items()
    }
    for limits, alike in _by_limits(comparison):
        sets = [finished[attack.label] for attack in alike if finished[attack.label]]
        if not sets:
            continue
        common = frozenset.intersection(*sets)
        widest_first = sorted(filter(None, dict.fromkeys([*sets, common])), key=len, reverse=True)
        for victims in widest_first:
            ranked = [attack for attack in alike if victims <= finished[attack.label]]
            others = [each for each in alike if each not in ranked and victims == widest_first[0]]
            own = [model for model in models if model in victims]
            title = ", ".join(filter(None, [comparison.title, limits, _on(own, models)]))
            rankings.append(AttackRanking(comparison, ranked, own, title, others))
    return rankings


def _on(some: list[str], models: list[str]) -> str:
    """Say which of the models these are, in the shorter way."""
    if not (others := [model for model in models if model not in some]):
        return ""
    return f"without {listed(others)}" if len(others) < len(some) else f"only on {listed(some)}"


def _by_limits(comparison: Comparison) -> Iterator[tuple[str, list[Attack]]]:
    """Group the attacks by their limits, and name what sets each group apart."""
    rules, attacks = comparison.rules, comparison.run.attacks
    tables = attack_tables(tomllib.loads(comparison.run.config), rules.threat, rules.scope)

    def limits_of(attack: Attack) -> tuple[str, int | None, str]:
        """The record only counts the controlled nodes. Unknown ones count as the attack's own."""
        of_members = {limits_of(each) for each in attacks if each.label in attack.members}
        if len(of_members) == 1:
            return of_members.pop()
        nodes = tables.get(comparison.style.label(attack.label), {}).get("controlled")
        digest = targets_digest(nodes or [attack.label]) if "controlled" in attack.limited else ""
        return attack.limits, attack.size, digest

    groups = defaultdict(list)
    for attack in comparison.made:
        groups[limits_of(attack)].append(attack)
    node_sets = list(dict.fromkeys(digest for *_, digest in groups if digest))
    for (limits, size, digest), alike in groups.items():
        which = f"controlled set {node_sets.index(digest) + 1}" if digest and node_sets[1:] else ""
        yield ", ".join(filter(None, [limits, f"size={size}" if size else "", which])), alike
