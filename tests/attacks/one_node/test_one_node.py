from dataclasses import replace
from functools import cache
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
import torch
from torch_geometric.nn import GraphSAGE

from robustbench_gnn import Flips
from robustbench_gnn.attacks import PRBCD, Annealing, GradientFree, Limits, Target
from robustbench_gnn.attacks.one_node.candidates import Candidates
from robustbench_gnn.attacks.one_node.judge import Judge
from robustbench_gnn.attacks.one_node.relaxed import Relaxed
from robustbench_gnn.attacks.one_node.space import SearchSpace
from robustbench_gnn.data import BlockModel, stratified_split
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.evaluate.targeted.attempts import narrowed
from robustbench_gnn.models import MODELS
from robustbench_gnn.threats.evasion import Evasion
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from robustbench_gnn.victims.neighbourhoods import Reach
from tests.names import NODE_MODELS

GRAPH = BlockModel(nodes=60, classes=3, features=30, words=6, signal=0.5).generate()
TASK = NodeTask(GRAPH, stratified_split(GRAPH, np.random.default_rng(0))).under(Evasion())
NAMES = [name for name in NODE_MODELS if MODELS[name].uses_edges and name != "smoothed"]
ATTACKS = pytest.mark.parametrize(
    "attack", [Annealing(), PRBCD(), GradientFree()], ids=lambda each: type(each).__name__
)


class Sage(GraphSAGE):
    def __init__(self, in_channels, out_channels):
        super().__init__(in_channels, 8, 2, out_channels)


@cache
@patch("robustbench_gnn.core.early_epochs.FEW_TO_VALIDATE", 0)
def objective_of(name):
    """The optima are those of these very weights, so the victim is kept at its best epoch."""
    settings = {"epochs": 40} | ({"rank": 30} if name == "svd" else {})
    spec = ModelSpec(MODELS.get(name, Sage), settings)
    return TASK.objective(Checkpoint(spec, TASK.fit(spec, TASK.flips(), 0).weights))


