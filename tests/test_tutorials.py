"""Each tutorial is followed, and must give the words and the figures that it shows.

Another processor rounds differently, and a training or an attack then takes another path. So a
score may be `POINTS` away. Ranks and times are not compared.
"""

import re
from pathlib import Path

import pytest

from scripts.tutorials import BLOCK, FIGURE, FOLDER, followed

pytestmark = pytest.mark.slow

POINTS = 5  # Another instruction set alone moves the poisoned scores of one split by over 2.
OF_FEW_ACCOUNTS = {"auditing": 12}  # which is two of its 18
NUMBER = re.compile(r"(?<![\w=.-])-?\d[\d,]*(?:\.\d+)?(?![\w-])")
UNCOMPARED = "Rank", "Time (s)"


def lines_of(output):
    """Yield each line, without the columns of a table that are not compared."""
    lines = output.splitlines()
    rule = next((place for place, line in enumerate(lines) if line.startswith("--")), len(lines))
    yield from lines[:rule]
    if rows := lines[rule + 1 :]:
        spans = [found.span() for found in re.finditer("-+", lines[rule])]
        kept = [(a, b) for a, b in spans if lines[rule - 1][a:b].strip() not in UNCOMPARED]
        yield from (" ".join(row[a:b] for a, b in kept) for row in rows)


def figures_shown(text):
    """Each output's figures, by the words of their line. Tied rows may come in any order."""
    outputs = [content for language, _, content in BLOCK.findall(text) if language == "text"]
    return {
        (place, *NUMBER.sub("#", line).split()): [
            float(number.replace(",", "")) for number in NUMBER.findall(line)
        ]
        for place, output in enumerate(outputs)
        for line in lines_of(output)
    }


def test_figures_are_read_by_their_row_without_ranks_and_times():
    table = "Rank  Attack      Harm  Time (s)\n----  ------  --------  --------\n"
    table += "1=    a(k=4)  10.8 ± 2      0.04\n"
    found = figures_shown(f"```text\n{table}```")
    assert found[0, "a(k=4)", "#", "±", "#"] == [10.8, 2]


@pytest.mark.parametrize("page", sorted(FOLDER.glob("*.md")), ids=lambda page: page.stem)
@pytest.mark.usefixtures("with_floor")
def test_a_tutorial_gives_the_output_and_the_figures_that_it_shows(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = page.read_text()
    shown, found = figures_shown(text), figures_shown(followed(text))
    assert any(shown.values())
    assert found.keys() == shown.keys()
    for line, figures in shown.items():
        tolerance = OF_FEW_ACCOUNTS.get(page.stem, POINTS)
        assert found[line] == pytest.approx(figures, abs=tolerance), line
    pictures = FIGURE.findall(text)
    assert pictures
    assert all((FOLDER / name).exists() and Path(made).exists() for name, made in pictures)
