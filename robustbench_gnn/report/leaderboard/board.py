"""One ranking: the entries that share a protocol, a dataset and a threat."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from robustbench_gnn.core.errors import listed
from robustbench_gnn.core.notes import Note, warning
from robustbench_gnn.records.entries.challenge import Challenge
from robustbench_gnn.records.entries.entry import Entry
from robustbench_gnn.records.entries.protocols import PROTOCOLS
from robustbench_gnn.records.run.schema import Manifest
from robustbench_gnn.report.analysis import doubts, notes
from robustbench_gnn.report.analysis.comparison import Comparison, slug, split_up
from robustbench_gnn.report.analysis.findings import findings
from robustbench_gnn.report.analysis.floor import Floor
from robustbench_gnn.report.exhibits import scores
from robustbench_gnn.report.leaderboard.best_known import EXPLAINED, BestKnown, challenged
from robustbench_gnn.report.paper.runtime import in_seconds
from robustbench_gnn.report.table import MISSING, Number, Table
from robustbench_gnn.threats import THREATS

_TRAINING = "Training (s)"


@dataclass(frozen=True)
class Board:
    entries: list[Entry]
    comparison: Comparison
    protocol: str

    @property
    def data(self) -> tuple[str, str]:
        return self.comparison.dataset.label, self.comparison.dataset.digest

    @property
    def stem(self) -> str:
        return self.comparison.stem

    @property
    def title(self) -> str:
        return f"{self.comparison.title} ({self.protocol})"

    @property
    def meaning(self) -> str:
        """Say what happens to a model under this threat, and what a score and a tie are."""
        comparison = self.comparison
        aim = " Each target is attacked on its own." if comparison.targeting else ""
        budgets = f", as the mean over {comparison.budgets_in_words}" * comparison.is_attacked
        spelt_out = " (average precision)" * (comparison.ranked_by == "ap")
        score = f"A score is the {comparison.measured()}{spelt_out} in percent{budgets}."
        has_ties = any(len(group) > 1 for group in comparison.ranking.groups)
        ties = (
            " Models share a rank, marked =, if the runs are too few to tell them apart. A new "
            "rank starts at the first model that is surely behind one of them."
        )
        if not comparison.ranking.has_splits:
            ties = " One split tells no two models apart, so they share a rank, marked =."
        return f"Here {comparison.threat.summary}.{aim} {score}{ties * has_ties}"

    @property
    def key(self) -> list[str]:
        """The notes without which a reader cannot tell the columns of scores apart."""
        comparison = self.comparison
        budgets = ", ".join(comparison.headings(comparison.budgets[1:] or [0]))
        attacks = listed(comparison.single_attacks)
        said = [
            f"Standard is the mean over {budgets}, under the strongest of {attacks}.",
            EXPLAINED,
        ]
        if comparison.certified_means:
            said.append(
                "Certified is a proven lower bound: no attack within the budget leaves less."
            )
        said += [scores.BREAK_EVEN] * bool(self.floor.break_evens)
        if comparison.ranking.has_splits:
            return [*said, f"± is a 95% interval over {comparison.runs}."]
        return [*said, "One split gives no interval, and separates no models."]

    @property
    def about_the_models(self) -> str:
        """Say what a reader cannot look up: what a model is, or how it departs from its paper."""
        said = defaultdict(list)
        for model in sorted(self.comparison.models, key=lambda model: model.label):
            if model.about.description:
                kind = "As they are built here" if model.about.papers else "Models without a paper"
                said[kind].append(f"{model.label} ({model.about.description})")
        return " ".join(f"{kind}: {listed(said[kind])}." for kind in sorted(said, reverse=True))

    @cached_property
    def findings(self) -> list[str]:
        verdict, *rest = findings(self.comparison)
        floor, ranking = self.floor, self.comparison.ranking
        tied = [model for model in floor.winners if floor.label in ranking.tied_with(model)]
        if tied:
            verdict += (
                f" A test against the floor alone puts {listed(tied)} above {floor.label}. "
                "The ranking is stricter, since it tests every pair of models."
            )
        return [verdict, *rest]

    @cached_property
    def floor(self) -> Floor:
        return Floor(self.comparison)

    @cached_property
    def table(self) -> Table:
        comparison, ranks, floor = (
            self.comparison,
            self.comparison.ranking.ranks(),
            self.floor.label,
        )
        columns, models = self._columns(), comparison.best_first
        rows = [
            [ranks.get(model, MISSING), model if model in ranks else f"{model} (incomplete)"]
            + [column.get(model, Number()) for column in columns.values()]
            for model in models
        ]
        return Table(
            f"{self.title}: {comparison.measured()} (%)",
            ["Rank", "Model", *columns],
            rows,
            list(self._notes(columns)),
            self.warnings,
            comparison.dataset.sizes,
            floor_row=models.index(floor) if floor else None,
        )

    @property
    def warnings(self) -> list[Note]:
        warnings = [*self._gaps(), *self._other_flips(), *self._fewer_surrogates()]
        warnings += doubts.warnings(self.comparison)
        if uncopied := self.floor.not_copied:
            text = f"no standard attack copies the defence of {listed(uncopied)}. "
            warnings.append(warning("not-copied", text + "One that does may do more harm."))
        return warnings

    def _columns(self) -> dict[str, dict[str, Number]]:
        """The figures by their heading, and then by model. A column without any is left out."""
        comparison, ranking, best = self.comparison, self.comparison.ranking, self.comparison.worst
        standard = comparison.worst_case(comparison.attacks)

        def best_known(model: str) -> Number:
            noise = ranking.interval(model)
            return Number(100 * ranking.scores[model].mean(), noise and 100 * noise)

        break_evens = scores.break_even_column(self.floor)
        for column in break_evens.values():
            column[self.floor.label or ""] = Number().shown_as("the floor")
        timed = {e.model.label: e.training_seconds for e in self.entries if e.training_seconds}
        columns = {
            "Best known": {model: best_known(model) for model in ranking.scores},
            "Standard": {m: Number(100 * curve.attacked.mean()) for m, curve in standard.items()},
            "Clean": {model: Number(100 * curve.means[0]) for model, curve in best.items()},
            "Certified": {m: Number(100 * mean) for m, mean in comparison.certified_means.items()},
            **break_evens,
            _TRAINING: {model: in_seconds(seconds) for model, seconds in timed.items()},
        }
        return {name: own for name, own in columns.items() if own or name == "Best known"}

    def _notes(self, columns: Collection[str]) -> Iterator[str]:
        comparison = self.comparison
        yield from self.key
        yield scores.TIES
        yield from notes.power(comparison)
        if _TRAINING in columns:
            processors = listed(sorted({name for e in self.entries for name in e.processors}))
            yield f"Training is the median time of one training, on one thread of {processors}."
        yield comparison.tuning
        for kind in notes.threat_notes, notes.versions, notes.restrictions:
            yield from kind(comparison)

    @cached_property
    def challenges(self) -> Table | None:
        best = challenged(self.comparison)
        return best.challenges_table() if best else None

    @property
    def details(self) -> dict[str, Table]:
        by_budget = scores.ranking_table(self.comparison)
        title = by_budget.title + (" and any challenge" if self.challenges else "")
        apart = ["Transferred and Adaptive leave out the challenges."] * bool(self.challenges)
        said = [*by_budget.notes, *apart * ("Adaptive" in by_budget.header)]
        tables = {
            "Each budget": replace(by_budget, title=title, notes=said, warnings=[]),
            "Each attack": scores.by_attack(self.comparison, self.comparison.ranked_by),
            "Each model against each other": scores.pairs(self.comparison),
        }
        return {name: table for name, table in tables.items() if table}

    def _other_flips(self) -> Iterator[Note]:
        """Another processor, or another attack file, can give other flips under the same rules."""
        for attack in self.comparison.transferred_attacks:
            groups = defaultdict(list)
            for entry in (entry for entry in self.entries if not entry.missing):
                groups[entry.flips.get(attack)].append(entry.model.label)
            if len(groups) > 1:
                models = "; ".join(", ".join(labels) for labels in groups.values())
                clause = f"made other flips for each of these groups: {models}"
                yield warning("other-flips", clause, attack)

    def _fewer_surrogates(self) -> Iterator[Note]:
        spared = [entry.model.label for entry in self.entries if entry.met_fewer_surrogates]
        others = [entry.model for entry in self.entries if not entry.met_fewer_surrogates]
        if spared and not all(model.baseline for model in others):
            clause = f"had fewer surrogates for {listed(spared)}, from 0.2.0, than for the others"
            yield warning("fewer-surrogates", clause, "meta-pgd")

    def _gaps(self) -> Iterator[Note]:
        for entry in (entry for entry in self.entries if entry.missing):
            skips = [f"{skip.attack} was skipped: the model {skip.reason}" for skip in entry.skips]
            cause = "; ".join(skips) or "jobs failed"
            clause = f"is incomplete: it lacks {entry.missing} runs ({cause})"
            yield Note("incomplete", clause, entry.model.label)


def board_of(entry: Entry) -> tuple[str, ...]:
    return entry.protocol, entry.dataset.digest, entry.attacks[0].contest


def make_boards(entries: list[Entry], challenges: Sequence[Challenge] = ()) -> list[Board]:
    def order(entry: Entry) -> tuple[int | str, ...]:
        # The hashes of unnamed rules would put the datasets and the threats in no order.
        protocol = (0, entry.protocol) if entry.protocol in PROTOCOLS else (1, "")
        known = PROTOCOLS.get(entry.protocol, ())
        place = known.index(entry.fingerprint) if entry.fingerprint in known else 0
        data = entry.dataset.track, place, entry.dataset.label, list(THREATS).index(entry.threat)
        model = entry.model
        is_floor = model.track == "node" and model.baseline and not model.distilled
        return *protocol, *data, entry.attacks[0].scope, entry.protocol, not is_floor, model.label

    groups = defaultdict(list)
    for entry in sorted(entries, key=order):
        groups[board_of(entry)].append(entry)
    return [
        Board(group, comparison, group[0].protocol)
        for group in groups.values()
        for comparison in comparisons_of(group, challenges)
    ]


def comparisons_of(entries: list[Entry], challenges: Sequence[Challenge]) -> Iterator[BestKnown]:
    """Yield the rankings of entries that share a board, each with the challenges to it."""
    here = [each for each in challenges if board_of(each) == board_of(entries[0])]
    for ranking in split_up(_whole(entries)):
        own = [each for each in here if each.challenger.ranking == ranking.rules.ranking]
        yield BestKnown(**vars(ranking), challenges=own)


def _whole(entries: list[Entry]) -> Comparison:
    """The entries as if one run had made them. A skip without an excuse counts as missing."""
    first, label = entries[0], entries[0].dataset.label
    split_sizes = max(entry.dataset.split_sizes for entry in entries)  # Older entries lack them.
    dataset = first.dataset.model_copy(update={"split_sizes": split_sizes})
    caveats = {(c.label, c.text): c for entry in entries for c in entry.caveats}
    manifest = Manifest(
        **first.model_dump(include={"attacks", "budgets", "splits", "seeds", "trials", "tuned_on"}),
        tuning_budget=first.tuning_budget,
        targeted=first.targeted,
        datasets=[dataset],
        models=[entry.model for entry in entries],
        pairings=[p.model_copy(update={"dataset": label}) for e in entries for p in e.pairings],
        skips=[s.model_copy(update={"dataset": label}) for e in entries for s in e.excused],
        caveats=[caveat.model_copy(update={"dataset": label}) for caveat in caveats.values()],
    )
    rows = pd.concat([entry.results() for entry in entries], ignore_index=True)
    stem = f"{first.protocol}-{slug(label)}-{first.attacks[0].contest}"
    return Comparison(manifest, rows.assign(dataset=label), stem, one_split_ties_all=True)
