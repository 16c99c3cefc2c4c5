"""Models on which each try takes a whole pass, and whose weak spot a short survey passes by."""

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from robustbench_gnn import Victim, attack, audit
from robustbench_gnn.attacks import Annealing, Target
from robustbench_gnn.attacks.objective import Objective
from robustbench_gnn.attacks.one_node.fewest import FewestFlips
from robustbench_gnn.evaluate.targeted.attempts import narrowed

pytestmark = pytest.mark.filterwarnings("ignore::robustbench_gnn.ResultWarning")

NODES = 600  # too many to try every flip
RESEMBLING = [400, 450, 500]


def data_of(is_directed=False):
    """Node 0 has a margin of 1 and no edge. Three nodes have −0.45, and all others 5 or −5."""
    margins = torch.tensor([5.0, -5.0]).repeat(NODES // 2)
    margins[0], margins[RESEMBLING] = 1, -0.45
    pairs = torch.stack([torch.arange(1, 301), torch.arange(3, 303)])
    x = torch.stack([margins, -margins], 1) / 2
    edge_index = pairs if is_directed else torch.cat([pairs, pairs.flip(0)], 1)
    return Data(x=x, edge_index=edge_index, y=x.argmax(1), test_mask=torch.ones(NODES).bool())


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
    victim = Victim(gated_mean, data_of())
    objective = Objective.by_queries(victim, np.array([0]), np.array([0]))
    assert victim.local_queries is None
    assert partners_found(victim, objective, 3) == RESEMBLING


def test_an_audit_finds_the_few_partners_that_pass_a_gate():
    victim = Victim(gated_mean, data_of())
    search = FewestFlips(victim, Target(victim.graph, np.arange(1, 9)), most=5, effort=0.01)
    assert sorted(search.search(0).max(axis=1).tolist()) == RESEMBLING


def test_annealing_finds_a_flip_that_matters_only_after_another():
    victim = Victim(gated_mean, data_of())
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


def test_an_attacker_who_may_add_edges_both_ways_keeps_to_the_way_that_works():
    data = data_of(is_directed=True)
    found = attack(gated_mean, data, target=0, budget=3)
    assert found.attacked == 0
    assert sorted(found.flips.pairs.tolist()) == [[partner, 0] for partner in RESEMBLING]
    audited = audit(gated_mean, data, targets=[0], max_flips=3, curves=False)
    assert audited.targets["flips_needed"].tolist() == [3]


def test_among_parallel_relations_the_guesses_keep_to_the_one_that_works():
    def by_relation(x, edge_index, edge_type):
        weak, strong = (gated_mean(x, edge_index[:, edge_type == each]) for each in (0, 1))
        return strong + weak / 1000

    data = data_of(is_directed=True)
    data.edge_type = (torch.arange(data.num_edges) >= 150).long()
    assert attack(by_relation, data, target=0, budget=3).attacked == 0


@pytest.mark.parametrize(
    ("settings", "is_said"),
    [({"budget": 1}, True), ({"budget": 1, "effort": 2}, False), ({"budget": 3}, False)],
)
def test_attack_says_if_a_target_held_against_a_shortlist_only(settings, is_said):
    found = attack(gated_mean, data_of(), target=0, **settings)
    assert any("shortlist" in note for note in found.notes) == is_said
