"""Finding the contracts that a node classifier breaks, by trying it on a graph."""

from collections.abc import Callable
from functools import partial
from itertools import filterfalse

import torch
from torch import Tensor, nn

from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import Graph, Split
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.threats.model import ThreatModel
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.training.model_spec import ModelSpec
from robustbench_gnn.training.restoring import alike
from robustbench_gnn.victims.averaged import RANDOM
from robustbench_gnn.victims.calling.outputs import are_probabilities
from robustbench_gnn.victims.faults import (
    APPROXIMATE,
    BARE,
    CACHES,
    IGNORES_EDGES,
    NO_GRADIENT,
    ODD_STAND_IN,
)
from robustbench_gnn.victims.gradients import GradientProbe, by_stand_in, by_weights
from robustbench_gnn.victims.graphs.data import GraphTensors
from robustbench_gnn.victims.victim import Victim

_LEAST_LIKENESS = 0.5  # a correlation


def specimen(spec: ModelSpec, graph: Graph, split: Split) -> Victim:
    """A model to try, in eval mode. It is trained if only it can do that.

    Any other gets noise on its weights, so that a layer of zeros hides nothing.
    """
    model = spec.build(graph.inputs.shape[1], graph.num_classes)
    if not isinstance(model, nn.Module):
        raise InputError(f"it gives a {type(model).__name__}, not a torch.nn.Module.")
    if spec.traits.train_on:
        spec.let_train(model, ThreatModel().training_data(graph, split))
    else:
        for parameter in filterfalse(nn.parameter.is_lazy, model.parameters()):
            parameter.data += 0.05 * torch.randn_like(parameter)
    return Victim.of(spec, model.eval(), graph)


def require_no_probabilities(victim: Victim) -> None:
    """Cross-entropy would take a second softmax of them, and train a worse model than its own."""
    if victim.traits.train_on or victim.traits.training_loss or not victim.traits.learns:
        return
    with torch.no_grad():
        output = victim.forward()
    if are_probabilities(output) and not _is_bare(output):
        raise InputError(
            "forward returns probabilities, but training by cross-entropy needs logits. Leave out "
            "the last softmax, or use log_softmax."
        )


def pedantic_faults(victim: Victim) -> list[str]:
    """Also the faults that a run works around, and none that are PyG's."""
    faults = [fault for fault in faults_of(victim) if fault != APPROXIMATE]
    if victim.traits.uses_edges and victim.call.takes_weights and set(faults) <= {NO_GRADIENT}:
        faults = _weight_faults(victim) + faults
    model = victim.spec.build(victim.graph.inputs.shape[1], victim.graph.num_classes)
    if any(getattr(module, "cached", False) is True for module in model.modules()):
        faults.insert(0, "caches a graph with cached=True, which runs turn off in PyG's layers")
    return faults


def answers_for(victim: Victim, changes: GraphChanges) -> bool:
    """Whether the model gives a row for each node of the changed graph."""
    changed = victim.tensors_after(changes)
    try:
        with torch.no_grad():
            return len(victim.forward(changed)) == changed.num_nodes
    except Exception:  # Models fail on another size in too many ways to list.
        return False


def faults_of(victim: Victim) -> list[str]:
    """The faults that would change a result. One that would stop the work is an error."""
    return edge_faults(victim, GradientProbe(victim), partial(_require_logits, graph=victim.graph))


def edge_faults(victim: Victim, probe: GradientProbe, check: Callable[[Tensor], None]) -> list[str]:
    """The faults in how any model answers to its edges. `check` may refuse its first output."""
    other = victim.copy_on(victim.device)  # It meets the graphs in the opposite order.
    every = victim.tensors
    fewer = every.with_edges((every.edge_index % 4 > 0).all(0))  # which isolates some nodes

    def output(of: Victim, tensors: GraphTensors, seed: int = 0) -> Tensor:
        with seeded_torch(seed, victim.device), torch.no_grad():
            return of.forward(tensors)

    check(output(victim, every))
    output(other, fewer)  # Lazy layers draw their weights in the first call.
    logits, after, before = output(victim, every), output(victim, fewer), output(other, fewer)
    faults: list[str] = [] if alike(output(victim, every, seed=1), logits) else [RANDOM]
    if not (after.isfinite().all() and before.isfinite().all()):
        faults.append("gives NaN or infinity for a node without neighbours")
    elif not alike(after, before) and alike(output(other, fewer), before):
        return [*faults, CACHES]
    if not victim.traits.uses_edges:
        return faults
    if torch.equal(after, logits):
        return [*faults, IGNORES_EDGES, NO_GRADIENT]
    if _is_bare(logits):
        faults.append(BARE)
    if victim.relaxation is None:
        faults.append(NO_GRADIENT)
    elif victim.relaxation is by_stand_in:
        stand_in = by_stand_in(victim, every, torch.ones_like(every.edge_index[0]).float())
        if not _correlation(stand_in.detach(), logits) >= _LEAST_LIKENESS:
            faults.append(ODD_STAND_IN)
    elif probe.is_approximate(victim.relaxation):
        faults.append(APPROXIMATE)
    return faults


def _is_bare(logits: Tensor) -> bool:
    return len(logits.unique()) == 2 and len(logits.unique(dim=0)) > 1


def _correlation(first: Tensor, second: Tensor) -> float:
    """Of two sets of logits, whatever is added to a whole row or a whole column of either."""
    rows = [logits - logits.mean(1, keepdim=True) for logits in (first, second)]
    return float(torch.corrcoef(torch.stack([(r - r.mean(0)).flatten() for r in rows]))[0, 1])


def _weight_faults(victim: Victim) -> list[str]:
    """The faults of a model whose `forward` takes `edge_weight`."""
    ones = torch.ones(victim.tensors.edge_index.shape[1])
    with torch.no_grad():
        if torch.equal(victim.forward(weight=0 * ones), victim.forward(weight=ones)):
            way_out = ""
            if victim.relaxation:
                way_out = ", so attacks weigh the edges inside its PyG layers"
            return [f"ignores weights: its output is the same whatever edge_weight holds{way_out}"]
    if not GradientProbe(victim).treats_zero_as_absent(by_weights):
        return ["treats an edge of weight 0 as present: it must count as absent"]
    return []


def _require_logits(output: object, graph: Graph) -> None:
    wanted = graph.num_nodes, graph.num_classes
    if not isinstance(output, Tensor) or output.shape != wanted:
        found = (
            f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else type(output).__name__
        )
        raise InputError(
            f"forward returns {found}, not logits of shape (nodes, classes) = {wanted}."
        )
    if not output.isfinite().all():
        raise InputError("forward returns NaN or infinity.")
