"""Injected nodes through a run, an attack file, a report and an audit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from robustbench_gnn import InputError, audit, check_attack
from robustbench_gnn.attacks import InjectedNodes
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.harness.attack import write_attack
from robustbench_gnn.harness.planner.plan import make_plan
from robustbench_gnn.models import GCN, MLP
from robustbench_gnn.records.entries.checks import check_entry
from robustbench_gnn.records.run.files import read_records
from robustbench_gnn.report.analysis import doubts, notes
from robustbench_gnn.report.analysis.comparison import make_comparisons
from robustbench_gnn.report.exhibits import attack_statistics
from robustbench_gnn.report.leaderboard.board import make_boards
from robustbench_gnn.report.leaderboard.entries import entries_of

BRIEF = {"name": "injection", "effort": 0.05, "label": "injection"}


class Embedded(GCN):
    """It has a parameter for each node."""

    def __init__(self, in_channels, out_channels, hidden=16, dropout=0.5):
        super().__init__(in_channels, out_channels, hidden, dropout=dropout)
        self.own = torch.nn.Parameter(torch.zeros(120, out_channels))

    def forward(self, x, edge_index):
        return super().forward(x, edge_index) + self.own


class Counting(MLP):
    """It reads no edge, and yet new nodes change its answers."""

    def forward(self, x, edge_index):
        return super().forward(x, edge_index) * (1 if len(x) == 120 else -1)


class Blind(GCN):
    def forward(self, x, edge_index):
        return super().forward(x, edge_index[:, (edge_index < 120).all(0)])


def accuracies(folder):
    results, _ = read_records(folder)
    rows = results[results["metric"] == "accuracy"]
    return rows.set_index(["model", "attack", "budget"])["value"]


def test_new_nodes_are_ranked_and_described_apart_from_flips(run, config, tmp_path):
    models = [{"name": name, "epochs": 30} for name in ("mlp", "gat", Counting, Embedded, Blind)]
    ensemble = {"name": "auto", "threat": "evasion", "members": ["random-injection", BRIEF]}
    attacks = [{"name": "random", "threat": "evasion"}, ensemble]
    run(config | {"models": models, "attacks": attacks, "budgets": [0.2]})
    results, manifest = read_records(tmp_path / "out")
    scores = accuracies(tmp_path / "out")
    assert scores["mlp"].nunique() == 1
    assert scores["Counting", "injection", 0.2] < scores["Counting", "random", 0.2] - 0.2
    assert scores["gat", "auto", 0.2] < scores["gat", "random-injection", 0.2] - 0.1

    flips, injection = make_comparisons(results, manifest)
    assert (flips.attacks, injection.attacks) == (
        ["random"],
        ["random-injection", "injection", "auto"],
    )
    assert injection.title == "toy, evasion, by injected nodes"
    assert "Embedded" in set(flips.labels) - set(injection.labels)
    said = " ".join(notes.method(injection))
    assert "adds new nodes" in said
    assert "on Embedded, which cannot take more nodes" in said
    [warning] = doubts.warnings(injection)
    assert "on Blind, injection does not clearly beat random" in warning

    spending = attack_statistics.typical_spending(injection)
    attack, _, nodes, edges, between, within, _ = attack_statistics.flip_table(
        injection, spending
    ).rows[0]
    each = round(config["datasets"][0]["graph"].degrees.mean())
    assert (attack, int(nodes)) == ("random-injection", -(-int(edges) // each))
    assert int(between) + int(within) == int(edges) == spending[0].allowed
    assert len(attack_statistics.uptake_table(injection, spending).rows) == 2

    entries = [e for e in entries_of(results, manifest) if e.model.name in ("mlp", "gat")]
    for entry in entries:
        check_entry(entry, "the entry")
    assert [board.comparison.attacks for board in make_boards(entries)] == [
        flips.attacks,
        injection.attacks,
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"attacks": {"name": "injection", "threat": "poisoning"}}, "evasion and inductive only"),
        ({"attacks": {"name": "injection", "only": "remove"}}, "only adds edges"),
        ({"attacks": {"name": "random-injection", "controlled": [1]}}, "leave out controlled"),
        ({"attacks": {"name": "injection", "edges": 121}}, "Lower edges"),
        ({"attacks": {"name": "auto", "members": ["prbcd", "injection"]}}, "different threats"),
        ({"attacks": "injection", "models": Embedded}, "cannot take more nodes"),
    ],
)
def test_what_cannot_work_is_refused_before_any_work(config, change, message):
    with pytest.raises(InputError, match=message):
        make_plan(load_config(config | change))


def test_a_run_says_what_new_nodes_get_on_a_graph_without_features(config, graph):
    bare = replace(graph, features=graph.features[:, :0])
    plan = make_plan(load_config(config | {"datasets": [bare], "attacks": "injection"}))
    assert ["one-hot id" in caveat.text for caveat in plan.caveats] == [True]


@pytest.mark.parametrize("threat", ["evasion", "inductive"])
def test_an_attack_file_replays_with_its_features(run, config, graph, tmp_path, threat):
    ids = np.array(["new-0", *(f"={node}" for node in range(1, 120))])
    config |= {
        "datasets": [{"name": "toy", "graph": replace(graph, node_ids=ids)}],
        "models": {"name": "gcn", "epochs": 30},
        "attacks": [BRIEF | {"threat": threat}],
        "budgets": [0.3],
    }
    loaded, path = load_config(config), tmp_path / "nodes.csv"
    table = write_attack(loaded.datasets[0], loaded.attacks[0], loaded.models[0], 0.3, 0, path)
    assert not table["source"].isin(ids).any()
    assert ",=" not in path.read_text()
    run(
        config
        | {"attacks": [*config["attacks"], {"name": "replay", "path": path, "label": "file"}]}
    )
    scores = accuracies(tmp_path / "out")["gcn"]
    assert scores["file", 0.3] == scores["injection", 0.3] < scores["injection", 0]

    edited = pd.read_csv(path)
    edited.assign(features_of="new-0").to_csv(path, index=False)
    with pytest.raises(InputError, match="other flips than"):
        make_plan(load_config(config | {"attacks": {"name": "replay", "path": path}}))


@pytest.mark.parametrize(
    ("row", "more", "message"),
    [
        ("7,1,add,2", {}, 'line 3: the source "7" is a node'),
        ("b,a,add,2", {}, 'line 3: node "a" is not in'),
        ("b,1,add,", {}, 'line 3: node "" is not in'),
        ("a,1,add,2", {}, "line 3: a,1 is flipped twice"),
        ("a,4,add,3", {}, 'line 3: "a" has another features_of'),
        ("a,4,remove,2", {}, "line 3: the action is"),
        ("a,4,add,2", {"threat": "poisoning"}, "cannot poison"),
    ],
)
def test_a_faulty_file_of_new_nodes_is_refused(config, tmp_path, row, more, message):
    path = tmp_path / "nodes.csv"
    path.write_text(f"source,target,action,features_of\na,1,add,2\n{row}\n")
    with pytest.raises(InputError, match=message):
        make_plan(load_config(config | {"attacks": {"name": "replay", "path": path, **more}}))


class Crowd:
    injects = True

    def __call__(self, target, budget, rng):
        return InjectedNodes([0] * budget, [(new, 1) for new in range(budget)])


def test_a_plug_in_that_injects_is_checked():
    [broken_limit] = check_attack(Crowd)
    assert "ignores the attacker's limits" in broken_limit
    [undeclared] = check_attack(type("Undeclared", (Crowd,), {"injects": False}))
    assert "set injects = True" in undeclared


def test_an_audit_lists_the_new_nodes_and_keeps_them_apart_from_flips(graph, split):
    torch.manual_seed(0)
    options = {"split": split, "budgets": [0.1], "progress": False}
    found = audit(GCN(30, 3), graph, attacks=["random-injection", BRIEF], **options)
    assert found.curve["injection"][0.1] < found.curve["random-injection"][0.1] - 0.05
    assert list(found.flips["injection", 0.1]) == ["source", "target", "action", "features_of"]
    assert found.edges["nodes_lost"][0] >= 1
    assert "adds new nodes" in str(found)
    with pytest.raises(InputError, match="one curve"):
        audit(GCN(30, 3), graph, attacks=["random", "injection"], **options)
    with pytest.raises(InputError, match="cannot take more nodes"):
        audit(Embedded(30, 3), graph, attacks="injection", **options)


@pytest.mark.parametrize("add", [0.0, 0.002])
def test_new_nodes_are_part_of_a_smoothed_models_vote(run, config, tmp_path, add):
    model = {"name": "smoothed", "samples": 32, "drop": 0.3, "add": add, "epochs": 30}
    run(config | {"models": [model], "attacks": [BRIEF], "budgets": [0.3]})
    clean, attacked = accuracies(tmp_path / "out")
    assert attacked < clean - 0.1
