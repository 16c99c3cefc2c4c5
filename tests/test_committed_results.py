"""The leaderboard and the attack files that the project keeps."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import robustbench_gnn as rb
from robustbench_gnn.config.resolve import Choice, load_config, read_config
from robustbench_gnn.harness.executor.placement import Placement
from robustbench_gnn.harness.jobs.work import RunAttack
from robustbench_gnn.harness.planner.plan import make_plan
from robustbench_gnn.harness.results.describe import describe_run
from robustbench_gnn.harness.run import record_run
from robustbench_gnn.models import MODELS
from robustbench_gnn.records.entries.entry import Entry, read_entry
from robustbench_gnn.records.entries.protocols import PROTOCOLS
from robustbench_gnn.report.leaderboard.entries import entries_of
from robustbench_gnn.report.leaderboard.folder import build_pages
from tests.names import TEMPORAL_MODELS

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parent.parent
BOARD = ROOT / "results/leaderboard"
README = ROOT / "README.md"
ENTRIES = sorted(BOARD.glob("entries/*/*.json"))
POISONED_GCN = BOARD / "entries/standard-3/cora-poisoning-gcn.json"


def test_the_pages_and_tables_are_those_of_the_entries(tmp_path):
    def texts(folder):
        files = [*folder.glob("*.md"), *folder.glob("*.html"), *folder.glob("tables/*")]
        return {path.name: re.sub(r'src=".*?"', "", path.read_text()) for path in files}

    shutil.copytree(BOARD / "entries", copy := tmp_path / "results/leaderboard/entries")
    for linked in "robustbench_gnn", "docs", "results/reevaluation":
        (tmp_path / linked).symlink_to(ROOT / linked)
    build_pages(copy.parent)
    assert texts(copy.parent) == texts(BOARD)


@pytest.mark.parametrize("path", ENTRIES, ids=lambda path: path.stem)
def test_an_entry_is_complete_and_under_its_protocols_name(path):
    entry = read_entry(path)
    assert (entry.protocol, entry.missing) == (path.parent.name, 0)
    assert entry.training_seconds > 0


def test_the_stored_challenge_to_bounded_vote_still_does_its_harm():
    """It uses parts of the package that may change. Its record has 64.3 over all splits."""
    (source,) = BOARD.glob("entries/*/cora-poisoning-bounded-vote.challenges/*/bad_teacher.py")
    _, data = rb.load_model("cora/poisoning/features-only")
    found = rb.attack("bounded-vote", data, f"{source}:BadTeacher", budget=0.1, threat="poisoning")
    assert found.clean > 0.84
    assert found.attacked < 0.72


@pytest.mark.parametrize("protocol", ["standard-3", "standard-3-large"])
@pytest.mark.usefixtures("named_data")
def test_a_preset_has_the_rules_of_its_protocol(protocol):
    """If a default of `auto` changes, this fails, and the protocol needs a new name."""
    found = [
        Entry.model_construct(
            **{key: getattr(run, key) for key in ("splits", "seeds", "trials", "tuned_on")},
            dataset=run.datasets[0],
            threat=run.attacks[0].threat,
            attacks=run.attacks,
            budgets=run.budgets_of(run.attacks[0].scope),
        ).fingerprint
        for run in describe_run(load_config(protocol)).contests()
    ]
    assert tuple(found) == PROTOCOLS[protocol]


def test_the_standard_preset_has_every_built_in_model():
    models = load_config("standard", Choice(["cora"])).models
    floors = {"features-only", "features-distilled"}
    assert {model.name for model in models} | floors == set(MODELS) - set(TEMPORAL_MODELS)
    assert "gprgnn-adversarial" in [model.label for model in models]


def test_a_stored_entry_is_made_again_within_two_points(tmp_path):
    """Another processor rounds differently, and a training or a search then takes another path."""
    entry = read_entry(BOARD / "entries/standard-3/cora-inductive-gcn.json")
    config = read_config(entry.config, "", BOARD, "", Choice(), is_recorded=True)
    run = record_run(config, tmp_path, Placement(1))
    (again,) = entries_of(run.results, run.manifest)
    assert (again.protocol, again.missing) == ("standard-3", 0)
    wanted, found = (
        each.results().query("metric == 'accuracy'").groupby(["attack", "budget"])["value"].mean()
        for each in (entry, again)
    )
    pd.testing.assert_series_equal(found, wanted, atol=0.02, rtol=0)


@pytest.mark.parametrize("flips", [None, ROOT / "attacks"])
def test_the_stored_flips_spare_a_poisoning_entry_every_metattack(flips):
    plan = make_plan(load_config(read_entry(POISONED_GCN).config, Choice(flips=flips)))
    attacks = [job.work for job in plan.jobs if isinstance(job.work, RunAttack)]
    assert any(work.driver.resumes for work in attacks) == (flips is None)


def test_the_numpy_lines_apply_the_published_flips_to_the_datasets_own_matrix(monkeypatch):
    monkeypatch.chdir(ROOT)
    flip, load = re.findall(r"```python\n(.*?)```", (ROOT / "attacks/README.md").read_text(), re.S)
    exec(load, names := {})
    clean = names["adjacency"].copy()
    exec(flip, names)
    poisoned = names["adjacency"]
    flips = pd.read_csv(ROOT / "attacks/cora/unrolled-split0.csv")
    change = (poisoned - clean)[flips["source"], flips["target"]]
    assert change.tolist() == flips["action"].map({"add": 1, "remove": -1}).tolist()
    assert (poisoned != clean).sum() == 2 * len(flips)
    split = json.loads((ROOT / "attacks/cora/unrolled-split0.json").read_text())["split"]
    nodes = split["train"] + split["val"] + split["test"]
    assert clean[np.ix_(nodes, nodes)].sum() == 2 * 5069


def test_the_readmes_table_is_part_of_the_leaderboard():
    rows = re.findall(r"^\| (?:`(\S+)`|The floor) ((?:\| [\d.]+ ){3})\|", README.read_text(), re.M)
    assert len(rows) > 3
    for place, threat in enumerate(["poisoning", "inductive", "targeted-inductive"]):
        table = pd.read_csv(BOARD / f"tables/standard-3-cora-{threat}.csv", index_col="Model")
        best = table["Best known"]
        for model, figures in rows:
            wanted = best[model] if model else best.filter(like="features-").max()
            assert float(figures.split("|")[1 + place]) == pytest.approx(wanted, abs=0.051)
