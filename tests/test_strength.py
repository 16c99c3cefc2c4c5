"""The figures that users rely on, from the bundled Cora alone.

Another processor rounds differently, and a training or an attack then takes another path. Each
tolerance allows for that.
"""

from pathlib import Path

import numpy as np
import pytest

from robustbench_gnn.attacks import PRBCD, Metattack
from robustbench_gnn.config.datasets import dataset_entry
from robustbench_gnn.config.resolve import Choice, read_config
from robustbench_gnn.evaluate.driver import Driver, fit_victim
from robustbench_gnn.harness.executor.placement import Placement
from robustbench_gnn.harness.run import record_run
from robustbench_gnn.models import GCN
from robustbench_gnn.records.entries.entry import read_entry
from robustbench_gnn.threats.evasion import Evasion
from robustbench_gnn.training.model_spec import ModelSpec

ROOT = Path(__file__).parent.parent
DEFAULT_GCN = ModelSpec(GCN, {})


@pytest.fixture(scope="module")
def cora():
    return dataset_entry("cora", ROOT, "").task(0)


def poisoned_accuracy(task, flips):
    victims = [fit_victim(task, 0, DEFAULT_GCN, seed, flips) for seed in range(3)]
    return np.mean([task.score(*victim, flips)["accuracy"] for victim in victims])


def test_metattack_takes_a_gcn_from_over_80_to_under_75_percent(cora):
    assert poisoned_accuracy(cora, cora.flips()) > 0.80
    assert poisoned_accuracy(cora, Driver(cora, 0, Metattack()).run(0.1)) < 0.75


def test_prbcd_takes_it_to_under_66_percent(cora):
    victim = fit_victim(cora, 0, DEFAULT_GCN, 0)
    flips = Driver(cora.under(Evasion()), 0, PRBCD()).run(0.1, victim)
    assert cora.score(*victim, flips)["accuracy"] < 0.66


def test_a_stored_leaderboard_score_is_made_again_within_two_points(tmp_path):
    path = ROOT / "results/leaderboard/entries/standard-3/cora-poisoning-gcn.json"
    entry = read_entry(path)
    part = entry.config | {"attacks": ["metattack"], "budgets": [0.1], "splits": 1}
    config = read_config(part, "", path.parent, "", Choice(flips=ROOT / "attacks"))
    point = "attack == 'metattack' and budget == 0.1 and split == 0 and metric == 'accuracy'"
    stored = entry.results().query(point)
    found = record_run(config, tmp_path, Placement(1))[0].query(point)
    assert found["flips"].tolist() == stored["flips"].tolist()
    assert found["value"].mean() == pytest.approx(stored["value"].mean(), abs=0.02)
