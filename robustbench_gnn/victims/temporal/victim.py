"""The `Victim` whose data is snapshots, and whose answers are scores for pairs."""

from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import Indices, Split
from robustbench_gnn.core.snapshots import Snapshots
from robustbench_gnn.data import TemporalDataset, load_temporal
from robustbench_gnn.models import is_native
from robustbench_gnn.plugins.loading import USERS_ERRORS, explained
from robustbench_gnn.training.loop import finite
from robustbench_gnn.training.model_spec import Copies, ModelSpec
from robustbench_gnn.training.restoring import alike
from robustbench_gnn.traits import ModelTraits
from robustbench_gnn.victims.averaged import SCORING, SEARCHING, draws
from robustbench_gnn.victims.calling.call import UserCall
from robustbench_gnn.victims.calling.copying import private_copy, refusing_train_mode
from robustbench_gnn.victims.gradients import Relaxation, by_weights, pyg_layers
from robustbench_gnn.victims.graphs.data import GraphTensors
from robustbench_gnn.victims.temporal.call import CONTRACT, WindowCall, apart
from robustbench_gnn.victims.temporal.gradients import WindowProbe
from robustbench_gnn.victims.temporal.pairs import PairSample, Prediction
from robustbench_gnn.victims.victim import Victim

_TRIED_NODES = 200  # the busiest ones, whose pairs stand for the output in a check


