"""Attacks on typed graphs make only edges that could exist, and report what the real model does."""

import numpy as np
import pytest
import torch
from torch import nn
from torch_geometric import nn as gnn
from torch_geometric.data import Data

import robustbench_gnn as rb
from robustbench_gnn import Flips, InputError, Victim
from robustbench_gnn.attacking.result import changed_data
from robustbench_gnn.attacks.one_node.pairing import pairing_of
from robustbench_gnn.victims.gradients import GradientProbe
from robustbench_gnn.victims.graphs.new_edges import with_new_edges
from robustbench_gnn.victims.neighbourhoods.ego_graphs import EgoGraphs
from robustbench_gnn.victims.typed.views import FormView
from tests.victims.typed.shop import (
    FOLLOWS,
    HOSTS,
    KNOWS,
    MODELS,
    PAYS,
    REVERSES,
    USES,
    VIEWS,
    Sage,
    after,
    data_for,
    labelled,
    logits_on,
    rows_in,
    shop,
    trained,
)

EDGES = {relation: each.shape[1] for relation, each in shop().edge_index_dict.items()}
PAYER = int(shop()[PAYS].edge_index[0, -1])
pytestmark = pytest.mark.filterwarnings("ignore::robustbench_gnn.ResultWarning")


def require_real(name, found, nodes=None):
    """The table's flips fit the graph, and give the returned data and the reported accuracy."""
    own = labelled(data_for(name))
    logits = logits_on(name, after(rows_in(found.table), "edge_type" in own))
    assert torch.allclose(logits, logits_on(name, found.data), atol=1e-4)
    right = (logits.argmax(1) == own.y)[own.test_mask if nodes is None else nodes]
    assert found.attacked == right.double().mean()


@pytest.mark.parametrize("name", MODELS)
def test_each_kind_of_typed_model_is_attacked_as_it_is(name):
    victim = Victim(trained(name), data_for(name))
    found = rb.attack(victim, "prbcd", budget=8, steps=5, block=200)
    require_real(name, found)
    assert found.attacked < found.clean
    assert set(found.flips.relations) <= {USES, PAYS, VIEWS, KNOWS, FOLLOWS}
    assert GradientProbe(victim).is_approximate(victim.relaxation) == (name == "rgat")


@pytest.mark.parametrize(
    ("attack", "options"),
    [
        ("random", {}),
        ("dice", {}),
        ("gradient-free", {}),
        ("nettack", {"target": PAYER, "degree_test": False}),
        ("gradient-free", {"target": PAYER, "indirect": True, "max_node_flips": 2}),
        ("prbcd", {"target": PAYER, "steps": 8}),
    ],
)
def test_each_attack_keeps_to_the_named_relations_and_wastes_no_flip(attack, options):
    name = "to_hetero" if "indirect" in options else "amounts"  # which has only one layer
    found = rb.attack(trained(name), shop(), attack, budget=3, relations=[PAYS], **options)
    require_real(name, found, [PAYER] if options else None)
    assert set(found.flips.relations) == {PAYS}
    assert options or len(found.flips) == 3
    assert found.flips.pairs.tolist() == found.table[["source", "target"]].to_numpy().tolist()
    for relation in set(shop().edge_types) - {PAYS, REVERSES[PAYS]}:
        assert torch.equal(found.edge_index_dict[relation], shop()[relation].edge_index)


@pytest.mark.parametrize("attack", ["metattack", "meta-pgd", "min-max"])
def test_poisoning_keeps_to_the_types(attack):
    model = {"name": trained("rgcn"), "epochs": 2}
    brief = {"rounds": 1, "block": 50, "steps": 2} if attack == "min-max" else {"steps": 5}
    found = rb.attack(model, data_for("rgcn"), attack, budget=4, relations="uses", **brief)
    assert found.flips.relations == [USES] * 4
    assert after(rows_in(found.table), True).num_edges == found.data.num_edges


def test_a_new_node_is_of_the_scored_type_and_in_no_mask():
    found = rb.attack(
        trained("to_hetero"), shop(), "injection", budget=4, edges=2, effort=0.1, relations="uses"
    )
    users, edges = found.data["user"], found.data[USES].edge_index
    assert torch.equal(users.x[36:], shop()["user"].x[found.flips.features_of])
    assert not (users.train_mask | users.test_mask)[36:].any()
    assert edges[0, -4:].tolist() == [36, 36, 37, 37]
    assert torch.equal(found.data[REVERSES[USES]].edge_index, edges.flip(0))


@pytest.mark.parametrize("name", ["to_hetero", "amounts", "rgcn"])
def test_local_queries_give_what_the_owners_call_gives_on_the_changed_graph(name):
    victim = Victim(trained(name), data_for(name), call=MODELS[name][1])
    data = with_new_edges(victim.data, None, None, victim.read_attributes)
    view, node = FormView(data, "both"), int(data.parts["test"][0])
    victim = victim.on(data, victim.outputs).seen_as(view)
    pairing, rng = pairing_of(victim.graph), np.random.default_rng(0)
    others = np.delete(np.arange(56), node)
    added = pairing.between(np.column_stack([np.full(55, node), others]))
    there = view.edges[(view.edges % 56 == node).any(1)]
    sets = np.stack([[*rng.permutation(there)[:2], *rng.permutation(added)[:2]] for _ in range(8)])
    sets = sets[[len(set(victim.graph.keys_of(each))) == 4 for each in sets]]
    tables = (data.table(view.directed(Flips(each))) for each in sets)
    real = [logits_on(name, after(rows_in(table), name == "rgcn"))[node] for table in tables]
    ego = EgoGraphs(*victim._on_graph[:3], 2, 1000, relations=data.relations_by_origin)
    for local in victim.local_queries, ego:
        assert np.allclose(local.outputs(node, pairing.edits(sets)), np.stack(real), atol=1e-4)
        last = local.outputs(node, pairing.edits(sets[:1, 3:]), pairing.edits(sets[0, :3]))
        assert np.allclose(last, real[0], atol=1e-4)


