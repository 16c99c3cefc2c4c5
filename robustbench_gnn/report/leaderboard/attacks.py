"""The attacks of a whole leaderboard, ranked by their harm."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from statistics import fmean
from typing import NamedTuple

from robustbench_gnn.report.analysis.attack_ranking import AttackRanking, rank_attacks
from robustbench_gnn.report.analysis.doubts import reachable_models
from robustbench_gnn.report.leaderboard.board import Board
from robustbench_gnn.report.paper.attack_table import kind_of
from robustbench_gnn.report.table import MISSING, Number, Table

_NOTES = [
    "Harm is the points of the score that an attack takes, as the mean over the budgets and over "
    "the models on which all of these attacks ran. It compares only within a threat and a dataset.",
    "Strongest counts the models that it ran on, and from which no other attack here takes more.",
    "An adaptive attack is aimed at each model, and a transferred one gives all the same flips.",
    "A challenge meets a single model, so it stands under that model's ranking.",
]


class _Block(NamedTuple):
    """The rankings of the same attacks under one threat, by the label of their dataset."""

    threat: str
    attacks: set[str]  # their identities
    protocol: str  # of the first ranking
    rankings: dict[str, AttackRanking]


def attacks_table(boards: list[Board]) -> Table | None:
    """Give each threat a block of rows, and each dataset a column."""
    if not (blocks := _blocks(boards)):
        return None
    datasets = list(dict.fromkeys(dataset for block in blocks for dataset in block.rankings))
    counts = Counter(block.threat for block in blocks)
    rows = [
        [f"{block.threat} ({block.protocol})" if counts[block.threat] > 1 else block.threat, *row]
        for block in blocks
        for row in _rows(block.rankings, datasets)
    ]
    header = ["Threat", "Attack", *(f"Harm on {name}" for name in datasets), "Strongest", "Kind"]
    gaps = [f"{MISSING} marks an attack that was not run on that dataset."]
    notes = _NOTES + gaps * any(MISSING in row for row in rows)
    return Table("The attacks, the most harmful first", header, rows, notes)


def _blocks(boards: list[Board]) -> list[_Block]:
    blocks: list[_Block] = []
    for board in boards:
        dataset = board.comparison.dataset.label
        for ranking in _of_all_attacks(rank_attacks(board.comparison)):
            threat = ", ".join(filter(None, [board.comparison.setting, ranking.attacks[0].limits]))
            new = _Block(threat, {each.identity for each in ranking.attacks}, board.protocol, {})
            alike = (
                block
                for block in blocks
                if block.threat == threat and dataset not in block.rankings
                if block.attacks <= new.attacks or block.attacks >= new.attacks
            )
            if (block := next(alike, new)) is new:
                blocks.append(new)
            block.rankings[dataset] = ranking
    return blocks


def _of_all_attacks(rankings: list[AttackRanking]) -> Iterator[AttackRanking]:
    """Pass over each ranking that leaves out an attack because some model skipped it."""
    labels = [set(each.ranking.scores) for each in rankings]
    for ranking, own in zip(rankings, labels, strict=True):
        if len(own) > 1 and not any(own < other for other in labels):
            yield ranking


def _rows(rankings: dict[str, AttackRanking], datasets: list[str]) -> Iterator[list[str]]:
    attacks = {each.label: each for ranking in rankings.values() for each in ranking.attacks}
    harms: dict[str, dict[str, float]] = defaultdict(dict)
    wins: dict[str, list[bool]] = defaultdict(list)
    for dataset, ranking in rankings.items():
        for label, runs in ranking.ranking.scores.items():
            harms[label][dataset] = 100 * runs.mean()
        for left in _scores_left(ranking):
            for label, score in left.items():
                wins[label].append(score == min(left.values()))
    for label in sorted(harms, key=lambda label: -fmean(harms[label].values())):
        strongest = Number(sum(wins[label])).shown_as(f"{sum(wins[label])} of {len(wins[label])}")
        own = (Number(harms[label].get(dataset)) for dataset in datasets)
        yield [label, *own, strongest, kind_of(attacks[label])]


def _scores_left(ranking: AttackRanking) -> Iterator[dict[str, float]]:
    """For each model that flips can reach, its mean under each attack that ran on it."""
    comparison = ranking.comparison
    for model in reachable_models(comparison):
        curves = {label: comparison.by_attack[label][model] for label in ranking.ranking.scores}
        yield {a: round(own.attacked.mean(), 12) for a, own in curves.items() if own.is_complete}
