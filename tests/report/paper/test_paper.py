"""What goes into a paper: the style, the main table, the tests, the methods and the references."""

import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import robustbench_gnn
from robustbench_gnn import InputError
from robustbench_gnn.records.run.files import write_records
from robustbench_gnn.records.run.schema import Model
from robustbench_gnn.report.analysis.comparison import make_comparisons
from robustbench_gnn.report.analysis.ranking import holm
from robustbench_gnn.report.build import build_report
from robustbench_gnn.report.drawing import gallery
from robustbench_gnn.report.drawing.palette import looks
from robustbench_gnn.report.paper.main_table import main_table, versus_table
from robustbench_gnn.report.style import Style, read_style
from tests.references import every_paper
from tests.report.made_up import made_up_run, run_of

STYLE = r"""
width = "8.4 cm"
font = "Serif"
math = true
order = ["gcn"]
[names]
GCN = "Ours & 100% _#"
hidden = '$d_{\mathrm{h}}$'
toy = "Toy λ"
[colors]
mlp = "#123456"
"""
ARTICLE = r"""
\documentclass[twocolumn]{article}\usepackage{booktabs,graphicx,amssymb,amsmath}\begin{document}
\input{methods} Table~\ref{tab:main}.
%s
\bibliographystyle{plain}\bibliography{references}\end{document}
"""
NOISE = np.array([-0.012, 0.004, 0.011, -0.006, 0.003])
# The best leads b by 1.2 points (p = 0.04), c by 0.1 and d by 10.
SCORES = {"a": 0.8 + 0 * NOISE, "b": 0.788 + NOISE, "c": 0.799 - NOISE, "d": 0.7 + NOISE[::-1]}


@pytest.fixture(scope="module")
def comparison():
    def score(model, attack, budget, split):
        return {"accuracy": SCORES[model][split] if budget else 0.9}

    return make_comparisons(*run_of(score, list(SCORES), {"dice": {}}, splits=5))[0]


