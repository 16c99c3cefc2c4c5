import numpy as np
import pytest
import torch
from sklearn.metrics import average_precision_score
from torch_geometric.data import Data

import robustbench_gnn as rb
from robustbench_gnn.data import load_temporal
from tests.victims.temporal.test_link_predictors import Dense, Index, OnEdges, Weighted

AIM = {"budget": 12, "window": 3, "target": 15}


def model_of(kind):
    torch.manual_seed(0)
    return kind(24, 3, False)


def test_the_attacked_window_gives_the_users_own_model_the_reported_ap(snapshots):
    graphs = [Data(edge_index=torch.tensor(each).nonzero().T) for each in snapshots.adjacency()]
    model, pairs = model_of(OnEdges), torch.triu_indices(24, 24, 1)
    found = rb.attack(model, graphs, "temporal-pgd", steps=3, **AIM)

    def precision(edges):
        scores = model.decode(model(None, edges), pairs).detach()
        return average_precision_score(snapshots.adjacency()[15][*pairs], scores)

    assert found.clean == pytest.approx(precision([each.edge_index for each in graphs[12:15]]))
    assert found.attacked == pytest.approx(precision(found.edge_index[15]))
    assert found.attacked < found.clean
    assert len(found.flips) == len(found.table) == 12
    assert "takes the average precision from" in str(found)
    assert model.training


def test_a_model_written_three_ways_keeps_the_same_ap(snapshots):
    found = [
        rb.attack({"name": kind, "epochs": 3, "lr": 0.1}, snapshots, "temporal-pgd", steps=4, **AIM)
        for kind in (Dense, Index, Weighted)
    ]
    assert np.ptp([(each.clean, each.attacked) for each in found], axis=0).max() < 0.002
    assert found[0].attacked < found[0].clean - 0.03


def test_a_victim_says_how_a_link_predictor_is_called(snapshots):
    def call(model, graphs):
        return model(None, [graph.edge_index for graph in graphs])

    victim = rb.Victim(model_of(OnEdges), load_temporal(snapshots, window=3), call)
    assert isinstance(victim, rb.Victim)
    own = rb.attack(victim, "temporal-pgd", steps=2, budget=12, target=15)
    usual = rb.attack(model_of(OnEdges), snapshots, "temporal-pgd", steps=2, **AIM)
    assert own.attacked == usual.attacked
    with pytest.raises(rb.InputError, match="an audit is for a model that classifies nodes"):
        rb.audit(victim)


def test_a_function_without_a_gradient_meets_the_search_that_needs_none(snapshots):
    def model(window):
        return torch.from_numpy(window.numpy().mean(0))

    with pytest.raises(rb.InputError, match='Use "temporal-gradient-free"'):
        rb.attack(model, snapshots, "temporal-pgd", **AIM)
    with pytest.warns(rb.ResultWarning, match="no usable gradient"):
        found = rb.attack(model, snapshots, **AIM)
    assert found.attack == "temporal-gradient-free"
    assert found.attacked < rb.attack(model, snapshots, "temporal-recent", **AIM).attacked


def test_a_named_model_is_trained_and_can_be_poisoned(snapshots):
    model = {"name": "gclstm", "hidden": 4, "epochs": 1, "lr": 0.05}
    found = rb.attack(model, snapshots, budget=0.3, window=3, threat="poisoning")
    assert (found.attack, found.threat) == ("temporal-random", "poisoning")
    assert found.attacked != found.clean


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"attack": "dice"}, "makes no flips in snapshots"),
        ({"positive": 1}, "positive is for a model that classifies nodes"),
        ({"target": 5}, "from 13 to 15. Earlier ones train the model"),
        ({"budget": 0.001}, "less than one flip"),
        ({"budget": 10**6}, "have only"),
        ({"model": "gcn"}, "no link predictor"),
    ],
)
def test_what_does_not_fit_snapshots_is_refused(snapshots, options, message):
    with pytest.raises(rb.InputError, match=message):
        rb.attack(**{"model": "decay", "data": snapshots} | AIM | options)


def test_an_empty_list_is_said_to_have_no_snapshots():
    with pytest.raises(rb.InputError, match="the list has no snapshots"):
        rb.attack("decay", [], budget=4, window=3)
