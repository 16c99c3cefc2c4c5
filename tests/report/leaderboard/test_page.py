"""The leaderboard's page: its figures, its links, and its choice of a ranking."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from robustbench_gnn.records.entries.entry import read_entry
from robustbench_gnn.report.leaderboard.attacks import attacks_table
from robustbench_gnn.report.leaderboard.board import make_boards
from robustbench_gnn.report.leaderboard.folder import build_pages
from robustbench_gnn.report.leaderboard.links import Links
from robustbench_gnn.report.leaderboard.lookup import PUBLISHED, find_entry
from robustbench_gnn.report.leaderboard.reevaluated import reevaluated_table
from tests.report.browser import in_browser, needs_chromium

PAGE = PUBLISHED / "index.html"
SHOWN = """
    const shown = [...document.querySelectorAll(".ranking")].filter(each => each.offsetHeight);
"""


def published(name):
    return read_entry(find_entry(name, PUBLISHED))


def worst_by_split(entry, metric="accuracy", attacks=None):
    """The plain definition, with a row for each budget."""
    rows = entry.results().query("metric == @metric")
    rows = rows[rows["attack"].isin(attacks)] if attacks else rows
    return 100 * rows.pivot_table("value", "budget", "split", "min").cummin()


def test_a_row_has_the_entrys_clean_standard_and_certified_scores_and_its_cost():
    entries = [published(f"cora/inductive/{m}") for m in ("bounded-vote", "features-distilled")]
    table = make_boards(entries)[0].table
    rows = {row[1]: dict(zip(table.header, row, strict=True)) for row in table.rows}
    vote, worst = rows["bounded-vote"], worst_by_split(entries[0])
    assert vote["Clean"].value == pytest.approx(worst.iloc[0].mean())
    assert vote["Standard"].value == pytest.approx(worst.iloc[1:].mean(axis=None))
    proven = worst_by_split(entries[0], "certified_accuracy").iloc[1:].mean(axis=None)
    assert vote["Certified"].value == pytest.approx(proven)
    assert vote["Training (s)"].value == entries[0].training_seconds
    floor = rows["features-distilled"]
    assert (floor["Certified"], floor["Break-even (%)"]) == ("–", "the floor")
    assert table.rows[table.floor_row][1] == "features-distilled"


def test_an_attacks_harm_is_its_mean_over_the_models_that_it_can_reach():
    entries = [published(f"cora/poisoning/{model}") for model in ("gcn", "gat", "features-only")]
    table = attacks_table(make_boards(entries))

    def harm(entry, attack):
        rows = entry.results().query("metric == 'accuracy' and attack == @attack")
        curve = 100 * rows.groupby("budget")["value"].mean()
        return curve.iloc[0] - curve.iloc[1:].mean()

    attacks = [attack.label for attack in entries[0].attacks if not attack.members]
    harms = pd.DataFrame([[harm(entry, each) for each in attacks] for entry in entries[:2]])
    harms = harms.set_axis(attacks, axis=1)
    wanted = harms.mean().sort_values(ascending=False)
    assert [row[1] for row in table.rows] == list(wanted.index)
    assert [row[2].value for row in table.rows] == pytest.approx(list(wanted))
    wins = harms.idxmax(axis=1).value_counts()
    assert [row[3] for row in table.rows] == [f"{wins.get(a, 0)} of 2" for a in wanted.index]


def test_a_model_that_skips_an_attack_does_not_take_it_out_of_the_attacks_ranking():
    entries = [published(f"cora/poisoning/{model}") for model in ("gcn", "bounded-vote")]
    assert [skip.attack for skip in entries[1].skips] == ["unrolled"]
    rows = attacks_table(make_boards(entries)).rows
    assert len(rows) == 5
    assert [row[1:4:2] for row in rows[:2]] == [["unrolled", "1 of 1"], ["meta-pgd", "1 of 2"]]


def test_a_published_figure_stands_beside_ours_and_beside_the_gap_of_our_copy():
    table = reevaluated_table(Links(PUBLISHED))
    rows = {(row[0], row[-1][:3], row[1]): row[2:6] for row in table.rows}
    assert {row[7] for row in table.rows if row[-1].startswith("Akh")} == {"cora_ml"}
    assert rows["gcn", "Hou", "10%"] == ["69.6", "52.4 ± 1.1", "-17.2", "-6.3"]
    # Published are 41.0 under EvA and 70.0 under PR-BCD, under which ours has 38.4.
    assert rows["svd", "Akh", "10%"] == ["41.0", "21.4", "-19.6", "-31.6"]


def test_every_link_leads_to_a_file_an_anchor_or_a_paper():
    text = PAGE.read_text()
    for address in set(re.findall(r'<a href="(?!https://)(.*?)"', text)):
        is_anchor = address.startswith("#")
        assert f'id="{address[1:]}"' in text if is_anchor else (PUBLISHED / address).is_file()
    assert re.search(r'href="entries/[^"]+/bad_teacher\.py">code', text)
    links = Links(PUBLISHED).of_entry(
        published("cora/poisoning/gcn"), find_entry("cora/poisoning/gcn", PUBLISHED)
    )
    assert links == {
        "paper": "https://arxiv.org/abs/1609.02907",
        "code": "../../robustbench_gnn/models/gcn.py",
        "entry": "entries/standard-3/cora-poisoning-gcn.json",
    }


def test_a_board_elsewhere_links_only_to_what_it_has_and_to_no_script(tmp_path):
    (tmp_path / "entries").mkdir()
    path = Path(shutil.copy(find_entry("cora/poisoning/gcn", PUBLISHED), tmp_path / "entries"))
    entry = json.loads(path.read_text())
    entry["model"]["about"]["paper_url"] = "javascript:alert(1)"
    path.write_text(json.dumps(entry))
    build_pages(tmp_path)
    addresses = re.findall(r'<a href="(?!#)(.*?)"', (tmp_path / "index.html").read_text())
    assert addresses == [f"entries/{path.name}"]


@needs_chromium
@pytest.mark.parametrize(("width", "height"), [(360, 740), (1280, 720)])
def test_the_first_screen_has_the_sentence_and_the_chart_without_scripts(width, height):
    script = """
        const box = name => document.querySelector(name).getBoundingClientRect();
        return [".headline", "header img"].map(name => [box(name).right, box(name).bottom]);
    """
    for right, bottom in in_browser(PAGE, script, width, height, scripts=False):
        assert 0 < right <= width
        assert 0 < bottom <= height


@needs_chromium
def test_links_choose_the_one_ranking_that_is_shown_without_scripts():
    script = f"""{SHOWN}
        const links = [...shown[0].querySelectorAll(".choices a")];
        return [shown.map(each => each.id), Object.fromEntries(links.map(a => [a.text, a.hash]))];
    """
    shown, choices = in_browser(PAGE, script, scripts=False)
    assert shown == ["standard-3-cora-poisoning"]
    shown, choices = in_browser(PAGE, script, scripts=False, anchor=choices["inductive"][1:])
    assert shown == ["standard-3-cora-inductive"]
    assert choices["cora"] == "#standard-3-cora-inductive"  # A dataset's link keeps the threat.


@needs_chromium
def test_a_click_sorts_a_ranking_and_leaves_the_rows_without_a_figure_last():
    script = f"""{SHOWN}
        const table = shown[0].querySelector("table");
        const buttons = table.querySelectorAll("th button");
        const place = [...buttons].findIndex(each => each.textContent.startsWith("Break-even"));
        buttons[place].click();
        return [...table.tBodies[0].rows].map(row => row.cells[place].dataset.value ?? "nan");
    """
    values = pd.Series(map(float, in_browser(PAGE, script)))
    assert values.nunique() > 2
    assert values.equals(values.sort_values(ascending=False, ignore_index=True))
