"""One attack on one link predictor, from Python."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from robustbench_gnn.attacking.result import AttackResult
from robustbench_gnn.checks.applicability import vet_attack
from robustbench_gnn.checks.feasibility import checked_memory
from robustbench_gnn.config.entries.attack import AttackEntry, attack_entry
from robustbench_gnn.config.entries.model import model_entry
from robustbench_gnn.core.budgets import Budget, Count
from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.notes import note_on, warnings_among
from robustbench_gnn.core.snapshots import SnapshotFlips
from robustbench_gnn.data import TemporalDataset, load_temporal
from robustbench_gnn.data.cutting import Cut
from robustbench_gnn.evaluate.driver import Driver, fit_victim
from robustbench_gnn.evaluate.temporal.task import TemporalTask
from robustbench_gnn.plugins.settings import checked, parameters
from robustbench_gnn.threats.poisoning import Poisoning
from robustbench_gnn.traits import Settings
from robustbench_gnn.victims.faults import CACHES, IGNORES_EDGES, NO_GRADIENT
from robustbench_gnn.victims.temporal.checks import link_faults
from robustbench_gnn.victims.temporal.victim import TemporalVictim

_DATA = "the snapshots"


def attack_snapshots(
    model: Any,
    data: object,
    attack: object,
    budget: Budget,
    target: object,
    threat: str | None,
    device: str,
    seed: int,
    settings: Settings,
) -> AttackResult:
    """`attack` on temporal data. A model that is not trained yet is trained as in a run."""
    of_data = {k: v for k, v in settings.items() if k in parameters(Cut) or k == "bipartite"}
    entry = _entry(attack, threat, {k: v for k, v in settings.items() if k not in of_data})
    dataset = _dataset(model, data, of_data)
    whole = entry.applied_to(TemporalTask(dataset.snapshots, dataset.split, device=device), _DATA)
    assert isinstance(whole, TemporalTask)
    task = _aimed(whole, target, is_held_out=not _keeps_weights(model, whole))
    if budget and not task.budget(budget):
        raise InputError(f"budget: {budget:g} of a window's links is less than one flip.")
    if isinstance(budget, Count) and budget > dataset.snapshots.num_links:
        raise InputError(f"budget: the snapshots have only {dataset.snapshots.num_links:,} links.")

    victim = _victim(model, dataset, whole, entry, budget, seed)
    faults = [] if victim.is_native else link_faults(victim.copy_on("cpu").single_pass())
    for fault in (fault for fault in faults if fault in (CACHES, IGNORES_EDGES)):
        raise InputError(f"the model {fault}.")
    members = [each for each in entry.parts if not (each.needs_gradient and NO_GRADIENT in faults)]
    if not members:
        raise InputError(
            f'the model {NO_GRADIENT}. Use "temporal-gradient-free", which needs none.'
        )

    def precision(flips: SnapshotFlips) -> float:
        if task.threat.poisons and len(flips):
            retrained = task.victim(fit_victim(task, seed, victim.spec, 0, flips))
            return task.metrics(retrained, flips)["ap"]
        return task.metrics(victim, flips)["ap"]

    found = []
    for member in members:
        vet_attack(task, _DATA, member, budget)
        flips = Driver(task, seed, member.attack).run(budget, victim if member.adaptive else None)
        assert isinstance(flips, SnapshotFlips)
        found.append((precision(flips), member.name, flips))
    attacked, name, flips = min(found, key=lambda each: each[0])
    windows = task.windows(flips)
    return AttackResult(
        {future: victim.edge_lists(each, dataset.device) for future, each in windows.items()},
        flips,
        precision(task.flips()),
        attacked,
        windows,
        name,
        entry.threat,
        f"{victim.window_call}, on windows of {task.split.window} snapshots",
        [*warnings_among(dataset.notes), *(note_on("the model", fault) for fault in faults)],
        task.flip_table(flips),
        "average precision",
    )


def _entry(attack: object, threat: str | None, settings: Settings) -> AttackEntry:
    usual = "temporal-random" if threat == Poisoning.stage else "auto"
    table = dict(attack) if isinstance(attack, Mapping) else {"name": attack or usual}
    table |= settings | ({"threat": threat} if threat else {})
    entry = attack_entry(table, "attack", track=TemporalTask.track)
    if entry.track != TemporalTask.track or not (entry.searches or entry.members):
        raise InputError(f'{entry.name} makes no flips in snapshots. Use "temporal-pgd" or "auto".')
    return entry


def _dataset(model: object, data: object, settings: Settings) -> TemporalDataset:
    if isinstance(model, TemporalVictim):
        if data is not None:
            raise InputError("a Victim holds its data already, so give it alone.")
        data = model.dataset
    bipartite = settings.pop("bipartite", None)
    return load_temporal(data, bipartite=bipartite, **checked(settings, parameters(Cut), "attack"))


def _keeps_weights(model: object, task: TemporalTask) -> bool:
    is_trained = callable(model) and not isinstance(model, type)
    return (is_trained or isinstance(model, TemporalVictim)) and not task.threat.poisons


def _aimed(task: TemporalTask, target: object, is_held_out: bool) -> TemporalTask:
    """The task with one snapshot as its only test target, if the user names one."""
    if target is None:
        return task
    snapshots, first = task.snapshots, task.split.test[0] if is_held_out else task.split.window
    if not isinstance(target, int | np.integer) or not first <= target < snapshots.count:
        raise InputError(
            f"target is the number of the snapshot to be predicted, from {first} to "
            f"{snapshots.count - 1}. Earlier ones "
            + ("train the model." if is_held_out else "have no whole window before them.")
        )
    if not snapshots.sizes[target]:
        raise InputError(f"target: snapshot {target} has no link to be predicted.")
    return replace(task, split=replace(task.split, test=np.array([target])))


def _victim(
    model: Any,
    dataset: TemporalDataset,
    task: TemporalTask,
    entry: AttackEntry,
    budget: Budget,
    seed: int,
) -> TemporalVictim:
    if _keeps_weights(model, task):
        victim = model if isinstance(model, TemporalVictim) else TemporalVictim(model, dataset)
        return victim.copy_on(task.device)
    if isinstance(model, TemporalVictim):
        raise InputError("poisoning trains the model anew, so give its class and the snapshots.")
    own = model_entry(model, "model")
    if own.track != task.track:
        raise InputError(f'{own.name} is no link predictor. One of yours sets track = "temporal".')
    checked_memory(task, list(entry.parts), [own], [0, budget], _DATA)
    vet_attack(task, _DATA, entry, budget, own)
    return task.victim(fit_victim(task, seed, own.spec, 0))