@pytest.fixture(scope="module")
def styled(tmp_path_factory):
    folder = tmp_path_factory.mktemp("paper")
    trained = {"name": "gprgnn", "epochs": 2, "adversarial": {"attack": "dice", "budget": 0.1}}
    config = {
        "datasets": [{"name": "toy", "generator": {"nodes": 80}}],
        "models": [
            {"name": "mlp", "epochs": 2},
            {"name": "gcn", "epochs": 2, "sweep": {"hidden": [8, 4]}},
            trained,
        ],
        "attacks": ["random"],
        "budgets": [0.1],
        "splits": 2,
        "seeds": 1,
        "tuning": {"trials": 1, "on": "clean"},
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("robustbench_gnn.harness.run.build_report", lambda folder: None)
        robustbench_gnn.run(config, folder, progress=False)
    (folder / "style.toml").write_text(STYLE)
    build_report(folder, read_style(folder / "style.toml"), "MLP")
    return folder


def test_holms_correction_steps_down_and_never_falls():
    found = holm({"a": 0.01, "b": 0.04, "c": 0.03, "d": 0.005, "e": 0.9})
    assert found == pytest.approx({"d": 0.025, "a": 0.04, "c": 0.09, "b": 0.09, "e": 0.9})


def test_a_lead_that_only_an_uncorrected_test_finds_is_a_tie(comparison):
    assert stats.ttest_rel(SCORES["a"], SCORES["b"]).pvalue < 0.05
    assert comparison.ranking.ranks() == {"a": "1=", "c": "1=", "b": "1=", "d": "4"}


def test_the_main_table_has_the_best_in_bold_and_marks_its_ties(comparison):
    table = main_table([comparison])
    marks = {row[0]: (row[2].is_best, row[2].endswith("†")) for row in table.rows}
    assert marks == {
        "a": (True, False),
        "b": (False, True),
        "c": (False, True),
        "d": (False, False),
    }
    latex = table.files("tables/main")["tables/main.tex"].decode()
    assert r"\textbf{\boldmath 80.0 $\pm$ 0.0}" in latex
    assert r"\label{tab:main}" in latex
    assert all(part in latex for part in (r"at 10\% of edges, under dice", "5 splits", "Not tuned"))


def test_versus_gives_scipys_paired_tests_corrected_for_its_comparisons(comparison):
    rows = {row[1]: row for row in versus_table([comparison], "a").rows}
    p = {other: stats.ttest_rel(SCORES["a"], SCORES[other]).pvalue for other in "bcd"}
    assert {other: row[3].value for other, row in rows.items()} == pytest.approx(p)
    assert [rows[other][4].value for other in "db"] == pytest.approx([3 * p["d"], 2 * p["b"]])
    assert [rows[other][5] for other in "bcd"] == ["tied", "tied", "better"]


@pytest.mark.parametrize(("splits", "message"), [(2, 'Did you mean "gcn"'), (1, "only one")])
def test_versus_needs_a_model_of_the_run_and_several_splits(splits, message, tmp_path):
    write_records(tmp_path, *made_up_run(splits=splits))
    with pytest.raises(InputError, match=message):
        build_report(tmp_path, versus="gnc" if splits > 1 else "gcn")


def test_a_style_names_orders_and_colours_and_leaves_the_files_names(styled):
    names = pd.read_csv(styled / "tables/main.csv")["Model"].tolist()
    ours = [rf"Ours & 100% _# ($d_{{\mathrm{{h}}}}$={width})" for width in (8, 4)]
    assert names == [*ours, "mlp", "gprgnn-adversarial"]
    assert r"Ours \& 100\% \_\# ($d_{\mathrm{h}}$=8)" in (styled / "tables/main.tex").read_text()
    drawn = (styled / "figures/toy-poisoning-accuracy.svg").read_text()
    assert "#123456" in drawn
    assert ", poisoning" not in drawn
    assert "Ours &amp; 100% _#" in (styled / "report.html").read_text()
    assert (styled / "figures/toy-poisoning-sensitivity-gcn-hidden.pdf").exists()


def test_every_pdf_is_as_wide_as_the_column_and_embeds_fonts_of_no_type_3(styled):
    for path in (styled / "figures").glob("*.pdf"):
        content = path.read_bytes()
        width = float(re.search(rb"/MediaBox \[ 0 0 ([\d.]+)", content)[1])
        assert width == pytest.approx(8.4 / 2.54 * 72)
        assert b"/Type3" not in content
        assert b"/FontFile2" in content
        assert b"STIXGeneral" in content


def test_the_methods_state_the_run_and_the_references_are_just_its_own(styled):
    text = " ".join((styled / "methods.tex").read_text().split())
    for fact in (
        "80 nodes",
        "= 8, 4 in turn",
        r"At 10\% of edges",
        "2 splits",
        "1 trial",
        "epochs 2",
        "fewer than 50 nodes validate",
    ):
        assert fact in text
    assert "dropout 0.5" not in text  # It was tuned.
    assert re.findall(r"@\w+\{([a-z]+)", (styled / "references.bib").read_text()) == [
        *("akiba", "chien", "gosch", "karrer", "kipf", "waniek")
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_all_of_it_compiles_in_a_two_column_article(styled, tmp_path):
    folder = shutil.copytree(styled, tmp_path / "paper")
    parts = [rf"\input{{tables/{path.stem}}}\clearpage" for path in folder.glob("tables/*.tex")]
    parts += [
        rf"\noindent\includegraphics[width=\linewidth]{{figures/{path.name}}}\par"
        for path in folder.glob("figures/*.pdf")
    ]
    (folder / "all.bib").write_text("\n".join(every_paper().values()))
    (folder / "paper.tex").write_text(ARTICLE % "\n".join(parts))
    (folder / "every.tex").write_text((ARTICLE % r"\nocite{*}").replace("{references}", "{all}"))
    for name in "paper", "every":
        latex = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
        for command in latex, ["bibtex", name], latex, latex:
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-2000:]
            assert "Warning--" not in done.stdout
    assert "undefined" not in (folder / "paper.log").read_text(errors="replace")


def test_a_model_keeps_its_look_whatever_else_is_in_the_run():
    def look(*labels):
        models = [Model(label=label, track="node", baseline=False) for label in labels]
        return [looks(models, Style())["mine"][key] for key in ("color", "marker")]

    assert look("mine") == look("theirs", "gcn", "another", "mine")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("widht = 3", 'Did you mean "width"'),
        ('width = "3 furlongs"', 'Write it as "3.3in"'),
        ("width = 240", "Give its unit"),
        ("font_size = 0", "font_size is 0"),
        ('font = "Nonesuch"', 'unknown font "Nonesuch"'),
        ('[colours]\ngcn = "bleu"', "the colour of gcn"),
        ('[names]\ngcn = "mlp"', 'two things "mlp"'),
        ('[names]\ngcn = "$\\beta$"', "single quotes"),
        ("[names]\nmath = true", 'move "math" above'),
        ("math = true\n[names]\ngcn = '$\\nonesuch$'", "cannot draw the formula"),
    ],
)
def test_a_faulty_style_is_refused_with_its_cause(text, message, tmp_path):
    write_records(tmp_path, *made_up_run())
    (tmp_path / "style.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        build_report(tmp_path, read_style(tmp_path / "style.toml"))


def test_a_dollar_is_text_unless_the_style_asks_for_mathematics(tmp_path):
    (tmp_path / "style.toml").write_text("[names]\ngcn = '$a$'")
    style = read_style(tmp_path / "style.toml")
    assert (style.name("gcn"), style.formulas) == ("$a$", {})


def test_only_what_changed_is_drawn_again_and_a_users_own_methods_stay(tmp_path, monkeypatch):
    drawn = []

    def render(draw, style):
        drawn.append(draw.args[0].dataset.label)
        return {"svg": b"<svg/>"}

    def redrawn(style=Style()):
        drawn.clear()
        write_records(tmp_path, results, manifest)
        build_report(tmp_path, style)
        return drawn

    monkeypatch.setattr(gallery, "render", render)
    (first, manifest), (second, other) = made_up_run("one"), made_up_run("two")
    results, manifest.datasets = pd.concat([first, second]), manifest.datasets + other.datasets
    (tmp_path / "methods.tex").write_text("mine")
    assert redrawn() == ["one"] * 4 + ["two"] * 4
    assert redrawn() == []
    results.loc[results["dataset"] == "two", "value"] -= 0.01
    assert redrawn() == ["two"] * 4
    (tmp_path / "figures/one-poisoning-worst.svg").write_text("damaged")
    assert redrawn() == ["one"]
    assert len(redrawn(Style(width=3))) == 8
    assert (tmp_path / "methods.tex").read_text() == "mine"
