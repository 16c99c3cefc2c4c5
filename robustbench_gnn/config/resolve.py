"""Reading a config: its keys, models, attacks and data, and the rules that join them."""

import math
import tomllib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Any, TypeVar

import tomli_w

from robustbench_gnn.config.datasets import DatasetEntry, dataset_entry, dataset_name
from robustbench_gnn.config.entries.attack import AttackEntry, attack_entry, with_labelled_members
from robustbench_gnn.config.entries.labels import briefly, labelled, require_distinct
from robustbench_gnn.config.entries.model import ModelEntry, model_entry
from robustbench_gnn.config.entries.variants import model_entries
from robustbench_gnn.config.idle import require_no_idle_keys
from robustbench_gnn.config.precomputed import PrecomputedAttacks
from robustbench_gnn.config.schema import TERMS, ConfigKeys, Tuning
from robustbench_gnn.config.targeted import TargetedTable, targeted_table
from robustbench_gnn.core.budgets import typed_budget
from robustbench_gnn.core.errors import InputError, placed, spelled_as, unknown
from robustbench_gnn.core.files import parse_file
from robustbench_gnn.evaluate import TRACKS
from robustbench_gnn.records.entries.protocols import SUPERSEDED
from robustbench_gnn.records.history.former_rules import way_back
from robustbench_gnn.threats.scope import TARGETED

_PRESETS = Path(__file__).parents[1] / "presets"
PRESETS = {
    path.relative_to(_PRESETS).with_suffix("").as_posix(): path
    for path in sorted(_PRESETS.rglob("*.toml"))
}
PRESETS["standard"] = PRESETS["standard-3"]
_MOST_RUNS = 1_000_000
_MOST_DEPTH = 20  # of lists and tables inside each other

ConfigSource = str | Path | Mapping[str, object]
Part = TypeVar("Part", DatasetEntry, ModelEntry, AttackEntry)
Method = TypeVar("Method", ModelEntry, AttackEntry)


@dataclass(frozen=True)
class Choice:
    """What the command line changes in a config. Its paths are relative to the working folder."""

    datasets: Sequence[str] = ()  # of the config's
    models: Sequence[str] = ()  # of the config's, or others
    flips: Path | None = None


@dataclass(frozen=True)
class Config:
    """A config that has been checked in full, with its data loaded."""

    name: str
    datasets: list[DatasetEntry]
    models: list[ModelEntry]
    attacks: list[AttackEntry]
    budgets: list[float]  # rising, from 0
    splits: int
    seeds: int
    tuning: Tuning
    precomputed: PrecomputedAttacks | None
    plugins: list[str]  # every one that the user named, even if `Choice` left it out

    @property
    def every_attack(self) -> list[AttackEntry]:
        """The attacks, with the members of each ensemble before it."""
        parts = [part for attack in self.attacks for part in (*attack.members, attack)]
        return list({(part.label, part.contest): part for part in parts}.values())

    @property
    def targeted(self) -> TargetedTable | None:
        return next((attack.targeted for attack in self.attacks if attack.targeted), None)

    def to_toml(self) -> str:
        is_global = any(not attack.targeted for attack in self.attacks)
        table = {
            "budgets": [typed_budget(rate) for rate in self.budgets] if is_global else None,
            "splits": self.splits,
            "seeds": self.seeds,
            "flips": self.precomputed and self.precomputed.folder,
            "datasets": [dataset.table for dataset in self.datasets],
            "models": [model.table() for model in self.models],
            "attacks": [attack.table() for attack in self.attacks],
            "tuning": self.tuning.model_dump() | {"budget": typed_budget(self.tuning.budget)},
            "targeted": self.targeted and self.targeted.table(),
        }
        return tomli_w.dumps(writable(table))


def load_config(source: ConfigSource, choice: Choice = Choice()) -> Config:
    """Read a table, a TOML file or a preset."""
    if isinstance(source, Mapping):
        return read_config(source, "run", Path.cwd(), "config", choice)
    path = Path(source)
    name, folder = path.stem, path.parent
    if not path.is_file() and not path.suffix:
        name, folder = _preset(str(source)), Path.cwd()  # A preset's paths are the user's.
        path = PRESETS[name]
    table = parse_file(path, tomllib.loads, "TOML")
    return read_config(table, name, folder, str(source), choice)


