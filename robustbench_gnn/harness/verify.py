"""Running a leaderboard's entry or challenge again from its record, and saying what differs."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from robustbench_gnn.core.errors import InputError, percent
from robustbench_gnn.harness import rerun
from robustbench_gnn.harness.executor.placement import Placement
from robustbench_gnn.harness.run import record_run
from robustbench_gnn.records.entries.challenge import Challenge
from robustbench_gnn.records.entries.entry import RUN, Entry, read_entry
from robustbench_gnn.records.history.former_rules import way_back
from robustbench_gnn.records.history.versions import CHALLENGE, is_record, read_record
from robustbench_gnn.report.leaderboard.entries import entries_of
from robustbench_gnn.traits import Settings

_SHOWN = 10  # of the scores that differ


@dataclass(frozen=True)
class Verdict:
    scores: int
    differences: list[str]
    circumstances: list[str]  # other versions or devices, which may explain the differences


def verify(
    path: Path, placement: Placement, out: Path | None, flips: Path | None, plugins: Sequence[str]
) -> Verdict:
    """Without `out` nothing is cached, so every job runs. Only the `plugins` may be loaded."""
    recorded = read_record(path, Challenge) if is_record(path, CHALLENGE) else read_entry(path)
    _require_todays_rules(recorded, path)
    config = rerun.config_of(recorded, path, plugins, flips=flips)
    with nullcontext(out) if out else TemporaryDirectory() as folder:
        run = record_run(config, Path(folder), placement)
    manifest, entries = run.manifest, entries_of(run.results, run.manifest)
    found = next(entry for entry in entries if entry.model.label == recorded.model.label)
    if isinstance(recorded, Challenge):  # Its protocol is its entry's, whatever its attack.
        found.protocol = recorded.protocol
    differences = [f"{failure}" for failure in manifest.failures]
    differences += [*_changed(_setup(recorded), _setup(found)), *_scores(recorded, found)]
    if differences and not manifest.failures and recorded.has_model_of(found):
        rerun.require_todays_training(recorded, path, manifest)
        differences.append("Another processor or library version can round differently.")
    circumstances = ({"device": e.device, **e.versions} for e in (recorded, found))
    return Verdict(recorded.results()["value"].size, differences, list(_changed(*circumstances)))


def _require_todays_rules(entry: Entry, path: Path) -> None:
    if rule := next(entry.superseded_rules(), None):
        raise InputError(
            f"{path} ({entry.protocol}) ran under {rule}, which is superseded. "
            + way_back(entry.release)
        )


def _setup(entry: Entry) -> Settings:
    return {
        "The data's digest": entry.dataset.digest,
        "The protocol": entry.protocol,
        "The hash of the plug-in's source": entry.model.code,
        **{f"The setting {key}": value for key, value in entry.model.settings.items()},
        **{f"The hash of the attack {each.label}": each.identity for each in entry.attacks},
        **{f"The digest of the flips of {name}": flips for name, flips in entry.flips.items()},
        **{f"What was tuned for {study.place}": study.settings for study in entry.tuned},
    }


def _changed(recorded: Settings, found: Settings) -> Iterator[str]:
    for key, value in recorded.items():
        if found.get(key) != value:
            yield f"{key} was {value}, and is now {found.get(key)}."


def _scores(recorded: Entry, found: Entry) -> Iterator[str]:
    key = [*RUN, "metric"]
    both = recorded.results().merge(found.results(), "outer", key, suffixes=("", "_now"))
    both["gap"] = (both["value"] - both["value_now"]).abs()
    differing = both[(both["gap"] != 0) | (both["flips"] != both["flips_now"])]
    if len(differing):
        yield f"{len(differing)} of {len(both)} scores differ. The furthest apart:"
    for row in differing.sort_values("gap", ascending=False).head(_SHOWN).itertuples():
        yield (
            f"  {row.attack} at {percent(row.budget)}, split {row.split}, seed {row.seed}: "
            f"{row.metric} was {_score(row.value, row.flips)}, and is now "
            f"{_score(row.value_now, row.flips_now)}."
        )


def _score(value: float, flips: float) -> str:
    return f"{value:.8g} with {flips:.0f} flips" if value == value else "missing"
