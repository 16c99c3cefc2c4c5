"""How a link predictor is called on a window, and how its output is read."""

import inspect
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import torch
from torch import Tensor, nn

from robustbench_gnn.core.errors import InputError
from robustbench_gnn.models import is_native
from robustbench_gnn.training.devices import without_cudnn
from robustbench_gnn.victims.calling.call import UserCall, as_data
from robustbench_gnn.victims.temporal.pairs import Prediction

DENSE_UP_TO = 300  # nodes. On so few the built-in models are as quick with matrices.
CONTRACT = (
    "A link predictor is built as Class(num_nodes, window, directed, **settings). It is called as "
    "model(x, edge_index), where x[t] and edge_index[t] are those of snapshot t, or as "
    "model(window) with adjacency matrices. It returns (nodes, nodes) probabilities, or what its "
    "decode(z, pairs) needs."
)


@dataclass(frozen=True)
class WindowCall:
    """One way to call a model. A window is one graph, in which snapshot t has its own nodes."""

    form: Literal["matrices", "edges", "built-in", "function"]
    takes_x: bool = False
    weight_name: str | None = None  # the parameter of `forward` that takes the edges' weights
    decodes: bool = False  # or else the model returns the score of every pair
    function: UserCall | None = None  # the owner's own, which gets a `Data` for each snapshot

    @classmethod
    def of(cls, model: Any, nodes: int, function: UserCall | None = None) -> Self:
        """Read the call from the signature of a model, or of its class."""
        kind, decodes = model if isinstance(model, type) else type(model), hasattr(model, "decode")
        if function:
            return cls("function", decodes=decodes, function=function)
        # A subclass may answer otherwise than the `sparse_forward` that it inherits.
        if is_native(kind) and hasattr(kind, "sparse_forward"):
            return cls("built-in", decodes=True) if nodes > DENSE_UP_TO else cls("matrices")
        every = [*inspect.signature(model.forward).parameters.values()][isinstance(model, type) :]
        named = [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
        has_x = len(named) > 1 and named[1].default is named[1].empty
        edges = [place for place, each in enumerate(named[:2]) if each.name.startswith("edge_ind")]
        if not (edges or has_x):
            return cls("matrices")
        weights = (each.name for each in named if each.name.startswith("edge_weight"))
        return cls("edges", edges[:1] != [0], next(weights, None), decodes)

    @property
    def takes_weights(self) -> bool:
        return self.form != "edges" or self.weight_name is not None

    def __str__(self) -> str:
        if self.form == "edges":
            return f"model({'x, ' * self.takes_x}edge_index)"
        return "call(model, snapshots)" if self.function else "model(window)"

    @without_cudnn()
    def __call__(
        self, model: nn.Module, x: Tensor, edge_index: Tensor, weight: Tensor | None
    ) -> Prediction:
        """`x` is (snapshots, nodes, features), and the edges are in the order of the snapshots."""
        (count, nodes), own = x.shape[:2], x.new_ones(edge_index.shape[1])
        own = own if weight is None else weight.to(own)
        if self.form == "matrices":
            places = edge_index[0] * nodes + edge_index[1] % nodes
            window = own.new_zeros(count * nodes**2).index_add_(0, places, own)
            return self._read(model, model(window.view(count, nodes, nodes)), x)
        edges, weights = apart(edge_index, own, count, nodes)
        if self.function:
            each = zip(x, edges, weights, strict=True)
            graphs = [
                as_data({"x": a, "edge_index": b, "edge_weight": c}, nodes) for a, b, c in each
            ]
            return self._read(model, self.function(model, graphs), x)
        if self.form == "built-in":
            return self._read(model, _method(model, "sparse_forward")(edges, weights), x)
        named = {self.weight_name: weights} if self.weight_name else {}
        return self._read(model, model(*[x][: self.takes_x], edges, **named), x)

    def _read(self, model: nn.Module, output: Any, x: Tensor) -> Prediction:
        if not self.decodes:
            wanted = (x.shape[1],) * 2
            way_out = " To score pairs from embeddings, add decode(z, pairs)."
            way_out = "" if self.form == "matrices" else way_out
            return Prediction.of_matrix(_shaped(output, wanted, "forward", way_out))

        def decode(pairs: Tensor) -> Tensor:
            return _shaped(_method(model, "decode")(output, pairs), (pairs.shape[1],), "decode")

        def decode_block(method: Any, sources: Tensor, targets: Tensor) -> Tensor:
            block = method(output, sources, targets)
            return _shaped(block, (len(sources), len(targets)), "decode_block")

        own = getattr(model, "decode_block", None)
        return Prediction(decode, own and partial(decode_block, own), str(x.device))


def apart(
    edge_index: Tensor, weight: Tensor, count: int, nodes: int
) -> tuple[list[Tensor], list[Tensor]]:
    """Each snapshot's own `edge_index`, and its weights."""
    sizes = torch.bincount(edge_index[0] // nodes, minlength=count).tolist()
    edges = [each - place * nodes for place, each in enumerate(edge_index.split(sizes, dim=1))]
    return edges, list(weight.split(sizes))


def _method(model: nn.Module, name: str) -> Any:
    return getattr(model, name)


def _shaped(output: object, wanted: tuple[int, ...], method: str, way_out: str = "") -> Tensor:
    """A dimension of 1, for a batch or from a last linear layer, is dropped."""
    if isinstance(output, Tensor) and output.shape in (wanted, (1, *wanted), (*wanted, 1)):
        return (
            output.reshape(wanted) if output.is_floating_point() else output.reshape(wanted).float()
        )
    found = f"shape {tuple(output.shape)}" if isinstance(output, Tensor) else type(output).__name__
    raise InputError(f"{method} returns {found}, not scores of shape {wanted}.{way_out}")
