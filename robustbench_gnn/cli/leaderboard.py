"""The leaderboard's commands."""

from pathlib import Path
from typing import Annotated

import typer

from robustbench_gnn.cli.common import (
    FAILED,
    Device,
    EachFlagOnce,
    FlipsFolder,
    Jobs,
    Plugins,
    Scheduler,
    exit_statuses,
    settings_table,
)

Folder = Annotated[Path, typer.Option(metavar="DIR", help="The leaderboard's folder.")]
_USUAL = Path("results/leaderboard")

app = typer.Typer(
    cls=EachFlagOnce,
    help="Add a run's entries, build the pages, or challenge or verify an entry.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command()
def add(
    run: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder.")],
    board: Folder = _USUAL,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace entries of the same models that differ.")
    ] = False,
) -> None:
    """Write an entry for each model, dataset and threat of a run, and build the pages."""
    with exit_statuses():
        from robustbench_gnn.report.leaderboard.folder import add_run, build_pages
        from robustbench_gnn.report.leaderboard.pages import PAGE

        for line in add_run(run, board, replace):
            typer.echo(line)
        build_pages(board)
    typer.echo(f"Leaderboard: {board / PAGE}")


@app.command()
def build(board: Folder = _USUAL) -> None:
    """Render the pages from the entries."""
    with exit_statuses():
        from robustbench_gnn.report.leaderboard.folder import build_pages
        from robustbench_gnn.report.leaderboard.pages import PAGE

        for ranking in build_pages(board):
            typer.echo(ranking.table.text())
            if ranking.challenges:
                typer.echo(ranking.challenges.text())
    typer.echo(f"Leaderboard: {board / PAGE}")


@app.command()
def challenge(
    entry: Annotated[str, typer.Argument(help="An entry's JSON file, or DATASET/THREAT/MODEL.")],
    attack: Annotated[
        str | None, typer.Option(metavar="FILE.py:Class", help="Your attack, or a built-in one.")
    ] = None,
    flips: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Replay poisoning flips, a file for each split."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting of the attack. Repeatable."),
    ] = None,
    credit: Annotated[
        str, typer.Option(help="Who made the attack, and any paper, as the board is to show it.")
    ] = "anonymous",
    board: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help=f"Store a win here. By default the file's own board, or {_USUAL}."
        ),
    ] = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Run an attack under an entry's rules, and store it if it beats the best known score."""
    with exit_statuses("Finished jobs are kept: the same command resumes."):
        from robustbench_gnn.harness.challenge import Challenger, challenge
        from robustbench_gnn.harness.executor.placement import Placement
        from robustbench_gnn.report.leaderboard import lookup
        from robustbench_gnn.report.leaderboard.folder import build_pages
        from robustbench_gnn.report.leaderboard.pages import PAGE

        given = settings_table(settings or [], "--set", "steps=200")
        challenger = Challenger(attack, given, flips, credit)
        path = lookup.own_or_published(entry, board)
        board = board or (lookup.board_around(path) if lookup.is_a_path(entry) else None) or _USUAL
        placement = Placement(jobs, scheduler, device)
        for result, written in challenge(path, challenger, board, placement, plugins or ()):
            stored = (f"Stored {file}" for file in written)
            typer.echo("\n".join([result.table.text(), result.verdict, *stored, ""]))
            if written:  # At once, as the next attack may fail.
                build_pages(board)
                typer.echo(f"Leaderboard: {board / PAGE}")


@app.command()
def verify(
    entry: Annotated[Path, typer.Argument(help="The JSON file of an entry or of a challenge.")],
    out: Annotated[Path | None, typer.Option(help="Keep the jobs here, to resume from.")] = None,
    flips: FlipsFolder = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
) -> None:
    """Run an entry or a challenge again from its record, and report any difference."""
    with exit_statuses():
        from robustbench_gnn.harness import verify
        from robustbench_gnn.harness.executor.placement import Placement

        verdict = verify.verify(
            entry, Placement(jobs, scheduler, device), out, flips, plugins or ()
        )
    same = f"Verified: all {verdict.scores} scores are the same."
    typer.echo("\n".join([*(verdict.differences or [same]), *verdict.circumstances]))
    if verdict.differences:
        raise typer.Exit(FAILED)
