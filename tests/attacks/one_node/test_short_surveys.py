"""Models on which each try takes a whole pass, and whose weak spot a short survey passes by."""

import numpy as np
import torch
from torch_geometric.data import Data

from robustbench_gnn import Victim
from robustbench_gnn.attacks import Annealing, Target
from robustbench_gnn.attacks.objective import Objective
from robustbench_gnn.attacks.one_node.fewest import FewestFlips
from robustbench_gnn.evaluate.targeted.attempts import narrowed

NODES = 600  # too many to try every flip
RESEMBLING = [400, 450, 500]


def victim_of(model):
    """Node 0 has a margin of 1 and no edge. Three nodes have −0.5, and all others 5 or −5."""
    margins = torch.tensor([5.0, -5.0]).repeat(NODES // 2)
    margins[0], margins[RESEMBLING] = 1, -0.5
    pairs = torch.stack([torch.arange(1, 301), torch.arange(3, 303)])
    x = torch.stack([margins, -margins], 1) / 2
    edge_index, mask = torch.cat([pairs, pairs.flip(0)], 1), torch.ones(NODES, dtype=torch.bool)
    return Victim(model, Data(x=x, edge_index=edge_index, y=x.argmax(1), test_mask=mask))


def gated_mean(x, edge_index):
    """Only neighbours that nearly agree count. The last factor rules out neighbourhoods."""
    source, target = edge_index[:, (x[edge_index[0]] - x[edge_index[1]]).norm(dim=1) < 1.2]
    counts = 1 + torch.bincount(target, minlength=len(x))[:, None]
    return x.index_add(0, target, x[source]) / counts * edge_index.shape[1] / NODES


def partners_found(victim, objective, budget):
    target = narrowed(Target(victim.graph, np.arange(1, 9), objective=objective), 0, 0, False)
    flips = Annealing()(target, budget, np.random.default_rng(0))
    assert objective.logits(flips)[0].argmax() == 1
    return sorted(flips.pairs.max(axis=1).tolist())


def test_annealing_finds_the_few_partners_that_pass_a_gate():
    victim = victim_of(gated_mean)
    objective = Objective.by_queries(victim, np.array([0]), np.array([0]))
    assert victim.local_queries is None
    assert partners_found(victim, objective, 3) == RESEMBLING


def test_an_audit_finds_the_few_partners_that_pass_a_gate():
    victim = victim_of(gated_mean)
    search = FewestFlips(victim, Target(victim.graph, np.arange(1, 9)), most=5, effort=0.01)
    assert sorted(search.search(0).max(axis=1).tolist()) == RESEMBLING


def test_annealing_finds_a_flip_that_matters_only_after_another():
    victim = victim_of(gated_mean)
    graph, clean, first, second = victim.graph, victim.clean, 301, 334

    def relaxed(edges, weight):
        one, other = (weight[(edges == [0, end]).all(axis=1)].sum() for end in (first, second))
        lowered = one * (0.5 + other) * torch.tensor([[1.0, 0.0]])
        return torch.cat([clean[:1] - lowered, clean[1:]])

    def logits(flips):
        edges = graph.flipped(flips).edges
        return relaxed(edges, torch.ones(len(edges)))

    objective = Objective(np.array([0]), np.array([0]), logits, relaxed)
    assert partners_found(victim, objective, 2) == [first, second]
