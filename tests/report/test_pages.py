"""The pages in a real browser, and the tables in a real LaTeX."""

import shutil
import subprocess

import pytest

from robustbench_gnn.records.run.files import write_records
from robustbench_gnn.report.build import build_report
from robustbench_gnn.report.leaderboard.lookup import PUBLISHED
from tests.report.browser import in_browser, needs_chromium
from tests.report.made_up import made_up_run

NAME = r"<b>&_%#{~^\$"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    write_records(folder, *made_up_run(NAME, {"gcn": NAME}))
    return build_report(folder).page


@needs_chromium
def test_a_click_sorts_by_the_column_and_a_name_stays_text(report):
    script = """
        const table = document.querySelector("table");
        const column = i => [...table.tBodies[0].rows].map(row => row.cells[i].textContent);
        const sort = i => (table.querySelectorAll("th button")[i].click(), column(1));
        return [column(1), sort(1), sort(1), sort(3), sort(3), document.querySelector("b")];
    """
    best_first, worst_first = ["mlp", NAME], [NAME, "mlp"]
    by_name, by_score = [worst_first, best_first], [best_first, worst_first]
    assert in_browser(report, script) == [best_first, *by_name, *by_score, None]


@needs_chromium
@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("page", ["report", "leaderboard"])
def test_a_page_is_self_contained_and_fits_the_window_or_says_so(report, page, width):
    script = """
        for (const part of document.querySelectorAll("details")) part.open = true;
        const root = document.documentElement, sources = document.querySelectorAll("[src], link");
        const table = document.querySelector(".first .scroll") ?? root;
        return {
            hint: getComputedStyle(table, "::before").content,
            overflow: root.scrollWidth - root.clientWidth,
            drawn: [...new Set([...document.images].map(image => image.naturalWidth > 0))],
            fetched: [...sources].filter(each => !(each.src || each.href).startsWith("data:")),
        };
    """
    found = in_browser(report if page == "report" else PUBLISHED / "index.html", script, width)
    says_to_scroll = "Scroll sideways" in found.pop("hint")
    assert page == "report" or says_to_scroll == (width == 360)
    assert found == {"overflow": 0, "drawn": [True], "fetched": []}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_tables_compile_and_fit_the_page(report, tmp_path):
    tables = [path.read_text() for path in report.parent.glob("tables/*.tex")]
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text("\n".join([start, *tables, r"\end{document}"]))
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    latex = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert len(tables) >= 3
    assert latex.returncode == 0, latex.stdout
    assert "Overfull" not in latex.stdout
