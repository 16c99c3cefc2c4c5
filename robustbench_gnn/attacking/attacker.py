"""Running attacks on a user's trained model, whose edges may have directions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from torch import Tensor

from robustbench_gnn.attacking.choosing_forms import best_forms, leading_views, with_better_forms
from robustbench_gnn.attacking.evaluation import Evaluation
from robustbench_gnn.attacks import Limits, Objective
from robustbench_gnn.config.entries.attack import AttackEntry
from robustbench_gnn.core.budgets import Count
from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import UNLABELLED, Flips, Graph, Indices, Mask, Split
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.evaluate.targeted.attempts import Attempts
from robustbench_gnn.evaluate.targeted.task import TargetedTask
from robustbench_gnn.records.audit import Direction
from robustbench_gnn.threats.evasion import Evasion
from robustbench_gnn.threats.scope import Targeting
from robustbench_gnn.victims.graphs.data import DirectedFlips
from robustbench_gnn.victims.graphs.views import OrientedView, View
from robustbench_gnn.victims.typed.views import TypedView, may_change, view_of_one_node
from robustbench_gnn.victims.victim import Victim


class _EvasionAtAllNodes(Evasion):
    """The model has seen none of the labels, so every labelled node is scored."""

    def scored(self, graph: Graph, split: Split) -> Indices:
        return np.flatnonzero(graph.labels != UNLABELLED)


def limits_of(entry: AttackEntry, graph: Graph, split: Split) -> Limits:
    """The limits in an attack's table, with node numbers in place of the user's ids."""
    return (
        replace(entry, targeted=None).applied_to(NodeTask(graph, split), "the graph").threat.limits
    )


def run_attack(
    entry: AttackEntry, task: NodeTask, victim: Victim, counts: Sequence[int], seed: int
) -> list[list[GraphChanges]]:
    """For each count, the flips of each version of the attack, or of each attempt on a target."""
    budgets = [Count(count) for count in counts]
    if entry.targeted:
        indirect = bool(entry.limits.get("indirect"))
        task = TargetedTask.on(task, Targeting(None, budgets=(0, *budgets)), indirect)
    design = victim.spec.design()
    curves = [driver.curve(budgets, victim) for driver in entry.drivers(task, seed, design)]
    return [[each for curve in curves for each in _apart(curve[budget])] for budget in budgets]


def _apart(changes: Any) -> Sequence[GraphChanges]:
    """Attempts on a target do not share a graph. The largest comes first."""
    if not isinstance(changes, Attempts):
        return [changes]
    return [attempt.flips for attempt in changes][::-1] or [Flips(changes.pairs)]


@dataclass(frozen=True, eq=False)
class Attacker:
    """One who wants `nodes` misjudged, and changes edges after the model is trained."""

    evaluation: Evaluation
    nodes: Indices
    is_listed: bool  # or else `nodes` are all the scored nodes
    makes_own_edges: bool  # whether each flip must be at one of `nodes`
    direction: Direction | None  # of the edges that it may change, if the graph has directions
    seed: int

    def __post_init__(self) -> None:
        """Refuse an attack that could change nothing, and so would find any model robust."""
        data = self.victim.data
        if data.types is None:
            return
        if len(others := self.nodes[~data.types.is_audited[self.nodes]]):
            audited = data.types.node_types[data.types.audited[0]]
            raise InputError(
                f'the target "{data.graph.node_ids[others[0]]}" is not of the type "{audited}", '
                "which the model classifies."
            )
        own_ends = data.types.ends[data.form_relations][may_change(data, self.direction or "both")]
        if self.makes_own_edges and not np.isin(own_ends, data.types.type_of[self.nodes]).any():
            names = ", ".join(str(data.types.relations[each]) for each in data.types.attackable)
            way = f' in the direction "{self.direction}"' if self.direction in ("out", "in") else ""
            raise InputError(
                f"the attacked nodes change only their own edges, and can have none of {names}"
                f"{way}. Name a relation of theirs, or set node_type if their type was inferred."
            )

    @property
    def victim(self) -> Victim:
        return self.evaluation.victim

    @cached_property
    def labels(self) -> Indices:
        """The label of each of `nodes`, or the model's own decision where there is none."""
        known = self.victim.graph.labels
        return np.where(known == UNLABELLED, self.victim.decisions, known)[self.nodes]

    @cached_property
    def objective(self) -> Objective:
        return Objective.of(self.victim, self.nodes, self.labels)

    def are_right(self, logits: Tensor) -> Mask:
        return logits.argmax(1).numpy()[self.nodes] == self.labels

    def limits_of(self, entry: AttackEntry) -> Limits:
        given = limits_of(entry, self.victim.graph, self.evaluation.split)
        nodes = tuple(self.nodes.tolist())
        refusal = entry.traits.perturbation.refusal(limits={"controlled": nodes})
        controls = self.makes_own_edges and given.controlled is None and not refusal
        controlled = nodes if controls else given.controlled
        return replace(given, controlled=controlled, targets=nodes if self.is_listed else None)

    def run(self, entry: AttackEntry, counts: list[int]) -> list[DirectedFlips]:
        """The flips for each count.

        An attack that knows no directions runs once for each that is allowed, and the worse counts.
        So it does for the leading ones among parallel relations.
        """
        limits, data = self.limits_of(entry), self.victim.data
        if entry.targeted and entry.traits.knows_directions and not entry.surrogate:
            view = view_of_one_node(data, self.direction)
            return [self.worst(each) for each in self._through(view, entry, limits, counts)]
        views = self._views(limits)
        chooses = entry.adaptive and not entry.surrogate and len(data.forms) > 1
        if chooses and isinstance(views[0], TypedView):
            views = [*views, *leading_views(self, views[0], limits.only)]
        if chooses:
            views = [view.preferring(best_forms(self, view)) for view in views]
        runs = zip(*(self._through(view, entry, limits, counts) for view in views), strict=True)
        found = [self.worst([flips for way in each for flips in way]) for each in runs]
        return [with_better_forms(self, flips) for flips in found] if chooses else found

    def worst(self, found: list[DirectedFlips]) -> DirectedFlips:
        """The first of those that leave the fewest nodes right. The margins break ties."""
        return max(found, key=self._harm) if len(found) > 1 else found[0]

    def _through(
        self, view: View, entry: AttackEntry, limits: Limits, counts: list[int]
    ) -> list[list[DirectedFlips]]:
        victim, split = self.victim.seen_as(view), self.evaluation.split
        labels = victim.graph.labels.copy()
        labels[self.nodes] = self.labels
        threat = Evasion if self.evaluation.scored is split.test else _EvasionAtAllNodes
        graph = replace(victim.graph, labels=labels) if entry.targeted else victim.graph
        task = NodeTask(graph, split, threat=threat(limits), device=victim.device)
        found = run_attack(entry, task, victim, counts, self.seed)
        return [[view.directed(changes) for changes in each] for each in found]

    def _views(self, limits: Limits) -> Sequence[OrientedView | TypedView]:
        """Of two nodes, the owner is the controlled one, then one of `nodes`, then the weaker."""
        graph, data = self.victim.graph, self.victim.data
        if data.types:
            return [TypedView(data, limits.controls(graph), self.direction or "both")]
        best, second = self.victim.clean.topk(2).values.T
        is_controlled, is_goal = limits.controls(graph), np.isin(range(graph.num_nodes), self.nodes)
        ranks = np.argsort(np.lexsort(((second - best).numpy(), is_goal, is_controlled)))
        ways = [True, False] if self.direction == "both" else [self.direction != "in"]
        return [OrientedView(data, is_controlled, ranks, is_outward) for is_outward in ways]

    def _harm(self, flips: DirectedFlips) -> float:
        logits = self.victim.logits(flips)
        errors = int(np.sum(~self.are_right(logits)))
        return errors + float(self.objective.node_losses(logits).mean()) / 2
