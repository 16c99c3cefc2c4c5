"""A colour and a marker for each model, which it declares or its label decides."""

from collections import Counter
from collections.abc import Collection

from robustbench_gnn.core.seeds import seed_for
from robustbench_gnn.records.history.versions import Json
from robustbench_gnn.records.run.schema import Model
from robustbench_gnn.report.analysis.comparison import Comparison
from robustbench_gnn.report.style import Style

Look = Json

# Okabe and Ito's colours, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PINK, SKY, GREY, BLACK = "#CC79A7", "#56B4E9", "#555555", "#000000"
# These are Paul Tol's.
_SPARE_COLOURS = (
    *("#CC6677", "#117733", "#EE3377", "#004488", "#663333", "#225555"),
    *("#6699CC", "#CC3311", "#666633", "#33BBEE", "#994455", "#EE7733"),
)
_SPARE_MARKERS = "osD^vPX<>*"
_DASHES = "-", ":", "-.", (0, (4, 1, 1, 1, 1, 1))


def looks_in(comparison: Comparison) -> dict[str, Look]:
    return looks(comparison.models, comparison.style, dashed=comparison.baselines)


def looks(models: list[Model], style: Style, dashed: Collection[str] = ()) -> dict[str, Look]:
    """Models of your own that share a colour, by chance or by the style, differ in their dashes."""
    found, drawn = {}, Counter[str]()
    for model in models:
        label = style.label(model.label)
        colour, marker = model.about.look or (
            _SPARE_COLOURS[seed_for(0, f"colour of {label}") % len(_SPARE_COLOURS)],
            _SPARE_MARKERS[seed_for(0, f"marker of {label}") % len(_SPARE_MARKERS)],
        )
        colour = style.colours.get(label) or style.colours.get(style.label(model.sweep)) or colour
        scale, is_dashed = 0.7 if style.width else 1, model.label in dashed
        found[model.label] = {
            "color": colour,
            "marker": marker,
            "markersize": scale * (5 if is_dashed else 6),
            "linewidth": scale * 1.6,
            "linestyle": "--" if is_dashed else _DASHES[drawn[colour] % len(_DASHES)],
            "zorder": 3 if is_dashed else 2,  # A solid line shows between the dashes above it.
        }
        drawn[colour] += model.about.look is None
    return found
