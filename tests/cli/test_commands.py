import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from robustbench_gnn import Graph, InputError
from robustbench_gnn.cli import app
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.data import load_dataset
from robustbench_gnn.harness.catalogue import catalogue


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cli(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.fixture(scope="module")
def smoke(tmp_path_factory):
    folder = tmp_path_factory.mktemp("smoke")
    return folder, cli(f"run smoke --out {folder}")


def test_run_ends_with_the_table_and_the_report(smoke):
    folder, result = smoke
    assert result.exit_code == 0
    assert "Rank" in result.stdout
    assert result.stdout.endswith(f"Report: {folder / 'report.html'}\n")
    assert set(pd.read_csv(folder / "results.csv").model) == {"mlp", "gcn", "gat", "median"}


def test_the_resolved_config_names_the_same_jobs(smoke):
    shutil.copytree(smoke[0], "copy")
    assert "0 run, 40 cached" in cli("run copy/resolved-config.toml --out copy").stderr


@pytest.mark.draws
def test_report_rebuilds_the_page_from_the_records_alone(smoke, tmp_path):
    for name in "results.csv", "run.json":
        shutil.copy(smoke[0] / name, tmp_path)
    assert cli("report .").exit_code == 0
    assert (tmp_path / "report.html").read_text() == (smoke[0] / "report.html").read_text()


def test_failed_jobs_give_status_1_and_their_cause(tmp_path):
    (tmp_path / "c.toml").write_text(
        'datasets = "cora"\nmodels = {name = "gcn", lr = 1e30}\nbudgets = 0\nsplits = 1\n'
        'attacks = "random"'
    )
    result = cli("run c.toml")
    assert result.exit_code == 1
    assert "diverged" in result.stderr
    assert "diverged" in (tmp_path / "results/c/report.html").read_text()


def test_attack_writes_flips_in_the_files_own_ids_with_a_recipe(tmp_path):
    assert cli("attack cora --attack dice --budget 5% --seed 2 --out a/flips.csv").exit_code == 0
    flips = pd.read_csv("a/flips.csv")
    whole = load_dataset("cora", largest_component=False).graph
    present = whole.has_edges(flips[["source", "target"]].to_numpy())
    assert list(flips) == ["source", "target", "action"]
    assert flips.action.tolist() == np.where(present, "remove", "add").tolist()
    assert set(flips.action) == {"add", "remove"}

    recipe = json.loads((tmp_path / "a/flips.json").read_text())
    assert recipe["graph"]["digest"] == load_dataset("cora").graph.digest
    assert recipe["attack"] == {"name": "dice", "settings": {"add_share": 0.5}}
    assert (recipe["flips"], len(flips), recipe["seed"], recipe["budget"]) == (253, 253, 2, 0.05)
    run = load_config({"datasets": "cora"}).datasets[0]
    assert recipe["split"]["train"] == run.data.graph.node_ids[run.task(2).split.train].tolist()


def test_a_targeted_attack_writes_each_targets_own_flips(graph, save_npz, tmp_path):
    save_npz(graph)
    aim = "--targets 4,9 --test-nodes 4,9"
    assert cli(f"attack graph.npz --attack nettack --budget 3 {aim} --out f.csv").exit_code == 0
    rows = pd.read_csv("f.csv")
    assert rows["node"].tolist() == [4, 4, 4, 9, 9, 9]
    assert rows[["source", "target"]].eq(rows["node"], axis=0).any(axis=None)
    recipe = json.loads((tmp_path / "f.json").read_text())
    assert recipe["targeted"] == {"targets": ["4", "9"], "flips": [3], "count": None}
    with pytest.raises(InputError, match="make no single graph"):
        load_config({"datasets": ["graph.npz"], "attacks": [{"name": "replay", "path": "f.csv"}]})

    command = "attack graph.npz --attack random --set scope=targeted --budget 100% --count 5"
    assert cli(f"{command} --out g.csv").exit_code == 0
    spent = pd.read_csv("g.csv")["node"].value_counts()
    assert spent.tolist() == graph.degrees[spent.index].tolist()
    assert len(spent) == 5

    command = "attack graph.npz --attack annealing --set scope=targeted --model gcn --count 3"
    assert cli(f"{command} --budget 2 --out h.csv").exit_code == 0
    assert 1 <= pd.read_csv("h.csv")["node"].value_counts().max() <= 2


def test_attack_takes_a_file_a_split_and_settings(graph, split, save_npz, tmp_path):
    save_npz(graph)
    parts = {f"idx_{part}": getattr(split, part).tolist() for part in ("train", "val", "test")}
    (tmp_path / "s.json").write_text(json.dumps(parts))
    command = "attack graph.npz --split s.json --attack metattack --budget 0.02"
    for _ in range(2):  # An attack file may be replaced.
        assert cli(f"{command} --set degree_test=true --out f.csv").exit_code == 0
    recipe = json.loads((tmp_path / "f.json").read_text())
    assert recipe["split"]["digest"] == split.digest
    assert recipe["attack"]["settings"]["degree_test"] is True
    assert cli(f"{command} --out s.csv").exit_code == 2
    assert json.loads((tmp_path / "s.json").read_text()) == parts


def test_inspect_counts_what_was_read(save_npz):
    counts = {"nodes": 2485, "edges": 5069, "features": 1433, "classes": 7}
    assert json.loads(cli("inspect cora --json").stdout).items() >= counts.items()
    assert "2,708 nodes, 5,278 edges" in cli("inspect cora --all-nodes").stdout
    save_npz(Graph.from_edges([[0, 1]], [0, 1, -1], np.eye(3)))
    assert "1 node without a label" in cli("inspect graph.npz").stdout


def test_list_names_everything():
    words = cli("list").stdout.split()
    assert {"cora", "polblogs", "median", "metattack-margin", "quick", "smoke"} <= set(words)
    assert {name for rows in catalogue().values() for name, _ in rows if name} <= set(words)


def test_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())
    assert cli("--version").stdout.split() == ["robustbench-gnn", project["project"]["version"]]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("run quik", 'Did you mean "quick"'),
        ("run absent.toml", "absent.toml: No such file"),
        ("inspect absent.npz", "absent.npz: no such file"),
        ("inspect cora --split absent.json", "absent.json: No such file"),
        ("report .", "Give a run's folder"),
        ("attack cora --attack mettack --budget 0.1 --out f.csv", 'Did you mean "metattack"'),
        ("attack cora --attack dice --budget 5% --targets hubs --out f.csv", "scope=targeted"),
        ("attack cora --attack nettack --budget 2 --targets margins --out f.csv", "each model"),
        ("attack cora --attack dice --budget 5 --out f.csv", "write 0.05"),
        ("attack cora --attack dice --budget 0.1 --out f.json", "must name a CSV"),
        ("attack cora --attack dice --budget 0.1 --out f.csv --set add_share", "KEY=VALUE"),
    ],
)
def test_bad_input_gives_status_2_and_writes_nothing(command, message, tmp_path):
    result = cli(command)
    assert (result.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert message in result.stderr


@pytest.mark.parametrize("command", ["--help", "inspect cora"])
def test_light_commands_load_no_torch(command):
    python = [sys.executable, "-X", "importtime", "-m", "robustbench_gnn", *command.split()]
    imported = subprocess.run(python, capture_output=True, text=True, check=True).stderr.split()
    assert "typer" in imported
    assert "torch" not in imported
