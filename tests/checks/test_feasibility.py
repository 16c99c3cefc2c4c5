import itertools
import re

import pytest

import robustbench_gnn
from robustbench_gnn import Graph, InputError
from robustbench_gnn.cache.store import Store
from robustbench_gnn.checks import feasibility
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.data import BlockModel
from robustbench_gnn.harness.executor.dry_run import describe_plan
from robustbench_gnn.harness.executor.placement import Placement
from robustbench_gnn.harness.planner.plan import make_plan


def test_a_dry_run_sums_up_what_is_cached_and_writes_nothing(config, run, tmp_path):
    def lines(config):
        return list(describe_plan(load_config(config), Store(tmp_path / "out/cache"), Placement(1)))

    assert "6 to run, 0 cached" in lines(config)[-2]
    assert not list(tmp_path.iterdir())
    run(config)
    *tables, counts, estimate = lines(config | {"seeds": 2})
    assert "4 to run, 6 cached" in counts
    rows = {row[0]: row[1:3] for line in tables if len(row := re.split(r"  +", line)) == 4}
    assert rows["Dataset"] == rows["Model"] == rows["Attack"] == ["To run", "Cached"]
    assert rows["toy"] == ["4", "6"]
    assert rows["none"] == ["2", "2"]
    assert "Estimated time" in estimate
    assert "GB" in estimate


ENSEMBLE = {"name": "auto", "threat": "poisoning"}


@pytest.mark.parametrize(
    ("nodes", "attacks", "is_left_out"),
    [
        (20_000, [ENSEMBLE], True),
        (2500, [ENSEMBLE], False),
        (20_000, [ENSEMBLE, "metattack"], False),
        (20_000, [ENSEMBLE | {"members": ["metattack", "dice"]}], False),
    ],
    ids=["large", "small", "listed too", "nothing aimed beside it"],
)
def test_auto_leaves_out_metattack_on_a_large_graph(config, nodes, attacks, is_left_out):
    graph = BlockModel(nodes, features=8, words=1)
    plan = make_plan(load_config(config | {"datasets": graph, "attacks": attacks}))
    assert any("metattack" in job.label for job in plan.jobs) != is_left_out
    assert any("auto leaves out metattack" in str(note) for note in plan.notices) == is_left_out


@pytest.mark.filterwarnings("ignore::robustbench_gnn.ResultWarning")
def test_what_auto_leaves_out_is_said_before_and_in_the_record_and_the_report(
    config, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(feasibility, "_MOST_TRAININGS", 0)
    members = ["metattack", {"name": "meta-pgd", "steps": 1, "declared_only": True}]
    config |= {"attacks": [ENSEMBLE | {"members": members}], "budgets": [0.1]}
    results = robustbench_gnn.run(config, tmp_path / "out", progress=False)
    assert set(results["attack"]) == {"auto", "meta-pgd"}
    assert "auto leaves out metattack" in capsys.readouterr().err
    assert "too large a graph" in (tmp_path / "out/run.json").read_text()
    page = (tmp_path / "out/report.html").read_text()
    assert re.search("Skipped metattack on [^.]*gcn[^.]* too large a graph", page)
    assert "under the worst of meta-pgd<" in page
    assert "we attack with meta-pgd" in (tmp_path / "out/methods.tex").read_text().replace(
        "\n", " "
    )
    assert "under meta-pgd." in (tmp_path / "out/tables/main.md").read_text()
    assert not any("metattack" in svg.read_text() for svg in tmp_path.glob("out/figures/*.svg"))


def test_dense_work_that_cannot_fit_is_refused_with_an_alternative(config, run, tmp_path):
    large = BlockModel(nodes=200_000, mean_degree=1, words=1)
    with pytest.raises(InputError, match=r'would need about [\d,]+ GB.*dense N × N.*"prbcd"'):
        run(config | {"datasets": large, "attacks": "deeprobust:metattack"})
    assert not list(tmp_path.iterdir())


def test_a_budget_beyond_the_free_pairs_is_refused(config, run):
    nearly_complete = Graph.from_edges(list(itertools.combinations(range(10), 2))[5:], [0, 1] * 5)
    with pytest.raises(InputError, match=r"8 flips.*5 pairs are free. Lower it to 12\.5%"):
        run(config | {"datasets": nearly_complete})


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"seeds": 10**9}, "limit is 1,000,000. Lower seeds"),
        ({"splits": 10**9}, "limit is 1,000,000. Lower splits"),
        ({"tuning": {"trials": 10**9}}, "trials is 1000000000"),
        ({"models": {"name": "gcn", "hidden": 10**8}}, "parameters.*Lower hidden = 100000000"),
        ({"models": {"name": "gcn", "hidden": 10**18}}, "parameters.*Lower hidden"),
        ({"models": {"name": "gat", "heads": 10**9}}, "parameters.*Lower heads"),
        ({"models": {"name": "gcn", "layers": 10**9}}, "layers is 1000000000"),
        (
            {"datasets": "cora", "models": {"name": "gcn", "hidden": 600_000, "layers": 2}},
            r"would need about \d+ GB.*Lower hidden = 600000",
        ),
        ({"attacks": {"name": "prbcd", "block": 10**12}}, "Lower the block"),
        ({"attacks": {"name": "metattack", "steps": 10**12}}, "Lower steps"),
        ({"budgets": "1e400"}, "from 0 to 100%"),
        ({"budgets": "1e999999999%"}, "from 0 to 100%"),
        ({"budgets": "nan"}, "from 0 to 100%"),
    ],
)
def test_what_is_past_a_limit_is_refused_by_its_key(config, run, monkeypatch, change, message):
    monkeypatch.setattr(feasibility, "MEMORY_LIMIT", 16 * 10**9)
    with pytest.raises(InputError, match=message):
        run(config | change)
