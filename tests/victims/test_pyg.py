from copy import deepcopy
from functools import partial

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from torch.testing import assert_close

from robustbench_gnn.attacks import PRBCD, Random
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.threats.evasion import Evasion
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from robustbench_gnn.victims.pyg import allow_any_graph
from tests.victims.wrapping import victim_of

EXACT = {
    "gcn": pyg.GCNConv,
    "cached gcn": partial(pyg.GCNConv, cached=True),
    "gat": partial(pyg.GATConv, heads=2, concat=False),
    "gat without loops": partial(pyg.GATConv, add_self_loops=False),
    "gatv2": pyg.GATv2Conv,
    "sage": pyg.SAGEConv,
    "lazy sage": lambda _, outputs: pyg.SAGEConv(-1, outputs),
    "gin": lambda *sizes: pyg.GINConv(torch.nn.Linear(*sizes)),
    "sgc": partial(pyg.SGConv, K=2, cached=True),
}
APPROXIMATE = {
    "transformer": pyg.TransformerConv,
    "max": partial(pyg.SAGEConv, aggr="max"),
    "median": partial(pyg.SAGEConv, aggr="median"),
}


class Stock(torch.nn.Module):
    def __init__(self, in_channels, out_channels, layer):
        super().__init__()
        make = (EXACT | APPROXIMATE)[layer]
        self.first, self.second = make(in_channels, 16), make(16, out_channels)

    def forward(self, x, edge_index):
        return self.second(self.first(x, edge_index).relu(), edge_index).log_softmax(1)


@pytest.mark.parametrize("layer", EXACT)
def test_weight_zero_means_absent_though_the_model_takes_no_weights(graph, layer):
    torch.manual_seed(0)
    victim = victim_of(Stock(30, 3, layer).eval(), graph)
    before, kept = victim.forward(), torch.rand(graph.num_edges) < 0.6
    relaxed = victim.relaxed_logits(graph.edges, kept.float())
    plain = victim.forward(victim.tensors.with_edges(kept.repeat(2)))
    assert_close(relaxed, plain, atol=1e-4, rtol=1e-4)
    assert torch.equal(victim.forward(), before)


@pytest.mark.parametrize(
    "spec",
    [
        ModelSpec(Stock, {"layer": layer})
        for layer in ("cached gcn", "gat", "lazy sage", *APPROXIMATE)
    ]
    + [ModelSpec(pyg.GraphSAGE, {"hidden_channels": 16, "num_layers": 2})],
    ids=lambda spec: spec.settings.get("layer", "ready-made"),
)
def test_prbcd_bites_on_a_stock_model(graph, split, spec):
    task, spec = NodeTask(graph, split, threat=Evasion()), spec.updated({"epochs": 40})
    victim, rng = (
        Checkpoint(spec, task.fit(spec, task.flips(), 0).weights),
        np.random.default_rng(0),
    )
    aimed, random = (
        task.score(*victim, task.attack(attack, 0.1, rng, victim))["accuracy"]
        for attack in (PRBCD(block=2000, steps=20), Random())
    )
    assert aimed < random - 0.08


@pytest.mark.parametrize("index", [[], [0], [2], [3, 2, 3, 3], [0, 2, 0, 0]])
@pytest.mark.parametrize("levels", [[0.5], [0.25, 0.9]])
def test_a_quantile_bears_any_node_without_neighbours(index, levels):
    layer = pyg.aggr.QuantileAggregation(levels, fill_value=7.0)
    allow_any_graph(layer)
    x = torch.randn(len(index), 3, generator=torch.Generator().manual_seed(0))
    index, expected = torch.tensor(index).long(), torch.full((5, 3 * len(levels)), 7.0)
    for node in index:
        expected[node] = x[index == node].quantile(torch.tensor(levels), 0).flatten()
    assert_close(deepcopy(layer)(x, index, dim_size=5), expected)
