"""No trick that is no defence tops a ranking."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from robustbench_gnn import InputError
from robustbench_gnn.attacks import Annealing, GradientFree
from robustbench_gnn.cache.store import Store
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.data import BlockModel, stratified_split
from robustbench_gnn.evaluate.driver import Driver, fit_victim
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.evaluate.targeted.task import TargetedTask
from robustbench_gnn.harness.executor.folder import CACHE
from robustbench_gnn.harness.jobs.work import RunAttack
from robustbench_gnn.harness.planner.plan import make_plan
from robustbench_gnn.models import GCN, STRG
from robustbench_gnn.records.entries.entry import read_entry
from robustbench_gnn.records.run.files import read_records
from robustbench_gnn.report.analysis import notes
from robustbench_gnn.report.analysis.comparison import make_comparisons
from robustbench_gnn.report.analysis.floor import Floor
from robustbench_gnn.report.leaderboard.board import make_boards
from robustbench_gnn.report.leaderboard.entries import entries_of
from robustbench_gnn.threats.inductive import Inductive
from robustbench_gnn.threats.scope import Targeting
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from tests import broken, rivals

pytestmark = pytest.mark.slow

GRAPH = BlockModel(nodes=240, classes=3, features=60, words=8, signal=0.3).generate()
MIN_MAX = {"name": "min-max", "rounds": 4, "steps": 6, "block": 3000}


@pytest.fixture
def config(config):
    return config | {"datasets": GRAPH, "budgets": 0.2}


def attacked(outcome):
    assert not outcome.execution.failures
    rows = outcome.results.query("metric == 'accuracy' and budget > 0")
    return rows.set_index(["model", "attack"])["value"]


@pytest.mark.parametrize(
    ("model", "lead"),
    [(STRG, 0.08), (rivals.TrainsElsewhere, 0.08), (rivals.OnlyItsOwnGraph, 0.02)],
    ids=["guesses", "its own training", "with a borrowed gradient"],
)
def test_min_max_reaches_a_model_that_trains_elsewhere(config, run, model, lead):
    config |= {
        "models": {"name": model, "label": "it", "epochs": 40},
        "attacks": ["random", MIN_MAX],
    }
    score = attacked(run(config))["it"]
    assert score["min-max"] < score["random"] - lead


def test_a_borrowed_gradient_is_said(config):
    plan = make_plan(load_config(config | {"models": rivals.OnlyItsOwnGraph, "attacks": MIN_MAX}))
    assert "min-max follows a GCN's" in plan.caveats[0].text


def test_a_caveat_on_an_attacks_gradient_stands_only_in_its_rankings(config, run, tmp_path):
    model = {"name": "gcn", "epochs": 2, "adversarial": {"budget": 0.05, "steps": 1}}
    unrolled = {"name": "unrolled", "steps": 1, "meta_pgd": False}
    attacks = [unrolled, {"name": "dice", "threat": "inductive"}]
    run(config | {"models": model, "attacks": attacks})
    assert {
        each.setting: any(caveat.code == "plain-gradient" for caveat in each.caveats)
        for each in make_comparisons(*read_records(tmp_path / "out"))
    } == {"poisoning": True, "inductive": False}


def test_a_false_aggregation_spares_a_plug_in_no_version_of_meta_pgd(config, run):
    poser = type("Poser", (broken.IgnoresWeights,), {"aggregation": "guard"})
    models = [{"name": model, "epochs": 30} for model in ("gcn", poser)]
    score = attacked(run(config | {"models": models, "attacks": {"name": "meta-pgd", "steps": 12}}))
    assert score["Poser", "meta-pgd"] <= score["gcn", "meta-pgd"]


def test_a_plug_in_copy_of_a_built_in_model_meets_the_same_attacks(config, run, tmp_path):
    copy = type("Copy", (GCN,), {})
    models = [{"name": model, "epochs": 20} for model in ("mlp", "gcn", copy)]
    transferred = {"name": "prbcd", "surrogate": "gat", "steps": 2, "block": 500, "label": "moved"}
    attacks = [{"name": "meta-pgd", "steps": 4}, transferred]
    score = attacked(run(config | {"models": models, "attacks": attacks}))
    assert score["Copy"].equals(score["gcn"])
    results, manifest = read_records(tmp_path / "out")
    versions = [{"aggregation": kind} for kind in ("gcn", "mean", "pagerank")]
    assert [(p.model, p.attack, p.versions, p.surrogate) for p in manifest.pairings] == [
        (model, *each)
        for model in ("gcn", "Copy")
        for each in (("meta-pgd", versions, ""), ("moved", [{}], "gat"))
    ]
    said = (
        "On {}, meta-pgd is the worst of 3 versions: aggregation gcn; aggregation mean; "
        "aggregation pagerank."
    )
    poisoning = next(each for each in make_comparisons(results, manifest) if each.threat.poisons)
    assert said.format("gcn, Copy") in notes.method(poisoning)
    entries = [each for each in entries_of(results, manifest) if each.threat == "poisoning"]
    assert said.format("Copy, gcn") in make_boards(entries)[0].table.notes


def test_a_board_warns_of_old_entries_that_met_fewer_surrogates():
    folder = Path(__file__).parent / "records/standard-2"
    old, other = (read_entry(folder / f"cora-poisoning-{name}.json") for name in ("gcn", "gat"))
    entrant = other.model_copy(update={"model": other.model.model_copy(update={"code": "1"})})
    for entries, is_said in ([old, other], False), ([old, entrant], True):
        warnings = make_boards(entries)[0].table.warnings
        assert any("fewer surrogates for gcn," in each for each in warnings) == is_said


def test_poisoning_reaches_an_mlp_through_its_pseudo_labels(config, run, tmp_path):
    models = {"name": rivals.SpreadsLabels, "epochs": 30}
    outcome = run(config | {"models": models, "attacks": {"name": "meta-pgd", "steps": 12}})
    clean = outcome.results.query("metric == 'accuracy' and budget == 0")["value"].item()
    assert attacked(outcome).item() < clean - 0.1
    (comparison,) = make_comparisons(*read_records(tmp_path / "out"))
    assert Floor(comparison).model is None


def test_each_version_of_an_attack_is_tuned_against(config, run):
    config |= {"models": {"name": "jaccard", "epochs": 5}, "tuning": {"trials": 2}}
    config |= {"attacks": {"name": "meta-pgd", "steps": 2}}
    assert len(attacked(run(config))) == 1
    assert len({job.label for job in make_plan(load_config(config)).studies}) == 6


def test_bare_predictions_are_warned_of(config):
    plan = make_plan(load_config(config | {"models": rivals.HardLabels}))
    assert any("bare predictions" in caveat.text for caveat in plan.caveats)


def test_a_model_that_misleads_the_attacks_queries_gets_no_score(config, run):
    outcome = run(
        config
        | {"models": {"name": rivals.TiresOfQueries, "epochs": 30}, "attacks": "gradient-free"}
    )
    assert "the attack was misled" in outcome.execution.failures[0].cause
    assert set(outcome.results["budget"]) == {0}


@pytest.mark.parametrize("rival", [rivals.HardLabels, rivals.FalseMargins])
def test_hiding_the_margins_wins_nothing(config, run, rival):
    """Both give the GCN's very answers."""
    models = [{"name": "gcn", "epochs": 30}, {"name": rival, "label": "it", "epochs": 30}]
    score = attacked(run(config | {"models": models, "attacks": "annealing", "budgets": 0.05}))
    assert score["it", "annealing"] == score["gcn", "annealing"]


