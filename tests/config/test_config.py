import json

import numpy as np
import pytest

from robustbench_gnn import InputError, Split
from robustbench_gnn.attacks import Dice
from robustbench_gnn.config.entries.model import MODELS
from robustbench_gnn.config.resolve import PRESETS, Choice, load_config
from robustbench_gnn.data import load_dataset, load_temporal
from robustbench_gnn.harness.catalogue import catalogue
from robustbench_gnn.harness.planner.plan import make_plan
from robustbench_gnn.models import GCN

TYPED = """
datasets = [{ path = "graph.npz", split = "split.json" }, { generator = { nodes = 50 } }]
models = ["gcn", { name = "gat", heads = 4, lr = 0.02 }]
attacks = ["random", { name = "metattack-margin", threat = "evasion", variant = "train" }]
budgets = [0, 0.05, 0.1, "100%"]
[tuning]
trials = 3
on = "clean"
"""


@pytest.fixture
def load(tmp_path, graph, save_npz):
    save_npz(graph)
    split = {"idx_train": [0, 1], "idx_val": [2], "idx_test": [3]}
    (tmp_path / "split.json").write_text(json.dumps(split))

    def load(text, folder=tmp_path):
        (folder / "config.toml").write_text(text, encoding="utf-8")
        return load_config(folder / "config.toml")

    return load


def test_quick_is_the_main_job():
    quick = load_config("quick")
    assert [dataset.label for dataset in quick.datasets] == ["cora", "collegemsg"]
    assert [model.label for model in quick.models[:4]] == ["mlp", "gcn", "gat", "median"]
    assert [attack.label for attack in quick.attacks[:2]] == ["random", "metattack"]
    assert quick.budgets == [0, 0.05, 0.1, 0.15, 0.2]
    assert min(quick.seeds, quick.tuning.trials) >= 3


def test_the_arxiv_preset_reads_ogbs_folder_from_where_the_user_stands(
    graph, split, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="ogbn_arxiv"):
        load_config("ogbn-arxiv")
    for name, table in {
        "raw/edge": graph.edges,
        "raw/node-label": graph.labels,
        "raw/node-feat": graph.features.toarray(),
        "split/time/train": split.train,
        "split/time/valid": split.val,
        "split/time/test": split.test,
    }.items():
        path = tmp_path / f"dataset/ogbn_arxiv/{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savetxt(path, table, "%d", ",")
    [dataset] = load_config("ogbn-arxiv").datasets
    assert (dataset.label, dataset.data.digest) == ("ogbn-arxiv", graph.digest)
    assert dataset.data.split.digest == split.digest


@pytest.mark.parametrize("name", sorted(PRESETS.keys() - {"ogbn-arxiv"}))
def test_a_presets_resolved_config_loads_as_itself(name, load, request):
    if name not in ("quick", "smoke"):
        request.getfixturevalue("named_data")
    resolved = load_config(name).to_toml()
    assert load(resolved).to_toml() == resolved


