"""What users stored with version 0.1.0 still opens, and what they wrote against it still runs."""

import runpy
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import robustbench_gnn
from robustbench_gnn.attacks import Metattack
from robustbench_gnn.cli import app
from tests.releases.commands import command

STORED = Path(__file__).with_name("v0_1_0")
ENTRIES = sorted(path.relative_to(STORED) for path in STORED.glob("board/entries/*/*.json"))


def test_the_run_folder_gives_a_report_with_its_scores():
    command("report", "run")
    assert Path("run/results.csv").read_bytes() == (STORED / "run/results.csv").read_bytes()
    scores = pd.read_csv("run/results.csv").query("budget == 0.1")
    page = Path("run/report.html").read_text()
    for point in "attack == 'metattack' and metric == 'accuracy'", "metric == 'ap'":
        for mean in scores.query(point).groupby("model")["value"].mean():
            assert f"{100 * mean:.1f}" in page


def test_the_run_folder_enters_the_same_rankings_with_the_same_entries():
    command("leaderboard", "add", "run", "--board", "board")
    assert len(list(Path("board").glob("entries/*/*.json"))) == 7
    assert len(list(Path("board/entries").iterdir())) == 3


def test_the_entries_build():
    assert len(ENTRIES) == 2
    command("leaderboard", "build", "--board", "board")
    page = Path("board/README.md").read_text()
    assert "trimmed-mean" in page
    assert "decay" in page


def test_an_entry_names_its_checkpoint_rule_and_has_the_same_scores_under_it(monkeypatch):
    (entry,) = (path for path in ENTRIES if "poisoning" in path.stem)
    done = CliRunner().invoke(app, ["leaderboard", "verify", str(entry), "--jobs", "1"])
    assert (done.exit_code, "install robustbench-gnn 0.1.0" in done.output) == (2, True)
    assert "fewer than 50 validation nodes" in done.output
    with pytest.raises(robustbench_gnn.InputError, match="fewer than 50 validation nodes"):
        robustbench_gnn.load_model(entry)
    monkeypatch.setattr("robustbench_gnn.core.early_epochs.FEW_TO_VALIDATE", 0)
    assert "Verified" in command("leaderboard", "verify", entry, "--jobs", 1)


def test_an_entry_on_heavy_features_is_not_trained_with_todays_warm_up(monkeypatch):
    (entry,) = (path for path in ENTRIES if "poisoning" in path.stem)
    monkeypatch.setattr("robustbench_gnn.records.run.schema.FEW_TO_VALIDATE", 0)
    monkeypatch.setattr("robustbench_gnn.core.early_epochs._HEAVY", 0)
    with pytest.raises(robustbench_gnn.InputError, match=r"heavy features.*gnn 0\.1\.0"):
        robustbench_gnn.load_model(entry)


def test_the_entry_under_the_raw_temporal_pgd_names_the_release_that_runs_it():
    (entry,) = (path for path in ENTRIES if "decay" in path.stem)
    done = CliRunner().invoke(app, ["leaderboard", "verify", str(entry)])
    assert (done.exit_code, "install robustbench-gnn 0.1.0" in done.output) == (2, True)


@pytest.mark.usefixtures("with_floor")
def test_the_resolved_config_runs_into_its_old_folder():
    before = pd.read_csv("run/results.csv")
    after = robustbench_gnn.run("run/resolved-config.toml", "run", progress=False)
    rows = ["dataset", "model", "attack", "threat", "budget", "split", "seed"]
    after = after[after["model"] != "features-only"]  # which joins every run now
    assert set(map(tuple, after[rows].values)) == set(map(tuple, before[rows].values))


@pytest.mark.parametrize(
    "source",
    [
        {"attacks": {"name": "replay", "path": "flips.csv"}},
        {"attacks": "metattack", "flips": "."},
    ],
)
def test_the_attack_file_replays_and_spares_its_attack(source, monkeypatch):
    monkeypatch.setattr(Metattack, "__call__", None)
    config = {"datasets": "cora", "models": {"name": "gcn", "epochs": 2}, "budgets": "0.2%"}
    config |= {"splits": 1, "seeds": 1}
    results = robustbench_gnn.run(config | source, "out", progress=False)
    assert set(results["flips"]) == {0, 10}


@pytest.mark.usefixtures("with_floor")
def test_the_program_runs():
    assert len(runpy.run_path("program.py")["results"])
