from pathlib import Path

import networkx as nx
import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from robustbench_gnn import InputError, backends
from robustbench_gnn.config.datasets import dataset_entry
from robustbench_gnn.config.resolve import load_config


def test_a_graph_survives_each_round_trip(graph):
    assert backends.from_pyg(backends.to_pyg(graph)).digest == graph.digest
    assert backends.from_networkx(backends.to_networkx(graph)).digest == graph.digest
    adj, features, labels = backends.to_deeprobust(graph)
    assert backends.from_deeprobust(adj, features, labels).digest == graph.digest
    tensors = torch.tensor(adj.toarray()).to_sparse(), torch.tensor(features.toarray())
    assert backends.from_deeprobust(*tensors, torch.tensor(labels)).digest == graph.digest


def test_networkx_ids_text_labels_and_unlabelled_nodes_carry_over():
    given = nx.MultiDiGraph([("007", "7"), ("7", "007"), ("7", "x"), ("x", "x")])
    nx.set_node_attributes(given, {"007": "spy", "7": "clerk"}, "job")
    graph = backends.from_networkx(given, label="job")
    assert graph.node_ids[graph.edges].tolist() == [["007", "7"], ["7", "x"]]
    assert graph.labels.tolist() == [1, 0, -1]
    assert list(backends.to_networkx(graph).edges) == [("007", "7"), ("7", "x")]
    with pytest.raises(InputError, match="Choose from: job"):
        backends.from_networkx(given)


def test_a_class_that_is_missing_renumbers_no_other():
    data = Data(edge_index=torch.tensor([[0], [1]]), y=torch.tensor([[2.0], [0.0], [np.nan]]))
    graph = backends.from_pyg(data)
    assert (graph.labels.tolist(), graph.num_classes) == ([2, 0, -1], 3)


def test_a_config_takes_a_data_with_its_masks(config, graph, split):
    def task(data):
        return load_config(config | {"datasets": [data]}).datasets[0].task(1)

    data = backends.to_pyg(graph, split)
    assert (task(data).graph.digest, task(data).split.digest) == (graph.digest, split.digest)
    del data.val_mask
    completed = task(data).split
    assert np.array_equal(np.union1d(completed.train, completed.val), split.train)
    assert np.array_equal(completed.test, split.test)
    assert task(backends.to_networkx(graph)).graph.digest == graph.digest


def test_without_a_val_mask_a_rare_class_both_trains_and_validates(config, graph):
    data = backends.to_pyg(graph)
    data.train_mask = data.y > 0
    data.train_mask[np.flatnonzero(graph.labels == 0)[:2]] = True
    split = load_config(config | {"datasets": [data]}).datasets[0].task(0).split
    assert np.bincount(graph.labels[split.train])[0] == np.bincount(graph.labels[split.val])[0] == 1
    assert len(split.val) == pytest.approx(len(split.train) / 4, abs=2)


def test_label_and_features_name_a_networkx_graphs_attributes():
    network = nx.path_graph(4)
    for node, values in network.nodes(data=True):
        values.update(x=[node, 1.0], y=[node % 2], age=7, job="ab"[node // 2])

    def read(**keys):
        graph = dataset_entry({"graph": network, **keys}, Path(), "dataset").data.graph
        return graph.labels.tolist(), graph.features.toarray()[3].tolist()

    assert read() == read(label="y", features="x") == ([0, 1, 0, 1], [3, 1])
    assert read(label="job", features=["age", "x"]) == ([0, 0, 1, 1], [7, 3, 1])
    assert read(features="none") == ([0, 1, 0, 1], [])
    with pytest.raises(InputError, match='"job" must be numbers'):
        read(features="job")
    nx.set_node_attributes(network, 0.5, "x")  # Now x and y may be where to draw a node.
    with pytest.raises(InputError, match="Name the attributes with label and features"):
        read()
