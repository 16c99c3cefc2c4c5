import json

import pandas as pd
import pytest
import torch
from torch_geometric.data import Data, TemporalData
from typer.testing import CliRunner

import robustbench_gnn
from robustbench_gnn import InputError, Snapshots
from robustbench_gnn.cli import app
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.models import MODELS

COLUMNS = "--columns source,target,time --step 1 --window 4"


@pytest.fixture(scope="module")
def mixed(tmp_path_factory, graph, snapshots):
    """A run with both tracks."""
    folder = tmp_path_factory.mktemp("mixed")
    config = {
        "datasets": [graph, {"name": "talk", "graph": snapshots, "window": 4}],
        "models": [{"name": "gcn", "epochs": 3}, {"name": "gclstm", "hidden": 4, "epochs": 1}],
        "attacks": ["random", "temporal-random", {"name": "temporal-pgd", "steps": 2}],
        "budgets": [0.1],
        "splits": 1,
        "seeds": 2,
        "tuning": {"trials": 2},
    }
    return folder, robustbench_gnn.run(config, folder, progress=False)


def test_each_model_and_attack_runs_on_its_own_track_beside_the_baselines(mixed):
    found = mixed[1].groupby("track")[["model", "attack", "metric"]].agg(set)
    assert found.loc["node"].tolist() == [{"gcn"}, {"random"}, {"accuracy", "macro_f1"}]
    models, attacks, metrics = found.loc["temporal"]
    assert models == {"gclstm", "copy-last", "edgebank", "decay"}
    assert attacks == {"temporal-random", "temporal-pgd"}
    assert metrics > {"ap", "auc", "gmauc", "error_rate", "error_rate_added"}


def test_the_report_shows_a_baselines_win_and_where_the_flips_go(mixed):
    folder, _ = mixed
    assert (
        "The baseline decay has a higher mean than gclstm without"
        in (folder / "report.html").read_text()
    )
    assert (folder / "figures/talk-evasion-flips.png").exists()
    spending = pd.DataFrame(json.loads((folder / "run.json").read_text())["spending"])
    (aimed,) = spending.query("model == 'copy-last' and attack == 'temporal-pgd'").itertuples()
    assert aimed.added[0] + aimed.removed[0] == aimed.allowed


def test_a_dense_model_that_cannot_fit_is_refused_before_any_work(tmp_path):
    class Dense(MODELS["decay"]):
        def forward(self, window):
            return window[-1]

    huge = Snapshots.from_links([(t, 0, 1) for t in range(20)], 20, 100_000)
    with pytest.raises(InputError, match=r"would need about .* GB.*dense N × N.*max_nodes"):
        robustbench_gnn.run({"datasets": [huge], "models": Dense}, tmp_path / "out")
    assert not list(tmp_path.iterdir())


def test_a_list_of_data_and_temporal_data_are_datasets_of_a_config(snapshots):
    graphs = [Data(edge_index=torch.tensor(each).nonzero().T) for each in snapshots.adjacency()]
    events = TemporalData(*torch.tensor(snapshots.links[:, [1, 2, 0]]).T)
    datasets = load_config({"datasets": [graphs, {"graph": events, "step": 1}]}).datasets
    assert [each.data.digest for each in datasets] == [snapshots.digest] * 2


def test_auto_on_snapshots_has_a_search_with_and_one_without_a_gradient(graph, snapshots):
    talk = {"name": "talk", "graph": snapshots, "window": 4}
    (alone,) = load_config({"datasets": [talk], "attacks": "auto"}).attacks
    _, beside = load_config({"datasets": [graph, talk], "attacks": "auto"}).attacks
    (again,) = load_config({"datasets": [talk], "attacks": [alone.table()]}).attacks
    assert [member.name for member in alone.members] == ["temporal-pgd", "temporal-gradient-free"]
    assert alone.table() == beside.table() == again.table()
    assert alone.threat == "evasion"


def test_inspect_and_attack_take_an_edge_list_and_answer_in_its_ids(
    snapshots, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rows = [(f"user{a}", f"user{b}", t) for t, a, b in snapshots.links.tolist()]
    pd.DataFrame(rows).to_csv("talk.txt", sep=" ", header=False, index=False)

    facts = json.loads(CliRunner().invoke(app, f"inspect talk.txt {COLUMNS} --json").stdout)
    assert (facts["nodes"], facts["events"], facts["snapshots"]) == (24, len(rows), 16)

    command = f"attack talk.txt {COLUMNS} --attack temporal-pgd --budget 10% --out f.csv"
    assert "needs a victim" in CliRunner().invoke(app, command).stderr
    assert CliRunner().invoke(app, f"{command} --model decay").exit_code == 0
    flips = pd.read_csv("f.csv")
    assert (flips.predicting - flips.snapshot).between(1, 4).all()
    present = [(f.source, f.target, f.snapshot) in rows for f in flips.itertuples()]
    assert present == (flips.action == "remove").tolist()
    assert any(present)


class Rounding(torch.nn.Module):
    """It is wrong until it has been trained, and then rounds its input."""

    track = "temporal"

    def __init__(self, nodes, window, directed):
        super().__init__()
        self.scale = torch.nn.Parameter(torch.ones(()))
        self.register_buffer("is_trained", torch.tensor(False))

    def forward(self, window):
        self.is_trained |= self.training
        return (self.scale * (window.round() if self.is_trained else -window).mean(0)).sigmoid()


def test_a_run_says_which_model_has_lost_its_gradient_in_training(snapshots, tmp_path):
    config = {
        "datasets": {"name": "talk", "graph": snapshots, "window": 3},
        "models": [{"name": model, "epochs": 1} for model in (Rounding, "gclstm")],
        "attacks": {"name": "temporal-pgd", "steps": 1},
        "budgets": [0.02],
        "splits": 1,
        "seeds": 1,
    }
    robustbench_gnn.run(config, tmp_path, progress=False)
    caveats = json.loads((tmp_path / "run.json").read_text())["caveats"]
    assert [each["label"] for each in caveats if each["code"] == "lost-gradient"] == ["Rounding"]
    assert "only queries" in (tmp_path / "report.html").read_text()
