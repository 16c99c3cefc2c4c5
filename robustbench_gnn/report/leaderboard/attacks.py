"""The attacks of a whole leaderboard, ranked by their harm."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

from robustbench_gnn.report.analysis.attack_ranking import AttackRanking, rank_attacks
from robustbench_gnn.report.leaderboard.board import Board
from robustbench_gnn.report.paper.attack_table import kind_of
from robustbench_gnn.report.table import MISSING, Number, Table

_NOTES = [
    "Harm is the points of the score that an attack takes, as the mean over the budgets and over "
    "the models of that ranking. Attacks compare only within one threat and one dataset.",
    "Strongest counts the models, on all datasets, from which no other attack takes more.",
    "An adaptive attack is aimed at each model, and a transferred one gives all the same flips.",
    "A challenge meets a single model, so it stands under that model's ranking.",
]


def attacks_table(boards: list[Board]) -> Table | None:
    """Give each threat a block of rows, and each dataset a column."""
    by_threat = defaultdict(list)
    for board in boards:
        for ranking in rank_attacks(board.comparison):
            limits = ranking.title.removeprefix(board.comparison.title)
            if len(ranking.ranking.scores) > 1:
                by_threat[board.comparison.setting + limits, board.protocol_apart].append(ranking)
    ranked = (ranking for rankings in by_threat.values() for ranking in rankings)
    datasets = list(dict.fromkeys(ranking.comparison.dataset.label for ranking in ranked))
    rows = [
        [f"{threat} ({apart})" if apart else threat, *row]
        for (threat, apart), rankings in by_threat.items()
        for row in _rows(rankings, datasets)
    ]
    if not rows:
        return None
    header = ["Threat", "Attack", "Kind", "Strongest", *(f"Harm on {name}" for name in datasets)]
    notes = list(_NOTES)
    if any(MISSING in row for row in rows):
        notes.append(f"{MISSING} marks an attack that did not run on all the models there.")
    return Table("The attacks, the most harmful first", header, rows, notes)


def _rows(rankings: list[AttackRanking], datasets: list[str]) -> Iterator[list[str]]:
    attacks = {each.label: each for ranking in rankings for each in ranking.attacks}
    harms: dict[str, dict[str, float]] = defaultdict(dict)
    for ranking in rankings:
        for label, runs in ranking.ranking.scores.items():
            harms[label][ranking.comparison.dataset.label] = 100 * runs.mean()
    for label in sorted(harms, key=lambda label: -fmean(harms[label].values())):
        met = [each for each in rankings if label in each.ranking.scores]
        wins = [label in _strongest(each, model) for each in met for model in each.models]
        strongest = Number(sum(wins)).shown_as(f"{sum(wins)} of {len(wins)}")
        own = (Number(harms[label].get(dataset)) for dataset in datasets)
        yield [label, kind_of(attacks[label]), strongest, *own]


def _strongest(ranking: AttackRanking, model: str) -> list[str]:
    curves = {label: ranking.comparison.by_attack[label] for label in ranking.ranking.scores}
    left = {label: round(own[model].attacked.mean(), 12) for label, own in curves.items()}
    return [label for label in left if left[label] == min(left.values())]
