import re
import tomllib
from dataclasses import replace

import numpy as np
import pytest

import robustbench_gnn
from robustbench_gnn import InputError
from robustbench_gnn.config.resolve import load_config
from tests import broken

AUTO = {"name": "auto", "threat": "evasion"}
PRBCD = {"name": "prbcd", "block": 1000, "steps": 15}
GCN = {"name": "gcn", "epochs": 40}


def accuracies(results, metric="accuracy"):
    rows = results[results.metric == metric]
    return rows.pivot(index=["model", "budget", "seed"], columns="attack", values="value")


def test_auto_is_the_worst_of_its_members_in_each_run(config, run):
    config |= {"models": ["mlp", GCN], "attacks": [AUTO, {"name": "random", "threat": "evasion"}]}
    results = run(config | {"budgets": [0.1]}).results
    table = accuracies(results)
    assert set(results.threat) == {"evasion"}
    assert set(table) == {"auto", "random", "prbcd-transfer", "annealing"}
    assert table.auto.equals(table.drop(columns=["auto", "random"]).min(axis=1))
    assert table.loc["mlp"].stack().nunique() == 1


def test_a_member_is_told_from_another_attack_of_its_name(config):
    attacks = [AUTO | {"members": ["random", "dice"], "only": "add"}, "prbcd"]
    attacks += [{"name": "dice", "threat": "evasion"}]
    loaded = load_config(config | {"attacks": attacks})
    labels = ["random", "auto/dice", "auto", "prbcd", "dice"]
    assert [attack.label for attack in loaded.every_attack] == labels
    resolved = tomllib.loads(loaded.to_toml())["attacks"]
    assert load_config(config | {"attacks": resolved}).to_toml() == loaded.to_toml()


def test_a_surrogates_flips_are_shared_and_an_adaptive_attacks_are_not(config, run):
    config |= {"models": [GCN, {"name": "gat", "epochs": 2}], "budgets": [0.1], "seeds": 2}
    assert run(config | {"attacks": [PRBCD]}).execution.ran == 3 * 4
    assert run(config | {"attacks": [PRBCD | {"surrogate": GCN}]}).execution.ran == 2 + 4


def test_adaptive_flips_replay_as_poisoning(config, run):
    attacks = [PRBCD | {"threat": "poisoning"}]
    table = accuracies(run(config | {"models": [GCN], "attacks": attacks}).results)
    assert table.prbcd.iloc[-1] < table.prbcd.iloc[0] - 0.1


def test_a_model_without_a_gradient_gets_the_search_under_its_own_name(config, tmp_path):
    config |= {"models": [{"name": broken.IgnoresWeights, "epochs": 40}], "budgets": [0.1]}
    with pytest.raises(InputError, match=r'no usable gradient.*Add "gradient-free" or "auto"'):
        robustbench_gnn.run(config | {"attacks": ["prbcd"]}, tmp_path)
    auto = AUTO | {"members": ["prbcd", "gradient-free"]}
    table = accuracies(robustbench_gnn.run(config | {"attacks": [auto]}, tmp_path, progress=False))
    assert list(table) == ["auto", "gradient-free"]
    assert table.auto.iloc[1] < table.auto.iloc[0] - 0.1
    text = (tmp_path / "tables/toy-evasion-ranking.md").read_text()
    assert "Skipped prbcd on IgnoresWeights, which has no usable gradient" in text
    assert "failed job" not in text


def test_a_masked_gradient_gets_a_warning_and_an_honest_one_none(config, tmp_path):
    models = [GCN, {"name": broken.MasksItsGradient, "epochs": 40}]
    attacks = [AUTO | {"members": ["random", PRBCD]}]
    robustbench_gnn.run(config | {"models": models, "attacks": attacks}, tmp_path, progress=False)
    page = (tmp_path / "report.html").read_text()
    assert "on MasksItsGradient, prbcd does not clearly beat random" in page
    assert set(re.findall(r"on (\w+), [^<]*suggests masked gradients", page)) == {
        "MasksItsGradient"
    }


@pytest.mark.parametrize("threat", ["evasion", "poisoning"])
def test_limits_are_in_the_users_ids_and_targets_get_their_own_metric(config, run, graph, threat):
    named = replace(graph, node_ids=np.array([f"u{119 - n}" for n in range(120)]))
    config |= {"datasets": [named], "models": ["mlp", GCN], "budgets": [0.1]}
    test = load_config(config).datasets[0].task(0).split.test
    attack = PRBCD | {"threat": threat, "targets": named.node_ids[test[:4]]}
    table = accuracies(run(config | {"attacks": [attack]}).results, "target_accuracy").prbcd
    assert table["gcn", 0, 0] >= 0.75 > 0.25 >= table["gcn", 0.1, 0]
    assert table["mlp", 0, 0] == table["mlp", 0.1, 0]
    with pytest.raises(InputError, match='targets: node "3" is not in the graph'):
        run(config | {"attacks": [attack | {"targets": [3]}]})


@pytest.mark.parametrize("name", ["jaccard", "gnnguard"])
def test_a_model_that_prunes_every_edge_is_attacked_without_effect(config, graph, run, name):
    """GNNGuard's later layers compare hidden states, and so keep some edges."""
    config |= {
        "datasets": replace(graph, features=graph.features[:, :0]),
        "models": {"name": name, "epochs": 5, "layers": 1},
        "attacks": {"name": "prbcd", "steps": 2},
    }
    values = run(config).results.query("metric == 'accuracy'")["value"]
    assert len(values) == 3
    assert values.nunique() == 1
