import tomllib
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import robustbench_gnn
from robustbench_gnn import InputError
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.harness.executor.placement import Placement
from robustbench_gnn.harness.verify import verify
from robustbench_gnn.records.run.files import read_records
from robustbench_gnn.records.run.targets import read_targets
from robustbench_gnn.report.analysis.comparison import make_comparisons
from robustbench_gnn.report.exhibits import targets
from robustbench_gnn.report.leaderboard.folder import add_run, build_pages

AUTO = {"name": "auto", "scope": "targeted", "threat": "evasion", "members": ["random", "nettack"]}
CONFIG = {
    "datasets": {"name": "toy", "generator": {"nodes": 120, "classes": 3, "features": 30}},
    "models": [{"name": "gcn", "epochs": 30}],
    "attacks": AUTO,
    "targeted": {"count": 20, "flips": [1, 3]},
    "splits": 2,
    "seeds": 1,
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    robustbench_gnn.run(CONFIG, folder := tmp_path_factory.mktemp("run"), progress=False)
    return folder


def test_the_report_counts_flips_and_has_every_figure(folder):
    page = (folder / "report.html").read_text()
    assert "at a budget of 3 flips" in page
    assert "300%" not in page
    for name in "accuracy", "by-degree", "margins", "neighbourhood":
        assert (folder / f"figures/toy-targeted-evasion-{name}.pdf").stat().st_size


def test_the_degree_groups_add_up_to_the_curve(folder):
    results, manifest = read_records(folder)
    (comparison,) = make_comparisons(results, manifest)
    worst = targets.worst_cases(replace(comparison, targets=read_targets(folder, manifest)))
    table = targets.degree_table(comparison, worst)
    lows = [int(name.rstrip("+").split("–")[0]) for name in table.header[1:]]
    sizes = np.histogram(worst["degree"], [*lows, np.inf])[0]
    mean = np.average([cell.value for cell in table.rows[0][1:]], weights=sizes)
    assert mean == pytest.approx(100 * comparison.worst["gcn"].means[3])


def test_the_drawing_is_of_a_listed_attack(folder):
    (drawn,) = read_records(folder)[1].neighbourhoods
    rows = pd.read_csv(folder / "targets.csv", dtype={"target": str})
    rows = rows[(rows["target"] == drawn.nodes[0]) & (rows["attack"] == drawn.attack)]
    flips = [
        f"{'remove' if (a, b) in drawn.edges else 'add'} {drawn.nodes[a]} {drawn.nodes[b]}"
        for a, b in drawn.flips
    ]
    assert "; ".join(flips) in set(rows["flips"])
    assert drawn.predicted != drawn.classes[0]


def test_the_resolved_config_has_the_same_targets_and_budgets(folder):
    again = load_config(tomllib.loads((folder / "resolved-config.toml").read_text()))
    assert again.targeted == load_config(CONFIG).targeted


def test_a_shortened_targets_file_is_refused(folder, tmp_path):
    (tmp_path / "targets.csv").write_text(
        "\n".join((folder / "targets.csv").read_text().split("\n")[:9])
    )
    with pytest.raises(InputError, match="it has 8 of the 120 rows"):
        read_targets(tmp_path, read_records(folder)[1])


def test_ids_stay_text(config, graph, run, tmp_path):
    ids = np.array([f"=n{node}" for node in range(graph.num_nodes)], object)
    dataset = {"graph": replace(graph, node_ids=ids), "test_nodes": ["=n7"]}
    config |= {"datasets": dataset, "attacks": "nettack"}
    run(config | {"budgets": 0, "targeted": {"targets": ["=n7"]}})
    assert ",'=n7," in (tmp_path / "out/targets.csv").read_text()
    manifest = read_records(tmp_path / "out")[1]
    assert set(read_targets(tmp_path / "out", manifest)["target"]) == {"=n7"}


def test_each_scope_gets_a_leaderboard_entry_that_verifies(run, tmp_path):
    run(CONFIG | {"attacks": [AUTO, {"name": "random", "threat": "evasion"}], "budgets": 0.1})
    assert len(list(add_run(tmp_path / "out", tmp_path / "board", replace=False))) == 2
    boards = build_pages(tmp_path / "board")
    ends = {board.comparison.title: board.comparison.headings()[-1] for board in boards}
    assert ends == {"toy, evasion": "10%", "toy, targeted evasion": "3 flips"}
    for path in (tmp_path / "board/entries").rglob("*.json"):
        assert verify(path, Placement(1), None, None, []).differences == []
