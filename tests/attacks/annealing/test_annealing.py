import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch

from robustbench_gnn import Flips
from robustbench_gnn.attacks import PRBCD, Annealing, GradientFree, Limits, Target
from robustbench_gnn.attacks.annealing import schedule
from robustbench_gnn.data import BlockModel, load_dataset, stratified_split
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.models import GCN, MODELS
from robustbench_gnn.threats.evasion import Evasion
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from tests.names import NODE_MODELS

BUDGET = 30
BOTH_SEARCHES = pytest.mark.parametrize("fast", [True, False], ids=["exact", "queries"])


@pytest.fixture(scope="module")
def task(graph, split):
    return NodeTask(graph, split, threat=Evasion())


@cache
def objective_of(task, model, epochs=60):
    spec = ModelSpec(model, {"epochs": epochs})
    return task.objective(Checkpoint(spec, task.fit(spec, task.flips(), 0).weights))


def search(task, objective, attack=None, limits=None, budget=BUDGET, fast=True, seed=0):
    objective = objective if fast else replace(objective, local_form=None)
    limits = limits or Limits()
    target = Target(task.graph, task.split.train, limits=limits, objective=objective)
    flips = (attack or Annealing())(target, budget, np.random.default_rng(seed))
    flips.check(task.graph, budget)
    limits.check(task.graph, flips.pairs)
    return flips


def errors(objective, flips):
    return (objective.logits(flips).argmax(1).numpy()[objective.nodes] != objective.labels).sum()


def counting(objective):
    """The objective, and a list that grows with each forward pass."""
    calls = []

    def logits(flips):
        calls.append(len(flips))
        return objective.logits(flips)

    return replace(objective, logits=logits), calls


@pytest.mark.parametrize(
    "name", [name for name in NODE_MODELS if MODELS[name].uses_edges is not False]
)
def test_it_makes_more_errors_than_prbcd_and_gradient_free(task, name):
    # At first elastic gives all nodes of so small a graph the same logits.
    objective = objective_of(task, MODELS[name], 200 if name == "elastic" else 60)

    def errors_of(attack, seed):
        return errors(objective, search(task, objective, attack, seed=seed))

    # On so small a graph one seed can be a tie.
    leads = (
        errors_of(Annealing(), seed)
        - max(errors_of(PRBCD(2000, 30), seed), errors_of(GradientFree(), seed))
        for seed in range(2)
    )
    first = next(leads)
    assert first > 0 or (first == 0 and next(leads) > 0)


@BOTH_SEARCHES
def test_with_hardly_any_effort_it_is_no_weaker_than_gradient_free(task, fast):
    objective = objective_of(task, GCN)
    found = search(task, objective, Annealing(effort=1e-6), fast=fast)
    assert objective.loss(found) >= objective.loss(search(task, objective, GradientFree()))


