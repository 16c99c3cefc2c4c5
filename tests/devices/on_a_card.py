"""What test_devices.py runs on the device that CARD names. The CPU's kernels are the reference."""

import json
import os
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, GraphSAGE

import robustbench_gnn
from robustbench_gnn import Flips
from robustbench_gnn.attacks import PRBCD, GradientFree, Metattack, Target, TemporalPGD
from robustbench_gnn.attacks.metattack.device_gradient import DeviceGradient
from robustbench_gnn.attacks.metattack.gradient import cross_entropy
from robustbench_gnn.attacks.metattack.surrogate import Surrogate
from robustbench_gnn.data import load_temporal
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.evaluate.temporal.task import TemporalTask
from robustbench_gnn.kernels.search import pair_scan
from robustbench_gnn.models import GCN, MODELS
from robustbench_gnn.threats.evasion import Evasion
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from tests.attacks.dense_metattack import dense_gradient
from tests.auditing import theirs
from tests.names import NODE_MODELS, TEMPORAL_MODELS
from tests.victims.wrapping import victim_of

if (CARD := os.environ["CARD"]) == "card":
    import tests.devices.pretend_card  # noqa: F401

CLEAN = Flips([])
NEEDS_CUDA = pytest.mark.skipif(CARD == "card", reason="the pretend card has no recurrent layers")


class Averaging(torch.nn.Module):
    """A link predictor that takes the mean of each node's embeddings over the window."""

    def __init__(self):
        super().__init__()
        self.x, self.conv = torch.nn.Parameter(torch.randn(24, 4)), GCNConv(4, 4)

    def forward(self, edge_index):
        z = self.over_time(torch.stack([self.conv(self.x, edges) for edges in edge_index]))
        return (z @ z.T).sigmoid()

    def over_time(self, steps):
        return steps.mean(0)


class Recurrent(Averaging):
    def __init__(self):
        super().__init__()
        self.gru = torch.nn.GRU(4, 4)

    def over_time(self, steps):
        return self.gru(steps)[0][-1]


@pytest.fixture
def tasks(graph, split):
    return [NodeTask(graph, split, threat=Evasion(), device=each) for each in ("cpu", CARD)]


@pytest.mark.parametrize("name", [name for name in NODE_MODELS if name != "mlp-distilled"])
def test_training_ends_at_the_same_weights(tasks, name):
    draws = {"grand": "drop_node", "noisy-gcn": "noise", "sgformer": "attention_dropout"}
    spec = ModelSpec(MODELS[name], {"epochs": 4, "dropout": 0, draws.get(name, "dropout"): 0})
    wanted, found = (task.fit(spec, CLEAN, 0).weights for task in tasks)
    for key in wanted:
        np.testing.assert_allclose(found[key], wanted[key], atol=2e-3, err_msg=key)
    assert tasks[1].fit(spec.updated({"dropout": 0.5}), CLEAN, 0).validation > 0.3


def test_a_student_learns_the_same_from_a_teacher_that_draws_no_dropout(tasks):
    """Devices draw other dropout masks, and the usual teacher has them."""

    class Student(MODELS["mlp-distilled"]):
        distilled_from = partial(GCN, dropout=0)

    spec = ModelSpec(Student, {"epochs": 4, "dropout": 0})
    wanted, found = (task.fit(spec, CLEAN, 0).weights for task in tasks)
    for key in wanted:
        np.testing.assert_allclose(found[key], wanted[key], atol=2e-3, err_msg=key)