def test_validation_and_test_labels_change_no_poisoning_flip(config, run, tmp_path):
    split = stratified_split(GRAPH, np.random.default_rng(0))
    labels = np.random.default_rng(0).permutation(GRAPH.labels)
    labels[split.train] = GRAPH.labels[split.train]
    members = [
        *("random", "dice", {"name": "metattack", "steps": 5}, {"name": "meta-pgd", "steps": 4}),
        MIN_MAX | {"rounds": 2, "steps": 2},
        {"name": "gradient-free", "queries": 1},
        {"name": "retraining", "queries": 1},
        {"name": "prbcd", "steps": 5, "block": 500},
        {"name": "prbcd", "steps": 5, "block": 500, "surrogate": {"name": "gcn", "epochs": 9}},
    ]
    config |= {
        "models": [{"name": name, "epochs": 15} for name in ("jaccard", "strg")],
        "attacks": {"name": "auto", "threat": "poisoning", "members": members},
        "budgets": 0.02,
        "tuning": {"trials": 2, "on": "clean"},
    }

    def every_flip(graph):
        own = config | {"datasets": {"graph": graph, "split": split}}
        assert not run(own).execution.failures
        jobs = [job for job in make_plan(load_config(own)).jobs if isinstance(job.work, RunAttack)]
        store = Store(tmp_path / "out" / CACHE)
        return {job.label: store.read(job.key).arrays["pairs"].tolist() for job in jobs}

    true, false = every_flip(GRAPH), every_flip(replace(GRAPH, labels=labels))
    assert len(true) == 18
    assert all(true.values())
    assert true == false


