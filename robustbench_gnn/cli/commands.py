"""The commands. Each imports what it needs, so that `--help` loads no torch."""

import json
import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import robustbench_gnn
from robustbench_gnn.cli import leaderboard
from robustbench_gnn.cli.audit import SpreadBudgets, audit, harden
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
from robustbench_gnn.cli.dataset_flags import with_dataset_flags
from robustbench_gnn.core.errors import InputError, counted
from robustbench_gnn.traits import Settings

if TYPE_CHECKING:
    from robustbench_gnn.config.datasets import DatasetEntry
    from robustbench_gnn.report.build import Report

app = typer.Typer(
    cls=EachFlagOnce,
    help="Measure how much of a graph neural network's accuracy survives attacks on its edges.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(leaderboard.app, name="leaderboard")


@app.callback(invoke_without_command=True)
def _own_flags(
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    if version:
        typer.echo(f"robustbench-gnn {robustbench_gnn.__version__}")
        raise typer.Exit


@app.command()
def run(
    config: Annotated[str, typer.Argument(help="A TOML file or a preset.")] = "quick",
    out: Annotated[Path | None, typer.Option(help="By default results/NAME.")] = None,
    dataset: Annotated[
        list[str] | None, typer.Option(help="Run only this dataset of the config. Repeatable.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="Run this model, the config's or file.py:Class, beside only those that "
            "the output folder already has. Repeatable."
        ),
    ] = None,
    cache: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Share finished jobs with other runs here.")
    ] = None,
    flips: FlipsFolder = None,
    board: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Also enter the run on this leaderboard.")
    ] = None,
    plugins: Plugins = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
    device: Device = "cpu",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="List the jobs with their cost, and write nothing.")
    ] = False,
) -> None:
    """Attack, tune, train and score, then write the report. Finished jobs are reused."""
    with exit_statuses("Finished jobs are kept: the same command resumes."):
        from robustbench_gnn.config.joining import joined
        from robustbench_gnn.config.resolve import Choice, load_config
        from robustbench_gnn.harness.executor.dry_run import describe_plan
        from robustbench_gnn.harness.executor.folder import store_of
        from robustbench_gnn.harness.executor.placement import Placement
        from robustbench_gnn.harness.run import folder_of, run_config
        from robustbench_gnn.report.leaderboard.folder import require_room_for_a_board

        placement = Placement(jobs, scheduler, device)
        loaded = load_config(config, Choice(dataset or (), model or (), flips))
        folder = folder_of(loaded, out)
        if board:
            require_room_for_a_board(board, folder)
        if model:
            loaded = joined(loaded, folder, plugins or ())
        for entry in loaded.datasets:
            typer.echo(_described(entry), err=True)
        if dry_run:
            typer.echo("\n".join(describe_plan(loaded, store_of(folder, cache), placement)))
            return
        outcome = run_config(loaded, out, placement, progress=True, cache=cache)
    execution = outcome.execution
    for failure in execution.failures:
        typer.echo(f"error: {failure}", err=True)
    counts = f"{execution.ran} run, {execution.cached} cached, {len(execution.failures)} failed"
    typer.echo(f"Jobs: {counts}.", err=True)
    _show(outcome.report)
    if execution.failures:
        if board:
            typer.echo(f"Nothing was entered on {board}, since jobs failed.", err=True)
        raise typer.Exit(FAILED)
    if board:
        leaderboard.add(folder, board)


