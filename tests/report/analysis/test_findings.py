import re
from dataclasses import replace

import numpy as np
import pytest

from robustbench_gnn.report.analysis.comparison import make_comparisons
from robustbench_gnn.report.analysis.findings import findings
from robustbench_gnn.report.exhibits.curves import worst_curves
from robustbench_gnn.report.exhibits.scores import ranking_table
from robustbench_gnn.report.leaderboard.board import Board
from tests.report.made_up import run_of

MODELS = ["mlp", "decay", "gcn", "gat", "svd"]


def named_in(sentence):
    return {model for model in MODELS if re.search(rf"\b{model}\b", sentence)}


@pytest.mark.parametrize("seed", range(40))
def test_the_findings_agree_with_the_tables(seed):
    rng = np.random.default_rng(seed)
    levels = dict(zip(MODELS, rng.choice([0.4, 0.5, 0.55, 0.6], 5), strict=True))
    noises = dict(zip(MODELS, rng.choice([0, 0.005, 0.05], 5), strict=True))

    def score(model, attack, budget, split):
        return {"accuracy": levels[model] + noises[model] * rng.normal()}

    (comparison,) = make_comparisons(*run_of(score, MODELS, {"a": {}}, splits=1 + seed % 4))
    if seed >= 32:
        comparison = replace(comparison, one_split_ties_all=True)
    verdict, *rest = findings(comparison)
    board = Board([], comparison, "mine")
    for table, mean in (ranking_table(comparison), "Attacked mean"), (board.table, "Best known"):
        ranks = {row[1]: row[0] for row in table.rows}
        first = {model for model in ranks if ranks[model] in ("1", "1=")}
        is_untested = comparison.one_split_ties_all and comparison.run.splits == 1
        assert named_in(verdict) == ({table.rows[0][1]} if is_untested else first)
        assert ("allows no test" in verdict) == is_untested
        assert ("cannot separate" in verdict) == (len(first) > 1 and not is_untested)
        assert ("holds up best" in verdict) == (len(first) == 1)
        if len(first) == 1:
            assert f"{table.rows[0][table.header.index(mean)].value:.1f}%" in verdict
        assert rest[0].startswith(f"{table.rows[0][1]} leads {table.rows[1][1]} by")
        if comparison.run.splits > 1:
            low = float(re.search(r"interval: (\S+) to", rest[0])[1])
            is_tied = low <= 0 or "a tie after Holm's correction" in rest[0]
            assert is_tied if len(first) > 1 else low >= 0 and "a tie" not in rest[0]
        for sentence in rest:
            assert "cannot separate" not in sentence
            for model, rank in re.findall(r"that of (\w+), at rank (\d=?)", sentence):
                assert ranks[model] == rank


def test_a_baseline_at_rank_1_is_the_verdict():
    def score(model, attack, budget, split):
        return {"accuracy": {"decay": 0.5, "gcn": 0.402}[model]}

    said = findings(*make_comparisons(*run_of(score, ["gcn", "decay"], {"a": {}})))
    assert said[0] == "The baseline decay holds up best, with 50.0% accuracy under attack."
    assert "Baselines aside, the highest mean is that of gcn, at rank 2." in said


def test_a_budget_of_a_few_edges_is_not_shown_as_zero():
    def score(model, attack, budget, split):
        return {"accuracy": 0.6 if model == "mlp" else 0.8 - 1000 * budget}

    run = run_of(score, ["mlp", "gcn"], {"a": {}}, (0, 1e-4, 3e-4), summary={"edges": 10_000})
    (comparison,) = make_comparisons(*run)
    assert ranking_table(comparison).header[2:5] == ["Clean", "0.01%", "0.03%"]
    assert "Reading the graph pays up to a budget of about 0.02% for gcn." in findings(comparison)
    ticks = worst_curves(comparison).axes[0].get_xticklabels()
    assert [tick.get_text() for tick in ticks] == ["0", "0.01", "0.03"]


@pytest.mark.parametrize("models", [["mlp", "decay", "gcn"], ["decay", "mlp", "gcn"]])
def test_the_floor_is_the_best_of_the_models_that_read_no_edge(models):
    def score(model, attack, budget, split):
        return {
            "accuracy": {"mlp": (0.7, 0.4), "decay": (0.6, 0.6), "gcn": (0.8, 0.8)}[model][split]
        }

    (comparison,) = make_comparisons(*run_of(score, models, {"a": {}}))
    assert "The floor is decay, which uses no edges and has 60.0% accuracy." in findings(comparison)
    assert Board([], comparison, "mine").floor.label == "decay"
    rauc = ranking_table(comparison).rows[0][-1].value
    assert rauc == pytest.approx((0.1 / 0.3 + 0.4 / 0.6) / 2)  # still against the MLP


def test_the_break_even_is_where_the_mean_falls_to_the_floor():
    curves = {"mlp": (0.5, 0.5), "decay": (0.6, 0.6), "gcn": (0.8, 0.4), "gat": (0.9, 0.7)}
    curves["svd"] = 0.55, 0.5

    def score(model, attack, budget, split):
        return {"accuracy": curves[model][budget > 0]}

    (comparison,) = make_comparisons(*run_of(score, list(curves), {"a": {}}))
    table = ranking_table(comparison)
    cells = {row[1]: row[table.header.index("Break-even (%)")] for row in table.rows}
    assert cells == {"gat": "over 10", "gcn": "5.0", "svd": "0.0", "mlp": "–", "decay": "–"}
    assert cells["gat"].value == float("inf")
