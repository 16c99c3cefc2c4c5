"""All that is checked of a dataset's models and attacks before any work starts."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from robustbench_gnn.attack_files.replay import StoredAttack
from robustbench_gnn.checks.contracts import model_faults, require_nested_if_declared
from robustbench_gnn.checks.feasibility import check_room, checked_memory
from robustbench_gnn.checks.skips import skipped
from robustbench_gnn.config.entries.attack import AttackEntry
from robustbench_gnn.config.entries.model import ModelEntry
from robustbench_gnn.core.errors import InputError, placed
from robustbench_gnn.core.notes import Note
from robustbench_gnn.core.perturbation import Requirement
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.evaluate.task import Task
from robustbench_gnn.plugins.loading import USERS_ERRORS, explained
from robustbench_gnn.plugins.reads import watching
from robustbench_gnn.records.run.schema import Caveat, Skip
from robustbench_gnn.threats import THREATS
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.victims.faults import NO_GRADIENT, OF_THE_GRADIENT

_LOSS_CONTRACT = (
    " Its training_loss(logits, x, edge_index, y, train) must return one number, as "
    "cross_entropy(logits[train], y) does: y has only the labels of the nodes in train."
)


class Findings(NamedTuple):
    skips: list[Skip]  # the attacks that cannot run on a model
    caveats: list[Caveat]
    memory: int  # that a job needs, in bytes


def check_all(
    tasks: list[Task],
    dataset: str,
    models: list[ModelEntry],
    attacks: list[AttackEntry],
    budgets: list[float],
    here: bool = True,
) -> Findings:
    """Refuse what cannot run. Each split has a task. A job must fit in memory if it runs `here`."""
    found = Findings([], [], checked_memory(tasks[0], attacks, models, budgets, dataset, here))
    for task in tasks if models else ():
        with placed(dataset):
            task.check_training()
    for attack in attacks:
        own = [attack.applied_to(task, dataset) for task in tasks]
        _require_unseen_targets(own, f"{dataset}, {attack.label}")
        vet_attack(own[0], dataset, attack, attack.budgets(budgets)[-1])
        clauses = list(own[0].attack_caveats(own))
        if isinstance(attack.attack, StoredAttack):
            attack.attack.check(own, dataset, budgets)
            clauses += attack.attack.caveats(own, dataset, budgets)
        found.caveats.extend(Caveat.of(dataset, attack.label, clause) for clause in clauses)
    for model in models:
        faults = vetted_faults(tasks[0], dataset, model, attacks)
        found.skips.extend(skipped(dataset, model, faults, attacks))
        clauses = [*_flattery(faults, attacks), *tasks[0].model_caveats(model.spec)]
        found.caveats.extend(Caveat.of(dataset, model.label, clause) for clause in clauses)
        found.caveats.extend(
            Caveat.of(dataset, model.label, clause, attack=attack.label)
            for attack in attacks
            for clause in _other_gradient(model, faults, attack)
        )
    for model in models:
        found.caveats.extend(_search_caveats(tasks[0], dataset, model, attacks))
    return found


def vet_attack(
    task: Task, dataset: str, attack: AttackEntry, rate: float, victim: ModelEntry | None = None
) -> None:
    """Refuse one that cannot run up to `rate`, or on the only model that it will aim at."""
    check_room(task, attack, rate, dataset)
    require_nested_if_declared(attack)
    if model := attack.surrogate or victim:
        require_reachable(attack, model)
        model, attacks = replace(model, label=model.name), [replace(attack, surrogate=None)]
        skipped(dataset, model, vetted_faults(task, dataset, model, attacks), attacks)


def require_reachable(attack: AttackEntry, model: ModelEntry) -> None:
    if model.track != attack.track or not model.meets(THREATS[attack.threat]()):
        raise InputError(
            f"{attack.name} cannot aim at {model.name}, which does not use these edges."
        )


def _flattery(faults: list[str], attacks: list[AttackEntry]) -> Iterator[str]:
    """Say what may flatter the model under these attacks. What skips an attack is said there."""
    unsaid = {NO_GRADIENT, *_requirements(attacks)}
    if not any(attack.adaptive and attack.follows_gradient for attack in attacks):
        unsaid.update(OF_THE_GRADIENT)
    yield from (fault for fault in faults if fault not in unsaid)


def _other_gradient(model: ModelEntry, faults: list[str], attack: AttackEntry) -> Iterator[Note]:
    """Say if this attack follows a gradient that is not the model's own."""
    has_none = NO_GRADIENT in faults or model.traits.transductive
    if has_none and attack.traits.retrains and attack.follows_gradient:
        yield Note(
            "borrowed-gradient",
            f"has no gradient to the edges, so {attack.label} follows a GCN's, and judges by "
            "the real model",
        )
    if (model.spec.smoothing or model.spec.adversary) and attack.traits.unrolls and attack.adaptive:
        yield Note(
            "plain-gradient",
            f"trains under noise or attack, which the gradient of {attack.label} leaves out, "
            "so it may be flattered",
        )


