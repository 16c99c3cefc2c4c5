"""A leaderboard's pages, figures and tables."""

import shlex
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from robustbench_gnn.records.entries.entry import Entry
from robustbench_gnn.records.entries.protocols import PROTOCOLS, SUPERSEDED
from robustbench_gnn.records.history.former_rules import way_back
from robustbench_gnn.report.drawing.canvas import render
from robustbench_gnn.report.drawing.fonts import fonts_for
from robustbench_gnn.report.exhibits.curves import curves_of_each
from robustbench_gnn.report.leaderboard.attacks import attacks_table
from robustbench_gnn.report.leaderboard.best_known import challenged
from robustbench_gnn.report.leaderboard.board import Board
from robustbench_gnn.report.leaderboard.headline import headline, leaders_chart
from robustbench_gnn.report.leaderboard.links import Links
from robustbench_gnn.report.leaderboard.reevaluated import reevaluated_table
from robustbench_gnn.report.pages import FIGURES, TABLES, page
from robustbench_gnn.report.table import Table

PAGE = "index.html"
_USUAL_BOARD = Path("results/leaderboard")


class Choice(NamedTuple):
    """A link from one ranking to another, which is how a page without scripts chooses one."""

    name: str
    board: Board


class Section(NamedTuple):
    board: Board
    table: Table  # with its links
    challenges: Table | None
    datasets: list[Choice]  # each under this section's threat, if it has that
    threats: list[Choice]  # of this section's dataset


def files_of(boards: list[Board], stored: Mapping[Path, Entry], folder: Path) -> dict[str, bytes]:
    """Make all that is built from the entries, by its name in the board's `folder`.

    `stored` has the very entries and challenges that the boards were made of, by their files.
    """
    files, links = dict[str, bytes](), Links(folder)
    apart = _outdated({board.protocol for board in boards})
    pages = {"": [board for board in boards if board.protocol not in apart]}
    pages |= {name: [board for board in boards if board.protocol == name] for name in apart}
    with fonts_for(label for board in boards for label in board.comparison.run.labels):
        drawings = {b.stem: partial(curves_of_each, b.comparison) for b in boards}
        for first, *_ in pages.values():
            drawings[f"{first.stem}-leaders"] = partial(leaders_chart, first.floor)
        figures = {stem: render(draw, ["svg"]) for stem, draw in drawings.items()}
    for name, own in pages.items():
        superseded = (SUPERSEDED[board.protocol] for board in own if board.protocol in SUPERSEDED)
        html, markdown = (f"{name}.html", f"{name}.md") if name else (PAGE, "README.md")
        shown = {
            "name": name,
            "apart": [] if name else apart,
            "notices": [f"{s.notice} {way_back(s.release)}" for s in dict.fromkeys(superseded)],
            "headline": headline(own[0].floor),
            "sections": [_section(board, own, stored, links) for board in own],
            "reevaluated": None if name else reevaluated_table(links),
            "attacks": attacks_table(own),
            "commands": _commands(own[0], folder),
            "manual": lambda name: links.in_checkout(f"docs/{name}.md"),
        }
        files[html] = page("leaderboard.html", figures=figures, **shown)
        files[markdown] = page("leaderboard.md", html=html, **shown)
    files |= {f"{FIGURES}/{stem}.svg": figure["svg"] for stem, figure in figures.items()}
    for board in boards:
        files |= board.table.files(f"{TABLES}/{board.stem}")
        if board.challenges:
            files |= board.challenges.files(f"{TABLES}/{board.stem}-challenges")
    return files


def _outdated(protocols: set[str]) -> list[str]:
    """The superseded protocols that get a page of their own, as the board has a later one."""
    named = [name for name in PROTOCOLS if name in protocols]  # the latest first
    if not named:
        return []
    return [n for n in named if n in SUPERSEDED and SUPERSEDED[n] != SUPERSEDED.get(named[0])]


def _commands(first: Board, folder: Path) -> list[str]:
    """The commands that enter a model on this board, and that challenge one of its entries."""
    comparison, place = first.comparison, folder.resolve()
    board = _USUAL_BOARD if place.match(_USUAL_BOARD.as_posix()) else Path(place.name)
    is_current = first.protocol in PROTOCOLS and first.protocol not in SUPERSEDED
    named = [first.protocol, "--dataset", comparison.dataset.label]
    rules = named if is_current else ["THE-BOARDS-CONFIG.toml"]
    model = (first.floor.contenders or comparison.labels)[0]
    entry = f"{comparison.dataset.label}/{comparison.rules.contest}/{model}"
    enter = ["run", *rules, "--model", "mine.py:MyNet"]
    challenge = ["leaderboard", "challenge", entry, "--attack", "mine.py:MyAttack"]
    return [
        shlex.join(["robustbench-gnn", *words, "--board", board.as_posix()])
        for words in (enter, [*challenge, "--credit", "Your name"])
    ]


def _section(
    board: Board, boards: list[Board], stored: Mapping[Path, Entry], links: Links
) -> Section:
    by_data: dict[tuple[str, str], list[Board]] = {}
    for each in boards:
        by_data.setdefault(each.data, []).append(each)

    def nearest(own: list[Board]) -> Board:
        alike = (each for each in own if each.comparison.setting == board.comparison.setting)
        return board if any(each is board for each in own) else next(alike, own[0])

    datasets = [Choice(label, nearest(own)) for (label, _), own in by_data.items()]
    threats = [Choice(each.comparison.setting, each) for each in by_data[board.data]]
    paths = {id(entry): path for path, entry in stored.items()}
    entries = {entry.model.label: entry for entry in board.entries}
    in_order = (entries[model] for model in board.comparison.best_first)
    own_links = [links.of_entry(entry, paths[id(entry)]) for entry in in_order]
    challenges = board.challenges
    if challenges and (best := challenged(board.comparison)):
        to_each = [links.of_challenge(each, paths[id(each)]) for each in best.challenges]
        challenges = replace(challenges, links=to_each)
    table = replace(board.table, links=own_links)
    return Section(board, table, challenges, _apart(datasets), _apart(threats))


def _apart(choices: list[Choice]) -> list[Choice]:
    """Add the protocol to each name that is there more than once."""
    counts = Counter(choice.name for choice in choices)
    return [
        Choice(f"{name} ({board.protocol})" if counts[name] > 1 else name, board)
        for name, board in choices
    ]
