import json
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy import sparse

import robustbench_gnn
from robustbench_gnn import Flips, Graph, InputError
from robustbench_gnn.config.datasets import dataset_entry
from robustbench_gnn.config.entries.attack import attack_entry
from robustbench_gnn.config.entries.variants import model_entries
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.data import BlockModel
from robustbench_gnn.evaluate.node import fitting
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.harness.attack import write_attack
from robustbench_gnn.harness.jobs.tuning import tune
from robustbench_gnn.harness.planner.plan import make_plan
from robustbench_gnn.harness.results.describe import describe_run
from robustbench_gnn.models import GCN, MODELS, svd
from robustbench_gnn.records.run.files import read_records
from robustbench_gnn.report.leaderboard.entries import entries_of
from robustbench_gnn.report.leaderboard.folder import add_run
from robustbench_gnn.threats.inductive import Inductive
from robustbench_gnn.threats.limits import Limits
from robustbench_gnn.training import loop
from robustbench_gnn.training.model_spec import ModelSpec
from tests import rivals
from tests.names import NODE_MODELS

CLEAN = Flips([])


def test_a_stratified_share_of_all_nodes_is_drawn_from_the_test_nodes(graph, split):
    nodes = Inductive(held_out=0.25).scored(graph, split)
    assert len(set(nodes)) == 30
    assert set(nodes) <= set(split.test)
    assert np.bincount(graph.labels[nodes]).tolist() == [10, 10, 10]


def test_a_budget_is_a_share_of_the_edges_that_touch_the_scored_nodes(graph, split):
    threat = Inductive(held_out=0.25)
    nodes = set(threat.scored(graph, split))
    ends = [len(nodes & {*edge}) for edge in graph.edges.tolist()]
    assert ends.count(2)  # An edge between two of them counts once.
    assert threat.budget(0.3, graph, split) == 3 * (ends.count(1) + ends.count(2)) // 10


def test_on_cora_15_percent_buys_145_flips_of_969_edges():
    task = dataset_entry("cora", Path(), "").task(0).under(Inductive())
    assert (task.budget(1), task.budget(0.15)) == (969, 145)


def test_the_validation_nodes_join_the_training_graph_and_the_scored_ones_neither(graph, split):
    data, scored = Inductive().training_data(graph, split), Inductive().scored(graph, split)
    for part, absent in (data.graph, {*scored, *split.val}), (data.val_graph, {*scored}):
        assert set(part.node_ids) == set(range(120)) - absent
        edges = {frozenset(edge) for edge in graph.edges.tolist() if not absent & {*edge}}
        assert set(map(frozenset, part.node_ids[part.edges].tolist())) == edges
        assert part.node_ids[data.train].tolist() == split.train.tolist()
    assert data.val_graph.node_ids[data.val].tolist() == split.val.tolist()
    assert (data.graph.labels >= 0).sum() == len(split.train)
    assert (data.val_graph.labels >= 0).sum() == len(split.train) + len(split.val)


def changed_at(nodes, graph, split):
    """The graph with other features and edges at these nodes."""
    features = graph.features.toarray()
    features[nodes] = np.random.default_rng(0).random((len(nodes), 30))
    rewired = Flips(np.column_stack([nodes, split.train[: len(nodes)]]))
    return Graph.from_edges(graph.flipped(rewired).edges, graph.labels, features)


SPARRED = {"name": "gcn", "adversarial": {"budget": 0.1, "steps": 2, "block": 200, "every": 2}}
EVERY_TRAINING = [
    *({"name": name} for name in NODE_MODELS),
    pytest.param(SPARRED, id="adversarial"),
    {"name": "smoothed", "samples": 10},
]


def name_of(item):
    return item["name"]


@pytest.mark.parametrize("item", EVERY_TRAINING, ids=name_of)
def test_no_step_of_the_training_depends_on_the_validation_nodes(graph, split, item, monkeypatch):
    def keep_the_last_epoch(model, losses, validate, *settings, **named):
        def later_is_better(epoch):
            return None if validate(epoch) is None else epoch

        return loop.train(model, losses, later_is_better, *settings, **named)

    monkeypatch.setattr(fitting, "train", keep_the_last_epoch)
    spec = model_entries(item | {"epochs": 4}, "")[0].spec
    graphs = graph, changed_at(split.val, graph, split)
    tasks = [NodeTask(each, split, threat=Inductive()) for each in graphs]
    np.testing.assert_equal(*(task.fit(spec, CLEAN, 0).weights for task in tasks))