@pytest.mark.parametrize(
    "name", [*(name for name in NODE_MODELS if MODELS[name].uses_edges), "pyg"]
)
def test_the_gradient_to_the_edges_is_the_same(graph, name):
    torch.manual_seed(0)
    model = GraphSAGE(30, 8, 2, 3) if name == "pyg" else MODELS[name](30, 3)
    weight = torch.rand(graph.num_edges).clamp(min=0.1).requires_grad_()

    def gradient(device):
        victim = victim_of(model.eval().requires_grad_(False), graph, device)
        return torch.autograd.grad(victim.relaxed_logits(graph.edges, weight).tanh().sum(), weight)

    torch.testing.assert_close(gradient("cpu"), gradient(CARD), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("attack", [PRBCD(block=1000, steps=15), GradientFree(queries=2)])
def test_adaptive_attacks_do_as_much_harm(tasks, attack):
    spec = ModelSpec(GCN, {"epochs": 40})
    victim = Checkpoint(spec, tasks[0].fit(spec, CLEAN, 0).weights)
    flips = [task.attack(attack, 0.1, np.random.default_rng(0), victim) for task in tasks]
    wanted, found = (tasks[1].score(*victim, each)["accuracy"] for each in flips)
    assert found == pytest.approx(wanted, abs=0.05)
    assert found < tasks[1].score(*victim, CLEAN)["accuracy"] - 0.1


def test_the_meta_gradient_equals_dense_autograd(graph, split):
    target, nodes = Target(graph, split.train, device=CARD), graph.num_nodes
    surrogate = Surrogate(target, precision="float64")
    weights = surrogate.draw_weights(np.random.default_rng(0))
    wanted = dense_gradient(graph, split.train, split.test, graph.labels, *weights)
    factors = DeviceGradient(surrogate, cross_entropy, split.test, graph.labels)(graph, *weights)
    pairs = np.argwhere(1 - np.eye(nodes))
    np.testing.assert_allclose(pair_scan.scores_at(factors, pairs), wanted[*pairs.T], atol=1e-11)


@pytest.mark.parametrize("degree_test", [False, True])
def test_metattack_makes_the_same_flips_over_several_tiles(tasks, monkeypatch, degree_test):
    monkeypatch.setattr(pair_scan, "_TILE", 4000)
    attack = Metattack(precision="float64", steps=20, degree_test=degree_test)
    wanted, found = (task.attack(attack, 0.027, np.random.default_rng(0)) for task in tasks)
    np.testing.assert_equal(found.pairs, wanted.pairs)


@pytest.mark.parametrize("name", TEMPORAL_MODELS)
def test_the_temporal_track_scores_alike(snapshots, name):
    on_cpu = TemporalTask(snapshots, load_temporal(snapshots, window=4).split, threat=Evasion())
    spec = ModelSpec(MODELS[name], {"hidden": 4, "epochs": 1} if "gclstm" in name else {})

    def scores(task):
        victim = Checkpoint(spec, task.fit(spec, task.flips(), 0).weights)
        flips = task.attack(TemporalPGD(steps=2), 0.1, np.random.default_rng(0), victim=victim)
        return [task.score(*victim, each)["ap"] for each in (task.flips(), flips)]

    assert scores(replace(on_cpu, device=CARD)) == pytest.approx(scores(on_cpu), abs=0.02)


@pytest.mark.parametrize("kind", [theirs.BothWays, theirs.Attending, theirs.Weighing])
def test_an_audit_finds_the_same(kind):
    options = {"positive": 1, "targets": "flagged", "budgets": [6], "max_flips": 2}
    options |= {"attacks": PRBCD(block=200, steps=2), "progress": False}
    wanted, found = (
        robustbench_gnn.audit(theirs.trained(kind), theirs.payments(), device=each, **options)
        for each in ("cpu", CARD)
    )
    assert found.targets["flips_needed"].equals(wanted.targets["flips_needed"])
    np.testing.assert_allclose(found.metrics, wanted.metrics, atol=0.05)


@pytest.mark.parametrize("device", ["cpu", CARD])
def test_a_model_on_the_card_can_be_called_on_the_attacked_edges(device):
    model, data = theirs.trained(theirs.Weighing).to(CARD), theirs.payments().to(CARD)
    found = robustbench_gnn.attack(model, data, PRBCD(block=200, steps=4), budget=8, device=device)
    logits = model(data.x, found.edge_index, found.data.edge_weight)
    is_right = (logits.argmax(1) == data.y)[data.test_mask]
    assert float(is_right.float().mean()) == pytest.approx(found.attacked)


@pytest.mark.parametrize("device", ["cpu", CARD])
def test_attacked_snapshots_return_to_the_card_that_they_came_from(snapshots, device):
    edges = [torch.tensor(each).nonzero().T.to(CARD) for each in snapshots.adjacency()]
    graphs = [Data(edge_index=each, num_nodes=24) for each in edges]
    aim = {"budget": 12, "window": 3, "target": 15, "device": device}
    found = robustbench_gnn.attack(Averaging().to(CARD), graphs, "temporal-random", **aim)
    assert {each.device for each in found.edge_index[15]} == {edges[0].device}


@NEEDS_CUDA
def test_a_classifier_with_a_recurrent_layer_keeps_its_gradient(graph):
    torch.manual_seed(0)
    model = GraphSAGE(30, 8, 2, 3, jk="lstm").eval().requires_grad_(False)
    weight = torch.rand(graph.num_edges).clamp(min=0.1).requires_grad_()

    def gradient(device):
        logits = victim_of(model, graph, device).relaxed_logits(graph.edges, weight)
        return torch.autograd.grad(logits.tanh().sum(), weight)

    torch.testing.assert_close(gradient("cpu"), gradient(CARD), atol=1e-4, rtol=1e-3)
    assert torch.backends.cudnn.enabled


@NEEDS_CUDA
def test_a_recurrent_link_predictor_keeps_its_gradient(snapshots):
    torch.manual_seed(0)
    given = robustbench_gnn.Victim(Recurrent(), load_temporal(snapshots, window=3))
    weight = torch.ones(given.tensors.edge_index.shape[1], requires_grad=True)

    def gradient(device):
        victim = given.copy_on(device).for_search()
        scores = victim.relaxation(victim, victim.tensors, weight.to(device))
        return torch.autograd.grad(scores.sum(), weight)

    torch.testing.assert_close(gradient("cpu"), gradient(CARD), atol=1e-4, rtol=1e-3)


def test_a_run_records_its_device_and_takes_no_cpu_results(config, tmp_path):
    robustbench_gnn.run(config, tmp_path, progress=False)
    before = len(list(tmp_path.glob("cache/*.npz")))
    robustbench_gnn.run(config, tmp_path, device=CARD, progress=False)
    assert len(list(tmp_path.glob("cache/*.npz"))) == 2 * before > 0
    assert json.loads((tmp_path / "run.json").read_text())["device"] == CARD


@pytest.mark.parametrize(
    "attack",
    [
        {"name": "meta-pgd", "steps": 12},
        {"name": "unrolled", "steps": 4, "meta_pgd": False},
        {"name": "min-max", "rounds": 2, "steps": 4, "block": 1000},
        {"name": "annealing", "effort": 0.05, "threat": "inductive"},
        {"name": "auto", "scope": "targeted", "threat": "evasion"},
        {"name": "injection", "effort": 0.05},
    ],
    ids=lambda attack: attack["name"],
)
@pytest.mark.filterwarnings("error:toy, split")  # which is how a failed job shows
def test_every_threat_and_scope_does_harm(config, tmp_path, attack):
    config |= {"models": {"name": "gcn", "epochs": 25}, "attacks": attack, "budgets": 0.3}
    if "scope" in attack:
        del config["budgets"]
        config["targeted"] = {"count": 3, "flips": [8]}
    results = robustbench_gnn.run(config, tmp_path, device=CARD, progress=False)
    curve = results.query("metric == 'accuracy'").groupby("budget")["value"].min()
    assert curve.iloc[-1] < curve.iloc[0] - 0.1
