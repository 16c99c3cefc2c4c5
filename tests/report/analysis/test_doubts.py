import pytest

from robustbench_gnn.core.notes import PRUNES_ALL
from robustbench_gnn.report.analysis.comparison import make_comparisons
from robustbench_gnn.report.analysis.doubts import warnings
from robustbench_gnn.report.analysis.findings import findings
from robustbench_gnn.report.exhibits.scores import ranking_table
from robustbench_gnn.report.paper.main_table import main_table, versus_table
from tests.report.made_up import run_of

ADAPTIVE = {"adaptive": True}
PRUNES = "compares features, and this graph has none, so it prunes its edges"


def comparison_of(attacked, attacks, metric="accuracy", **changes):
    """Of one model that scores 0.8 on the clean graph, and `attacked[attack]` at any budget."""

    def score(model, attack, budget, split):
        return {"accuracy": 0.8} | {metric: attacked[attack] if budget else 0.8}

    (comparison,) = make_comparisons(*run_of(score, ["gcn"], attacks, **changes))
    return comparison


@pytest.mark.parametrize(
    ("prunes", "under_random", "is_masked"),
    [(True, 0.8, False), (True, 0.7, True), (False, 0.8, True)],
)
def test_only_a_model_that_no_flip_reaches_is_spared_the_warning(prunes, under_random, is_masked):
    comparison = comparison_of(
        {"random": under_random, "prbcd": 0.8},
        {"random": {}, "prbcd": ADAPTIVE},
        summary={"edges": 100, "features": 0},
        caveats=[{"dataset": "toy", "label": "gcn", "text": PRUNES, "code": PRUNES_ALL}]
        if prunes
        else [],
    )
    assert ("masked gradients" in " ".join(warnings(comparison))) == is_masked


@pytest.mark.parametrize(
    ("under_random", "under_prbcd", "is_masked"),
    [(0.5, 0.1, False), (0.5, 0.7, True), (0, 0, False)],
)
def test_masking_is_judged_on_the_targets(under_random, under_prbcd, is_masked):
    aimed = {"limits": "targets=10 nodes", "targets": "abc"}
    attacked = {"random": under_random, "prbcd": under_prbcd}
    comparison = comparison_of(
        attacked, {"random": aimed, "prbcd": aimed | ADAPTIVE}, "target_accuracy"
    )
    assert ("masked gradients" in " ".join(warnings(comparison))) == is_masked


@pytest.mark.parametrize(("certified", "is_masked"), [(0.8, False), (0.79, True)])
def test_an_attack_that_reaches_the_certified_score_shows_no_masking(certified, is_masked):
    def score(model, attack, budget, split):
        return {"accuracy": 0.8, "certified_accuracy": certified if budget else 0.8}

    (comparison,) = make_comparisons(*run_of(score, ["gcn"], {"prbcd": ADAPTIVE}))
    assert ("masked gradients" in " ".join(warnings(comparison))) == is_masked


def test_a_sign_of_masking_that_several_attacks_show_is_said_once():
    attacks = dict.fromkeys(["prbcd", "annealing"], ADAPTIVE)
    (said,) = warnings(comparison_of(dict.fromkeys(attacks, 0.8), attacks))
    assert "on gcn, each of prbcd and annealing does no clear harm. That" in said


@pytest.mark.parametrize(
    ("under_dice", "limits", "signs"),
    [
        (0.6, "", []),
        (0.7, "", []),
        (0.75, "", ["does less harm than random on gcn"]),
        (0.75, "only=remove", []),
        (0.85, "only=remove", ["raises the score on gcn"]),
    ],
)
def test_a_transferred_attack_that_misses_gets_a_warning(under_dice, limits, signs):
    comparison = comparison_of(
        {"random": 0.7, "dice": under_dice}, {"random": {}, "dice": {"limits": limits}}
    )
    end = "That shows a weak attack, and not a robust model."
    assert warnings(comparison)[1:] == [f"Warning: dice {sign}. {end}" for sign in signs]


@pytest.mark.parametrize("is_adaptive", [False, True])
def test_every_form_of_a_table_says_if_only_transferred_attacks_were_run(is_adaptive):
    comparison = comparison_of({"a": 0.7, "b": 0.5}, {"a": {}, "b": {"adaptive": is_adaptive}})
    for table in (
        ranking_table(comparison),
        main_table([comparison]),
        versus_table([comparison], "gcn"),
    ):
        typeset = table.latex().partition(r"\end{tabular}")[2].partition(r"\end{table")[0]
        for text in table.text(), table.markdown(), typeset:
            assert ("only transferred attacks were run." in text) != is_adaptive


def test_a_model_that_the_adaptive_attack_skipped_is_named():
    skip = {"dataset": "toy", "model": "gat", "attack": "b", "threat": "evasion", "reason": "no"}
    attacks = {"a": {}, "b": ADAPTIVE}
    results, manifest = run_of(
        lambda *point: {"accuracy": 0.5}, ["mlp", "gcn", "gat"], attacks, skips=[skip]
    )
    (comparison,) = make_comparisons(results.query("model != 'gat' or attack != 'b'"), manifest)
    assert warnings(comparison)[0].startswith("Warning: only transferred attacks were run on gat.")


@pytest.mark.parametrize("count", [1, 60])
def test_no_warning_hides_in_a_latex_comment(count):
    caveats = [{"dataset": "toy", "label": "gcn", "text": f"has fault {n}"} for n in range(count)]
    comparison = comparison_of({"a": 0.7}, {"a": {}}, caveats=caveats)
    for table in ranking_table(comparison), main_table([comparison]):
        shown = " ".join(line for line in table.latex().splitlines() if not line.startswith("%"))
        assert all(shown.count(f"gcn has fault {n}.") == 1 for n in range(count))


def test_a_budget_that_buys_no_flip_says_so_and_shows_no_robustness():
    comparison = comparison_of({"prbcd": 0.8}, {"prbcd": ADAPTIVE}, summary={"edges": 6})
    assert findings(comparison)[0].startswith("Nothing was attacked: a budget of 10% buys no flip.")
    assert ranking_table(comparison).header == ["Rank", "Model", "Clean"]
    (warning,) = warnings(comparison)
    assert "a budget of 10% buys no flip" in warning


def test_a_budget_that_buys_no_flip_does_not_lift_the_attacked_mean():
    def score(model, attack, budget, split):
        return {"accuracy": 0.4 if budget == 0.5 else 0.8}

    run = run_of(score, ["gcn"], {"a": {}}, (0, 0.1, 0.5), summary={"edges": 6})
    assert ranking_table(*make_comparisons(*run)).rows[0][-1] == "40.0 ± 0.0"