class TemporalVictim(Victim):
    """A link predictor with one window. `Victim(model, snapshots)` gives one.

    The window is one graph, with a copy of every node in each snapshot. `forward` answers for the
    pairs that it is `asked` about. So the checks and the relaxations of any victim hold for it.
    """

    dataset: TemporalDataset  # only if it is a user's own
    _seeds: list[int]  # of the passes that are averaged, if the model is random

    def __init__(
        self,
        model: Callable[..., Any],
        data: object,
        call: UserCall | None = None,
        *,
        split: Split | None = None,
        node_type: str | None = None,
    ) -> None:
        if split is not None or node_type is not None:
            raise InputError("split and node_type are for a model that classifies nodes.")
        dataset = load_temporal(data)
        module, function = private_copy(model, call, "cpu")
        last = dataset.split.test[-1]
        window = dataset.snapshots.between(last - dataset.split.window, last)
        try:
            self._hold(ModelSpec(Copies(module, "the model"), {}), module, window, "cpu", function)
            with refusing_train_mode():
                self._seeds = self.copy_on("cpu").averaged_if_random()._seeds
        except InputError:
            raise
        except USERS_ERRORS as error:
            raise InputError(
                f"the model fails on a window of {window.count} snapshots. {explained(error)}\n"
                + CONTRACT.partition(". ")[2]
            ) from error
        self.dataset = dataset

    @classmethod
    def holding(
        cls, spec: ModelSpec, model: nn.Module, window: Snapshots, device: str = "cpu"
    ) -> Self:
        """Wrap a model that was built from `spec`, without a copy or a check."""
        victim = cls.__new__(cls)
        victim._hold(spec, model, window, device)
        return victim

    def _hold(
        self,
        spec: ModelSpec,
        model: nn.Module,
        window: Snapshots,
        device: str,
        function: UserCall | None = None,
    ) -> None:
        if pyg := pyg_layers():
            pyg.allow_any_graph(model)
        self.spec, self.model, self.window, self.device = spec, model.to(device), window, device
        self.window_call = WindowCall.of(model, window.num_nodes, function)
        self.traits, self._seeds = ModelTraits.of(model), list[int]()
        floats = (each.dtype for each in model.parameters() if each.is_floating_point())
        self.dtype = next(floats, torch.float32)

    def _but(self, **changes: object) -> Self:
        other = copy(self)
        vars(other).update(changes)
        return other

    def on_window(self, window: Snapshots) -> Self:
        """The same model with other snapshots of the same nodes."""
        other = self._but(window=window)
        for name in "tensors", "asked", "clean", "dataset":
            vars(other).pop(name, None)
        return other

    def asked_about(self, sample: PairSample) -> Self:
        return self._but(asked=sample)

    def copy_on(self, device: str) -> Self:
        model, function = private_copy(self.model, self.window_call.function, device)
        call = replace(self.window_call, function=function)
        return self.on_window(self.window)._but(model=model, window_call=call, device=device)

    def averaged_if_random(self) -> Self:
        """The victim itself if two passes agree, and otherwise its mean."""
        if self.is_native:
            return self
        with torch.no_grad():
            first, second = draws(self.forward, SCORING[:2], self.device)
        return self if alike(finite(first), second) else self._but(_seeds=SCORING)

    def single_pass(self) -> Self:
        return self._but(_seeds=[])

    def for_search(self) -> Self:
        """A copy whose weights need no gradient, and whose `relaxation` is found only once."""
        searched = self.copy_on(self.device)._but(_seeds=SEARCHING if self._seeds else [])
        return searched._but(relaxation=searched.relaxation)

    @property
    def is_native(self) -> bool:
        return is_native(type(self.model)) and not self.window_call.function

    def predict(
        self, tensors: GraphTensors | None = None, weight: Tensor | None = None
    ) -> Prediction:
        """One pass. That of a random model is the mean of several, with the same seeds always."""
        tensors = self.tensors if tensors is None else tensors
        assert tensors.x is not None
        x = tensors.x.clone().expand(self.window.count, -1, -1)
        one_pass = partial(self.window_call, self.model, x, tensors.edge_index, weight)
        if not self._seeds:
            return one_pass()
        count, passes = len(self._seeds), draws(one_pass, self._seeds, self.device)
        if not self.window_call.decodes:
            matrices: Any = (each.matrix for each in passes)
            return Prediction.of_matrix(sum(matrices, next(matrices)) / count)
        held = list(passes)

        def decode(pairs: Tensor) -> Tensor:
            turns = iter(held)
            scores = draws(lambda: next(turns).decode(pairs), self._seeds, self.device)
            return sum(scores, next(scores)) / count

        return Prediction(decode, None, self.device)

    def forward(self, tensors: GraphTensors | None = None, weight: Tensor | None = None) -> Tensor:
        return self.asked.scores(self.predict(tensors, weight))

    @torch.no_grad()
    def logits(self, changes: Any = None) -> Tensor:
        """The (nodes, nodes) scores for the snapshot after the window, once that is flipped."""
        victim = self if changes is None else self.on_window(self.window.flipped(changes))
        nodes = np.arange(self.window.num_nodes)
        scores = victim.predict().among(nodes, nodes, np.arange(len(nodes) ** 2))
        return finite(scores).view(len(nodes), -1)

    @cached_property
    def asked(self) -> PairSample:
        degrees, sides = self.window.degrees, self.window.sides
        order = np.argsort(-degrees, kind="stable")
        groups = [order] if sides is None else [order[sides[order]], order[~sides[order]]]
        busiest = np.concatenate([group[: _TRIED_NODES // len(groups)] for group in groups])
        return PairSample.among(self.window, np.sort(busiest))

    @cached_property
    def relaxation(self) -> Relaxation | None:
        return by_weights if self.is_native else WindowProbe.of(self).best_relaxation()

    @cached_property
    def tensors(self) -> GraphTensors:
        return self.tensors_of(self.window.keys)[0]

    def edge_lists(self, window: Snapshots, device: str) -> list[Tensor]:
        """Each snapshot's `edge_index`, on `device`."""
        edges = self.tensors_of(window.keys)[0].edge_index.to(device)
        edges = edges[:, (edges[0] * window.num_nodes + edges[1] % window.num_nodes).argsort()]
        return apart(edges, edges[0], window.count, window.num_nodes)[0]

    def tensors_of(self, keys: Indices) -> tuple[GraphTensors, Tensor]:
        """The inputs for a window with these sorted links, and each edge's place in `keys`."""
        window, nodes = self.window, self.window.num_nodes
        source, target = np.divmod(keys, nodes)
        edges, places = np.stack([source, source - source % nodes + target]), np.arange(len(keys))
        if not window.directed:
            edges, places = np.stack([edges, edges[::-1]], -1).reshape(2, -1), places.repeat(2)
            if self.window_call.form in ("edges", "function"):  # Some layers need them sorted.
                order = np.argsort(edges[0] * nodes + edges[1] % nodes)
                edges, places = edges[:, order], places[order]
        features = np.ones((1, nodes, 1)) if window.features is None else window.features
        x = torch.from_numpy(features).to(self.device, self.dtype)
        edge_index = torch.from_numpy(edges).contiguous().to(self.device)
        tensors = GraphTensors(x, edge_index, {}, {}, window.count * nodes)
        return tensors, torch.from_numpy(places).to(self.device)
