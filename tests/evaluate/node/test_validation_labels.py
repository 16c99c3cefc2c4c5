"""A model that trains on the validation labels is refused. One that stops by them is not."""

from unittest.mock import Mock

import numpy as np
import pytest
import torch
from torch.nn import functional

from robustbench_gnn import InputError, check_model
from robustbench_gnn.config.entries.model import model_entry
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.data import BlockModel, stratified_split
from robustbench_gnn.evaluate.node.validation_labels import require_no_training_on_validation
from robustbench_gnn.harness.jobs import work
from robustbench_gnn.harness.planner.plan import make_plan
from robustbench_gnn.models import GCN, MLP, STRG
from robustbench_gnn.threats.inductive import Inductive
from robustbench_gnn.threats.poisoning import Poisoning
from robustbench_gnn.training.model_spec import ModelSpec
from tests import rivals

GRAPH = BlockModel(nodes=400, classes=3, features=120, words=8, signal=0.3).generate()
SPLIT = stratified_split(GRAPH, np.random.default_rng(0))
LABELS = torch.tensor(GRAPH.labels)


class RefitsAtTheEnd(rivals.TrainsItself):
    """Its first training is honest."""

    def train_on(self, graph, train, val, epochs=100):
        super().train_on(graph, train, val, epochs)
        super().train_on(graph, np.append(train, val), val, epochs // 2)


class TellsTheNeighbours(rivals.SpreadsScores):
    """A validation node's label reaches its neighbours, and never the node itself."""

    def edge_free_scores(self, graph, train, val):
        known = np.eye(graph.num_classes)[graph.labels] * (graph.labels >= 0)[:, None]
        return graph.adjacency() @ known

    def forward(self, x, edge_index):
        return self.state[:, 1:]


class LearnsFromACheat(MLP):
    distilled_from = rivals.TrainsOnValidation


class OwnLabelsInTheLoss(GCN):
    def training_loss(self, logits, x, edge_index, y, train):
        own = functional.cross_entropy(logits[SPLIT.val], LABELS[SPLIT.val])
        return functional.cross_entropy(logits[train], y) + own


class OwnLabelsAsGuesses(GCN):
    @staticmethod
    def pseudo_labels(graph, train, val):
        return np.append(train, val), np.append(graph.labels[train], GRAPH.labels[val])


class OwnLabelsInTheOutput(GCN):
    def forward(self, x, edge_index):
        logits = super().forward(x, edge_index)
        return logits.index_add(0, torch.tensor(SPLIT.val), 5 * torch.eye(3)[LABELS[SPLIT.val]])


class OnlyOnTwoGraphs(rivals.TrainsItself):
    def train_on(self, graph, train, val, val_graph, epochs=100):
        nodes = train if val_graph is graph else np.append(train, val)
        super().train_on(val_graph, nodes, val, epochs)


class OnlyIfTuned(rivals.TrainsItself):
    search_space = {"mode": ["plain", "better"]}  # noqa: RUF012

    def __init__(self, inputs, outputs, mode="plain"):
        super().__init__(inputs, outputs)
        self.mode = mode

    def train_on(self, graph, train, val, epochs=100):
        super().train_on(graph, train if self.mode == "plain" else val, val, epochs)


def tried(model, threat=None):
    spec = ModelSpec(model, {} if model is TellsTheNeighbours else {"epochs": 50})
    require_no_training_on_validation(spec, GRAPH, SPLIT, threat or Poisoning())


@pytest.mark.parametrize(
    "model", [rivals.TrainsOnValidation, RefitsAtTheEnd, TellsTheNeighbours, LearnsFromACheat]
)
def test_a_model_that_trains_on_the_labels_that_it_is_given_is_refused(model):
    with pytest.raises(InputError, match="it trains on the validation labels"):
        tried(model)


@pytest.mark.parametrize("model", [OwnLabelsInTheLoss, OwnLabelsAsGuesses, OwnLabelsInTheOutput])
def test_a_model_that_brings_the_labels_itself_is_refused(model):
    with pytest.raises(InputError, match="it learns from the validation labels"):
        tried(model)


@pytest.mark.parametrize("model", [rivals.TrainsItself, rivals.TrainsElsewhere, STRG])
@pytest.mark.parametrize("threat", [Poisoning(), Inductive()], ids=["poisoning", "inductive"])
def test_stopping_early_by_the_labels_is_honest(model, threat):
    assert tried(model, threat) is None


def test_the_check_of_a_model_says_so_even_on_its_small_graph():
    (fault,) = check_model(rivals.TrainsOnValidation, epochs=50)
    assert "trains on the validation labels" in fault


def test_a_run_tries_the_model_under_each_threat_before_any_work(config):
    config |= {"datasets": GRAPH, "models": {"name": OnlyOnTwoGraphs, "epochs": 40}}
    make_plan(load_config(config))
    with pytest.raises(InputError, match="trains on the validation labels"):
        make_plan(load_config(config | {"attacks": {"name": "random", "threat": "inductive"}}))


def test_a_setting_that_tuning_chose_is_tried_too(config, run):
    models = {"name": OnlyIfTuned, "epochs": 40}
    config |= {"datasets": GRAPH, "models": models, "budgets": 0, "tuning": {"trials": 4}}
    outcome = run(config)
    assert "mode=better: it trains on the validation labels" in outcome.execution.failures[0].cause
    assert outcome.results.empty


@pytest.mark.parametrize(
    ("model", "is_tried"), [("gcn", False), ("deeprobust:gcn", False), (OnlyIfTuned, True)]
)
def test_only_a_plug_in_is_tried_again_after_tuning(monkeypatch, model, is_tried):
    monkeypatch.setattr(work, "tune", lambda *arguments: {"settings": {"epochs": 7}})
    task = Mock()
    work.Tune(task, 0, model_entry(model, "models").spec, 0, {}, 1, 0)()
    assert task.require_fair_training.called == is_tried
