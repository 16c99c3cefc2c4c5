"""Measure rows of docs/reevaluation.md, and make its tables from the stored entries.

python -m benchmarks.reevaluation rung --models gcn rung --budgets 0.1 --splits 2
python -m benchmarks.reevaluation  # only the page
"""

import argparse
import re
import tomllib
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from robustbench_gnn.config.resolve import PRESETS, Choice, load_config
from robustbench_gnn.harness.executor.placement import Placement
from robustbench_gnn.harness.run import record_run
from robustbench_gnn.records.entries.checks import check_entry
from robustbench_gnn.records.entries.entry import Entry, read_entry, write_entry
from robustbench_gnn.report.leaderboard.entries import entries_of
from robustbench_gnn.report.leaderboard.reevaluated import (
    STRONGEST,
    Reevaluation,
    accuracies,
    reevaluations_in,
)
from robustbench_gnn.report.table import MISSING, Number, mean_of

ROOT = Path(__file__).parents[1]
PAGE, ENTRIES = ROOT / "docs/reevaluation.md", ROOT / "results/reevaluation/entries"
PARTS = {
    name.removeprefix("published/"): tomllib.loads(path.read_text())
    for name, path in PRESETS.items()
    if name.startswith("published/")
}


def measure(part: str, models: list[str], changes: dict[str, object], jobs: int) -> None:
    """Run some of a part, and store each entry unless one with more splits is there."""
    config = load_config(PARTS[part] | changes, Choice(models=models))
    run = record_run(config, ROOT / "results/published" / part, Placement(jobs))
    if run.manifest.failures:
        raise SystemExit("\n".join(map(str, run.manifest.failures)))
    for entry in entries_of(run.results, run.manifest):
        path = ENTRIES / part / f"{entry.model.label}.json"
        check_entry(entry, str(path))
        if not path.exists() or read_entry(path).splits <= entry.splits:
            write_entry(path, entry)


def cells_of(found: Reevaluation) -> dict[str, str]:
    """A row's cells, by their headings."""
    entry, (_, first) = found.entry, found.published[0]
    cells = {
        "Model": f"[`{entry.model.label}`](../{found.path.relative_to(ROOT).as_posix()})",
        "Splits": str(entry.splits),
        "Budget": found.budget_name,
    }
    if 0 in first:
        cells["Published, clean"] = Number(100 * first[0])
    cells["Ours, clean"] = Number(100 * accuracies(entry, 0).mean())
    for table, figures in found.published:
        cells[f"Published, {table.their_attack}"] = Number(100 * figures[found.budget])
        if table.attack != STRONGEST:
            ours = accuracies(entry, found.budget, table.attack).mean()
            cells[f"Ours, `{table.attack}`"] = Number(100 * ours)
    cells["Ours, strongest"] = mean_of(found.strongest)
    return cells | {"Change": found.change, "Floor": found.floor}


def grid(rows: list[dict[str, str]]) -> str:
    headings = list(max(rows, key=len))
    lines = [headings, ["---", *["---:"] * (len(headings) - 1)]]
    lines += [[row.get(heading, MISSING) for heading in headings] for row in rows]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def sources(rows: list[Reevaluation]) -> Iterator[str]:
    models = defaultdict(dict)
    for row in rows:
        for table, _ in row.published:
            source = f"[{table.source}]({table.url})" if table.url else table.source
            models[f"{source}, {table.taken_from}"][f"`{row.entry.model.name}`"] = None
    for source, names in models.items():
        which = f" for {', '.join(names)}" if len(models) > 1 else ""
        yield f"Source{which}: {source}."


def commands(part: str, entries: list[Entry]) -> Iterator[str]:
    models = defaultdict(list)
    for entry in entries:
        budgets = "" if entry.targeted else f" --budgets {' '.join(map(str, entry.budgets[1:]))}"
        models[f"--splits {entry.splits}{budgets}"].append(entry.model.label)
    for flags, labels in models.items():
        yield f"python -m benchmarks.reevaluation {part} {flags} --models {' '.join(labels)}"


def section(part: str) -> str:
    """A part's table, with its sources, its commands and the models that it still lacks."""
    found = list(reevaluations_in(ENTRIES / part))
    stored = {row.entry.model.label: row.entry for row in found}
    listed = [{"name": m} if isinstance(m, str) else m for m in PARTS[part]["models"]]
    labels = [model.get("label", model["name"]) for model in listed]
    entries, blocks = [stored[label] for label in labels if label in stored], []
    if entries:
        rows = [row for entry in entries for row in found if row.entry is entry]
        blocks += [grid([*map(cells_of, rows)]), " ".join(sources(rows))]
        blocks.append("\n".join(["```sh", *commands(part, entries), "```"]))
    if missing := [f"`{label}`" for label in labels if label not in stored]:
        blocks.append(f"In `published/{part}`, and not measured here: {', '.join(missing)}.")
    return "\n\n".join(blocks)


def page() -> str:
    """The page as it stands, with all between each part's two comments made anew."""
    return re.sub(
        r"(?s)<!-- published/(\S+) -->.*?<!-- end -->",
        lambda found: f"<!-- published/{found[1]} -->\n\n{section(found[1])}\n\n<!-- end -->",
        PAGE.read_text(),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=list(PARTS))
    parser.add_argument("--models", nargs="+", default=[])
    parser.add_argument("--budgets", nargs="+")
    parser.add_argument("--splits", type=int)
    parser.add_argument("--jobs", type=int, default=1)
    given = parser.parse_args()
    if given.part:
        changes = {key: value for key in ("budgets", "splits") if (value := getattr(given, key))}
        measure(given.part, given.models, changes, given.jobs)
    PAGE.write_text(page())


if __name__ == "__main__":
    main()
