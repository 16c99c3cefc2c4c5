import json
import math
import shutil
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from robustbench_gnn import InputError
from robustbench_gnn.report.leaderboard.folder import build_pages

ENTRIES = Path(__file__).parents[1] / "standard-2"
GRAPH, ENSEMBLE, SNAPSHOTS = "cora-poisoning-gcn", "cora-inductive-gcn", "enron-evasion-gclstm"


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        (GRAPH, ("scores", -1, 5, 0), 1.01, "accuracy 1.01, which is out of its range"),
        (GRAPH, ("scores", -1, 5, 1), -0.1, "macro_f1 -0.1, which is out"),
        (GRAPH, ("scores", -1, 5, 0), math.nan, "accuracy nan"),
        (GRAPH, ("scores", -1, 5, 0), None, "has no accuracy"),
        (GRAPH, ("scores", -1, 5), [0.5], "1 values for 2 metrics"),
        (GRAPH, ("scores", -1, 4), 761, "761 flips, and its budget allows 760"),
        (GRAPH, ("scores", 0, 4), 1, "its budget allows 0"),
        (GRAPH, ("scores", -1, 4), -1, "-1 flips"),
        (GRAPH, ("scores", -1, 2), 0, "listed twice"),
        (GRAPH, ("scores", -1, 0), "dice", "an attack that its rules lack"),
        (GRAPH, ("scores", -1, 1), 0.2, "a budget that its rules lack"),
        (GRAPH, ("scores", -1, 2), 5, "a split that its rules lack"),
        (GRAPH, ("scores", -1, 3), -1, "a seed that its rules lack"),
        (GRAPH, ("scores", 0, 5, 0), 0.99, "differs from its clean score"),
        (GRAPH, ("metrics", 1), "ap", "metric ap is unknown"),
        (GRAPH, ("model", "track"), "temporal", "cannot run on"),
        (GRAPH, ("model", "settings", "patience"), 5, "30 for the setting patience"),
        (GRAPH, ("attacks", 0, "threat"), "evasion", "another track or threat"),
        (GRAPH, ("attacks", 0, "adaptive"), True, "but not attacks.random.adaptive"),
        (GRAPH, ("dataset", "summary", "edges"), 50690, "but not dataset.edges"),
        (GRAPH, ("tuned", 0, "split"), 7, "its rules do not allow"),
        (GRAPH, ("tuned", 0, "validation"), 2, "not from 0 to 1"),
        (GRAPH, ("config", "models", 0, "name"), "gat", "'gat' for the model,"),
        (GRAPH, ("config", "models", 0, "epochs"), 1, "1 for the setting epochs"),
        (GRAPH, ("config", "models", 0, "hidden"), 16, "fixes hidden"),
        (GRAPH, ("config", "datasets", 0, "name"), "citeseer", "for the dataset"),
        (GRAPH, ("config", "attacks", 0, "label"), "dice", "for the attacks"),
        (GRAPH, ("config", "attacks", 0, "name"), "dice", "for the name of random"),
        (GRAPH, ("config", "attacks", 0, "only"), "add", "for the limits of random"),
        (GRAPH, ("config", "attacks", 0, "threat"), "evasion", "for the threats"),
        (GRAPH, ("config", "attacks", 1, "steps"), 1, "but not config.attacks.metattack.steps"),
        (GRAPH, ("config", "budgets", 1), 0.01, "for budgets"),
        (GRAPH, ("config", "splits"), 1, "for splits"),
        (GRAPH, ("config", "seeds"), 2, "for seeds"),
        (GRAPH, ("config", "tuning", "trials"), 400, "for trials"),
        (GRAPH, ("config", "tuning", "on"), "clean", "for tuning on"),
        (GRAPH, ("config",), {}, "not as a run writes it"),
        (ENSEMBLE, ("attacks", 0, "terms", "held_out"), 0.2, "for the terms of"),
        (ENSEMBLE, ("scores", 10, 5, 0), 0.99, "none of its members"),
        (SNAPSHOTS, ("scores", -1, 4), 60270, "60,270 flips"),
        (SNAPSHOTS, ("scores", -1, 5, 3), math.inf, "error_rate inf"),
    ],
)
def test_an_impossible_entry_is_refused_with_its_fault(tmp_path, name, place, value, message):
    entry = json.loads((ENTRIES / f"{name}.json").read_text())
    reduce(getitem, place[:-1], entry)[place[-1]] = value
    (tmp_path / "entries").mkdir()
    (tmp_path / "entries/mine.json").write_text(json.dumps(entry))
    shutil.copy(ENTRIES / "cora-poisoning-gat.json", tmp_path / "entries")
    with pytest.raises(InputError, match=rf"mine\.json.*{message}"):
        build_pages(tmp_path)
    assert not (tmp_path / "index.html").exists()
