"""How a model is called on the tensors of a graph."""

import ast
import inspect
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Self

import torch
from torch import Tensor, nn

from robustbench_gnn.training.devices import without_cudnn
from robustbench_gnn.traits import Settings
from robustbench_gnn.victims.graphs.data import GraphTensors, ModelData
from robustbench_gnn.victims.typed.schema import EDGE_TYPE

WEIGHT = "edge_weight"
UserCall = Callable[[Any, Any], Tensor]  # from the model and a changed `Data` to the output


def parameters_of(model: nn.Module) -> list[inspect.Parameter]:
    """The parameters of `forward`, without any *args and **kwargs."""
    every = inspect.signature(model.forward).parameters.values()
    return [each for each in every if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]


@dataclass(frozen=True)
class Call:
    """One way to call a model. Its arguments are attributes of the data, which it names."""

    leading: tuple[str, ...] = ("x", "edge_index")  # by position. "data" is the whole `Data`.
    named: dict[str, str] = field(default_factory=dict)  # for each parameter, its attribute
    function: UserCall | None = None  # the owner's own, which gets the whole `Data`
    takes_weights: bool = False  # whether it is given edge_weight
    needs_weights: bool = False  # Then they are 1 where the data has none.
    part: Any = None  # the item of the output that holds the scores
    sorted_by: int | None = None  # the row of `edge_index` by which the model needs edges sorted

    @classmethod
    def by_signature(cls, model: nn.Module, attributes: set[str]) -> Self:
        """`model(data)`, or `model(x, edge_index)` with the attributes that `forward` names."""
        parameters = parameters_of(model)
        names = [each.name for each in parameters]
        required = [each.name for each in parameters if each.default is each.empty]
        if len(required) == 1 and "edge_index" not in names:
            return cls(("data",))
        leading = ("edge_index",) if names[:1] == ["edge_index"] else ("x", "edge_index")
        named = {name: name for name in names[len(leading) :] if name in {"x", *attributes}}
        return cls(leading, named, None, WEIGHT in names, WEIGHT in required)

    @classmethod
    def by_function(cls, function: UserCall) -> Self:
        return cls(("data",), function=function, takes_weights=True)

    @property
    def takes_data(self) -> bool:
        return self.leading == ("data",)

    def reads(self, attribute: str) -> bool:
        return self.takes_data or attribute in (*self.leading, *self.named.values())

    def gets(self, data: ModelData) -> list[str]:
        """The attributes of the edges, but for their type, that reach the model in any form."""
        names = (name for name in data.edge_attributes if not (data.types and name == EDGE_TYPE))
        return [name for name in names if self.reads(name.removesuffix(".values"))]

    def can_weigh(self, data: ModelData) -> bool:
        """Whether a weight for each edge reaches the model, as such or in a dense matrix."""
        dense = (name for name, form in data.adjacencies.items() if form.is_dense)
        return self.takes_weights or any(map(self.reads, dense))

    def __str__(self) -> str:
        if self.function:
            return _source_of(self.function)
        leading = [name if name == "data" else f"data.{name}" for name in self.leading]
        named = [f"{parameter}=data.{name}" for parameter, name in self.named.items()]
        part = "" if self.part is None else f"[{self.part!r}]"
        return f"model({', '.join(leading + named)}){part}"

    @without_cudnn()
    def __call__(
        self, model: nn.Module, data: ModelData, tensors: GraphTensors, weight: Tensor | None = None
    ) -> Any:
        """The model's output. `weight` scales each edge's own weight, if the data has one."""
        if self.sorted_by is not None:
            order = self.order_of(tensors)
            tensors, weight = tensors.with_edges(order), None if weight is None else weight[order]
        output: Any
        if self.takes_data:
            whole = self.whole(data, tensors, weight)
            output = self.function(model, whole) if self.function else model(whole)
        else:
            values = self.attributes(data, tensors, weight)
            named = {parameter: values[name] for parameter, name in self.named.items()}
            if self.takes_weights and WEIGHT in values:
                named[WEIGHT] = values[WEIGHT]
            output = model(*(values[name] for name in self.leading), **named)
        output = output if self.part is None else output[self.part]
        return self.for_all_nodes(output, data, tensors) if isinstance(output, Tensor) else output

    def for_all_nodes(self, output: Tensor, data: ModelData, tensors: GraphTensors) -> Tensor:
        """A row for each node. PyG's dense layers put a dimension for the batch before those."""
        return output[0] if output.shape[:-2] == (1,) else output

    def whole(self, data: ModelData, tensors: GraphTensors, weight: Tensor | None = None) -> Any:
        """The changed data, in its owner's form."""
        return as_data(self.attributes(data, tensors, weight), tensors.num_nodes)

    def order_of(self, tensors: GraphTensors) -> Tensor:
        """The places of the edges, in the order in which the model is given them."""
        first, second = tensors.edge_index.flip(0) if self.sorted_by else tensors.edge_index
        return torch.argsort(first * tensors.num_nodes + second, stable=True)

    def attributes(
        self, data: ModelData, tensors: GraphTensors, weight: Tensor | None = None
    ) -> Settings:
        """The attributes of the changed data, as far as this call reads them."""
        edge_index, device = tensors.edge_index, tensors.edge_index.device
        values: Settings = {
            name: each.to(device) if isinstance(each, Tensor) else each
            for name, each in data.constants.items()
            if self.reads(name)
        }
        values |= {"x": tensors.x, "edge_index": edge_index}
        values |= tensors.node_values | tensors.edge_values
        for name, form in data.adjacencies.items():
            entries = values.pop(form.values, None) if form.values else None
            if weight is not None and form.is_dense:
                entries = _scaled(entries, weight)
            if self.reads(name):
                values[name] = form.matrix(edge_index, entries, tensors.num_nodes)
        if weight is None and self.needs_weights and WEIGHT not in values:
            weight = torch.ones(edge_index.shape[1], device=device)
        if weight is not None:
            is_floating = tensors.x is not None and tensors.x.is_floating_point()
            weight = weight.to(tensors.x.dtype) if tensors.x is not None and is_floating else weight
            values[WEIGHT] = _scaled(values.get(WEIGHT), weight)
        return values


def _source_of(function: UserCall) -> str:
    """The body of a lambda, where that can be found, or else a call by the function's name."""
    with suppress(OSError, TypeError, SyntaxError, AttributeError):
        tree = ast.parse("".join(inspect.findsource(function)[0]))
        lambdas = (node for node in ast.walk(tree) if isinstance(node, ast.Lambda))
        found = [node for node in lambdas if node.lineno == function.__code__.co_firstlineno]
        if len(found) == 1:
            return ast.unparse(found[0].body)
    name = getattr(function, "__name__", "").strip("<>")
    return f"{name if name not in ('', 'lambda') else 'call'}(model, data)"


def as_data(values: Settings, nodes: int) -> Any:
    """Make a PyG `Data` with these attributes. PyG is imported only for those who need one."""
    from torch_geometric.data import Data

    return Data(**values, **({"num_nodes": nodes} if values["x"] is None else {}))


def _scaled(own: Tensor | None, weight: Tensor) -> Tensor:
    if own is None:
        return weight
    return own * weight.reshape(-1, *[1] * (own.ndim - 1)).to(own.dtype)