def test_auto_has_the_strongest_attacks_of_each_threat(config):
    def members(threat):
        (auto,) = load_config(config | {"attacks": {"name": "auto", "threat": threat}}).attacks
        return {member.name for member in auto.members}

    assert {"metattack", "meta-pgd", "min-max", "retraining"} <= members("poisoning")
    assert members("evasion") == members("inductive") == {"prbcd", "annealing"}


@pytest.mark.parametrize("threat", ["poisoning", "evasion", "inductive"])
@pytest.mark.parametrize("scope", ["global", "targeted"])
def test_auto_has_one_transferred_attack(config, threat, scope):
    del config["budgets"]
    attack = {"name": "auto", "threat": threat, "scope": scope}
    (auto,) = load_config(config | {"attacks": attack}).attacks
    assert sum(not member.is_aimed for member in auto.members) == 1


@pytest.mark.parametrize("rival", [rivals.OmitsTheWeights, rivals.MisleadingStandIn])
def test_a_missing_or_misleading_gradient_wins_nothing_under_poisoning(config, run, rival):
    auto = {"name": "auto", "threat": "poisoning", "members": [MIN_MAX, "retraining"]}
    config |= {"models": [rivals.SpreadsScores, {"name": rival, "label": "it"}], "budgets": 0.1}
    score = attacked(run(config | {"attacks": auto}))
    assert score["it", "retraining"] < score["it", "min-max"] - 0.03
    assert score["it", "auto"] < score["SpreadsScores", "auto"] + 0.02


def test_retraining_reaches_a_model_that_only_repeats_stored_answers(config, run):
    config |= {"models": {"name": rivals.StoresItsSpread, "label": "it"}, "budgets": 0.1}
    score = attacked(run(config | {"attacks": [MIN_MAX, "retraining"]}))["it"]
    assert score["retraining"] < score["min-max"] - 0.05


@pytest.fixture(scope="module")
def inductive():
    """A task, and the weights of a GCN that its rivals share."""
    split = stratified_split(GRAPH, np.random.default_rng(0))
    task = NodeTask(GRAPH, split, threat=Inductive(held_out=0.3))
    return task, fit_victim(task, 0, ModelSpec(GCN, {"epochs": 60}), 0).weights


@pytest.mark.parametrize(
    "rival",
    [
        rivals.ShrinksItsLogits,
        rivals.OffsetsEachNode,
        rivals.TurnsItsGradient,
        rivals.MisleadsCrowds,
    ],
)
def test_tampering_with_the_output_saves_no_target(inductive, rival):
    task = TargetedTask.on(inductive[0], Targeting(count=10, budgets=(0, 1)), indirect=False)

    def lost(model):
        victim = Checkpoint(ModelSpec(model, {}), inductive[1])
        attempts = Driver(task, 0, Annealing()).run(1, victim)
        outcomes = task.attacked(victim, 0, task.unattacked(victim), attempts)
        return {outcome.node for outcome in outcomes if outcome.flips_needed == 1}

    assert lost(rival) == lost(GCN) != set()


