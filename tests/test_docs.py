import inspect
import re
import shlex
import tomllib
from pathlib import Path

import pandas as pd
import pytest
import typer

from benchmarks.speed.page import page as speed_page
from robustbench_gnn.cli import app
from robustbench_gnn.config.resolve import load_config
from robustbench_gnn.harness.planner.plan import make_plan
from robustbench_gnn.report.drawing.canvas import require_drawable
from robustbench_gnn.report.style import read_style
from tests.references import every_paper

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(language):
    return [
        pytest.param(code, id=f"{page.name}-{place}")
        for page in PAGES
        for place, code in enumerate(
            re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.S)
        )
    ]


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("code", examples("python"))
def test_python_examples_print_sound_values_with_the_shapes_that_they_state(code):
    def check_printed(*values):
        line = code.splitlines()[inspect.currentframe().f_back.f_lineno - 1]
        if stated := re.findall(r"\((\d+), (\d+)\)", line.partition("  # ")[2]):
            shapes = [tuple(getattr(value, "shape", value)) for value in values]
            assert shapes == [(int(rows), int(columns)) for rows, columns in stated]
        if re.search(r"check_(model|attack)\(", line):
            assert values == ([],)
        for value in values:
            assert value is not False
            assert str(value)
            if isinstance(value, pd.Series):
                assert len(value)
                assert value.notna().all()

    exec(code, {"print": check_printed})


def command_lines():
    """Those in blocks, and those in a sentence."""
    pattern = r"^robustbench-gnn ((?:.*\\\n)*.*)|`robustbench-gnn ([^`]+)`"
    return [
        (in_block or in_sentence).replace("\\\n", " ")
        for page in PAGES
        for in_block, in_sentence in re.findall(pattern, page.read_text(), re.M)
    ]


@pytest.mark.parametrize("line", command_lines())
def test_command_lines_parse(line):
    command, words = typer.main.get_command(app), shlex.split(line, comments=True)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("robustbench-gnn", words)


@pytest.mark.parametrize("text", examples("toml"))
def test_config_examples_give_a_plan_and_styles_can_be_drawn(text):
    if "datasets" in tomllib.loads(text):
        assert make_plan(load_config(tomllib.loads(text))).cells
    else:
        Path("style.toml").write_text(text)
        require_drawable(read_style(Path("style.toml")))


def test_the_bibliography_lists_every_reference():
    entries = "".join(every_paper().values())
    titles = re.findall(r"^  title += \{(.*)\},$", entries, re.M)
    listed = re.findall(r"\*(.*?)\*", (ROOT / "docs/bibliography.md").read_text())
    assert listed == [re.sub(r"[{}]", "", title) for title in titles]


def test_the_page_of_speeds_is_that_of_the_measurements():
    assert (ROOT / "docs/speed.md").read_text() == speed_page()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.M)
            anchors = [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
            assert anchor in anchors + re.findall('<a id="(.*?)"', path.read_text())
