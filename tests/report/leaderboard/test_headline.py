"""What a leaderboard says of its models and their floor."""

import numpy as np
import pytest

from robustbench_gnn.records.run.schema import Caveat
from robustbench_gnn.report.analysis.comparison import make_comparisons
from robustbench_gnn.report.analysis.floor import Floor
from robustbench_gnn.report.leaderboard.board import Board
from robustbench_gnn.report.leaderboard.headline import headline, leaders_chart
from tests.report.made_up import run_of, under

NOISE = np.array([-0.012, 0.004, 0.011, -0.006, 0.003])


def ranking(splits=5, **adaptive):
    """The floor is at 60%, and the transferred attack leaves every other model at 80%."""

    def score(model, attack, budget, split):
        if model == "mlp":
            return {"accuracy": 0.6}
        is_hit = budget and attack == "prbcd"
        return {"accuracy": adaptive[model] + NOISE[split] if is_hit else 0.8}

    attacks = {"dice": {}, "prbcd": {"adaptive": True}}
    run = run_of(score, ["mlp", *adaptive], attacks, splits=splits)
    return Floor(make_comparisons(*run)[0])


@pytest.mark.parametrize(
    ("score", "sentence"),
    [
        (0.7, "gcn at 70.0% is surely above the floor of 60.0% (mlp)."),
        (0.603, "No model is surely above the floor of 60.0% (mlp). The best graph model is"),
        (
            0.5,
            "No model's mean is above the floor of 60.0% (mlp). "
            "The best graph model is gcn at 50.0%.",
        ),
    ],
)
def test_a_model_holds_only_if_a_paired_test_puts_it_above_the_floor(score, sentence):
    assert ranking(gcn=score, gat=0.4).sentence().startswith(sentence)


def test_a_floor_without_features_is_called_a_guess():
    comparison, bare = ranking(gcn=0.7).comparison, ranking(gcn=0.7).comparison
    bare.dataset.summary["features"] = 0
    assert Floor(bare).sentence().endswith("so that floor can only guess.")
    assert "guess" not in Floor(comparison).sentence()
    assert headline(Floor(bare)).endswith("so that floor can only guess.")


@pytest.mark.parametrize(
    ("threat", "distilled", "floor"),
    [("inductive", 0.7, "student"), ("inductive", 0.5, "mlp"), ("evasion", 0.7, "mlp")],
)
def test_the_floor_is_the_better_of_the_mlps_that_have_not_seen_the_scored_nodes(
    threat, distilled, floor
):
    scores = {"mlp": 0.6, "student": distilled, "gcn": 0.55}
    results, run = run_of(lambda model, *_: {"accuracy": scores[model]}, list(scores), {"dice": {}})
    run.models[1].baseline = run.models[1].distilled = True
    found = Floor(under(threat, *make_comparisons(results, run)))
    assert (found.label, found.ahead) == (floor, [])


@pytest.mark.parametrize("threat", ["poisoning", "evasion"])
def test_a_defence_that_no_poisoning_attack_copies_is_named_beside_its_score(threat):
    comparison = under(threat, ranking(rung=0.7, gcn=0.7).comparison)
    for said in Floor(comparison).sentence(), " ".join(Board([], comparison, "mine").warnings):
        assert ("copies the defence of rung." in said) == (threat == "poisoning")


def test_an_attack_through_the_model_itself_leaves_no_defence_out():
    attacks = {"unrolled": {"adaptive": True}}
    run = run_of(lambda *_: {"accuracy": 0.6}, ["mlp", "rung"], attacks)
    assert Floor(under("poisoning", *make_comparisons(*run))).not_copied == []


def test_a_ranking_explains_a_tie_with_the_floor_that_the_test_against_the_floor_does_not_have():
    def verdict(**scores):
        return Board([], ranking(**scores).comparison, "mine").findings[0]

    # Each lead has p = 0.02, which passes a correction for two tests and fails one for three.
    assert "against the floor alone puts gcn and gat above mlp" in verdict(gcn=0.615, gat=0.615)
    assert "floor alone" not in verdict(gcn=0.7, gat=0.4)


def test_a_ranking_says_what_a_shared_rank_is_only_if_it_has_one():
    def meaning(**scores):
        return Board([], ranking(**scores).comparison, "mine").meaning

    assert "share a rank, marked =" in meaning(gcn=0.603)
    assert "share a rank" not in meaning(gcn=0.8)


def test_models_with_the_same_caveat_share_one_warning():
    comparison = ranking(gcn=0.7, gat=0.4).comparison
    comparison.run.caveats += [Caveat.of("toy", model, "is odd") for model in ("gcn", "gat")]
    warnings = Board([], comparison, "mine").warnings
    assert [each for each in warnings if "odd" in each] == ["Warning: each of gcn and gat is odd."]


def test_a_lead_that_would_count_alone_does_not_among_several_models():
    assert ranking(gcn=0.612).winners == ["gcn"]
    assert ranking(gcn=0.612, gat=0.4).winners == ["gcn"]  # Holm's first step is spent on gat.
    assert ranking(gcn=0.612, gat=0.6).winners == []


@pytest.mark.parametrize(
    ("scores", "said"),
    [
        ({"gcn": 0.7, "gat": 0.4}, "gcn still beats a model that ignores the graph at the largest"),
        ({"gcn": 0.7, "gat": 0.68}, "gcn and gat still beat a model"),
        ({"gcn": 0.603}, "no model surely beats one that ignores the graph at the largest budget"),
        # From 80 to 50 at 10%, a line passes 60 after two thirds of the way.
        ({"gat": 0.4, "gcn": 0.5}, "the budget passes about 6.7%."),
    ],
)
def test_the_headline_says_up_to_which_budget_any_model_holds(scores, said):
    sentence = headline(ranking(**scores))
    assert sentence.startswith("On toy, under the evasion threat, ")
    assert said in sentence


def test_the_headline_says_if_the_graph_is_worth_nothing_even_when_clean():
    run = run_of(lambda m, *_: {"accuracy": 0.6 if m == "mlp" else 0.5}, ["mlp", "gcn"], {"a": {}})
    assert headline(Floor(*make_comparisons(*run))).endswith("even without an attack.")


def test_one_split_neither_proves_a_lead_over_the_floor_nor_hides_it():
    one = ranking(splits=1, gcn=0.7 - NOISE[0], gat=0.4)
    assert one.sentence().startswith("On one split, gcn at 70.0% is above the floor of 60.0%")
    assert "no model surely beats" in headline(one)
    assert headline(one).endswith("though gcn has a higher mean.")


def test_a_lead_that_rounding_hides_is_not_claimed():
    level = ranking(splits=1, gcn=0.6002 - NOISE[0], gat=0.4)
    assert level.sentence().startswith("No model's mean is above the floor of 60.0%")


def test_the_chart_names_the_three_leaders_the_gcn_and_the_floor_and_draws_every_model():
    figure = leaders_chart(ranking(a=0.7, b=0.6, c=0.5, d=0.4, gcn=0.3, e=0.2))
    (legend,), (axes,) = figure.subfigs[0].legends, figure.axes
    names = ["a", "b", "c", "gcn", "The floor: mlp", "2 more"]
    assert [text.get_text() for text in legend.texts] == names
    ends = [line.get_ydata()[-1] for line in axes.lines]
    assert ends == pytest.approx([70, 60, 50, 40, 30, 20, 60])
