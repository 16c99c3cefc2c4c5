"""The model that is trained on a poisoned graph is the whole of the owner's."""

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric.datasets import KarateClub
from torch_geometric.nn import GCN

import robustbench_gnn as rb
from robustbench_gnn import InputError, Victim
from robustbench_gnn.backends import to_pyg
from robustbench_gnn.data import BlockModel, stratified_split
from tests.victims.owners import NODES, Weighted, graph, plainly


class WithAHint(Weighted):
    def forward(self, x, edge_index, hint=0):
        return super().forward(x, edge_index) + hint


class OnData(WithAHint):
    def forward(self, data):
        return super().forward(data.x, data.edge_index, data.hint)


@pytest.mark.parametrize("kind", [WithAHint, OnData])
def test_a_class_gets_the_node_attributes_that_it_reads(kind):
    data = graph().update({"hint": torch.tensor([1000.0, 0]).repeat(NODES, 1)})
    found = rb.attack({"name": kind, "epochs": 5}, data, "random", budget=3)
    assert found.clean == (data.y[data.test_mask] == 0).double().mean()


def test_a_class_that_cannot_be_built_from_the_sizes_is_asked_for_as_an_object():
    class Configured(Weighted):
        def __init__(self, options):
            super().__init__(**options)

    class Fixed(Weighted):
        def __init__(self):
            super().__init__()

    with pytest.raises(InputError, match="Build the module yourself"):
        rb.attack(Configured, graph(), "random", budget=3)
    for model in Configured({}), Fixed:
        table = {"name": model, "epochs": 2}
        assert len(rb.attack(table, graph(), "random", budget=3, threat="poisoning").flips) == 3


def test_a_layer_outside_the_model_cannot_keep_its_clean_weights():
    model, head = Weighted(), nn.Linear(2, 2)
    for victim in (
        Victim(model, graph(), lambda model, data: head(plainly(model, data))),
        Victim(lambda x, edge_index: model(x, edge_index), graph()),
    ):
        with pytest.raises(InputError, match="holds every layer"):
            rb.attack(victim, "random", budget=3, threat="poisoning")


class RightOnceChanged(Weighted):
    """It has every node wrong on the clean graph, and right on any other."""

    def forward(self, x, edge_index):
        is_changed = edge_index.shape[1] != graph().num_edges
        answers = nn.functional.one_hot(graph().y if is_changed else 1 - graph().y)
        return super().forward(x, edge_index) + 1000 * answers


@pytest.mark.parametrize("threat", ["poisoning", "evasion"])
@pytest.mark.parametrize("aim", [{"target": NODES - 1}, {"targets": [NODES - 1]}])
def test_an_attack_does_not_put_its_target_right(threat, aim):
    model = RightOnceChanged()
    model = {"name": model, "epochs": 2} if threat == "poisoning" else model
    found = rb.attack(model, graph(), "random", budget=1, threat=threat, **aim)
    assert (found.clean, found.attacked, len(found.flips)) == (0, 0, 0)
    assert found.edge_index.shape[1] == graph().num_edges


@pytest.mark.parametrize("seed", range(4))
def test_three_validation_nodes_do_not_choose_a_barely_trained_model(seed):
    small = BlockModel(nodes=120, classes=3, features=30, words=6, signal=0.4, seed=seed).generate()
    whole = stratified_split(small, np.random.default_rng(seed))
    split = rb.Split(whole.train, whole.val[:3], whole.test)
    assert rb.attack("gcn", small, "random", budget=1, split=split).clean > 0.75


def test_one_training_node_for_each_class_serves_evasion_but_no_training(config, tmp_path):
    club = KarateClub()[0]
    with pytest.raises(InputError, match="a validation node of one of those"):
        rb.attack("gcn", club, "random", budget=3)
    with pytest.raises(InputError, match="a validation node of one of those"):
        rb.run(config | {"datasets": [club]}, tmp_path, progress=False)
    model = GCN(34, 4, num_layers=2)
    assert len(rb.attack(model, club, "random", budget=3, threat="evasion").flips) == 3
    assert np.isnan(rb.audit(model, club, attacks="random", budgets=[3], progress=False).floor)
    assert rb.check_model(model, graph=club) == []


def with_training_nodes(*counts):
    """A graph whose only mask marks so many nodes of each class."""
    data = to_pyg(BlockModel(nodes=150, classes=3, features=30, words=6, signal=0.4).generate())
    data.train_mask = torch.zeros(150, dtype=torch.bool)
    for label, count in enumerate(counts):
        data.train_mask[(data.y == label).nonzero()[:count]] = True
    return data


def test_a_lucky_untrained_model_is_not_kept():
    """Here it gets more of the six validation nodes right than any later epoch does."""
    assert rb.attack("mlp", with_training_nodes(10, 10, 10), "random", budget=0).clean > 0.5


def test_training_nodes_that_teach_nothing_are_refused():
    with pytest.raises(InputError, match="two classes or more"):
        rb.attack("gcn", with_training_nodes(10), "random", budget=1)
    with pytest.raises(InputError, match="one training node"):
        rb.attack("gcn", with_training_nodes(1), "random", budget=1)
    data = with_training_nodes(10, 10, 10)
    data.y[data.train_mask.nonzero()[:6]] = -1
    with pytest.raises(InputError, match="has no label"):
        rb.attack("gcn", data, "random", budget=1)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [(lambda logits: logits.softmax(1), "probabilities"), (lambda logits: (logits, 0), "tuple")],
)
def test_a_class_is_checked_also_if_the_attack_never_calls_it(ending, cause):
    class Own(nn.Linear):
        def forward(self, x, edge_index):
            return ending(super().forward(x))

    with pytest.raises(InputError, match=f"returns {cause}"):
        rb.attack(Own, with_training_nodes(10, 10, 10), "random", budget=1)
