"""The sentence and the chart with which a leaderboard opens."""

import textwrap

from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from robustbench_gnn.core.errors import listed, rounded_percent
from robustbench_gnn.report.analysis.floor import Floor
from robustbench_gnn.report.drawing.canvas import draw_band, line_legend, subplots, titled_figure
from robustbench_gnn.report.drawing.palette import BLACK, GREY, Look, looks_in
from robustbench_gnn.report.exhibits.curves import mark_budgets

_LEADERS = 3
_UNDEFENDED = "gcn"  # Papers measure a defence against it, so readers look for it.
_SIZE = 4.7, 4.5  # inches, at which a phone can still show the text
_FLOOR: Look = {"color": BLACK, "linestyle": "--", "linewidth": 1.4, "zorder": 3}
_OTHER: Look = {"color": GREY, "alpha": 0.4, "linewidth": 0.7, "zorder": 1}


def headline(floor: Floor) -> str:
    """Say up to which budget any model is worth more than one that ignores the graph."""
    comparison, points = floor.comparison, floor.break_evens
    if not points or floor.is_guess:
        return f"{comparison.title}: {floor.sentence()}"
    where = f"On {comparison.dataset.label}, under the {comparison.setting} threat,"
    if above := [model for model in points if points[model] is None]:
        top = comparison.budgets[-1]
        at_most = f"that ignores the graph at the largest budget, {comparison.name_of(top)}"
        if sure := comparison.ranking_at(top).surely_above(floor.label, points):
            return f"{where} {listed(sure)} still beat{'s' * (len(sure) == 1)} a model {at_most}."
        return f"{where} no model surely beats one {at_most}, though {above[0]} has a higher mean."
    # No test is behind a break-even, so the sentence does not name the model with the largest.
    if not (last := max(point or 0 for point in points.values())):
        return f"{where} no model beats one that ignores the graph, even without an attack."
    amount = f"{last:.1f} flips" if comparison.counts_flips else rounded_percent(last)
    return (
        f"{where} no model stays ahead of one that ignores the graph once the budget passes "
        f"about {amount}."
    )


def leaders_chart(floor: Floor) -> Figure:
    """Draw the best models and the undefended one in colour, and the others in grey."""
    comparison, looks = floor.comparison, looks_in(floor.comparison)
    models = floor.contenders or [model for model in floor.means if model != floor.label]
    named = [m for place, m in enumerate(models) if place < _LEADERS or m == _UNDEFENDED]
    caption = f"Each point is under the strongest attack on that model. {comparison.spread}"
    figure = titled_figure(_SIZE, comparison.title, caption, comparison.style)
    inner = figure.add_subfigure(figure.add_gridspec()[0])  # The caption is the figure's x label.
    (axes,) = subplots(inner, 1, 1, 1)
    axes.set(xlabel=comparison.budget_axis, ylabel=comparison.axis_of())
    legend, scale = line_legend({model: looks[model] for model in named}), comparison.budget_scale
    for model in [*models, *filter(None, [floor.label])]:
        curve = comparison.worst[model]
        if model in named:
            draw_band(axes, curve.runs, looks[model], scale)
        else:
            look = _FLOOR if model == floor.label else _OTHER
            axes.plot(scale * curve.means.index, 100 * curve.means.to_numpy(), **look)
    if floor.label:
        legend[f"The floor: {floor.label}"] = Line2D([], [], **_FLOOR)
    if others := len(models) - len(named):
        legend[f"{others} more"] = Line2D([], [], **_OTHER)
    names = [textwrap.fill(name, 30) for name in legend]
    inner.legend(legend.values(), names, loc="outside upper center", ncols=2, frameon=False)
    mark_budgets(axes, comparison)
    return figure