def _preset(name: str) -> str:
    if preset := spelled_as(name, PRESETS):
        return preset
    if protocol := spelled_as(name, SUPERSEDED):
        raise InputError(
            f"the protocol {protocol} is superseded, and this version has no preset for it. "
            f"{way_back(SUPERSEDED[protocol].release)} Today's protocol is the preset standard."
        )
    raise InputError(f"{unknown('preset', name, PRESETS)} Or give a .toml file.")


def read_config(
    table: Mapping[str, object],
    name: str,
    folder: Path,
    where: str,
    choice: Choice,
    is_recorded: bool = False,
) -> Config:
    """Check a table whose paths are relative to `folder`. The data is read last, as it is slow.

    A recorded config is one model's part of a run, so it may hold keys that served other models,
    and it gets no baselines.
    """
    _require_shallow(table, where)
    keys, given = ConfigKeys.read_with(TERMS, table, where)
    terms = ConfigKeys.partition(given)[1]
    flips = choice.flips or (keys.flips and folder / keys.flips.expanduser())

    def each(key: str, items: list[object]) -> list[tuple[object, str, Path]]:
        return [(item, f"{where}, {key}[{place}]", folder) for place, item in enumerate(items)]

    models = [model for item in each("models", keys.models) for model in model_entries(*item)]
    usual: list[object] = [] if keys.targeted is None else [{"name": "auto", "scope": TARGETED}]
    items = each("attacks", keys.attacks or usual)
    attacks = [attack_entry(*item, terms=terms) for item in items]
    chosen = _chosen_models(models, choice.models)
    listed = each("datasets", _chosen_datasets(keys.datasets, choice.datasets))
    datasets = [dataset_entry(item, folder, place) for item, place, _ in listed]
    data = [dataset.data for dataset in datasets]
    tracks, is_part = {dataset.track for dataset in datasets}, len(listed) < len(keys.datasets)
    attacks = _with_auto_on_snapshots(attacks, items, tracks, is_part)
    targeted = targeted_table(keys.targeted or {}, folder, f"{where}, targeted", data)
    attacks = [attack.on_targets(targeted) for attack in attacks]
    with placed(where):
        _require_shared_terms(attacks)
        if not is_recorded:
            require_no_idle_keys(keys.model_copy(update={"flips": flips}), terms, models, attacks)
    parts = [part for attack in attacks for part in attack.parts]
    named = *models, *chosen, *parts, *(part.surrogate for part in parts if part.surrogate)

    models = chosen or models
    if choice.datasets or choice.models:  # What the choice leaves without a partner goes too.
        datasets = _on_tracks_of(datasets, models if choice.models else datasets)
        models, attacks = _on_tracks_of(models, datasets), _on_tracks_of(attacks, datasets)
    require_distinct([(dataset.label,) for dataset in datasets], f"{where}, datasets", "name")
    models = _matched(models, model_entry, "models", datasets, where)
    attacks = _matched(attacks, attack_entry, "attacks", datasets, where)
    if not is_recorded:
        models = [*models, *_missing_floors(models, attacks, where)]
    config = Config(
        name,
        datasets,
        labelled(models, f"{where}, models"),
        with_labelled_members(labelled(attacks, f"{where}, attacks"), f"{where}, attacks"),
        keys.budgets,
        keys.splits,
        keys.seeds,
        keys.tuning,
        precomputed=PrecomputedAttacks.read(flips) if flips else None,
        plugins=[plugin for entry in named for plugin in entry.plugins],
    )
    require_plannable(config, where)
    return config


def _with_auto_on_snapshots(
    attacks: list[AttackEntry],
    items: list[tuple[object, str, Path]],
    tracks: set[str],
    is_part: bool,
) -> list[AttackEntry]:
    """Beside a graph, snapshots get an `auto` of their own only if no other attack is for them."""

    def on_snapshots(attack: AttackEntry, item: tuple[object, str, Path]) -> AttackEntry:
        try:
            return attack_entry(*item, track="temporal") if attack.members else attack
        except InputError:
            if is_part:  # It is for the graphs that `--dataset` left out.
                return attack
            raise

    if tracks == {"temporal"}:
        return list(map(on_snapshots, attacks, items))
    is_unmet = "temporal" in tracks - {attack.track for attack in attacks}
    if is_unmet and any(attack.members and not attack.given for attack in attacks):
        return [*attacks, attack_entry("auto", "attacks", track="temporal")]
    return attacks


