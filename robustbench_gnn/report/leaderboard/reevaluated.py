"""Published figures beside what our attacks leave under the same rules."""

from collections.abc import Iterator
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path

import pandas as pd

from robustbench_gnn.core.errors import percent
from robustbench_gnn.records.entries.entry import Entry, read_entry
from robustbench_gnn.records.published import PublishedTable, published_tables
from robustbench_gnn.records.scores import Scores
from robustbench_gnn.report.leaderboard.links import Links
from robustbench_gnn.report.table import Number, Table, mean_of

BESIDE_THE_BOARD = "../reevaluation/entries"  # with a folder for each paper's rules

STRONGEST = "auto"

_NOTES = [
    "Each row keeps a paper's graph, splits, threat and budget, so it does not compare with the "
    "rankings above. Published is the paper's lowest figure, which is often second-hand.",
    "Ours is under our strongest attack, as the mean ± 1 standard deviation over the splits. "
    "Change is that less the published figure.",
    "The copy's gap is the change under a kind of attack that the paper has too. Near 0, our copy "
    "of the model is faithful.",
]


@dataclass(frozen=True)
class Reevaluation:
    """One model at one budget for which a figure is published."""

    path: Path
    entry: Entry
    budget: float
    published: list[tuple[PublishedTable, dict[float, float]]]  # each with this model's figures
    floors: list[Entry]

    @property
    def budget_name(self) -> str:
        aim = self.entry.targeted
        return aim.name_of(self.budget) if aim else percent(self.budget)

    @property
    def lowest(self) -> tuple[PublishedTable, float]:
        """The lowest published figure, and the table that has it."""
        figures = ((table, own[self.budget]) for table, own in self.published)
        return min(figures, key=itemgetter(1))

    @property
    def strongest(self) -> pd.Series:
        return accuracies(self.entry, self.budget)

    @property
    def change(self) -> Number:
        return Number(100 * (self.strongest.mean() - self.lowest[1]), form="+.1f")

    @property
    def gap_of_the_copy(self) -> Number:
        """Our figure less the published one, under the first kind of attack that both have."""
        gaps = (
            100 * (accuracies(self.entry, self.budget, table.attack).mean() - figures[self.budget])
            for table, figures in self.published
            if table.attack != STRONGEST
        )
        return Number(next(gaps, None), form="+.1f")

    @property
    def floor(self) -> Number:
        """The best clean score, on the entry's splits, of the models that read no edge."""
        if self.entry.targeted:
            return Number()
        scores = (accuracies(floor, 0)[: self.entry.splits].mean() for floor in self.floors)
        return Number(100 * max(scores))


def accuracies(entry: Entry, budget: float, attack: str | None = None) -> pd.Series:
    """The accuracy on each split under one attack, or the worst of all up to that budget."""
    rows = entry.results()
    rows = rows[rows["metric"] == entry.metrics[0]]
    rows = rows[rows["attack"] == attack] if attack else Scores(rows).worst()
    return rows[rows["budget"] == budget].groupby("split")["value"].mean()


def reevaluations_in(folder: Path) -> Iterator[Reevaluation]:
    """Read the entries that were run under one paper's rules."""
    stored = {path: read_entry(path) for path in sorted(folder.glob("*.json"))}
    floors = [entry for entry in stored.values() if entry.model.baseline]
    for path, entry in stored.items():
        published = [
            (table, table.row(entry.model.name, entry.model.settings))
            for table in published_tables()
            if (table.dataset, table.threat) == (entry.dataset.label, entry.threat)
            if entry.model.name in table.accuracies
        ]
        for budget in entry.budgets[1:]:
            if own := [(table, figures) for table, figures in published if budget in figures]:
                yield Reevaluation(path, entry, budget, own, floors)


def reevaluated_table(links: Links) -> Table | None:
    papers = sorted((links.board / BESIDE_THE_BOARD).glob("*/"))
    if not (found := [each for folder in papers for each in reevaluations_in(folder)]):
        return None
    header = ["Model", "Budget", "Published", "Ours", "Change", "The copy's gap", "Floor"]
    own = [{"source": each.lowest[0].url, "entry": links.to(each.path)} for each in found]
    title = "Test accuracy (%) as published, and as we find it"
    return Table(
        title,
        [*header, "Dataset", "Threat", "Splits", "Published in"],
        [*map(_row, found)],
        _NOTES,
        links=own,
    )


def _row(found: Reevaluation) -> list[str]:
    entry, (table, figure) = found.entry, found.lowest
    graph = entry.dataset.label.rpartition("/")[2]  # "prognn/cora" is Cora with that paper's split.
    return [
        *(entry.model.label, found.budget_name),
        *(Number(100 * figure), mean_of(found.strongest), found.change, found.gap_of_the_copy),
        *(found.floor, graph, entry.attacks[0].contest.replace("-", " ")),
        *(Number(entry.splits, form=".0f"), table.source.partition(", ")[0]),
    ]
