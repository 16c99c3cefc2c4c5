"""The quicker ways in which a search may ask a victim. A score takes none of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

import numpy as np
import torch
from torch import Tensor

from robustbench_gnn.core.graph import Flips, Indices
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.kernels.approximation import approximating
from robustbench_gnn.victims.graphs.data import DirectedFlips
from robustbench_gnn.victims.graphs.views import PlainView
from robustbench_gnn.victims.shortcuts import taking_shortcuts
from robustbench_gnn.victims.victim import Victim


@contextmanager
def searching(victim: Victim) -> Iterator[None]:
    """A plug-in's answers are checked against one another, so only our models may approximate."""
    with taking_shortcuts(), approximating() if victim.spec.is_native else nullcontext():
        yield


def queried_logits(victim: Victim, changes: GraphChanges | DirectedFlips) -> Tensor:
    is_as_declared = victim.spec.is_native and isinstance(victim.view, PlainView)
    if is_as_declared and isinstance(changes, Flips) and (form := victim.voting_form):
        return victim.clean + torch.from_numpy(form.changes(victim.graph, changes))
    with searching(victim):
        return victim.with_guesses(victim.logits(changes))


def queried_relaxation(victim: Victim, edges: Indices, weight: Tensor) -> Tensor:
    with searching(victim):
        return victim.relaxed_logits(edges, weight)


@torch.no_grad()
def screening(victim: Victim, nodes: Indices, present: Flips) -> Callable[[Flips], Tensor]:
    """The model's own guess of the logits of `nodes`, after flips that are like the `present`."""
    assert victim.traits.screening is not None
    tensors, rows = victim.tensors_after(present), torch.tensor(np.unique(nodes)).to(victim.device)
    guess = torch.no_grad()(victim.traits.screening(tensors.x, tensors.edge_index, rows))
    return lambda flips: guess(victim.tensors_after(flips).edge_index).float().cpu()