def _require_shallow(table: Mapping[str, object], where: str) -> None:
    """Refuse nesting that no config needs, before a recursive reader meets it."""
    for key, value in table.items():
        level = [value]
        for _ in range(_MOST_DEPTH):
            # By identity, because in Python a list may hold itself.
            nests = {id(each): each for each in level if isinstance(each, Mapping | list | tuple)}
            level = [
                item
                for nest in nests.values()
                for item in (nest.values() if isinstance(nest, Mapping) else nest)
            ]
        if level:
            raise InputError(
                f"{where}: {key} has lists or tables more than {_MOST_DEPTH} deep. Remove the "
                "extra brackets."
            )


def _require_shared_terms(attacks: list[AttackEntry]) -> None:
    for first, other in combinations(attacks, 2):
        if first.threat == other.threat and first.terms != other.terms:
            raise InputError(
                "the attacks under one threat share a ranking, so they cannot have both "
                f"{briefly(first.terms)} and {briefly(other.terms)}. Set it once, at the top."
            )


def _missing_floors(
    models: list[ModelEntry], attacks: list[AttackEntry], where: str
) -> Iterator[ModelEntry]:
    """Yield the baselines that are not listed. Each joins the rankings whose floor it can be."""
    listed = {model.name for model in models}
    for track in dict.fromkeys(attack.track for attack in attacks):
        for name in (name for name in TRACKS[track].baselines if name not in listed):
            model = model_entry(name, where)
            serves = [attack.takes_as_floor(model) for attack in attacks if attack.track == track]
            if any(serves):
                yield replace(model, floor_only=not all(serves))


def require_plannable(config: Config, where: str) -> None:
    counts = {
        "datasets": len(config.datasets),
        "models": len(config.models),
        "attacks": len(config.every_attack),
        "budgets": max(len(attack.budgets(config.budgets)) for attack in config.attacks),
        "splits": config.splits,
        "seeds": config.seeds,
    }
    if (runs := math.prod(counts.values())) > _MOST_RUNS:
        key = max(counts, key=counts.__getitem__)
        raise InputError(
            f"{where}: this makes up to {runs:,} trainings or tests, and the limit is "
            f"{_MOST_RUNS:,}. Lower {key}, which is {counts[key]:,}, or run the config in parts."
        )


def _chosen_datasets(items: list[object], names: Sequence[str]) -> list[object]:
    if not names:
        return items
    known = list(map(dataset_name, items))
    for name in names:
        if not spelled_as(name, known):
            raise InputError(f"--dataset picks from the config: {unknown('dataset', name, known)}")
    return [item for item, name in zip(items, known, strict=True) if spelled_as(name, names)]


def _chosen_models(listed: list[ModelEntry], names: Sequence[str]) -> list[ModelEntry]:
    """A model that the config has keeps its settings."""
    chosen = []
    for name in dict.fromkeys(names):
        own = [one for one in listed if spelled_as(name, [one.label or one.usual_label, one.sweep])]
        chosen += own or [model_entry(name, "--model")]
    return chosen


def _on_tracks_of(entries: list[Part], others: Sequence[DatasetEntry | ModelEntry]) -> list[Part]:
    """If that leaves none, all stay, so that the usual error names the mismatch."""
    tracks = {other.track for other in others}
    return [entry for entry in entries if entry.track in tracks] or entries


def _matched(
    entries: list[Method],
    resolve: Callable[[object, str], Method],
    key: str,
    datasets: list[DatasetEntry],
    where: str,
) -> list[Method]:
    """The entries, or else the defaults. Each must have a dataset, and each dataset an entry."""
    labels = {dataset.track: dataset.label for dataset in datasets}
    usual = {track: getattr(TRACKS[track], f"default_{key}") for track in labels}
    entries = entries or [resolve(name, where) for track in labels for name in usual[track]]
    for entry in entries:
        require_track(entry, labels.keys(), f"{where}, {key}")
    for track in labels.keys() - {entry.track for entry in entries}:
        raise InputError(
            f'{where}, {key}: none works on "{labels[track]}", which is '
            f'{TRACKS[track].data_kind}. Add one that does, such as "{usual[track][0]}".'
        )
    return entries


def require_track(entry: ModelEntry | AttackEntry, tracks: Collection[str], where: str) -> None:
    if entry.track not in tracks:
        raise InputError(
            f"{where}: {entry.name} needs {TRACKS[entry.track].data_kind}, and no dataset is that. "
            "`robustbench-gnn list` shows the names."
        )


def writable(value: object) -> Any:
    """TOML has no null, paths or objects."""
    if isinstance(value, Mapping):
        return {str(key): writable(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return [writable(item) for item in value]
    return value if isinstance(value, bool | int | float) else str(value)