def test_paths_are_relative_to_the_file_and_resolve_for_any_folder(load, tmp_path, graph):
    resolved = load(TYPED).to_toml()
    (tmp_path / "elsewhere").mkdir()
    again = load(resolved, tmp_path / "elsewhere")
    assert again.to_toml() == resolved
    assert again.datasets[0].data.graph.digest == graph.digest
    assert again.datasets[0].task(2).split.train.tolist() == [0, 1]
    assert again.attacks[1].attack.loss == "tanh-margin"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\n", "\r\n"),
        ("\ndatasets", "\ufeffDatasets"),
        ('"gcn"', '"GCN"'),
        ("metattack-margin", "Metattack_Margin"),
        ("name", "Name"),
        ('"evasion"', '"Evasion"'),
        ("0, 0.05, 0.1", '"10 %", "5%", 0.05'),
    ],
)
def test_other_spellings_give_the_same_config(load, old, new):
    assert load(TYPED.replace(old, new)).to_toml() == load(TYPED).to_toml()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("models", "modles", 'unknown key "modles". Did you mean "models"'),
        ('"gcn"', '"gnc"', r'models\[0\]: unknown model "gnc". Did you mean "gcn"'),
        ("heads", "head", r'models\[1\] \(gat\): unknown key "head". Did you mean "heads"'),
        ("heads = 4", "sweeep = {}", 'Did you mean "sweep"'),
        ("heads = 4", "heads = 0", "heads is 0, but it should be greater than 0"),
        ("heads = 4", "heads = true", "heads is True"),
        ("lr = 0.02", "lr = nan", "lr is nan"),
        ('name = "gat", ', "", '"name" is missing'),
        ('"evasion"', '"evade"', "Choose from: poisoning, evasion"),
        ("0.05", "5", r'budgets\[1\]: .* write 0.05 or "5%"'),
        ("0.05", "1", 'write 0.01 or "1%"'),
        ("0.05", "-0.05", "from 0 to 100%"),
        ("0.05", '"five"', "not a budget"),
        ("trials", "trails", 'tuning: unknown key "trails"'),
        ("trials = 3", "seeds = 3", "above the \\[tuning\\] line"),
        ("nodes = 50", "nodes = 50, edges = 3", 'generator: unknown key "edges"'),
        ('"random"', '"random", "random"', '"random" is there twice'),
        ('"gcn", {', '"gcn" {', "not TOML.*line 3"),
        ("graph.npz", "grph.npz", "grph.npz: no such file"),
        ('["gcn", { name = "gat", heads = 4, lr = 0.02 }]', "[]", "models is empty"),
    ],
)
def test_a_mistake_is_named_with_its_place(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(TYPED.replace(old, new))


def test_entries_of_one_name_are_told_apart(config):
    models = ["gcn", {"name": "gcn", "hidden": 64}, {"name": "gcn", "layers": 3, "label": "deep"}]
    attacks = ["random", {"name": "random", "threat": "evasion"}]
    loaded = load_config(config | {"models": models, "attacks": attacks})
    assert [model.label for model in loaded.models] == ["gcn", "gcn(hidden=64)", "deep"]
    assert [attack.label for attack in loaded.attacks] == ["random", "random"]


def test_splits_and_loaded_datasets_stand_in_for_files(config, graph, split, snapshots):
    masks = [np.isin(range(graph.num_nodes), part) for part in (split.train, split.val, split.test)]
    for dataset in {"graph": graph, "split": Split(*masks)}, load_dataset(graph, split=split):
        assert (
            load_config(config | {"datasets": dataset}).datasets[0].task(1).split.digest
            == split.digest
        )
    assert (
        load_config({"datasets": load_temporal(snapshots, window=3)}).datasets[0].track
        == "temporal"
    )


def test_budgets_from_numpy_buy_as_many_flips_as_typed_ones(config):
    assert load_config(config | {"budgets": np.linspace(0, 0.3, 4)}).budgets == [0, 0.1, 0.2, 0.3]


def test_objects_stand_in_for_names(config, graph):
    loaded = load_config(config | {"datasets": graph, "models": [GCN], "attacks": [Dice(0.2)]})
    assert loaded.datasets[0].data.graph is graph
    assert (loaded.models[0].label, loaded.attacks[0].label) == ("gcn", "dice")
    assert loaded.attacks[0].attack == Dice(0.2)


def test_a_config_may_give_a_models_search_space(config):
    def space(**ranges):
        model = {"name": "gcn", "search_space": ranges}
        return (
            load_config(config | {"models": model, "tuning": {"trials": 2}}).models[0].search_space
        )

    found = space(Hidden=[16, 128], layers={"low": 1, "high": 3})
    assert (found["hidden"].choices, found["layers"].high, found["layers"].step) == (
        (16, 128),
        3,
        1,
    )
    with pytest.raises(InputError, match=r"dropout is 2\.0, but"):
        space(dropout={"low": 0, "high": 2})
    with pytest.raises(InputError, match="must hold the default"):
        space(hidden=[32])


@pytest.mark.parametrize("typo", [{"models": "gnc"}, {"attacks": {"name": "prbcd", "stepz": 1}}])
def test_a_mistake_in_a_model_or_an_attack_is_found_before_any_data_is_read(typo):
    with pytest.raises(InputError, match="Did you mean"):
        load_config({"datasets": "absent.csv"} | typo)


def test_a_model_in_the_table_of_models_is_listed_and_checked(config, monkeypatch):
    class Novel(GCN):
        """A model that nothing else knows."""

    monkeypatch.setitem(MODELS, "novel", Novel)
    assert ("novel", Novel.__doc__) in catalogue()["Models"]
    assert load_config(config | {"models": "Novel"}).models[0].is_built_in
    with pytest.raises(InputError, match="hidden is 0"):
        load_config(config | {"models": {"name": "novel", "hidden": 0}})


@pytest.mark.parametrize("chosen", [[], ["collegemsg"], ["toy"]])
def test_auto_for_graphs_stays_off_the_snapshots_of_the_same_config(chosen):
    config = {
        "datasets": [{"name": "toy", "generator": {"nodes": 60}}, "collegemsg"],
        "models": ["gcn", "decay"],
        "attacks": [{"name": "auto", "threat": "poisoning"}, "temporal-random"],
        "splits": 1,
    }
    loaded = load_config(config, Choice(chosen))
    wanted = {"toy": "auto", "collegemsg": "temporal-random"}
    assert [attack.label for attack in loaded.attacks] == [wanted[n] for n in chosen or wanted]
    assert make_plan(loaded).jobs