def test_a_relation_may_join_nodes_that_another_joins_and_is_removed_alone():
    options = {"relations": [PAYS], "budget": 30}
    removed = rb.attack(trained("to_hetero"), shop(), "random", only="remove", **options).data
    assert removed[PAYS].num_edges == EDGES[PAYS] - 30
    assert torch.equal(removed[VIEWS].edge_index, shop()[VIEWS].edge_index)
    added = rb.attack(trained("to_hetero"), shop(), "random", **options | {"budget": 56})
    viewed = set(map(tuple, shop()[VIEWS].edge_index.T.tolist()))
    assert viewed & set(map(tuple, added.flips.pairs.tolist()))


def test_a_share_is_of_the_attackable_edges_and_a_reverse_is_not_counted():
    found = rb.attack(trained("to_hetero"), shop(), "random", budget=0.5, relations=[USES, KNOWS])
    assert len(found.flips) == (EDGES[USES] + EDGES[KNOWS] // 2) // 2


def test_the_data_without_flips_is_the_owners_and_shares_no_memory_with_the_victim():
    data = shop()
    victim = Victim(trained("to_hetero"), data)
    changed_data(victim.data, victim.data.removable[:0])["device"].x.zero_()
    again = changed_data(victim.data, victim.data.removable[:0])
    assert again.metadata() == data.metadata()
    for key, values in data.to_dict().items():
        assert set(again[key].keys()) == set(values)
        assert all(torch.equal(again[key][name], each) for name, each in values.items())


class ByIds(nn.Module):
    """Devices have no features, and so an embedding."""

    def __init__(self, reads_ids):
        super().__init__()
        self.reads_ids, self.devices = reads_ids, nn.Embedding(14, 3)
        self.sage = gnn.to_hetero(Sage(), shop().metadata())

    def forward(self, data):
        rows = self.devices(data["device"].node_id) if self.reads_ids else self.devices.weight
        return self.sage(data.x_dict | {"device": rows}, data.edge_index_dict)


@pytest.mark.parametrize("reads_ids", [True, False])
def test_a_type_without_features_may_have_an_embedding(reads_ids):
    data, model = shop(), ByIds(reads_ids)
    del data["device"].x
    data["device"].node_id = torch.arange(14)
    data["user"].y = model(data)["user"].argmax(1)
    data["user"].y[:2] = torch.arange(2)
    victim = Victim(model, data)
    assert (victim.local_queries is not None) == reads_ids
    found = rb.attack(victim, "gradient-free", budget=3, relations=USES)
    right = model(found.data)["user"].argmax(1) == data["user"].y
    assert found.attacked == right[16:].double().mean()
    assert len(found.flips) == 3


def test_weights_that_normalise_a_relation_are_refused_if_the_call_reads_them():
    data, model = shop(), gnn.GraphConv((3, 5), 2)
    back = data[REVERSES[USES]]
    back.edge_weight = 1 / torch.bincount(back.edge_index[1])[back.edge_index[1]]

    def call(model, data):
        edges = data[REVERSES[USES]]
        return model((data["device"].x, data["user"].x), edges.edge_index, edges.edge_weight)

    with pytest.raises(InputError, match="edge_weight is the graph's own normalisation"):
        Victim(model, data, call)


def two_labelled():
    data = shop()
    data["shop"].y = torch.arange(6) % 2
    return data


def same_names():
    data = shop()
    data["user", "uses", "shop"].edge_index = data[PAYS].edge_index[:, :3]
    return data


def with_degrees():
    data = shop()
    data["user"].x[:, 1] = torch.bincount(data[KNOWS].edge_index[0], minlength=36)
    return data


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (shop, {"node_type": "users"}, 'unknown node type "users". Did you mean "user"'),
        (shop, {"node_type": "shop"}, '"shop" has no y'),
        (two_labelled, {}, "2 node types have labels: user, shop"),
        (shop, {"relations": ["user,use,device"]}, 'Did you mean "user,uses,device"'),
        (same_names, {"relations": "uses"}, "user,uses,device; user,uses,shop"),
        (shop, {"relations": [HOSTS], "target": 30}, "can have none of shop -hosts-> device"),
        (shop, {"target": "device:3"}, 'not of the type "user"'),
        (shop, {"new_edge": {"uses.edge_attr": 1}}, "pays.edge_attr"),
        (with_degrees, {}, r"column 1 of data\['user'\].x holds each node's degree"),
    ],
)
def test_a_wrong_type_or_relation_is_refused_with_the_choices(make, options, message):
    with pytest.raises(InputError, match=message):
        rb.attack(trained("to_hetero"), make(), "random", budget=2, **options)


def test_a_target_whose_inferred_type_lacks_the_relation_is_refused_and_not_found_robust():
    """Relation 0 joins the odd nodes and relation 1 the even ones, but for node 0."""
    torch.manual_seed(0)
    starts = torch.arange(1, 39)
    data = Data(torch.randn(41, 4), torch.stack([starts, starts + 2]), y=torch.arange(41) // 21)
    data.edge_type = 1 - starts % 2
    with pytest.raises(InputError, match="set node_type"):
        rb.attack(gnn.RGCNConv(4, 2, 2), data, target=0, budget=1, relations=[1])
