"""One dataset under one threat and one set of targets: the unit that is plotted and ranked."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial

import pandas as pd

from robustbench_gnn.core.errors import counted, listed, percent
from robustbench_gnn.core.perturbation import Kind
from robustbench_gnn.records.metrics import CERTIFIED_ACCURACY, TARGET_ACCURACY, metrics_of
from robustbench_gnn.records.run.schema import Attack, Caveat, Dataset, Manifest, Model
from robustbench_gnn.records.scores import Scores, ranking_metric
from robustbench_gnn.report.analysis.ranking import Ranking, resolution_of
from robustbench_gnn.report.style import Style
from robustbench_gnn.threats import THREATS
from robustbench_gnn.threats.model import ThreatModel
from robustbench_gnn.threats.scope import GLOBAL, Targeting

BUDGET_OF = {"node": "edges", "targeted": "each target's degree", "temporal": "input links"}


@dataclass(frozen=True, eq=False)
class Curve:
    """One model's scores, with a row for each budget and a column for each independent run.

    A budget that lacks a run has no scores at all, since a mean of the survivors would flatter.
    """

    runs: pd.DataFrame

    @cached_property
    def means(self) -> pd.Series:
        return self.runs.mean(axis=1)

    @property
    def has_scores(self) -> bool:
        return bool(self.means.notna().any())

    @cached_property
    def is_complete(self) -> bool:
        return bool(self.means.notna().all())

    @cached_property
    def attacked(self) -> pd.Series:
        """Each run's mean over the budgets above 0. It is empty if the curve is incomplete."""
        means = self.runs.tail(max(1, len(self.runs) - 1)).mean()
        return means if self.is_complete else means.head(0)


Curves = dict[str, Curve]  # by model


