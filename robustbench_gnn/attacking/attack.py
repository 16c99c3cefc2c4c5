"""One attack on one model, from Python."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from robustbench_gnn.attacking.attacker import Attacker, limits_of
from robustbench_gnn.attacking.evaluation import Evaluation, as_victim
from robustbench_gnn.attacking.poisoning import Poisoner
from robustbench_gnn.attacking.result import AttackResult, shown
from robustbench_gnn.attacking.snapshots import attack_snapshots
from robustbench_gnn.checks.applicability import vet_attack
from robustbench_gnn.config.entries.attack import AttackEntry, attack_entry
from robustbench_gnn.config.node_ids import node_numbers
from robustbench_gnn.core.budgets import Budget, Count, parse_budget
from robustbench_gnn.core.errors import Inapplicable, InputError, unknown
from robustbench_gnn.core.graph import Flips, Split, flip_budget
from robustbench_gnn.core.notes import Note, note_on, raise_warnings
from robustbench_gnn.data.temporal import is_temporal
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.evaluate.targeted.shortlist import shortlist_caveats
from robustbench_gnn.threats.evasion import Evasion
from robustbench_gnn.threats.poisoning import Poisoning
from robustbench_gnn.threats.scope import TARGETED
from robustbench_gnn.training.determinism import one_thread, seeded_torch
from robustbench_gnn.training.devices import checked_device
from robustbench_gnn.traits import Settings
from robustbench_gnn.victims.faults import NO_GRADIENT
from robustbench_gnn.victims.graphs.data import DirectedFlips, ModelData
from robustbench_gnn.victims.temporal.victim import TemporalVictim
from robustbench_gnn.victims.victim import Victim

_STRONGEST = {Evasion.stage: "annealing", Poisoning.stage: "unrolled"}
_DIRECTIONS = "out", "in", "both"


def attack(
    model: Any,
    data: object = None,
    attack: object = None,
    *,
    budget: int | float | str,
    target: int | str | None = None,
    threat: str | None = None,
    split: Split | None = None,
    positive: object = None,
    threshold: float | None = None,
    direction: str | None = None,
    new_edge: object = None,
    node_type: str | None = None,
    relations: object = None,
    device: str = "cpu",
    seed: int = 0,
    **settings: object,
) -> AttackResult:
    """Attack a model's edges, and say what that does to its accuracy.

    It works on a copy of the model, changes nothing of the data, and writes no file.

    Args:
        model: A trained model, or a `Victim`, which says how it is called. To be poisoned, it may
            also be a class, a name or a table as in a config.
        data: A PyG `Data` or `HeteroData`, a NetworkX graph, a `Graph` or a `Dataset`. A `Victim`
            has its own, so the attack may follow it directly. For a link predictor it is
            `Snapshots`, a list of `Data` or a `TemporalData`: see docs/temporal.md.
        attack: A name, a class, an object or a function. By default the strongest: "annealing", or
            "unrolled" for poisoning.
        budget: An int counts flips. A float, or text such as "5%", is a share of the edges, or of
            the degree of `target`.
        target: One node to be misclassified, by its id. Every flip is then at that node, unless
            `indirect=True`.
        threat: "evasion" keeps the model's weights, and "poisoning" trains it anew. The default is
            evasion, unless the model is a class or the attack is made for poisoning.
        split: The model's own split, if the data has no masks. The test nodes are scored.
        positive: The label that the model is meant to find. Its nodes are then the scored ones.
        threshold: The probability, or the score, from which a node is flagged.
        direction: On a directed graph, the edges that a node may change: "out", "in" or "both".
        new_edge: For each edge attribute by name, what a new edge carries. By default the attacker
            chooses among several rows that real edges have.
        node_type: In a typed graph, the type that the model classifies. By default the one with y.
        relations: In a typed graph, the (source, name, target) relations that may be changed, each
            with its reverse. By default those that start at `node_type`.
        device: "cpu", "cuda", or "cuda:1" and so on.
        seed: Seeds the attack and any training.
        settings: The attacker's limits, such as `only="add"`, and the attack's own settings.

    Returns:
        The changed `edge_index`, the flips, and the accuracy before and after.

    Raises:
        InputError: If the model, the data or an option does not fit.

    Examples:
        >>> import torch
        >>> from torch_geometric.nn import GCN
        >>> from robustbench_gnn import attack
        >>> from robustbench_gnn.backends import to_pyg
        >>> from robustbench_gnn.data import BlockModel
        >>> data = to_pyg(BlockModel(nodes=60, classes=2, features=8).generate())
        >>> data.train_mask = torch.arange(60) < 20
        >>> model = GCN(8, 16, num_layers=2, out_channels=2)  # Yours would be trained.
        >>> found = attack(model, data, "prbcd", budget=5, only="add", steps=5, block=500)
        >>> found.edge_index.shape[1] - data.num_edges == 2 * len(found.flips)
        True
    """
    if isinstance(model, Victim) and attack is None:
        data, attack = (None, data) if _may_be_an_attack(data) else (data, None)
    amount = parse_budget(budget, "budget", counts=not isinstance(budget, float))
    device = checked_device(str(device))
    if is_temporal(data) or isinstance(model, TemporalVictim):
        unused = {"split": split, "positive": positive, "threshold": threshold}
        unused |= {"direction": direction, "new_edge": new_edge}
        unused |= {"node_type": node_type, "relations": relations}
        for key in (key for key, value in unused.items() if value is not None):
            raise InputError(f"{key} is for a model that classifies nodes, and not for snapshots.")
        with one_thread(), seeded_torch(seed, device):
            found = attack_snapshots(
                model, data, attack, amount, target, threat, device, seed, settings
            )
        raise_warnings(found.notes)
        return found
    is_trained = (callable(model) and not isinstance(model, type)) or isinstance(model, Victim)
    entry = _entry(attack, threat, is_trained, target is not None, settings)
    asked = _Request(entry.members or (entry,), amount, target)
    if direction not in (None, *_DIRECTIONS):
        raise InputError(unknown("direction", str(direction), _DIRECTIONS))
    with one_thread(), seeded_torch(seed, device):
        if entry.threat == Poisoning.stage:
            if positive is not None or threshold is not None or direction:
                raise InputError(
                    "positive, threshold and direction are for a trained model under evasion. To "
                    "poison a model that finds one class, use robustbench_gnn.run."
                )
            poisoner = Poisoner.of(model, data, split, node_type, relations, new_edge, device, seed)
            found = _poisoned(poisoner, asked)
        else:
            victim = as_victim(model, data, split, node_type)
            if target is not None and not victim.data.parts:  # No other node is scored.
                every = {"test": np.flatnonzero(victim.data.schema.is_audited)}
                victim = victim.on(replace(victim.data, parts=every), victim.outputs)
            evaluation = Evaluation.of(
                victim,
                positive=None if positive is None else str(positive),
                threshold=threshold,
                direction=direction,
                new_edge=new_edge,
                relations=relations,
                perturbations=[entry.traits.perturbation],
                device=device,
                seed=seed,
            )
            names_a_class = positive is not None or victim.data.graph.positive is not None
            found = _evaded(evaluation, asked, names_a_class, direction, seed)
    raise_warnings(found.notes)
    return found


class _Request(NamedTuple):
    entries: tuple[AttackEntry, ...]  # one attack, or the members of an ensemble
    budget: Budget
    target: int | str | None

    def node(self, data: ModelData) -> int | None:
        """The number of the target."""
        if self.target is None:
            return None
        given = self.target.tolist() if hasattr(self.target, "tolist") else self.target
        if not isinstance(given, int | str):
            raise InputError("target is one node. For several that share a budget, give targets.")
        return node_numbers([given], data.graph.node_ids, "target")[0]

    def count(self, data: ModelData) -> int:
        """The flips that the budget pays for."""
        node = self.node(data)
        edges = data.num_edges if node is None else int(data.degrees[node])
        count = flip_budget(self.budget, edges)
        if self.budget and not count:
            raise InputError(f"budget: {self.budget:g} of {edges:,} edges is less than one flip.")
        if isinstance(self.budget, Count) and count > max(data.num_edges, data.graph.num_nodes):
            raise InputError(f"budget: the graph has only {data.num_edges:,} edges.")
        return count


def _may_be_an_attack(thing: object) -> bool:
    return isinstance(thing, str | Mapping) or (
        callable(thing) and not hasattr(thing, "edge_stores")
    )


def _entry(
    attack: object, threat: str | None, is_trained: bool, has_target: bool, settings: Settings
) -> AttackEntry:
    usual = threat or (Evasion.stage if is_trained else Poisoning.stage)
    if usual not in _STRONGEST:
        raise InputError(
            f"{unknown('threat', usual, _STRONGEST)} The inductive threat trains a model without "
            "some nodes, which robustbench_gnn.run does."
        )
    if attack is None:
        attack = "annealing" if has_target else _STRONGEST[usual]
    table = (dict(attack) if isinstance(attack, Mapping) else {"name": attack}) | settings
    table = ({"threat": threat} if threat == Poisoning.stage else {}) | table
    bare = attack_entry(table | ({"scope": TARGETED} if has_target else {}), "attack")
    if bare.track != NodeTask.track:
        raise InputError(f"{bare.name} needs Snapshots, a list of PyG Data or a TemporalData.")
    if not (bare.searches or bare.members):
        raise InputError(f"{bare.name} makes no flips on one graph. It is for robustbench_gnn.run.")
    if bare.targeted and not has_target:
        raise InputError(f"{bare.name} attacks one node here. Give that node as target.")
    if threat is None and bare.traits.threats[:1] == (Poisoning.stage,):
        usual = Poisoning.stage
    if not is_trained and (
        usual == Evasion.stage or bare.traits.perturbation.refusal(poisons=True)
    ):
        raise InputError("evasion attacks a trained model, and this one is not. Train it first.")
    return attack_entry({"threat": usual} | table | {"scope": bare.scope}, "attack")


def _evaded(
    evaluation: Evaluation, asked: _Request, names_a_class: bool, direction: Any, seed: int
) -> AttackResult:
    """Only a positive class that the user names narrows the scored nodes, and no single column."""
    victim, split = evaluation.victim, evaluation.split
    node, count = asked.node(victim.data), asked.count(victim.data)
    entries = [e for e in asked.entries if victim.relaxation or not e.needs_gradient]
    if not entries:
        raise InputError(f'the model {NO_GRADIENT}. Use "annealing", which needs none.')
    listed = limits_of(entries[0], victim.graph, split).targets if node is None else [node]
    usual = evaluation.positives if names_a_class else evaluation.scored
    attacker = Attacker(
        evaluation,
        np.array(listed) if listed else usual,
        is_listed=bool(listed or names_a_class),
        makes_own_edges=bool(
            direction or (node is not None and "indirect" not in entries[0].limits)
        ),
        direction=(direction or "both") if victim.data.is_directed else None,
        seed=seed,
    )
    found = {}
    for entry in entries:
        rate = min(1, count / victim.graph.num_edges)
        vet_attack(NodeTask(victim.graph, split), "the graph", entry, rate)
        found[entry.label or entry.name] = (
            attacker.run(entry, [count])[0] if count else DirectedFlips()
        )
    flips = attacker.worst(list(found.values()))
    name = next(name for name, each in found.items() if each is flips)
    clean, attacked = (
        float(attacker.are_right(logits).mean()) for logits in (victim.clean, victim.logits(flips))
    )
    if listed and attacked > clean:  # An attacker does not help its own targets.
        flips, attacked = DirectedFlips(), clean
    notes = evaluation.notes + evaluation.warnings(any(e.needs_gradient for e in asked.entries))
    if node is not None and count and attacked:  # That the target holds may be the search's doing.
        for entry in (each for each in entries if not each.limits.get("indirect")):
            caveats = shortlist_caveats(entry.attack, victim.graph, lambda: victim)
            notes += [note_on("the model", clause) for clause in caveats]
    evaluation.require_unchanged()
    return AttackResult(
        **shown(victim.data, flips, victim.call.sorted_by),
        clean=clean,
        attacked=attacked,
        attack=name,
        threat=Evasion.stage,
        call=str(victim.call),
        notes=notes,
    )


def _poisoned(poisoner: Poisoner, asked: _Request) -> AttackResult:
    graph, call = poisoner.victim.graph, poisoner.victim.call
    node, count = asked.node(poisoner.data), asked.count(poisoner.data)
    listed = limits_of(asked.entries[0], graph, poisoner.split).targets if node is None else [node]
    nodes, unchanged = np.array(listed or poisoner.split.test), Flips(graph.edges[:0])
    if np.isin(nodes, np.append(poisoner.split.train, poisoner.split.val)).any():
        raise InputError("a target is a training or a validation node, whose label the model sees.")
    clean = poisoner.accuracy(unchanged, nodes)
    found, skips = [], list[str]()
    for entry in asked.entries:
        name = entry.label or entry.name
        try:
            versions = poisoner.run(entry, count, node) if count else [unchanged]
        except Inapplicable as error:
            if len(skips) + 1 == len(asked.entries):
                raise
            skips.append(Note("skipped", f"{name} was skipped: {error}"))
        else:
            found += [(poisoner.accuracy(changes, nodes), name, changes) for changes in versions]
    attacked, name, changes = min(found, key=lambda each: each[0])
    if listed and attacked > clean:  # An attacker does not help its own targets.
        changes, attacked = unchanged, clean
    return AttackResult(
        **shown(poisoner.data, poisoner.directed(changes), call.sorted_by),
        clean=clean,
        attacked=attacked,
        attack=name,
        threat=Poisoning.stage,
        call=str(call),
        notes=skips,
    )
