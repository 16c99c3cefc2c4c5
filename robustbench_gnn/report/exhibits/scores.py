"""The tables of a comparison's scores."""

import math
from itertools import product

import pandas as pd

from robustbench_gnn.core.errors import listed, percent
from robustbench_gnn.report.analysis import doubts, notes
from robustbench_gnn.report.analysis.comparison import Comparison, Curve, Curves
from robustbench_gnn.report.analysis.floor import Floor
from robustbench_gnn.report.robustness import RAUC_BUDGET, rauc
from robustbench_gnn.report.table import MISSING, Number, Table, mean_of, means_of

TIES = "= marks a rank whose models no paired t-test separates, at 5% with Holm's correction."
BREAK_EVEN = (
    "Break-even is the budget up to which reading the graph pays: there the mean falls to the "
    "floor, on a line between two budgets. It is 0 if the clean score is no higher."
)

_Columns = dict[str, dict[str, Number]]  # by their name, and then by model


def ranking_table(comparison: Comparison) -> Table:
    """Models by their mean score, over the budgets above 0, under the strongest attack."""
    ranking, title = comparison.ranking, _title(comparison)
    summaries, said = _summaries(comparison) if comparison.is_attacked else ({}, [])
    if comparison.is_attacked:
        title += f" under the worst of {', '.join(comparison.single_attacks)}"
    if not ranking.has_splits:
        said.append("One split cannot tell whether the order would hold.")
    elif any(len(group) > 1 for group in ranking.groups):
        said += [TIES, *notes.power(comparison)]
    rows, ranks = [], ranking.ranks()
    for model in comparison.best_first:
        curve, summary = means_of(comparison.worst[model].runs), summaries.values()
        rows.append([ranks.get(model, MISSING), model, *curve, *(each[model] for each in summary)])
    header = ["Rank", "Model", *comparison.headings(), *summaries]
    said += [*notes.method(comparison), *notes.baseline_wins(comparison)]
    return Table(title, header, rows, said, doubts.warnings(comparison))


def _summaries(comparison: Comparison) -> tuple[_Columns, list[str]]:
    """The columns that sum up a model's curve, and the notes on them."""

    def means(worst: Curves) -> dict[str, Number]:
        return {model: mean_of(curve.attacked) for model, curve in worst.items()}

    floor, columns = Floor(comparison), {"Attacked mean": means(comparison.worst)}
    said = ["Each figure is the worst up to its budget. The rank is by their mean under attack."]
    if comparison.transferred_attacks and comparison.adaptive_attacks:
        columns["Transferred"] = means(comparison.worst_case(comparison.transferred_attacks))
        columns["Adaptive"] = means(comparison.worst_case(comparison.adaptive_attacks))
        said.append("Transferred and Adaptive are that mean under each kind of attack alone.")
    if floor.break_evens:
        columns |= break_even_column(floor)
        said.append(BREAK_EVEN)
    if comparison.targeting:
        return columns, said
    if (mlp := floor.mlp) is not None:
        columns["RAUC"] = {model: _rauc(curve, mlp) for model, curve in comparison.worst.items()}
        top = min(RAUC_BUDGET, comparison.budgets[-1])
        said.append(f"RAUC is the share of the MLP's error avoided, from 0 to {percent(top)}.")
    elif comparison.dataset.track == "node":
        said.append("Add the model mlp to get RAUC.")
    return columns, said


def break_even_column(floor: Floor) -> _Columns:
    """A model that stays above has infinity in a spreadsheet, so that it passes for no budget."""
    comparison, scale = floor.comparison, floor.comparison.budget_scale
    beyond = Number(math.inf).shown_as(f"over {scale * comparison.budgets[-1]:g}")
    cells = {m: beyond if at is None else Number(scale * at) for m, at in floor.break_evens.items()}
    heading = f"Break-even ({'flips' if comparison.counts_flips else '%'})"
    return {heading: dict.fromkeys(comparison.labels, Number()) | cells} if cells else {}


def _rauc(curve: Curve, mlp: pd.Series) -> Number:
    areas = [rauc(curve.runs[run], mlp[run]) for run in curve.runs if curve.is_complete]
    return mean_of(pd.Series(areas, dtype=float), scale=1, form=".2f")


def by_attack(comparison: Comparison, metric: str) -> Table:
    rows = [
        [attack, model, *means_of(curve.runs)]
        for attack in comparison.attacks
        for model, curve in comparison.under(attack, metric).items()
        if attack in comparison.attacks_on(model)
        if curve.has_scores or metric == comparison.ranked_by
    ]
    title = f"{_title(comparison, metric)} under each attack"
    return Table(title, ["Attack", "Model", *comparison.headings()], rows, notes.method(comparison))


def pairs(comparison: Comparison) -> Table | None:
    ranking, models = comparison.ranking, list(comparison.ranking.scores)
    if not ranking.has_splits or len(models) < 2:
        return None

    def lead(model: str, other: str) -> Number:
        mean, noise = ranking.lead(model, other)
        return Number() if model == other else Number(100 * mean, 100 * (noise or 0), "+.1f")

    return Table(
        f"{comparison.title}: the row's lead over the column in worst-case "
        f"{comparison.in_a_sentence()} (points)",
        ["Model", *models],
        [[model, *(lead(model, other) for other in models)] for model in models],
        [
            f"Mean and 95% interval of the paired differences over {comparison.runs}.",
            "Each interval stands alone. The ranks correct for the number of pairs, so they may "
            "tie two models whose interval does not hold 0.",
        ],
        doubts.of_transfer_alone(comparison),
    )


def beside_the_paper(comparison: Comparison) -> Table | None:
    """Set the published figures beside ours under the same kind of attack, and then our others."""
    if not (references := comparison.run.references):
        return None
    attacks = dict.fromkeys([*(each.attack for each in references), *comparison.attacks])
    rows, curves = [], {attack: comparison.under(attack, "accuracy") for attack in attacks}
    for model, attack in product((m.label for m in comparison.models if not m.baseline), attacks):
        ours = 100 * curves[attack][model].means
        rows.append([model, f"ours, {attack}", *map(Number, ours)])
        for reference in (r for r in references if r.attack == attack and model in r.figures):
            theirs = 100 * pd.Series(reference.figures[model]).reindex(ours.index)
            rows.append([model, "the paper", *(Number(value, form=".2f") for value in theirs)])
            rows.append([model, "gap", *(Number(gap, form="+.1f") for gap in ours - theirs)])
    credits = dict.fromkeys(
        f"For {listed(each.figures)} the paper is {each.source}, {each.taken_from}."
        for each in references
        if each.figures
    )
    credit = " ".join(credits) or "The paper's figures for these are not at hand."
    title = f"{_title(comparison, 'accuracy')} beside the paper's"
    said = [credit, f"Ours are means over {comparison.runs}.", comparison.tuning]
    header = ["Model", "Figures", *comparison.headings()]
    return Table(title, header, rows, said, sizes_as_rows=True)


def _title(comparison: Comparison, metric: str = "") -> str:
    return f"{comparison.title}: {comparison.measured(metric)} (%)"