@dataclass(frozen=True, eq=False)
class Comparison:
    """A `metric` that a method does not get is the one by which the models are ranked."""

    run: Manifest  # only the part that is about this dataset and these attacks
    rows: pd.DataFrame  # of results.csv
    stem: str  # for file names
    targets: pd.DataFrame | None = None  # the rows of targets.csv, which a leaderboard lacks
    aim: str = ""  # names the targets and the kind of perturbation in a title
    one_split_ties_all: bool = False  # or else it orders the models by their means
    style: Style = Style()

    # What was run.

    @property
    def dataset(self) -> Dataset:
        return self.run.datasets[0]

    @property
    def rules(self) -> Attack:
        """The first attack. Its threat, scope and kind of perturbation are those of all."""
        return self.run.attacks[0]

    @property
    def threat(self) -> type[ThreatModel]:
        return THREATS[self.rules.threat]

    @property
    def targeting(self) -> Targeting | None:
        """The targets' budgets and rule, if each target is attacked on its own."""
        return None if self.rules.scope == GLOBAL else self.run.targeted

    @property
    def has_targets(self) -> bool:
        return all(attack.targets for attack in self.run.attacks)

    @cached_property
    def made(self) -> list[Attack]:
        """The attacks that ran. One that was skipped on every model stands only in the notes."""
        skipped = {(skip.attack, skip.model) for skip in self.run.skips}
        return [
            attack
            for attack in self.run.attacks
            if any((attack.label, model.label) not in skipped for model in self.run.models)
        ]

    @property
    def attacks(self) -> list[str]:
        return [attack.label for attack in self.made]

    @property
    def single_attacks(self) -> list[str]:
        return [attack.label for attack in self.made if not attack.members]

    @property
    def adaptive_attacks(self) -> list[str]:
        return [attack.label for attack in self.made if attack.adaptive]

    @property
    def transferred_attacks(self) -> list[str]:
        return [label for label in self.single_attacks if label not in self.adaptive_attacks]

    def attacks_on(self, model: str) -> list[str]:
        skipped = {skip.attack for skip in self.run.skips if skip.model == model}
        return [attack for attack in self.attacks if attack not in skipped]

    def tried_on(self, model: str) -> list[str]:
        """Name all that its `worst` is the worst of."""
        return [attack for attack in self.single_attacks if attack in self.attacks_on(model)]

    @cached_property
    def models(self) -> list[Model]:
        return [model for model in self.run.models if self.attacks_on(model.label)]

    @property
    def labels(self) -> list[str]:
        return [model.label for model in self.models]

    @property
    def baselines(self) -> list[str]:
        """Poisoning reaches a distilled model, so there it is a contender like any other."""
        poisons = self.threat.poisons
        return [m.label for m in self.models if m.baseline and not (m.distilled and poisons)]

    @property
    def caveats(self) -> list[Caveat]:
        return [each for each in self.run.caveats if each.label in {*self.attacks, *self.labels}]

    @cached_property
    def idle_budgets(self) -> list[float]:
        """The budgets above 0 that buy no flip. Their scores are clean, and would flatter."""
        if self.targeting:
            return []
        allowed = {spending.budget: spending.allowed for spending in self.run.spending}
        most = partial(self.dataset.most_flips, self.rules.threat)
        return [rate for rate in self.run.budgets[1:] if allowed.get(rate, most(rate)) == 0]

    @cached_property
    def budgets(self) -> list[float]:
        return [r for r in self.run.budgets_of(self.rules.scope) if r not in self.idle_budgets]

    @property
    def is_attacked(self) -> bool:
        return len(self.budgets) > 1

    # What it found.

    @cached_property
    def ranked_by(self) -> str:
        measured = {TARGET_ACCURACY} if self.rows.empty else set(self.rows["metric"])
        return ranking_metric(self.rules.results_track, measured, self.has_targets)

    @cached_property
    def metrics(self) -> dict[str, str]:
        """The track's metrics and their names, less those that the data leaves undefined."""
        defined = {self.ranked_by, *self.rows["metric"].unique()}
        every = metrics_of(self.rules.results_track)
        return {key: each.title for key, each in every.items() if key in defined}

    @cached_property
    def certified_models(self) -> list[Model]:
        labels = set(self._finished(self.attacks, CERTIFIED_ACCURACY)["model"])
        return [model for model in self.models if model.label in labels]

    @cached_property
    def certified_means(self) -> dict[str, float]:
        """The proven accuracy of each model that has one, on average over the budgets above 0."""
        proven = self.worst_case(self.attacks, CERTIFIED_ACCURACY)
        return {model.label: proven[model.label].attacked.mean() for model in self.certified_models}

    def under(self, attack: str, metric: str = "") -> Curves:
        return self._curves(self._finished([attack], metric))

    @cached_property
    def by_attack(self) -> dict[str, Curves]:
        return {attack: self.under(attack) for attack in self.attacks}

    def worst_case(self, among: list[str], metric: str = "") -> Curves:
        """Take the worst case under these attacks, at the points that all of them finished."""
        rows, point = self._finished(among, metric), ["model", "budget"]
        due = {model: len({*among} & {*self.attacks_on(model)}) for model in self.labels}
        rows = rows[rows.groupby(point)["attack"].transform("nunique") == rows["model"].map(due)]
        scores, is_ranked = Scores(rows), metric in ("", self.ranked_by)
        if self.targeting and self.targets is not None and len(rows) and is_ranked:
            own = self.targets[self.targets["attack"].isin(among)]
            scores = Scores.of_targets(own, self.targeting)
        worst = scores.worst().merge(rows[point].drop_duplicates())
        trainings = worst.groupby([*point, "split", "seed"], as_index=False)["value"].mean()
        return self._curves(trainings)

    @cached_property
    def worst(self) -> Curves:
        return self.worst_case(self.attacks)

    @cached_property
    def ranking(self) -> Ranking:
        """The models by their worst case, on average over the budgets above 0."""
        return self.ranked({model: curve.attacked for model, curve in self.worst.items()})

    def ranking_at(self, budget: float) -> Ranking:
        return self.ranked({m: curve.runs.loc[budget].dropna() for m, curve in self.worst.items()})

    @property
    def best_first(self) -> list[str]:
        """The ranked models, and then those that lack a run."""
        return list(dict.fromkeys([*self.ranking.scores, *self.labels]))

    @cached_property
    def resolution(self) -> float:
        sizes, targets = self.dataset.summary, self.targeting and self.targeting.count
        most = targets or sizes.get("links", sizes.get("nodes"))
        return resolution_of(self.rows, self.ranked_by, most)

    def ranked(self, scores: dict[str, pd.Series]) -> Ranking:
        """Rank models or attacks by their score in each run, the highest mean first."""
        complete = [label for label in scores if len(scores[label])]
        order = sorted(complete, key=lambda label: -round(scores[label].mean(), 12))
        ordered = {label: scores[label] for label in order}
        return Ranking(ordered, self.run.splits > 1, self.one_split_ties_all, self.resolution)

    def _finished(self, attacks: list[str], metric: str) -> pd.DataFrame:
        """Return the rows of the points that have all their runs."""
        rows = self.rows[self.rows["metric"] == (metric or self.ranked_by)]
        rows = rows[rows["attack"].isin(attacks) & rows["budget"].isin(self.budgets)]
        sizes = rows.groupby(["model", "attack", "budget"])["value"].transform("size")
        return rows[sizes == self.run.splits * self.run.seeds]

    def _curves(self, rows: pd.DataFrame) -> Curves:
        """Average the rows of each independent run, which is a split, or else a seed."""
        unit, count = (
            ("split", self.run.splits) if self.run.splits > 1 else ("seed", self.run.seeds)
        )
        points = pd.MultiIndex.from_product([self.labels, self.budgets, range(count)])
        means = rows.groupby(["model", "budget", unit])["value"].mean().reindex(points)
        tables = means.to_numpy(float).reshape(-1, len(self.budgets), count)
        curves = (Curve(pd.DataFrame(table, self.budgets)) for table in tables)
        return dict(zip(self.labels, curves, strict=True))

    # What it is called.

    @property
    def title(self) -> str:
        return f"{self.dataset.label}, {self.setting}"

    @property
    def setting(self) -> str:
        """The threat, and all else but the data that sets it apart from other comparisons."""
        threat = f"targeted {self.rules.threat}" if self.targeting else self.rules.threat
        rule = f" (rule of {self.rules.former_rule.release})" if self.rules.former_rule else ""
        return ", ".join(filter(None, [threat + rule, self.aim]))

    @property
    def counts_flips(self) -> bool:
        """Whether its budgets are numbers of flips, and not shares."""
        return self.targeting is not None and not self.targeting.per_degree

    @property
    def budget_scale(self) -> int:
        """The factor that turns a budget into the number that an axis or a cell shows."""
        return 1 if self.counts_flips else 100

    def name_of(self, budget: float) -> str:
        return self.targeting.name_of(budget) if self.targeting else percent(budget)

    def headings(self, budgets: list[float] | None = None) -> list[str]:
        """Name some budgets, or else all, as the headings of columns."""
        name_of = self.name_of if self.counts_flips else percent
        return [name_of(rate) if rate else "Clean" for rate in budgets or self.budgets]

    @property
    def budgets_in_words(self) -> str:
        if self.counts_flips:
            return f"{listed(f'{flips:g}' for flips in self.budgets[1:])} flips for each target"
        return f"{listed(map(percent, self.budgets[1:]))} of {self._budget_of}"

    @property
    def budget_axis(self) -> str:
        return "Flips for each target" if self.counts_flips else f"Budget (% of {self._budget_of})"

    @property
    def _budget_of(self) -> str:
        if self.targeting or not self.threat.hides_scored:
            return BUDGET_OF[self.rules.results_track]
        former = self.rules.former_rule
        return former.budget_of if former else "the held-out nodes' edges"

    def axis_of(self, metric: str = "") -> str:
        return f"{self.metrics[metric or self.ranked_by]} (%)"

    def in_a_sentence(self, metric: str = "") -> str:
        name = self.metrics[metric or self.ranked_by]
        return name if name.isupper() else name[0].lower() + name[1:]

    def measured(self, metric: str = "") -> str:
        """Name the metric, and what it is taken on. Targets need not be test nodes."""
        metric, name = metric or self.ranked_by, self.in_a_sentence(metric)
        return name if metric == TARGET_ACCURACY or self.targeting else f"test {name}"

    @property
    def runs(self) -> str:
        """What the independent runs are."""
        splits, seeds = self.run.splits, self.run.seeds
        if splits > 1:
            unit = "attack runs on one fixed split" if self.dataset.fixed_split else "splits"
            each = f", each the mean of {seeds} seeds" if seeds > 1 else ""
            return f"{splits} {unit}{each}"
        tuning = " and one tuning" if self.run.trials else ""
        return f"{counted(seeds, 'training seed')}, on one split with one attack run{tuning}"

    @property
    def spread(self) -> str:
        """What the mean and the band or ± stand for."""
        if self.run.splits * self.run.seeds == 1:
            return "One run, so there is no estimate of uncertainty."
        return f"Mean ± 1 standard deviation over {self.runs}."

    @property
    def tuning(self) -> str:
        trials, poisons = self.run.trials, self.threat.poisons
        if not trials:
            return "Not tuned."
        data = "the data that the defender observes"
        if self.run.tuned_on == "clean" or not poisons or self.targeting:
            caveat = ", which a poisoned defender would not have" if poisons else ""
            data = f"the clean data{caveat}"
        return f"Tuned with {trials} trials a model on {data}. {tuning_attack(self.run)}".strip()