def targets(name, count, indirect=False, limits=None, **changes):
    """Nodes with many neighbours, from the safest to one of the least safe."""
    objective = replace(objective_of(name), **changes)
    logits = objective.logits(TASK.flips())
    best, second = logits.topk(2).values.numpy().T
    order = [node for node in np.argsort(second - best).tolist() if GRAPH.degrees[node] > 5]
    whole = Target(GRAPH, TASK.split.train, limits=limits or Limits(), objective=objective)
    chosen = order[:: len(order) // count][:count]
    return [narrowed(whole, node, int(logits[node].argmax()), indirect) for node in chosen]


def margin(target, pairs):
    return float(target.objective.margins(target.objective.logits(Flips(pairs))))


def left_by(attack, target, budget):
    """The margin, or 0 if the node is lost: a search may stop there."""
    flips = attack(target, budget, np.random.default_rng(0))
    flips.check(GRAPH, budget)
    target.limits.check(GRAPH, flips.pairs)
    return max(0, margin(target, flips.pairs))


def allowed(target):
    pairs = np.column_stack(np.triu_indices(GRAPH.num_nodes, 1))
    return pairs[target.allows(pairs)]


def least(target, budget):
    """By trying every set of flips."""
    sets = (each for size in range(budget + 1) for each in combinations(allowed(target), size))
    return max(0, min(margin(target, list(pairs)) for pairs in sets))


@pytest.mark.parametrize("name", [*NAMES, "pyg"])
def test_one_direct_flip_is_exact_even_with_little_effort(name):
    far_reaching = "appnp", "gprgnn", "rung", "soft-median-gdc", "grand", "evennet", "elastic"
    reads_whole_graph = name in (*far_reaching, "svd", "sgformer", "gpr-gae")
    assert (objective_of(name).neighbourhoods() is None) == reads_whole_graph
    attack = Annealing(effort=1 if reads_whole_graph else 0.001)
    for target in targets(name, 3):
        assert left_by(attack, target, 1) == pytest.approx(least(target, 1), abs=1e-4)


@pytest.mark.parametrize("name", ["gcn", "median", "jaccard", "pyg"])
def test_one_indirect_flip_is_the_best_on_a_small_graph(name):
    (target,) = targets(name, 1, indirect=True)
    assert left_by(Annealing(), target, 1) == pytest.approx(least(target, 1), abs=1e-4)


@pytest.mark.parametrize("name", ["gcn", "median", "gat"])
def test_two_direct_flips_are_the_best_without_a_gradient(name):
    (target,) = targets(name, 1, relaxed_logits=None, relaxed_piece=None)
    assert 0 < least(target, 1) > left_by(Annealing(), target, 2)
    assert left_by(Annealing(), target, 2) == pytest.approx(least(target, 2), abs=1e-4)


def test_a_plateau_on_which_no_single_flip_matters_is_crossed():
    """Each node votes for its class, and takes that of most of its neighbours."""
    votes = np.eye(3, dtype=np.float32)[GRAPH.labels]

    def logits(flips):
        counts = GRAPH.flipped(flips).adjacency() @ votes + votes / 2
        return torch.eye(3)[counts.argmax(1)] - 0.5

    counts = GRAPH.adjacency() @ votes
    node = int(np.flatnonzero((counts[:, 0] == 3) & (counts.sum(1) == 3) & (GRAPH.labels == 0))[0])
    objective = type(objective_of("gcn"))(np.array([node]), np.array([0]), logits, None)
    target = narrowed(Target(GRAPH, TASK.split.train, objective=objective), node, 0, False)
    assert least(target, 1) == 1
    assert left_by(Annealing(), target, 4) == 0


@ATTACKS
@pytest.mark.parametrize("indirect", [False, True])
@pytest.mark.parametrize("local", [True, False])
@pytest.mark.parametrize(
    "limits",
    [Limits("add"), Limits("remove"), Limits(max_node_flips=1), Limits(max_degree_share=0.5)],
    ids=["add", "remove", "node flips", "degree share"],
)
def test_it_does_harm_within_the_limits(attack, limits, indirect, local):
    changes = {} if local else {"neighbourhoods": None}
    (target,) = targets("gcn", 1, indirect, limits, **changes)
    assert left_by(attack, target, 3) < 0.99 * margin(target, [])


@ATTACKS
def test_it_makes_no_flip_where_none_is_allowed(attack):
    (target,) = targets("gcn", 1, limits=Limits(max_degree_share=0.01))
    assert not len(attack(target, 2, np.random.default_rng(0)))


@pytest.mark.parametrize("name", ["gcn", "median", "gat", "jaccard", "pyg"])
@pytest.mark.parametrize("indirect", [False, True])
def test_the_gradient_on_a_neighbourhood_is_the_whole_graphs(name, indirect):
    (target,), rng = targets(name, 1, indirect), np.random.default_rng(0)
    space = SearchSpace(target)
    judge = Judge(space, target.node, target.label, target.objective.neighbourhoods())
    flips = Candidates(space, target.node, target.limits.controlled)
    pairs = np.concatenate([flips.removals, flips.additions(flips.controlled)[::7]])
    amounts, others = rng.random(len(pairs), np.float32), np.array([(target.label + 1) % 3])
    local, whole = (Relaxed(judge, flips, pairs, w).gains(amounts, others) for w in (False, True))
    assert np.abs(local - whole).max() < 1e-4 * np.abs(whole).max()


def test_neighbourhoods_that_mislead_are_given_up():
    wrong = replace(objective_of("gcn").neighbourhoods(), reach=Reach(0))
    for target in targets("gcn", 3, neighbourhoods=lambda: wrong):
        assert left_by(Annealing(), target, 1) == pytest.approx(least(target, 1), abs=1e-4)


def test_the_diffusions_short_cut_finds_the_flips_that_whole_passes_find():
    plain = targets("soft-median-gdc", 3, node_logits=None)
    for quick, whole in zip(targets("soft-median-gdc", 3), plain, strict=True):
        assert quick.objective.node_logits is not None
        found = [Annealing()(each, 2, np.random.default_rng(0)).pairs for each in (quick, whole)]
        assert margin(whole, found[0]) == pytest.approx(margin(whole, found[1]), abs=1e-4)


def test_a_subclass_does_not_inherit_the_short_cut():
    class Negated(MODELS["soft-median-gdc"]):
        def forward(self, x, edge_index, edge_weight=None):
            return -super().forward(x, edge_index, edge_weight)

    spec = ModelSpec(Negated, {"epochs": 2})
    objective = TASK.objective(Checkpoint(spec, TASK.fit(spec, TASK.flips(), 0).weights))
    assert torch.equal(objective.logits_at(TASK.flips(), 3), objective.logits(TASK.flips())[3])
