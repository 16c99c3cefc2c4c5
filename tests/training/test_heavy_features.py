"""Features with hundreds of ones in each row, as Amazon Photo has, killed a GCN's hidden units."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from torch import nn

import robustbench_gnn
from robustbench_gnn.attacks import Unrolled
from robustbench_gnn.attacks.unrolled.pool import Pool
from robustbench_gnn.core.early_epochs import EarlyEpochs, warm_up
from robustbench_gnn.data import BlockModel, load_dataset, stratified_split
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.models import GCN
from robustbench_gnn.training import adam
from robustbench_gnn.training.loop import train
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from robustbench_gnn.training.settings import Training


def heavy_graph():
    graph, rng = BlockModel(nodes=600, classes=6).generate(), np.random.default_rng(0)
    chances = 0.5 + 0.08 * rng.standard_normal((6, 800))
    features = rng.random((600, 800)) < chances[graph.labels] * rng.uniform(0.3, 1.7, (600, 1))
    return replace(graph, features=sparse.csr_array(features.astype(np.float32)))


HEAVY = heavy_graph()
TASK = NodeTask(HEAVY, stratified_split(HEAVY, np.random.default_rng(0)))


@pytest.mark.parametrize("is_fused", [True, False])
def test_the_rate_rises_linearly_and_then_stays(monkeypatch, is_fused):
    monkeypatch.setattr(adam, "_has_fused_step", lambda: is_fused)
    model, seen = nn.Linear(1, 1, bias=False), []
    settings, early = Training(lr=0.4, weight_decay=0, epochs=6), EarlyEpochs(warm_up=4)

    def validate(epoch):
        seen.append(model.weight.item())
        return epoch

    train(model, lambda epoch: [model.weight.sum()], validate, settings, early=early)
    assert -np.diff(seen) == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.4, 0.4], abs=1e-5)


def test_only_heavy_features_get_a_warm_up_and_it_leaves_most_epochs():
    centred = replace(HEAVY, features=sparse.csr_array(HEAVY.features - HEAVY.features.mean(0)))
    assert warm_up(load_dataset("cora").graph, 200) == warm_up(centred, 200) == 0
    assert (warm_up(HEAVY, 200), warm_up(HEAVY, 20)) == (HEAVY.features.sum() // 6000, 5)


def test_a_default_gcn_learns_them_with_every_seed():
    spec = ModelSpec(GCN, {}).updated({"patience": 30})
    assert min(TASK.fit(spec, TASK.flips(), seed).validation for seed in range(8)) > 0.8


def test_the_short_training_of_unrolled_learns_them():
    target = TASK.attackers_view(Unrolled(), Checkpoint(spec := ModelSpec(GCN, {}), {}))
    scored = TASK.split.test, HEAVY.labels[TASK.split.test]
    pool = Pool(target.trainable, [spec], scored, np.random.default_rng(0))
    weights = np.ones(HEAVY.num_edges, np.float32)
    assert min(pool._train(0, 1, HEAVY.edges, weights).accuracy for _ in range(3)) > 0.8


def test_the_methods_state_the_warm_up(tmp_path):
    config = {"models": [{"name": "gcn", "epochs": 8}], "attacks": ["random"], "budgets": [0]}
    robustbench_gnn.run(config | {"datasets": [HEAVY], "splits": 1, "seeds": 1}, out=tmp_path)
    assert "rises linearly" in " ".join((tmp_path / "methods.tex").read_text().split())