def tuning_attack(run: Manifest) -> str:
    """Say that the trials were scored under attack, if they were."""
    if not run.tuning_budget:
        return ""
    return (
        "Each trial is scored after a gradient-free attack on the validation nodes, with a budget "
        f"of {percent(run.tuning_budget)} of their edges."
    )


def slug(label: str) -> str:
    return re.sub(r"\W+", "-", label.lower()).strip("-")[:60] or "unnamed"


def dataset_stems(run: Manifest, style: Style) -> dict[str, str]:
    """Give each dataset, by its label, a part of a file's name that no other has."""
    stems: dict[str, str] = {}
    for dataset in run.datasets:
        stem = slug(style.label(dataset.label))
        while stem in stems.values():
            stem += "_"
        stems[dataset.label] = stem
    return stems


def make_comparisons(
    results: pd.DataFrame,
    run: Manifest,
    targets: pd.DataFrame | None = None,
    style: Style = Style(),
) -> list[Comparison]:
    """Make a comparison for each ranking of a run."""
    comparisons, stems = list[Comparison](), dataset_stems(run, style)
    for contest in run.contests():
        stem = f"{stems[contest.datasets[0].label]}-{contest.attacks[0].contest}"
        own = None if targets is None else contest.rows_in(targets)
        comparisons += split_up(Comparison(contest, results, stem, own, style=style))
    return comparisons


def split_up(whole: Comparison) -> Iterator[Comparison]:
    """Rank each kind of perturbation on its own, and within that each set of targets."""
    # An ensemble that mixes targets is left out, as its members are shown, each in its place.
    shown = [attack for attack in whole.run.attacks if not attack.mixes_targets(whole.run.attacks)]
    for kind in dict.fromkeys([Kind.name, *(attack.perturbation.name for attack in shown)]):
        alike = [attack for attack in shown if attack.perturbation.name == kind]
        groups = list(dict.fromkeys(attack.targets for attack in alike))
        sets = list(filter(None, groups))
        for targets in groups:
            run = whole.run.part(whole.dataset, [each for each in alike if each.targets == targets])
            stem, aims = whole.stem, []
            if kind != Kind.name:
                stem, aims = f"{stem}-{slug(kind)}", [alike[0].perturbation.aim]
            if targets:
                number = sets.index(targets) + 1
                aims.append("with targets" if len(sets) == 1 else f"with target set {number}")
                stem += f"-targets-{number}" if len(groups) > 1 else ""
            aim = ", ".join(filter(None, aims))
            yield replace(whole, run=run, rows=run.rows_in(whole.rows), stem=stem, aim=aim)
