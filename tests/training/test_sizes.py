import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv

from robustbench_gnn import InputError, attack, check_model
from robustbench_gnn.backends import to_pyg
from robustbench_gnn.config.entries.model import model_entry


def built_with(parameters, **settings):
    """What a constructor with these parameters is given, for 30 features and 3 classes."""
    constructor = eval(f"lambda {parameters}: locals()")
    return model_entry({"name": constructor, **settings}, "model").spec.build(30, 3)


@pytest.mark.parametrize(
    ("parameters", "values"),
    [
        ("a, b, hidden=16", [30, 3, 16]),
        ("inputs, outputs, /", [30, 3]),
        ("*sizes", [(30, 3)]),
        ("nfeat, nhid=64, nclass=7", [30, 64, 3]),
        ("in_dim, d=64, out_dim=7", [30, 64, 3]),
        ("in_feats, n_hidden=8, n_classes=2, n_layers=2", [30, 8, 3, 2]),
        ("numClasses, numNodeFeatures", [3, 30]),
        ("K=10, num_features=1433, num_classes=7", [10, 30, 3]),
        ("features, classes, out_dim=16", [30, 3, 16]),
        ("in_dim, out_dim=16, num_classes=7", [30, 16, 3]),
        ("in_channels, hidden=8, out_channels=None, num_classes=None", [30, 8, 3, None]),
        ("*, input_size, output_size", [30, 3]),
        ("hidden_channels=16, out_channels=7", [16, 3]),
        ("hidden_channels=16, dropout=0.5", [16, 0.5]),
        ("width, hidden=16", [30, 16]),
    ],
)
def test_each_size_reaches_the_parameter_that_is_meant_for_it(parameters, values):
    assert list(built_with(parameters).values()) == values


@pytest.mark.parametrize(
    ("parameters", "values"),
    [
        ("n, history, arrows, hidden=16", [50, 4, True, 16]),
        ("num_nodes, window, directed, hidden=16, in_channels=1", [50, 4, True, 16, 9]),
        ("num_nodes, *rest, in_channels, hidden=16", [50, 9, 16, (4, True)]),
        ("num_nodes, hidden=16, dropout=0.1", [50, 16, 0.1]),
        ("in_channels, num_nodes, window_size", [9, 50, 4]),
    ],
)
def test_so_does_each_size_of_a_link_predictor(parameters, values):
    constructor = eval(f"lambda {parameters}: locals()")
    constructor.track = "temporal"
    built = model_entry(constructor, "model").spec.build(50, 4, True, 9)
    assert list(built.values()) == values


def test_a_setting_between_the_sizes_is_asked_for_with_the_way_to_give_it():
    with pytest.raises(InputError, match=r'"nhid" is missing.*name = \.\.\., nhid = \.\.\.'):
        built_with("nfeat, nhid, nclass")
    assert built_with("nfeat, nhid, nclass", nhid=8) == {"nfeat": 30, "nhid": 8, "nclass": 3}


class Classic(torch.nn.Module):
    def __init__(self, nfeat, nhid=8, nclass=7):
        super().__init__()
        self.first, self.second = GCNConv(nfeat, nhid), GCNConv(nhid, nclass)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index)


def test_the_classic_order_passes_the_checks_but_not_with_a_last_softmax():
    class Probable(Classic):
        def forward(self, x, edge_index):
            return super().forward(x, edge_index).softmax(1)

    assert check_model(Classic) == []
    assert any("use log_softmax" in fault for fault in check_model(Probable))


def test_weights_or_a_list_in_the_wrong_place_are_named(graph):
    data, model = to_pyg(graph), Classic(30)
    with pytest.raises(InputError, match="only weights"):
        attack(model.state_dict(), data, budget=1)
    with pytest.raises(InputError, match="without the list"):
        attack(model, [Data(x=data.x, edge_index=data.edge_index)], budget=1)
