"""Attacking a user's graph before a model is trained on it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import torch
from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

from robustbench_gnn.attacking.attacker import limits_of, run_attack
from robustbench_gnn.attacking.evaluation import as_victim, drawn_split, marked_split
from robustbench_gnn.checks.applicability import vet_attack, vetted_faults
from robustbench_gnn.config.entries.attack import AttackEntry
from robustbench_gnn.config.entries.model import ModelEntry, model_entry
from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import UNLABELLED, Graph, Indices, Split
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.data import load_dataset
from robustbench_gnn.data.splits import require_learnable
from robustbench_gnn.evaluate.driver import fit_victim
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.plugins.loading import USERS_ERRORS, explained
from robustbench_gnn.threats.poisoning import Poisoning
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.training.model_spec import ModelSpec, copy_of
from robustbench_gnn.victims.calling.call import Call
from robustbench_gnn.victims.calling.outputs import Outputs
from robustbench_gnn.victims.graphs.converting import model_data
from robustbench_gnn.victims.graphs.data import DirectedFlips, ModelData
from robustbench_gnn.victims.graphs.new_edges import with_new_edges
from robustbench_gnn.victims.typed.views import whole_view
from robustbench_gnn.victims.victim import Victim


@dataclass(frozen=True, eq=False)
class Poisoner:
    """The victim's weights do not matter: it is trained anew on each graph, from the same seed."""

    model: ModelEntry
    victim: Victim
    data: ModelData
    split: Split
    seed: int

    @classmethod
    def of(
        cls,
        model: Any,
        data: object,
        split: Split | None,
        node_type: str | None,
        relations: object,
        new_edge: object,
        device: str,
        seed: int,
    ) -> Self:
        """A class on a plain graph is called as in a run, and all else as its owner does."""
        table = dict(model) if isinstance(model, Mapping) else {"name": model}
        given, named = None, table.get("name")
        if isinstance(named, Victim | nn.Module):
            given = as_victim(named, data, split, node_type)
            _require_one_module(given)
            table["name"] = copy_of(given.model).requires_grad_()
        own = given.data if given else model_data(data, split, node_type)
        entry = model_entry(table, "model")
        spec, graph = entry.spec, own.graph
        if given is None:
            built = _built(spec, graph, seed)
            victim = Victim.of(spec, built, graph, device)
            if not _needs_only_the_graph(built, own):
                given = Victim(built, data, split=split, node_type=node_type)
        # No model is trained yet on which to try several rows, so new edges get the usual one.
        own, read = (given.data, given.read_attributes) if given else (own, [])
        own = with_new_edges(own, relations, new_edge, read, most=1)
        if given is not None:
            _require_logits(given)
            victim = given.copy_on(device).on(own, Outputs())
            victim.spec = spec = replace(spec, wrap=victim.wrap)
        split = marked_split(own) or drawn_split(own.graph, seed)
        load_dataset(own.graph, split=split, largest_component=False)  # It checks the split.
        require_learnable(split, own.graph)
        if given is None:
            vetted_faults(NodeTask(graph, split), "the graph", replace(entry, label=entry.name), [])
        return cls(replace(entry, spec=spec), victim, own, split, seed)

    def run(self, entry: AttackEntry, count: int, target: int | None) -> list[GraphChanges]:
        """What each version of the attack did."""
        limits = limits_of(entry, self.victim.graph, self.split)
        limits = limits if target is None else replace(limits, targets=(target,))
        task = self._task.under(Poisoning(limits))
        rate = min(1, count / self.victim.graph.num_edges)
        is_plug_in = entry.is_aimed and not self.model.spec.wrap
        vet_attack(task, "the graph", entry, rate, self.model if is_plug_in else None)
        return run_attack(entry, task, self.victim, [count], self.seed)[0]

    def accuracy(self, changes: GraphChanges, nodes: Indices) -> float:
        """That of the model on `nodes`, once it is trained on the changed graph."""
        labels = self.victim.graph.labels[nodes]
        if (labels == UNLABELLED).any():
            raise InputError("a target has no label, so it cannot be right or wrong.")
        trained = fit_victim(self._task, self.seed, self.model.spec, 0, changes)
        return float(
            np.mean(self._task.logits(trained, changes).argmax(1).numpy()[nodes] == labels)
        )

    def directed(self, changes: GraphChanges) -> DirectedFlips:
        return whole_view(self.data).directed(changes)

    @cached_property
    def _task(self) -> NodeTask:
        return NodeTask(self.victim.graph, self.split, device=self.victim.device)


def _built(spec: ModelSpec, graph: Graph, seed: int) -> nn.Module:
    try:
        with seeded_torch(seed):
            return spec.build(graph.inputs.shape[1], graph.num_classes)
    except InputError:
        raise
    except USERS_ERRORS as error:
        raise InputError(
            f"the model cannot be built from in_channels and out_channels. {explained(error)}\n"
            'Build the module yourself, and give that with threat="poisoning".'
        ) from error


def _needs_only_the_graph(model: nn.Module, data: ModelData) -> bool:
    """Whether a `Graph` holds all of the data that the model could read."""
    call = Call.by_signature(model, {*data.node_values, *data.constants})
    reads_more = data.is_pyg and (call.takes_data or call.named.keys() - {"x"})
    has_ids = data.x is not None and not (data.x.ndim == 2 and data.x.is_floating_point())
    return data.is_plain and not (data.adjacencies or reads_more or has_ids)


def _require_one_module(victim: Victim) -> None:
    """Only `victim.model` is trained anew. Any other would keep what the clean graph taught it."""
    model = copy_of(victim.model)
    inside = set(model.modules())

    def check(module: nn.Module, inputs: object) -> None:
        if module not in inside and next(module.parameters(), None) is not None:
            raise InputError(
                f"poisoning trains the model anew, but a function calls a {type(module).__name__} "
                "that is no part of it. Give one nn.Module that holds every layer."
            )

    with register_module_forward_pre_hook(check), torch.no_grad():
        victim.call(model, victim.data, victim.copy_on("cpu").tensors)


def _require_logits(victim: Victim) -> None:
    output = victim.copy_on("cpu").forward()
    if output[0].numel() == 1 or Outputs.of(output, victim.data, None, None).scale != "logits":
        raise InputError(
            "poisoning trains the model by cross-entropy, so it must return a logit or a "
            "log-probability for each class. Convert its output with Victim(model, data, call=...)."
        )