def _search_caveats(
    task: Task, dataset: str, model: ModelEntry, attacks: list[AttackEntry]
) -> list[Caveat]:
    found = dict.fromkeys(
        (text, attack.scope)
        for attack in attacks
        if attack.adaptive
        for text in attack.applied_to(task, dataset).search_caveats(attack.attack, model.spec)
    )
    return [Caveat.of(dataset, model.label, text, scope) for text, scope in found]


def _requirements(attacks: list[AttackEntry]) -> dict[str, Requirement]:
    """Return what the attacks' perturbations need of a model, by the fault of lacking it."""
    needs = (attack.traits.perturbation.requirement() for attack in attacks)
    return {needed.fault: needed for needed in needs if needed}


def vetted_faults(
    task: Task, dataset: str, model: ModelEntry, attacks: list[AttackEntry]
) -> list[str]:
    """A plug-in's faults. One that cannot be trained or called as in a run is refused."""
    if model.is_built_in:
        return []
    try:
        with seeded_torch(0), watching(model.source):
            faults = model_faults(task, model.spec)
            if model.traits.train_on and not model.traits.transductive:  # Two graphs may change it.
                for attack in [each for each in attacks if THREATS[each.threat].hides_scored][:1]:
                    attack.applied_to(task, dataset).require_fair_training(model.spec)
            return faults + [
                fault
                for fault, needed in _requirements(attacks).items()
                if not task.answers_for(model.spec, needed.example)
            ]
    except InputError as error:
        raise InputError(f"{model.label}, on {dataset}: {error}") from error
    except USERS_ERRORS as error:
        contract = task.model_contract + (_LOSS_CONTRACT if model.traits.training_loss else "")
        raise InputError(
            f"{model.label} fails on {dataset}. {explained(error)}\n{contract}"
        ) from error


def _require_unseen_targets(splits: list[Task], where: str) -> None:
    """Refuse a listed target whose label a model learns from, or is selected by."""
    tasks = [task for task in splits if isinstance(task, NodeTask)]
    if not (listed := splits[0].threat.limits.targets):
        return
    known = np.concatenate([np.append(task.split.train, task.split.val) for task in tasks])
    if seen := tasks[0].node_ids[np.intersect1d(listed, known)].tolist():
        more = f" {len(seen) - 1:,} more like it." if len(seen) > 1 else ""
        split = f" in one of the {len(tasks)} splits" if len(tasks) > 1 else ""
        raise InputError(
            f'{where}: the target "{seen[0]}" is a training or a validation node{split}, so a '
            f"model has seen its label, which flatters it.{more} Give the dataset the same ids, or "
            "their file, as test_nodes (--test-nodes): every split then has them among its test "
            "nodes."
        )
