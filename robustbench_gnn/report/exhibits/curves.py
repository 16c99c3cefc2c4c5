"""The figures of a comparison's scores."""

import math
import textwrap

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from robustbench_gnn.core.errors import percent
from robustbench_gnn.report.analysis.comparison import Comparison, Curves
from robustbench_gnn.report.analysis.floor import Floor
from robustbench_gnn.report.drawing.canvas import (
    draw_band,
    line_legend,
    plot_grid,
    subplots,
    titled_figure,
)
from robustbench_gnn.report.drawing.palette import BLACK, Look, looks_in

_COLUMNS, _SIDE = 3, 1.6  # inches, which a phone shows at about their size
_OTHERS = "#d5d5d5"


def curves(comparison: Comparison, metric: str) -> Figure:
    """Draw a plot for each attack, with a line for each model."""
    plots = {}
    for attack in comparison.attacks:
        own = comparison.under(attack, metric)
        if metric == comparison.ranked_by or any(curve.has_scores for curve in own.values()):
            plots[f"{attack} (adaptive)" if attack in comparison.adaptive_attacks else attack] = own
    return _lines(comparison, plots or {"": {}}, metric)


def worst_curves(comparison: Comparison) -> Figure:
    attack = "attack" if comparison.adaptive_attacks else "transferred attack"
    return _lines(comparison, {f"The worst {attack} up to each budget": comparison.worst})


def _lines(comparison: Comparison, shown: dict[str, Curves], metric: str = "") -> Figure:
    styles, outline = looks_in(comparison), {"markeredgecolor": "white", "markeredgewidth": 0.6}
    figure, plots = plot_grid(
        comparison.title,
        list(shown),
        (comparison.budget_axis, comparison.axis_of(metric)),
        line_legend(styles),
        f"{comparison.spread} {comparison.tuning}",
        comparison.style,
    )
    for axes, own in zip(plots, shown.values(), strict=True):
        for model in (model for model in own if own[model].has_scores):
            draw_band(axes, own[model].runs, styles[model] | outline, comparison.budget_scale)
        mark_budgets(axes, comparison)
    return figure


def curves_of_each(comparison: Comparison) -> Figure:
    """Draw a small plot for each model. One plot of a whole leaderboard is too crowded to read."""
    floor, styles, scale = Floor(comparison), looks_in(comparison), comparison.budget_scale
    shown = floor.contenders or list(floor.means) or comparison.labels
    worst = {model: curve for model, curve in comparison.worst.items() if curve.has_scores}
    rows, columns = math.ceil(len(shown) / _COLUMNS), min(_COLUMNS, len(shown))
    dashed = f" Dashed: the floor, {floor.label}." if floor.label else ""
    grey = " Grey: the other models." if len(shown) > 1 else ""
    caption = f"{comparison.spread}{grey}{dashed}"
    size = 0.5 + _COLUMNS * _SIDE, 1.2 + rows * 1.3
    figure = titled_figure(size, comparison.title, caption, comparison.style)
    inner = figure.add_subfigure(figure.add_gridspec()[0])  # The caption is the figure's x label.
    inner.supxlabel(comparison.budget_axis, fontsize="medium")
    inner.supylabel(comparison.axis_of(), fontsize="medium")
    plots = subplots(inner, len(shown), rows, columns)
    plots[0].locator_params(axis="y", nbins=5, steps=[1, 2, 5, 10], min_n_ticks=3)
    lines = {m: (scale * c.means.index, 100 * c.means.to_numpy()) for m, c in worst.items()}
    for axes, model in zip(plots, shown, strict=True):
        for other, curve in worst.items():
            if other == model:
                draw_band(axes, curve.runs, styles[model] | {"markersize": 4, "zorder": 4}, scale)
            elif other == floor.label:
                axes.plot(*lines[other], "--", color=BLACK, linewidth=1, zorder=3)
            elif other in shown:
                axes.plot(*lines[other], color=_OTHERS, linewidth=0.7)
        axes.set_title(textwrap.fill(model, 18))
        mark_budgets(axes, comparison)
    return figure


def mark_budgets(axes: Axes, comparison: Comparison) -> None:
    ticks = comparison.budget_scale * np.array(comparison.budgets)
    axes.xaxis.set_major_formatter(_budget_tick)
    if (np.diff(ticks) > ticks[-1] / 10.5).all():  # Or their labels would run together.
        axes.set_xticks(ticks)


def _budget_tick(in_percent: float, _place: float) -> str:
    return percent(round(in_percent / 100, 14), digits=3).removesuffix("%")


def heat_map(comparison: Comparison) -> Figure:
    """Each model's mean score over the budgets under each attack, the best model on top."""
    attacked, models = comparison.by_attack.values(), comparison.best_first
    means = 100 * pd.DataFrame(
        [[own[model].attacked.mean() for own in attacked] for model in models],
        [textwrap.fill(model, 24) for model in models],
        [textwrap.fill(attack, 16) for attack in comparison.attacks],
        dtype=float,
    )
    width = max(5.0, 2.6 + 0.9 * len(comparison.attacks))
    lines = sum(1 + name.count("\n") for name in means.index)
    caption = "Means over the runs and the budgets above 0."
    figure = titled_figure((width, 1.7 + 0.3 * lines), comparison.title, caption, comparison.style)
    is_roomy = (comparison.style.width or width) > 1.4 + 0.35 * len(comparison.attacks)
    bar = {"label": comparison.axis_of()}
    axes = sns.heatmap(
        means,
        annot=is_roomy,
        fmt=".1f",
        cmap="viridis",
        linewidths=1,
        cbar_kws=bar,
        ax=figure.subplots(),
        xticklabels=False,  # seaborn would draw the names before their formulas are set.
        yticklabels=False,
    )
    slanted: Look = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(np.arange(len(means.columns)) + 0.5, means.columns, **slanted)
    axes.set_yticks(np.arange(len(means)) + 0.5, means.index)
    axes.grid(False)
    return figure