@pytest.mark.parametrize("name", [*NODE_MODELS, "deeprobust:gcn", "deeprobust:svd"])
def test_the_validation_score_is_that_on_the_graph_without_the_scored_nodes(graph, split, name):
    task = NodeTask(graph, split, threat=Inductive())
    spec = model_entries({"name": name, "epochs": 15}, "")[0].spec
    weights, validation = task.fit(spec, CLEAN, 0)
    kept = np.setdiff1d(range(120), task.threat.scored(graph, split))
    logits = task.restore(spec, weights, graph.subgraph(kept)).logits(CLEAN)
    right = logits.argmax(1).numpy() == graph.labels[kept]
    assert validation == pytest.approx(right[np.isin(kept, split.val)].mean())


def test_a_model_that_trains_itself_gets_both_graphs_apart_or_side_by_side(graph, split):
    given = []

    class Apart(GCN):
        def train_on(self, graph, train, val, val_graph):
            given.append((graph, train, val_graph, val))

    class SideBySide(GCN):
        def train_on(self, graph, train, val):
            given.append((graph, train, val))

    for model in Apart, SideBySide:
        NodeTask(graph, split, threat=Inductive()).fit(ModelSpec(model, {}), CLEAN, 0)
    (first, train, second, val), (both, same_train, later_val) = given
    assert not set(first.node_ids) & set(split.val)
    assert second.node_ids[val].tolist() == both.node_ids[later_val].tolist() == split.val.tolist()
    assert same_train.tolist() == train.tolist()
    assert (both.adjacency() != sparse.block_diag([first.adjacency(), second.adjacency()])).nnz == 0
    assert (both.features != sparse.vstack([first.features, second.features])).nnz == 0
    assert np.flatnonzero(both.labels >= 0).tolist() == sorted([*train, *later_val])


def test_deeprobusts_svd_gives_each_of_the_two_graphs_the_whole_rank(graph, split):
    data = Inductive().training_data(graph, split)
    spec = model_entries({"name": "deeprobust:svd", "epochs": 1, "rank": 5}, "")[0].spec
    spec.let_train(model := spec.build(30, 3), data)
    matrix, size = model.model.modified_adj, data.graph.num_nodes
    ranks = [torch.linalg.matrix_rank(m) for m in (matrix[:size, :size], matrix[size:, size:])]
    assert ranks == [5, 5]


def test_a_low_rank_graph_is_worked_out_once_for_each_of_the_two(graph, split, monkeypatch):
    calls, real = [], svd.truncated_svd
    monkeypatch.setattr(svd, "truncated_svd", lambda *given: calls.append(1) or real(*given))
    NodeTask(graph, split, threat=Inductive()).fit(ModelSpec(svd.SVDGCN, {"epochs": 3}), CLEAN, 0)
    assert len(calls) == 2


@pytest.mark.parametrize("name", NODE_MODELS)
def test_nothing_of_the_held_out_nodes_reaches_training_or_tuning(graph, split, name):
    other = changed_at(Inductive().scored(graph, split), graph, split)
    spec, space = ModelSpec(MODELS[name], {"epochs": 4, "dropout": 0.5}), GCN.search_space
    tasks = [NodeTask(each, split, threat=Inductive()) for each in (graph, other)]
    np.testing.assert_equal(*(task.fit(spec, CLEAN, 0).weights for task in tasks))
    first, second = (tune(task, spec, {"dropout": space["dropout"]}, CLEAN, 2, 0) for task in tasks)
    assert first == second


@pytest.mark.parametrize("has_features", [True, False])
def test_the_score_is_on_the_held_out_nodes_in_the_whole_attacked_graph(graph, split, has_features):
    graph = graph if has_features else Graph.from_edges(graph.edges, graph.labels)
    task, spec = (
        NodeTask(graph, split, threat=Inductive(held_out=0.3)),
        ModelSpec(GCN, {"epochs": 30}),
    )
    weights, flips = task.fit(spec, CLEAN, 0).weights, Flips(graph.edges[:150])
    model = spec.build(*task.sizes, weights=weights).eval()
    logits = model(
        torch.tensor(graph.inputs.toarray()), torch.tensor(graph.flipped(flips).edge_index)
    )
    right = (logits.argmax(1).numpy() == graph.labels)[task.threat.scored(graph, split)]
    assert task.score(spec, weights, flips)["accuracy"] == pytest.approx(right.mean())


def test_a_model_that_stores_its_answers_tops_evasion_and_gains_nothing_here(run):
    attacks = [
        {"name": "gradient-free", "threat": threat, "queries": 2}
        for threat in ("evasion", "inductive")
    ]
    config = {
        "datasets": BlockModel(nodes=510, classes=3, features=60, words=8, signal=0.3),
        "models": [
            {"name": model, "epochs": 40, "dropout": 0} for model in (GCN, rivals.StoresAnswers)
        ],
        "attacks": [*attacks, {"name": "random", "threat": "inductive"}],
        "held_out": 0.3,
        "budgets": 0.15,
        "splits": 1,
        "seeds": 1,
    }
    rows = run(config).results.query("metric == 'accuracy' and budget > 0")
    score = rows.query("attack != 'random'").set_index(["threat", "model"])["value"]
    assert score["evasion", "StoresAnswers"] > score["evasion", "gcn"] + 0.1
    assert score["inductive", "StoresAnswers"] <= score["inductive", "gcn"]
    plain, storing = rows.query("attack == 'random'")["value"]  # Both meet the same flips.
    assert storing == plain