@app.command()
@with_dataset_flags
def attack(
    dataset: Settings,
    attack: Annotated[str, typer.Option(help="A name from `list`, or file.py:Class.")],
    budget: Annotated[
        str, typer.Option(help="A share of the edges, as 0.05 or 5%. Or the flips for each target.")
    ],
    out: Annotated[Path, typer.Option(help="The CSV file. Its JSON recipe goes beside it.")],
    seed: Annotated[int, typer.Option(min=0, help="Draws the split and seeds the attack.")] = 0,
    model: Annotated[
        str | None, typer.Option(help="For an adaptive attack, the victim to train and aim at.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="A setting or a limit. Repeatable."),
    ] = None,
    targets: Annotated[
        str | None, typer.Option(help="For a targeted attack: degrees, hubs, ids, or their file.")
    ] = None,
    count: Annotated[int | None, typer.Option(help="How many targets the rule chooses.")] = None,
    device: Device = "cpu",
) -> None:
    """Attack one graph, and write the flips as source,target,action."""
    with exit_statuses("With the same command, Metattack resumes from its last checkpoint."):
        from robustbench_gnn.config.entries.attack import attack_entry
        from robustbench_gnn.config.entries.model import model_entry
        from robustbench_gnn.harness.attack import with_budget, write_attack
        from robustbench_gnn.records.recipe import recipe_path

        table = settings_table(settings or [], "--set", "variant=train")
        entry = attack_entry(table | {"name": attack}, "--attack")
        victim = model_entry(model, "--model") if model else None
        data = _load(dataset)
        aim = {k: v for k, v in (("targets", targets), ("count", count)) if v is not None}
        entry, rate = with_budget(entry, budget, aim, data)
        typer.echo(_described(data), err=True)
        actions = write_attack(data, entry, victim, rate, seed, out, device)["action"]
    added = (actions == "add").sum()
    typer.echo(f"{counted(len(actions), 'flip')}: {added} added, {len(actions) - added} removed.")
    typer.echo(f"Wrote {out} and {recipe_path(out)}")


app.command(cls=SpreadBudgets)(audit)
app.command(cls=SpreadBudgets)(harden)


@app.command()
@with_dataset_flags
def inspect(
    dataset: Settings,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what a dataset holds, and what was changed while reading it."""
    with exit_statuses():
        entry = _load(dataset)
    summary = {"name": entry.label, **entry.data.summary(), "digest": entry.data.digest}
    typer.echo(json.dumps(summary, indent=2) if as_json else _described(entry))


@app.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Of run, audit or harden.")],
    style: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="A paper's column width, font, names and colours."),
    ] = None,
    by: Annotated[
        str, typer.Option(metavar="model|attack", help="With attack, rank the attacks too.")
    ] = "model",
    versus: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="Add paired tests against this model, or with --by this attack."
        ),
    ] = None,
) -> None:
    """Rebuild a run's figures, tables and page, or any other page, without training."""
    with exit_statuses():
        from robustbench_gnn.records.audit import RECORD
        from robustbench_gnn.records.hardening import HARDENING
        from robustbench_gnn.records.run.files import is_run_folder
        from robustbench_gnn.report.audit.hardening import build_hardening_page
        from robustbench_gnn.report.audit.page import build_audit_page
        from robustbench_gnn.report.build import build_report
        from robustbench_gnn.report.style import Style, read_style

        is_audit = (folder / RECORD).is_file()
        if not (is_audit or (folder / HARDENING).is_file()) or is_run_folder(folder):
            _show(build_report(folder, read_style(style) if style else Style(), versus, by))
        elif style or versus or by != "model":
            raise InputError(f"{folder} holds an audit. --by, --style and --versus are for a run.")
        else:
            _show(build_audit_page(folder) if is_audit else build_hardening_page(folder))


@app.command("list")
def list_names() -> None:
    """List the datasets, models, attacks and presets, with their default settings."""
    from robustbench_gnn.harness.catalogue import catalogue

    for kind, rows in catalogue().items():
        typer.echo(kind)
        width = max(len(name) for name, _ in rows) + 4
        for name, line in rows:
            first, later = f"  {name}".ljust(width), " " * width
            typer.echo(textwrap.fill(line, 100, initial_indent=first, subsequent_indent=later))


def _load(table: Settings) -> "DatasetEntry":
    from robustbench_gnn.config.datasets import dataset_entry

    return dataset_entry(table, Path.cwd(), "DATASET")


def _described(entry: "DatasetEntry") -> str:
    return f"{entry.label}: " + "\n  ".join(entry.data.description())


def _show(report: "Report") -> None:
    typer.echo(f"\n{report.summary}\nReport: {report.page}")
