import pytest

from robustbench_gnn import InputError, run
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.core.about import About, papers_in
from robustbench_gnn.harness.results.describe import describe_run
from robustbench_gnn.models import GCN
from robustbench_gnn.records.history.released import about_attack, about_dataset, about_model
from robustbench_gnn.records.run.files import read_records
from tests.references import METHODS

TOY = {"name": "toy", "generator": {"nodes": 60}}


class Mine(GCN):
    citation = "@article{me:2026, title = {Mine}, author = {Me}, year = 2026}"
    description = "with 50% more"
    look = "#123456", "s"


@pytest.mark.parametrize("name", sorted(METHODS.keys() - {"auto"}))
def test_a_built_in_has_a_citation_or_a_description(name):
    about = About.of(METHODS[name])
    assert about.papers or about.description


def test_a_subclass_does_not_borrow_its_parents_paper_or_look():
    assert About.of(type("Other", (GCN,), {})) == About()


@pytest.mark.filterwarnings("ignore::robustbench_gnn.ResultWarning")
def test_what_a_plug_in_says_about_itself_reaches_the_paper(tmp_path):
    config = {"datasets": [TOY], "models": [{"name": Mine, "epochs": 2}], "attacks": ["random"]}
    run(config | {"budgets": [0.1], "splits": 1, "seeds": 1}, tmp_path, progress=False)
    methods = " ".join((tmp_path / "methods.tex").read_text().split())
    assert r"Mine~\cite{me:2026} (with 50\% more;" in methods
    cited = papers_in((tmp_path / "references.bib").read_text())
    assert list(cited) == ["karrer2011stochastic", "me:2026"]
    assert read_records(tmp_path)[1].models[0].about.look == Mine.look


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"citation": "Me, 2026"}, "must be BibTeX"),
        ({"paper_url": "javascript:alert(1)"}, "should start with https"),
        ({"look": ("reddish", "o")}, "should be like"),
        ({"role": "randon"}, 'Did you mean "random"'),
    ],
)
def test_a_mistake_in_a_declaration_is_refused_before_the_run(declared, message):
    with pytest.raises(InputError, match=message):
        load_config({"datasets": [TOY], "models": [type("Odd", (GCN,), declared)]})


def test_an_old_record_gets_the_papers_that_a_new_one_has():
    hardened = {"name": "gat", "adversarial": {"attack": "prbcd", "budget": 0.1}}
    models = [{"name": "smoothed", "base": "soft-median-gdc"}, hardened]
    attack = {"name": "prbcd", "surrogate": "median"}
    new = describe_run(load_config({"datasets": "cora", "models": models, "attacks": [attack]}))
    old = new.model_dump()
    old["datasets"][0]["about"] = about_dataset("cora", {})
    old["attacks"][0]["about"] = about_attack(attack, attack | {"surrogate": {"name": "median"}})
    for model in old["models"]:
        model["about"] = about_model(model)
    papers = [each.about.papers for each in new.named]
    assert papers == [each.about.papers for each in new.model_validate(old).named]
    assert [*map(len, papers)] == [2, 3, 2, 2]
