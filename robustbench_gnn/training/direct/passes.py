"""A network's validation pass, and its training pass with the gradient of the cross-entropy."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from robustbench_gnn.core.graph import Array, Indices
from robustbench_gnn.kernels.layers.attention import elu, elu_with_slope
from robustbench_gnn.kernels.layers.csr import times
from robustbench_gnn.kernels.layers.dropout import mask_of_rows
from robustbench_gnn.kernels.layers.edges import with_self_loops
from robustbench_gnn.kernels.layers.project import (
    dense_product,
    gradient_to_input,
    gradient_to_weight,
    sparse_gradient_to_weight,
)
from robustbench_gnn.kernels.tensors import arrays, csr_arrays, suits_kernels
from robustbench_gnn.models.network import Network
from robustbench_gnn.models.sharing import Inputs
from robustbench_gnn.training.direct.aggregations import Block, LayerPass, aggregation_of
from robustbench_gnn.training.loop import finite


def can_train_directly(network: Network, *features: Tensor) -> bool:
    is_plain = vars(type(network)).get("is_plain_stack", False)
    is_known = is_plain and all(map(aggregation_of, network.layers))
    return is_known and all(map(suits_kernels, features))


class DirectPasses:
    """Runs a loop's passes, in which a training pass follows each validation pass at once.

    On one graph, the training pass takes over that one's X W. `labels` are those of the training
    nodes, and `balance` weighs the classes in the loss.
    """

    def __init__(
        self,
        network: Network,
        training: Inputs,
        validation: Inputs,
        labels: Indices,
        balance: Tensor | None,
    ) -> None:
        self._network = network
        self._layers: list[Any] = list(network.layers)
        self._weights = [layer.weight.detach().numpy() for layer in self._layers]  # views
        x = training.x
        self._x = _Features(x)
        self._val_x = self._x if validation.x is x else _Features(validation.x)
        graph = val_graph = self._graph(training)
        if validation.x is not x:
            val_graph = self._graph(validation)
        self._training, self._train_rows = self._towards(training, *graph)
        self._validation, self._val_rows = self._towards(validation, *val_graph)

        # The loss's gradient to the log-probabilities is the same in every epoch.
        classes = len(self._layers[-1].bias)
        logs = torch.zeros(len(labels), classes, dtype=x.dtype, requires_grad=True)
        weight = None if balance is None else balance.to(x.dtype)
        loss = functional.nll_loss(logs, torch.tensor(labels), weight)
        (self._d_logs,) = torch.autograd.grad(loss, logs)
        self._whole = [torch.zeros(len(x), len(each.bias), dtype=x.dtype) for each in self._layers]

    def _graph(self, inputs: Inputs) -> tuple[Tensor, Tensor]:
        """The edges that the layers aggregate over, and their weights."""
        network, (x, edge_index, _) = self._network, inputs
        filtered = getattr(network, "filtered", None)
        kept = filtered(x, edge_index) if filtered else None
        return with_self_loops(x, edge_index if network.uses_edges else edge_index[:, :0], kept)

    def _towards(
        self, inputs: Inputs, edges: Tensor, weight: Tensor
    ) -> tuple[list[LayerPass], Indices]:
        """Each layer on the block that it needs, and the rows of `inputs.nodes` in the output."""
        receivers, rows = np.unique(inputs.nodes, return_inverse=True)
        steps: list[LayerPass] = []
        for layer in reversed(self._layers):
            kind = aggregation_of(layer)
            assert kind is not None
            reads_all = layer is self._layers[0] or not kind.is_local
            block = Block.into(receivers, edges.numpy(), len(inputs.x), reads_all)
            steps.insert(0, kind(layer, block, edges, weight))
            receivers = block.senders
        return steps, rows

    @torch.no_grad()
    def validation_logits(self) -> Tensor:
        self._projected = self._val_x.times(self._weights[0])
        logits, _ = self._forward(self._validation, is_training=False)
        return torch.from_numpy(logits.take(self._val_rows, axis=0))

    @torch.no_grad()
    def backward(self) -> None:
        """Run a training pass, and set every parameter's gradient."""
        if self._val_x is not self._x:
            self._projected = self._x.times(self._weights[0])
        logits, hidden = self._forward(self._training, is_training=True)
        rows = torch.from_numpy(logits.take(self._train_rows, axis=0)).requires_grad_()
        with torch.enable_grad():
            logs = finite(rows.log_softmax(1))
        (d_rows,) = torch.autograd.grad(logs, rows, self._d_logs)
        d_out = np.empty_like(logits)
        d_out[self._train_rows] = d_rows.numpy()
        for place in reversed(range(len(self._layers))):
            layer, step, whole = self._layers[place], self._training[place], self._whole[place]
            # torch's sum rounds by the places of its terms, so they keep those in the whole graph.
            whole.numpy()[step.block.receivers] = d_out
            layer.bias.grad = whole.sum(0)
            d_h = step.backward(d_out)
            if place:
                inputs, factors = hidden[place - 1]
                layer.weight.grad = torch.from_numpy(gradient_to_weight(inputs, d_h))
                d_out = gradient_to_input(d_h, self._weights[place])
                for factor in factors:
                    d_out *= factor
            else:
                layer.weight.grad = torch.from_numpy(self._x.transposed_times(d_h))

    def _forward(
        self, steps: list[LayerPass], is_training: bool
    ) -> tuple[Array, list[tuple[Array, list[Array]]]]:
        """The logits. And for each later layer its input, and the factors of that one's slope."""
        out, hidden = steps[0].forward(self._projected, is_training), []
        for step, weight in zip(steps[1:], self._weights[1:], strict=True):
            inputs, slope = _elu(out) if self._network.activation is elu else _relu(out)
            factors = [slope]
            if is_training and self._network.dropout:
                factors.insert(0, mask_of_rows(inputs, step.block.senders, self._network.dropout))
                inputs *= factors[0]
            hidden.append((inputs, factors))
            out = step.forward(dense_product(inputs, weight), is_training)
        return out, hidden


class _Features:
    """X, dense or sparse, as the kernels take it."""

    def __init__(self, x: Tensor) -> None:
        self._width = x.shape[1]
        self._is_sparse = x.layout == torch.sparse_csr
        self._x: Any = csr_arrays(x) if self._is_sparse else arrays(x)[0]

    def times(self, weight: Array) -> Array:
        if not self._is_sparse:
            return dense_product(self._x, weight)
        return times(self._x, weight)

    def transposed_times(self, d_h: Array) -> Array:
        if not self._is_sparse:
            return gradient_to_weight(self._x, d_h)
        return sparse_gradient_to_weight(self._x, self._width, d_h)


def _relu(x: Array) -> tuple[Array, Array]:
    """Return the values of ReLU, and its slopes."""
    return torch.from_numpy(x).relu().numpy(), x > 0


def _elu(x: Array) -> tuple[Array, Array]:
    values, slope = elu_with_slope(torch.from_numpy(x))
    return values.numpy(), slope.numpy()
