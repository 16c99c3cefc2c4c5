import tomllib
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from robustbench_gnn import InputError
from robustbench_gnn.records.entries.checks import check_entry
from robustbench_gnn.records.entries.entry import read_entry
from robustbench_gnn.records.run.files import read_records
from robustbench_gnn.records.run.targets import Outcome
from robustbench_gnn.records.scores import Scores, worst_of, worst_rows
from robustbench_gnn.report.analysis.comparison import make_comparisons
from robustbench_gnn.threats.scope import Targeting
from tests.report.made_up import made_up_run

ENTRIES = Path(__file__).parent


def test_the_worst_case_is_the_lowest_score_of_each_training_up_to_each_budget():
    rng = np.random.default_rng(0)
    points = list(product("ab", range(2), range(2), "xyz", [0.2, 0, 0.1]))
    rows = pd.DataFrame(points, columns=["model", "split", "seed", "attack", "budget"])
    rows["value"] = rng.random(len(rows))
    worst = Scores(rows).worst()
    assert len(worst) == len(rows) // 3
    for model, split, seed, budget, value in worst.itertuples(index=False):
        own = rows[(rows.model == model) & (rows.split == split) & (rows.seed == seed)]
        assert value == own[own.budget <= budget].value.min()


def test_of_equally_strong_attacks_the_first_counts():
    rows = pd.DataFrame({"attack": list("abc"), "budget": 0.1, "value": [0.6, 0.5, 0.5]})
    assert Scores(rows).strongest().attack.tolist() == ["b"]


def test_a_target_is_lost_to_whichever_attack_takes_it_first():
    needed = {("a", "u"): 1, ("a", "v"): None, ("b", "u"): None, ("b", "v"): 2}
    rows = pd.DataFrame(list(needed), columns=["attack", "target"]).assign(
        model="gcn", split=0, seed=0, degree=3, margin_after=0.0
    )
    rows["flips_needed"] = pd.array(list(needed.values()), "Int64")
    worst = Scores.of_targets(rows, Targeting(budgets=(0, 1, 2))).worst()
    assert worst.groupby("budget").value.mean().tolist() == [1, 0.5, 0]
    assert worst_rows(rows).attack.tolist() == ["a", "b"]
    outcomes = [Outcome(0, 3, 0, 0.5, 0.0, 1, flips) for flips in (None, 2, 1)]
    assert worst_of(outcomes).flips_needed == 1


@pytest.mark.parametrize("splits", [1, 2])
def test_each_seed_meets_its_own_strongest_attack(splits):
    results, manifest = made_up_run(splits=splits)
    is_hit = (results.attack == "a") == (results.seed == 0)
    results["value"] = np.where(is_hit & (results.budget > 0), 0.4, 0.8)
    (comparison,) = make_comparisons(results, manifest)
    assert comparison.worst["gcn"].means[0.1] == pytest.approx(0.4)


def test_attacks_give_one_score_whether_or_not_auto_lists_them(run, tmp_path):
    config = tomllib.loads("""
        datasets = [{ name = "toy", generator = { nodes = 150 } }]
        models = [{ name = "gcn", epochs = 30 }]
        budgets = [0.1, 0.2]
        splits = 2
        seeds = 2
    """)
    members = ["random", "dice", "metattack"]
    auto = [{"name": "auto", "threat": "evasion", "members": members}]
    singles = [{"name": name, "threat": "evasion"} for name in members]
    found = []
    for attacks in auto, singles:
        run(config | {"attacks": attacks})
        worst = make_comparisons(*read_records(tmp_path / "out"))[0].worst
        found.append(pd.concat({model: curve.runs for model, curve in worst.items()}))
    pd.testing.assert_frame_equal(*found)


def test_an_entry_whose_ensemble_has_a_weaker_members_scores_is_refused():
    entry = read_entry(ENTRIES / "standard-2/cora-inductive-gcn.json")
    of_random = {score[1:4]: score for score in entry.scores if score[0] == "random"}
    entry.scores = [
        of_random[score[1:4]]._replace(attack="auto") if score[0] == "auto" else score
        for score in entry.scores
    ]
    with pytest.raises(InputError, match=r"auto at 5%.* is above that of one of its members"):
        check_entry(entry, "mine.json")


def test_the_worst_of_an_error_rate_is_its_highest():
    rows = [(b, m, v) for m in ("ap", "error_rate") for b, v in ((1, 0.2), (1, 0.6), (2, 0.4))]
    worst = Scores(pd.DataFrame(rows, columns=["budget", "metric", "value"])).worst()
    assert worst["value"].tolist() == [0.2, 0.2, 0.6, 0.6]
