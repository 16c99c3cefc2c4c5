"""A ranking's curves, with a small plot for each model: one plot of all is too crowded to read."""

import math
import textwrap

from matplotlib.figure import Figure

from robustbench_gnn.report.canvas import titled_figure
from robustbench_gnn.report.figures import BAND_OPACITY, budget_scale, mark_budgets
from robustbench_gnn.report.leaderboard.floor import AgainstTheFloor
from robustbench_gnn.report.palette import BLACK, looks_in
from robustbench_gnn.report.panel import Panel

_COLUMNS, _SIDE = 3, 1.6  # inches, which a phone shows at about their size
_OTHERS = "#d5d5d5"


def curves_of_each(panel: Panel) -> Figure:
    ranking, styles = AgainstTheFloor(panel), looks_in(panel)
    shown = ranking.contenders or list(ranking.means) or panel.labels
    points = 100 * panel.worst.groupby(["model", "budget"])["value"].agg(["mean", "std"])
    curves = {m: points.loc[m] for m in panel.labels if m in points.index}
    columns = min(_COLUMNS, len(shown))
    rows, metric = math.ceil(len(shown) / columns), panel.metrics[panel.ranked_by]
    floor = f" Dashed: the floor, {ranking.floor}." if ranking.floor else ""
    caption = f"{panel.spread} Grey: the other models.{floor}"
    figure = titled_figure(
        (0.5 + _COLUMNS * _SIDE, 1.2 + rows * 1.3), panel.title, caption, panel.style
    )
    plots = figure.add_subfigure(figure.add_gridspec()[0])  # The caption is the figure's x label.
    plots.supxlabel(panel.budget_axis, fontsize="medium")
    plots.supylabel(f"{metric} (%)", fontsize="medium")
    grid = plots.subplots(rows, columns, sharey=True, squeeze=False)
    grid[0, 0].locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10], min_n_ticks=3)
    for spare in grid.flat[len(shown) :]:
        spare.remove()
    for axes, model in zip(grid.flat, shown, strict=False):
        for other, curve in curves.items():
            x, (mean, spread) = budget_scale(panel) * curve.index, curve.to_numpy().T
            if other == model:
                axes.plot(x, mean, **styles[model] | {"markersize": 4, "zorder": 4})
                band = {"color": styles[model]["color"], "alpha": BAND_OPACITY, "linewidth": 0}
                axes.fill_between(x, mean - spread, mean + spread, **band)
            elif other == ranking.floor:
                axes.plot(x, mean, "--", color=BLACK, linewidth=1, zorder=3)
            elif other in shown:
                axes.plot(x, mean, color=_OTHERS, linewidth=0.7)
        axes.set_title(textwrap.fill(model, 18))
        axes.spines[["top", "right"]].set_visible(False)
        mark_budgets(axes, panel)
    return figure
