import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from robustbench_gnn.cli import app
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.harness.attack import write_attack
from robustbench_gnn.records.entries.entry import read_entry
from robustbench_gnn.records.entries.protocols import PROTOCOLS
from robustbench_gnn.report.leaderboard import folder as board_folder

ENTRIES = Path("results/leaderboard/entries")
CONFIG = """
datasets = [{ name = "toy", generator = { nodes = 120, features = 30 } }]
models = [{ name = "mlp", epochs = 5 }, { name = "gcn", epochs = 5 }]
attacks = [{ name = "metattack", steps = 5 }]
budgets = [0.1]
splits = 2
seeds = 1
tuning = { trials = 2 }
"""


def cli(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def first_run(tmp_path_factory, figures_unsaved):
    folder = tmp_path_factory.mktemp("first")
    (folder / "c.toml").write_text(CONFIG)
    cli(f"run {folder}/c.toml --out {folder}/run")
    cli(f"leaderboard add {folder}/run --board {folder}/results/leaderboard")
    return folder


@pytest.fixture(autouse=True)
def _beside_the_first_run(first_run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(first_run, tmp_path / "copy"))


def add(config=CONFIG, flags=""):
    Path("c.toml").write_text(config)
    cli(f"run c.toml --out run {flags}")
    return cli("leaderboard add run").stdout


def rankings():
    """The models of each."""
    tables = sorted(Path("results/leaderboard/tables").glob("*.csv"))
    return [sorted(row.split(",")[1] for row in t.read_text().splitlines()[1:]) for t in tables]


def edit(change):
    (path,) = ENTRIES.glob("*/*-gcn.json")
    change(entry := json.loads(path.read_text()))
    path.write_text(json.dumps(entry))
    return path


def test_an_entry_verifies_from_its_record_alone(tmp_path, monkeypatch):
    shutil.copy(*ENTRIES.glob("*/*-gcn.json"), tmp_path / "entry.json")
    monkeypatch.chdir(tmp_path)
    result = cli("leaderboard verify entry.json")
    assert (result.exit_code, result.stdout) == (0, "Verified: all 8 scores are the same.\n")


def test_verify_reports_a_changed_score_and_a_changed_tuned_value():
    def flatter(entry):
        entry["scores"][-1][-1][0] = 0.99
        entry["tuned"][0]["settings"]["lr"] = 5

    result = cli(f"leaderboard verify {edit(flatter)}")
    assert result.exit_code == 1
    assert "metattack at 10%, split 1, seed 0: accuracy was 0.99" in result.stdout
    assert "What was tuned for the clean data, split 0 was" in result.stdout


def test_an_entry_cannot_claim_a_protocol_that_it_did_not_follow():
    edit(lambda entry: entry.update(protocol="standard-1"))
    result = cli("leaderboard build")
    assert (result.exit_code, "not that protocol's" in result.stderr) == (2, True)


SWEEPS = """models = [
    { name = "gcn", epochs = 2, sweep = { hidden = [4, 8], dropout = [0] } },
    { name = "smoothed", label = "vote", epochs = 2, samples = 5, sweep = { hidden = [4, 8] } },
    { name = "smoothed", epochs = 2, samples = 5, sweep = { base = ["gat"], drop = [0.1] } },
    { name = "gcn", label = "hard", epochs = 2, adversarial = { attack = "dice" }, sweep = { adversarial.budget = ["10%"] } },
]"""  # noqa: E501


def test_each_model_of_a_sweep_gets_an_entry_that_verifies_and_cannot_be_relabelled():
    models, attacks = CONFIG.splitlines()[2:4]
    said = add(CONFIG.replace(models, SWEEPS).replace(attacks, 'attacks = ["random"]'))
    assert said.count("Added") == 6
    (path,) = ENTRIES.glob("*/*-gcn-hidden-4-*.json")
    assert "Verified" in cli(f"leaderboard verify {path} --jobs 1").stdout
    stored = path.read_text()
    for before, after, fault in [
        ('"hidden": [4]', '"hidden": [8]', "for the sweep,"),
        ('"settings": {"hidden": 4', '"settings": {"hidden": 8', "for the setting hidden"),
    ]:
        path.write_text(stored.replace(before, after))
        assert fault in cli("leaderboard build").stderr


def test_a_new_model_joins_the_ranking_of_its_protocol():
    assert "Added" in add(flags="--model median")
    assert rankings() == [["gcn", "median", "mlp"]]


@pytest.mark.parametrize(
    "change",
    [
        ("steps = 5", "steps = 6"),
        ("steps = 5", 'steps = 5, threat = "evasion"'),
        ("trials = 2", "trials = 1"),
        ("trials = 2", "trials = 2, budget = 0.1"),
        ("nodes = 120", "nodes = 121"),
    ],
)
def test_other_rules_or_data_never_share_a_ranking(change):
    add(CONFIG.replace(*change))
    assert rankings() == [["gcn", "mlp"]] * 2


def test_an_entry_with_a_missing_run_is_marked_and_unranked_until_it_is_completed():
    edited = edit(lambda entry: entry["scores"].pop()).read_text()
    assert "gcn is incomplete: it lacks 1 runs" in cli("leaderboard build").stdout
    assert "–,gcn (incomplete)," in next(ENTRIES.parent.glob("tables/*.csv")).read_text()
    assert "Replaced" in cli("leaderboard add run").stdout
    assert [path.read_text() for path in ENTRIES.parent.glob("earlier-1/**/*.json")] == [edited]
    assert rankings() == [["gcn", "mlp"]]


def test_an_entry_that_differs_is_replaced_only_when_asked():
    before = {path: path.read_text() for path in ENTRIES.glob("*/*")}
    assert "use --replace" in add(CONFIG.replace('"gcn", epochs = 5', '"gcn", epochs = 6'))
    assert {path: path.read_text() for path in before} == before
    assert "Replaced" in cli("leaderboard add run --replace").stdout


def test_entries_that_were_scored_on_other_flips_carry_a_warning():
    assert "other flips" not in cli("leaderboard build").stdout
    edit(lambda entry: entry["flips"].update(metattack="0"))
    assert "metattack made other flips" in cli("leaderboard build").stdout


def test_stored_flips_verify_an_entry_and_a_folder_without_them_is_told():
    (path,) = ENTRIES.glob("*/*-gcn.json")
    config = load_config("c.toml")
    for seed, is_lacking in enumerate([True, False]):
        write_attack(*config.datasets, *config.attacks, None, 0.1, seed, Path(f"flips/{seed}.csv"))
        result = cli(f"leaderboard verify {path} --flips flips")
        assert (result.exit_code, "spares the job" in result.stderr) == (0, is_lacking)


def test_a_renamed_entry_and_a_doubled_score_are_bad_input():
    path = edit(lambda entry: entry["model"].update(label="mine"))
    assert 'its config is for "gcn"' in cli(f"leaderboard verify {path}").stderr
    results = Path("run/results.csv")
    results.write_text(results.read_text() + results.read_text().splitlines()[-1])
    assert "a score is listed twice" in cli("leaderboard add run").stderr


def test_a_run_with_more_flips_than_its_budget_adds_nothing():
    results = pd.read_csv("run/results.csv")
    results.loc[results.model == "gcn", "flips"] *= 10
    results.to_csv("run/results.csv", index=False)
    result = cli("leaderboard add run --board other")
    assert (result.exit_code, "its budget allows 30" in result.stderr) == (2, True)
    assert not Path("other").exists()


def test_a_run_with_several_sets_of_targets_gets_a_ranking_for_each():
    members = '[{ name = "random", targets = [1, 2] }, { name = "dice", targets = [0, 8] }]'
    add(CONFIG.replace('"metattack", steps = 5', f'"auto", members = {members}'))
    page = Path("results/leaderboard/README.md").read_text()
    assert page.count("A score is the accuracy on the targets") == 2
    assert page.count("12 training nodes, 12 validation nodes, 96 test nodes") == 3


def test_one_command_runs_a_model_and_enters_it():
    said = cli("run c.toml --out run --model median --board results/leaderboard").stdout
    assert said.endswith("Leaderboard: results/leaderboard/index.html\n")
    assert rankings() == [["gcn", "median", "mlp"]]


def test_a_run_with_a_failed_job_is_not_entered():
    Path("c.toml").write_text(CONFIG.replace('"gcn", epochs = 5', '"gcn", epochs = 5, lr = 1e30'))
    result = cli("run c.toml --out failing --board other")
    assert (result.exit_code, "Nothing was entered" in result.stderr) == (1, True)
    assert not Path("other").exists()


def test_a_new_board_gets_the_published_entries_of_a_named_protocol(monkeypatch):
    (path,) = ENTRIES.glob("*/*-gcn.json")
    monkeypatch.setitem(PROTOCOLS, "named", (read_entry(path).fingerprint,))
    cli("leaderboard add run --board published")
    monkeypatch.setattr(board_folder, "PUBLISHED", Path("published"))
    cli("run c.toml --out own --model median")
    assert "ranked among: 2 in all" in cli("leaderboard add own --board mine").stdout
    names = ["toy-poisoning-gcn", "toy-poisoning-median", "toy-poisoning-mlp"]
    assert sorted(path.stem for path in Path("mine/entries/named").iterdir()) == names
    Path("mine/entries/named/toy-poisoning-gcn.json").unlink()  # What its owner removes stays out.
    assert "Copied" not in cli("leaderboard add own --board mine").stdout


@pytest.mark.parametrize(
    "command",
    [
        "run c.toml --out new --board new",
        "run c.toml --out new --board run",
        "run c.toml --out new --board c.toml",
        "leaderboard add run --board run",
    ],
)
def test_a_board_needs_a_folder_of_its_own_and_says_so_before_any_work(command):
    before = sorted(Path().rglob("*"))
    result = cli(command)
    assert (result.exit_code, "leaderboard" in result.stderr) == (2, True)
    assert sorted(Path().rglob("*")) == before


def test_a_board_of_your_own_keeps_its_order_and_shows_its_own_commands():
    datasets, _, attacks = CONFIG.splitlines()[1:4]
    data = ", ".join(
        f'{{ name = "{name}", generator = {{ nodes = {100 + place} }} }}'
        for place, name in enumerate("abc")
    )
    config = CONFIG.replace(datasets, f"datasets = [{data}]").replace("trials = 2", "trials = 0")
    Path("c.toml").write_text(config.replace(attacks, 'attacks = ["random", "dice"]'))
    cli("run c.toml --out three --board mine")
    page = Path("mine/README.md").read_text()
    assert re.findall(r"^## (\w), poisoning", page, re.M) == ["a", "b", "c"]
    assert len(re.findall(r"^\| poisoning +\| (?:random|dice) [^–]*?$", page, re.M)) == 2
    assert "run THE-BOARDS-CONFIG.toml --model mine.py:MyNet --board mine\n" in page
    assert "challenge a/poisoning/gcn " in page
