"""The median-aggregation network."""

from typing import ClassVar, Literal

from pydantic import PositiveInt
from torch import Tensor

from robustbench_gnn.kernels.layers.edges import ends, with_self_loops
from robustbench_gnn.kernels.layers.median import median
from robustbench_gnn.kernels.layers.project import project
from robustbench_gnn.kernels.local_form import LocalForm
from robustbench_gnn.models.layer import Layer, Trace
from robustbench_gnn.models.network import Depth, DropoutRate, Network, two_layer_form, widths
from robustbench_gnn.models.trimmed_mean import TrimmedMeanGNN, stand_in

Even = Literal["lower", "mean"]

_STAND_IN_TRIM = 0.49  # At 0.5 the middle of an odd count would have no gradient.


class MedianLayer(Layer):
    """The coordinate-wise median of X W over each node and its neighbours, plus b.

    Of an even count, `even="lower"` takes the lower middle value, as published implementations
    do, and `"mean"` averages the two, as the paper does. Edge weights give a weighted median.
    That has no gradient to them, so weights that require one get a soft median instead.

    Args:
        in_channels: The width of the input.
        out_channels: The width of the output.
        even: "lower" or "mean".
    """

    def __init__(self, in_channels: int, out_channels: int, even: Even = "lower") -> None:
        super().__init__(in_channels, out_channels)
        if even not in ("lower", "mean"):
            raise ValueError(f'even must be "lower" or "mean", not {even!r}.')
        self.even = even

    def trace(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Trace:
        h = project(x, self.weight)
        edges, weight = with_self_loops(h, edge_index, edge_weight)
        source, target = ends(edges)
        if weight.requires_grad:
            return Trace(stand_in(h, edges, weight, _STAND_IN_TRIM) + self.bias, edges)
        lower, picks = median(h, source, target, weight)
        if self.even == "lower":
            return Trace(lower + self.bias, edges, picks=picks)
        upper, upper_picks = median(h, source, target, weight, upper=True)
        return Trace((lower + upper) / 2 + self.bias, edges, picks=picks, upper_picks=upper_picks)


class MedianGNN(Network):
    """Median aggregation, which a minority of neighbours cannot drag far (Chen et al., 2021).

    Args:
        even: Of an even count of values, "lower" takes the lower middle one and "mean" averages the
            two.
    """

    citation = TrimmedMeanGNN.citation
    paper_url = "https://arxiv.org/abs/2108.06280"
    look = "#009E73", "^"
    traces_attention = True

    is_plain_stack = True
    aggregation: ClassVar[str] = "mean"

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        even: Even = "lower",
    ) -> None:
        sizes = widths(in_channels, hidden, out_channels, layers)
        super().__init__([MedianLayer(*size, even=even) for size in sizes], dropout)

    def local_form(self, x: Tensor) -> LocalForm | None:
        if not isinstance(first := self.layers[0], MedianLayer):
            return None
        if first.even == "lower":
            return two_layer_form(self, x, "lower-median")
        return two_layer_form(self, x, "trimmed-mean", trim=0.5)