@BOTH_SEARCHES
def test_the_seed_alone_decides_the_flips(task, fast):
    objective = objective_of(task, GCN)
    first, again, other = (search(task, objective, fast=fast, seed=s).pairs for s in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@BOTH_SEARCHES
@pytest.mark.parametrize(
    "limits",
    [
        Limits(only="add", max_node_flips=1),
        Limits(only="remove"),
        Limits(controlled=range(0, 120, 10)),
        Limits(max_degree_share=0.3),
    ],
    ids=["add", "remove", "controlled", "share"],
)
def test_it_gains_within_the_limits(task, limits, fast):
    objective = objective_of(task, GCN)
    found = search(task, objective, Annealing(effort=3), limits, fast=fast)
    start = search(task, objective, Annealing(effort=1e-6), limits, fast=fast)
    assert objective.loss(found) > objective.loss(start)


@BOTH_SEARCHES
def test_limits_that_allow_nothing_give_no_flips(task, fast):
    limits = Limits(max_degree_share=0.001)
    assert not len(search(task, objective_of(task, GCN), limits=limits, fast=fast))


@BOTH_SEARCHES
def test_a_few_scored_nodes_all_fall(task, fast):
    whole = objective_of(task, GCN)
    few = replace(whole, nodes=whole.nodes[:4], labels=whole.labels[:4])
    assert errors(few, search(task, few, fast=fast)) == 4


def test_a_gradient_that_breaks_down_is_done_without(task):
    whole = objective_of(task, GCN)
    broken = replace(whole, relaxed_logits=lambda e, w: whole.relaxed_logits(e, w) * torch.nan)
    without = replace(whole, relaxed_logits=None)
    np.testing.assert_equal(search(task, broken).pairs, search(task, without).pairs)


FACTORS = 10.0 ** torch.linspace(-3, 3, 120)[:, None]


@cache
def errors_made_through(task, disguise):
    plain = replace(objective_of(task, GCN), relaxed_logits=None, local_form=None)
    disguised = replace(plain, logits=lambda flips: disguise(plain.logits(flips)))
    return errors(plain, search(task, disguised, Annealing(effort=3))) - errors(plain, Flips([]))


@pytest.mark.parametrize(
    ("disguise", "share"),
    [
        (lambda logits: logits * FACTORS, 0.9),
        (lambda logits: logits.softmax(1), 0.9),
        (lambda logits: torch.nn.functional.normalize(logits), 0.9),
        (lambda logits: torch.eye(3)[logits.argmax(1)], 0.75),
    ],
    ids=["rescaled", "probabilities", "normalised", "predictions"],
)
def test_outputs_in_disguise_hide_little(task, disguise, share):
    assert errors_made_through(task, disguise) >= share * errors_made_through(task, torch.clone)


def test_a_local_form_spares_the_queries(task):
    objective, calls = counting(objective_of(task, GCN))
    counts = []
    for effort in 1, 4:
        calls.clear()
        search(task, objective, Annealing(effort))
        counts.append(len(calls))
    assert counts[1] <= counts[0]


class Reversed(GCN):
    def forward(self, x, edge_index, edge_weight=None):
        return super().forward(x, edge_index, edge_weight).flip(1)


class Wary(GCN):
    """It is its parent until the graph gains edges."""

    def forward(self, x, edge_index, edge_weight=None):
        logits = super().forward(x, edge_index, edge_weight)
        return logits if edge_index.shape[1] <= 600 else logits + x.to_dense()[:, :3]


class Wider(GCN):
    def __init__(self, in_channels, out_channels):
        super().__init__(2 * in_channels, out_channels)

    def forward(self, x, edge_index, edge_weight=None):
        return super().forward(x.to_dense().repeat(1, 2), edge_index, edge_weight)


@pytest.mark.parametrize("model", [Reversed, Wary, Wider])
def test_a_subclass_with_its_own_forward_is_not_searched_through_its_parents_form(task, model):
    objective = objective_of(task, model)
    offered, withheld = (search(task, objective, fast=fast).pairs for fast in (True, False))
    np.testing.assert_equal(offered, withheld)


@BOTH_SEARCHES
def test_memory_does_not_grow_with_the_square_of_the_nodes(task, fast):
    search(task, objective_of(task, GCN), fast=fast)  # Compiling is not to be counted.
    graph = BlockModel(nodes=10_000, features=20).generate()
    large = NodeTask(graph, stratified_split(graph, np.random.default_rng(0)), threat=Evasion())
    objective = replace(objective_of(large, GCN, epochs=5), relaxed_logits=None)
    tracemalloc.start()
    try:
        assert len(search(large, objective, Annealing(effort=0.01), budget=100, fast=fast)) > 90
        assert tracemalloc.get_traced_memory()[1] < 30e6  # A byte for each pair would be 100e6.
    finally:
        tracemalloc.stop()


@pytest.mark.slow
def test_on_a_dense_graph_the_cooler_search_does_more_harm(named_data, monkeypatch):
    graph = load_dataset("amazon-photo").graph
    task = NodeTask(graph, stratified_split(graph, np.random.default_rng(0)), threat=Evasion())
    objective = objective_of(task, GCN)
    objective = replace(objective, nodes=objective.nodes[::8], labels=objective.labels[::8])

    def harm():
        return errors(objective, search(task, objective, Annealing(0.03), budget=1000))

    cooled = harm()
    monkeypatch.setattr(schedule, "_USUAL_DEGREE", 1000)
    assert cooled > 1.1 * harm()
