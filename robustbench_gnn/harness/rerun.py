"""From a leaderboard entry back to a config: for `verify`, a challenge and `load_model`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from robustbench_gnn.config.resolve import Choice, Config, read_config
from robustbench_gnn.core.early_epochs import FEW_TO_VALIDATE
from robustbench_gnn.core.errors import InputError, placed
from robustbench_gnn.data.named.files import cache_folder
from robustbench_gnn.harness.executor.folder import writable_cache
from robustbench_gnn.plugins.loading import trusting_only
from robustbench_gnn.records.entries.checks import check_entry, differing_keys
from robustbench_gnn.records.entries.entry import Entry, limits_in, read_entry
from robustbench_gnn.records.history.former_rules import RELEASES_WITH_PLAIN_STARTS, way_back
from robustbench_gnn.records.history.identity import attack_tables
from robustbench_gnn.records.run.schema import Attack, Manifest
from robustbench_gnn.traits import Settings


def users_cache() -> Path:
    """The folder that keeps the jobs of challenges, and the victims of `load_model`."""
    return writable_cache(cache_folder() / "jobs", "Allow that, or set XDG_CACHE_HOME.")


def entry_with_todays_victim(path: Path) -> Entry:
    """Read an entry whose victim today's code trains alike, though its attacks may have changed."""
    entry = read_entry(path)
    check_entry(entry, str(path))
    for rule in entry.superseded_victim_rules():
        raise InputError(
            f"{path} ({entry.protocol}) ran under {rule}, which is superseded, so this version "
            "would train another victim. For one under today's rules, make a board of your own: "
            f"see docs/leaderboard.md. {way_back(entry.release)}"
        )
    return entry.anchored_at(path.parent)


def config_of(
    entry: Entry,
    path: Path,
    plugins: Sequence[str],
    attack: Settings | None = None,
    flips: Path | None = None,
) -> Config:
    """Read the entry's config, perhaps with one `attack` for its own. Only the `plugins` load."""
    table = entry.config | ({"attacks": [attack]} if attack else {})
    with placed(f"{path} cannot be run again"), trusting_only(plugins):
        config = read_config(
            table, path.stem, path.parent, "config", Choice(flips=flips), is_recorded=True
        )
    if (label := config.models[0].label) != entry.model.label:
        raise InputError(f'{path}: its config is for "{label}", not "{entry.model.label}".')
    return config


def freest_attack(entry: Entry) -> Attack:
    """The first of the entry's single attacks with the fewest limits."""
    singles = (attack for attack in entry.attacks if not attack.members)
    return min(singles, key=lambda attack: len(attack.limited))


def rules_of(entry: Entry) -> Settings:
    """The keys that put another attack's table under the entry's threat, terms and limits."""
    attack = freest_attack(entry)
    if attack.track != "node":
        return {"threat": entry.threat}
    limits = limits_in(attack_tables(entry.config, entry.threat)[attack.label])
    return {"threat": entry.threat, "scope": attack.scope} | attack.terms | limits


def require_same_victim(entry: Entry, path: Path, run: Manifest) -> None:
    """Refuse before any work if `run` would not train the entry's model on the entry's data."""
    for difference in _differences(entry, run):
        raise InputError(
            f"{path} would get another victim, because {difference} since it was made with "
            f"robustbench-gnn {entry.release}. Restore that, or run its config again for a new "
            "entry."
        )
    require_todays_training(entry, path, run)


def require_todays_training(entry: Entry, path: Path, run: Manifest) -> None:
    """An entry of 0.1.0 does not hold the sizes of its splits, so they are read from `run`."""
    if entry.release not in RELEASES_WITH_PLAIN_STARTS:
        return
    if run.datasets[0].has_few_to_validate:
        cause = f"fewer than {FEW_TO_VALIDATE} validation nodes, on which this version keeps a "
        cause += "later epoch"
    elif run.datasets[0].has_heavy_features:
        cause = "heavy features, on which this version warms the learning rate up"
    else:
        return
    raise InputError(f"{path} has {cause}, and so trains another victim. {way_back(entry.release)}")


def _differences(entry: Entry, run: Manifest) -> Iterator[str]:
    (data,), (model,) = run.datasets, run.models
    if data.digest != entry.dataset.digest:
        yield "its data has changed"
    if entry.dataset.split_digests not in ([], data.split_digests):
        yield "its splits have changed"
    if model.code != entry.model.code:
        yield f"the source of {model.label} has changed"
    for key in differing_keys(entry.model.settings, model.settings):
        yield f"the default of {key} has changed"