def test_auto_runs_under_it_and_the_report_draws_the_distilled_floor(config, tmp_path):
    models = [{"name": name, "epochs": 30} for name in ("mlp", "mlp-distilled", "gcn")]
    attacks = [
        {"name": "auto", "threat": "inductive", "max_degree_share": 0.5},
        {"name": "random", "threat": "evasion"},
    ]
    config |= {"models": models, "attacks": attacks, "budgets": 0.2, "held_out": 0.25}
    results = robustbench_gnn.run(config, tmp_path, progress=False).query("metric == 'accuracy'")
    inductive = results.query("threat == 'inductive'")
    assert inductive.query("model == 'mlp-distilled'")["value"].nunique() == 1
    clean, attacked = inductive.query("model == 'gcn' and attack == 'auto'")["value"]
    assert attacked < clean - 0.15
    assert set(inductive["attack"]) == {"auto", "annealing", "prbcd-transfer"}
    page = (tmp_path / "report.html").read_text()
    floor = inductive.query("model == 'mlp-distilled'")["value"].iloc[0]
    assert f"mlp-distilled, which reads no edge at test time and has {100 * floor:.1f}%" in page
    assert "Scored on 25% of the nodes" in page
    assert "Plain evasion can be gamed" in page
    assert "Added" in "".join(add_run(tmp_path, tmp_path / "board", replace=False))


def test_targets_are_held_out_too_and_cannot_be_training_nodes(config, graph, split):
    threat = Inductive(Limits(targets=tuple(split.test[:20])))
    assert not set(threat.training_data(graph, split).val_graph.node_ids) & set(split.test[:20])
    attack = {"name": "random", "threat": "inductive", "targets": [int(split.train[0])]}
    config |= {"datasets": {"graph": graph, "split": split}, "attacks": attack}
    with pytest.raises(InputError, match="is a training or a validation node"):
        make_plan(load_config(config))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"held_out": 0.9}, r"asks for 108 nodes.*Lower it to 0\.8 or less"),
        ({"held_out": 10}, "held_out is 10, but"),
        ({"attacks": {"name": "random", "held_out": 0.2}}, 'held_out is for threat = "inductive"'),
        (
            {
                "attacks": [
                    {"name": n, "threat": "inductive", "held_out": s}
                    for n, s in [("random", 0.1), ("dice", 0.2)]
                ]
            },
            "Set it once",
        ),
    ],
)
def test_a_share_that_cannot_be_held_out_is_refused(config, change, message):
    config |= {"attacks": {"name": "random", "threat": "inductive"}}
    with pytest.raises(InputError, match=message):
        make_plan(load_config(config | change))


def test_another_share_is_another_protocol_and_replays_only_as_itself(config, run, tmp_path):
    attack = {"name": "dice", "threat": "inductive"}
    config |= {"attacks": attack, "budgets": 0.5}
    identities = {
        describe_run(load_config(config | {"held_out": s})).attacks[0].identity for s in (0.1, 0.2)
    }
    assert len(identities) == 2
    entry, out = attack_entry(attack | {"held_out": 0.2}, ""), tmp_path / "f.csv"
    write_attack(load_config(config).datasets[0], entry, None, 0.5, 0, out)
    assert json.loads(out.with_suffix(".json").read_text())["terms"] == {"held_out": 0.2}
    replay = config | {"attacks": {"name": "replay", "path": out}}
    assert run(replay).results["value"].equals(run(config | {"held_out": 0.2}).results["value"])
    with pytest.raises(InputError, match="was made with"):
        run(replay | {"held_out": 0.1})


def test_a_tuned_run_keeps_each_threats_own_study(run, config, tmp_path):
    attacks = ["random", {"name": "random", "threat": "inductive"}, "nettack"]
    config |= {"attacks": attacks, "targeted": {"count": 2, "flips": 1}}
    run(config | {"models": config["models"][1:], "tuning": {"trials": 2, "on": "clean"}})
    results, manifest = read_records(tmp_path / "out")
    assert sorted(study.hides_scored for study in manifest.studies) == [False, True]
    for entry in entries_of(results, manifest):
        assert [study.hides_scored for study in entry.tuned] == [entry.threat == "inductive"]