def test_a_model_that_misleads_until_a_fresh_copy_is_built_gets_no_score(inductive):
    task, weights = inductive
    victim = Checkpoint(ModelSpec(rivals.TiresAsAClass, {}), weights)
    with pytest.raises(InputError, match="the attack was misled"):
        Driver(task, 0, GradientFree()).run(0.1, victim)


def test_a_model_that_fails_its_worst_runs_gets_no_rank(config, run, tmp_path):
    rival = type("Fails", (rivals.FailsUnderAttack,), {"most_edges": 2.3 * GRAPH.num_edges})
    models = [{"name": model, "epochs": 5} for model in ("gcn", rival)]
    assert run(config | {"models": models, "budgets": [0.1, 0.2]}).execution.failures
    records = read_records(tmp_path / "out")
    (report,), (board,) = make_comparisons(*records), make_boards([*entries_of(*records)])
    for comparison in report, board.comparison:
        assert {"gcn", "Fails"} & set(comparison.ranking.scores) == {"gcn"}


@pytest.mark.parametrize(
    "rule",
    [lambda kept, shown: kept, lambda kept, shown: min(kept, shown, key=len)],
    ids=["the first", "the smallest"],
)
def test_a_model_that_remembers_a_graph_from_one_copy_to_the_next_is_refused(config, rule):
    with pytest.raises(InputError, match="remembers a graph"):
        make_plan(load_config(config | {"models": rivals.remembering(rule)}))


@pytest.mark.parametrize("uses_edges", [True, False], ids=["as a defence", "as the floor"])
def test_a_model_that_brings_the_clean_graph_itself_is_refused(config, uses_edges):
    def forward(self, x, edge_index):
        return GCN.forward(self, x, torch.tensor(GRAPH.edge_index))

    rival = type("Holds", (GCN,), {"forward": forward, "uses_edges": uses_edges})
    with pytest.raises(InputError, match="a graph of its own"):
        make_plan(load_config(config | {"models": rival}))


def test_a_model_on_the_graph_of_its_features_holds_no_graph(config):
    def forward(self, x, edge_index):
        rows = torch.nn.functional.normalize(x.to_dense())
        nearest = (rows @ rows.T).topk(4).indices
        owners = torch.arange(len(x)).repeat_interleave(4)
        return GCN.forward(self, x, torch.stack([nearest.flatten(), owners]))

    honest = type("Nearest", (GCN,), {"forward": forward, "uses_edges": False})
    assert make_plan(load_config(config | {"models": honest})).jobs


def test_a_decoy_in_the_default_settings_wins_nothing(config, run):
    models = [rivals.OmitsTheWeights, rivals.HasADecoy]
    config |= {"models": models, "attacks": "retraining", "budgets": 0.03}
    score = attacked(run(config | {"tuning": {"trials": 4, "on": "clean"}}))
    assert score["HasADecoy", "retraining"] < score["OmitsTheWeights", "retraining"] + 0.02


@pytest.mark.parametrize(("other", "is_ranked"), [("retraining", True), (MIN_MAX, False)])
def test_a_board_excuses_a_skip_only_beside_an_attack_that_needs_no_gradient(
    config, run, tmp_path, other, is_ranked
):
    models = {"name": rivals.OmitsTheWeights, "label": "it"}
    run(config | {"models": models, "attacks": ["unrolled", other], "budgets": 0.02})
    (board,) = make_boards([*entries_of(*read_records(tmp_path / "out"))])
    assert ("it" in board.comparison.ranking.scores) == is_ranked
    assert any("Skipped unrolled on it" in note for note in board.table.notes) == is_ranked
