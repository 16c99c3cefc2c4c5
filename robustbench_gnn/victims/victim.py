"""A model with its data: the one type through which every attack, score and check asks a model."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache, cached_property, partial, update_wrapper
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from robustbench_gnn.certificates.voting import VotingForm
from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import (
    UNLABELLED,
    Flips,
    Floats,
    Graph,
    Indices,
    Split,
    both_ways,
    key_pairs,
)
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.data.temporal import is_temporal
from robustbench_gnn.kernels.local_form import LocalForm
from robustbench_gnn.kernels.tensors import csr_tensor
from robustbench_gnn.models import is_native
from robustbench_gnn.plugins.loading import USERS_ERRORS, explained
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.training.loop import finite
from robustbench_gnn.training.model_spec import Copies, ModelSpec
from robustbench_gnn.training.restoring import alike
from robustbench_gnn.traits import ModelTraits
from robustbench_gnn.victims.calling.call import Call, UserCall
from robustbench_gnn.victims.calling.copying import private_copy, refusing_train_mode
from robustbench_gnn.victims.calling.finding_the_call import find_call
from robustbench_gnn.victims.calling.outputs import Outputs, with_the_classes_of
from robustbench_gnn.victims.gradients import GradientProbe, Relaxation, pyg_layers
from robustbench_gnn.victims.graphs.converting import model_data
from robustbench_gnn.victims.graphs.data import UNCHANGED, DirectedFlips, GraphTensors, ModelData
from robustbench_gnn.victims.graphs.new_edges import scrambled
from robustbench_gnn.victims.graphs.sample import among, is_large, sampled_nodes
from robustbench_gnn.victims.graphs.views import PlainView, View
from robustbench_gnn.victims.margins import masking_depth, unmasked
from robustbench_gnn.victims.neighbourhoods import LocalQueries, Neighbourhoods, Subgraph, probed
from robustbench_gnn.victims.neighbourhoods.probing import (
    ModelOnGraph,
    probed_ego_graphs,
    probed_on_sample,
)
from robustbench_gnn.victims.shortcuts import Shortcuts, taking_shortcuts
from robustbench_gnn.victims.shortcuts.features import SPARSE_BELOW, SPARSE_ON_A_CARD_BELOW
from robustbench_gnn.victims.typed.guesses import guessed_logits
from robustbench_gnn.victims.typed.views import whole_view


class Victim:
    """A trained model with its data, ready for `attack` and `audit`.

    Both make one themselves. Make your own to say how the model is called, which is needed if the
    edges are pre-processed outside of it. The model is copied, and put in eval mode.
    For a link predictor and its snapshots, see docs/temporal.md.

    Args:
        model: A module, a method or a function that classifies nodes. It returns logits or
            probabilities, in a column for each class or in a single one.
        data: A PyG `Data` or `HeteroData`, a NetworkX graph, a `Graph` or a `Dataset`. Directions,
            loops, types and attributes are kept.
        call: A function from the model and the changed data to the model's output. By default the
            model is called as `model(data)`, or as `model(x, edge_index)` with the attributes that
            its `forward` names. On a `HeteroData` those are dicts, such as `x_dict`.
        split: The model's own split, if the data has no masks.
        node_type: In a typed graph, the type that the model classifies. By default the one with y.

    Raises:
        InputError: If the model could be called in two ways. The message shows both.

    Examples:
        >>> import torch
        >>> from torch_geometric.nn import GCNConv
        >>> from torch_geometric.nn.conv.gcn_conv import gcn_norm
        >>> from robustbench_gnn import Victim, attack
        >>> from robustbench_gnn.backends import to_pyg
        >>> from robustbench_gnn.data import BlockModel
        >>> data = to_pyg(BlockModel(nodes=60, classes=2, features=8).generate())
        >>> data.train_mask = torch.arange(60) < 20
        >>> model = GCNConv(8, 2, normalize=False)  # Yours would be trained.
        >>> victim = Victim(model, data, lambda m, data: m(data.x, *gcn_norm(data.edge_index)))
        >>> len(attack(victim, "random", budget=5).flips)
        5
    """

    is_exact = True  # or else `logits` only stand in for the answers that will be scored

    def __init__(
        self,
        model: Callable[..., Any],
        data: object,
        call: UserCall | None = None,
        *,
        split: Split | None = None,
        node_type: str | None = None,
    ) -> None:
        given = model_data(data, split, node_type)
        module, function = private_copy(model, call, "cpu")
        was_cached = (pyg := pyg_layers()) is not None and pyg.allow_any_graph(module)
        spec = ModelSpec(Copies(module, "the model"), {})
        # The trials may leave their mark on a model, so they get a copy of their own.
        tried, tried_function = private_copy(module, function, "cpu")

        def trial(call: Call, data: ModelData, module: nn.Module = tried) -> Any:
            self._set_up(module, spec, whole_view(data), call, "cpu")
            with seeded_torch(0), torch.no_grad(), refusing_train_mode():
                return call(module, data, self.tensors)

        def find_call_on_a_sample() -> tuple[Call, ModelData] | None:
            """Only the whole graph is grounds for refusing a model."""
            own, own_function = private_copy(module, function, "cpu")
            nodes = sampled_nodes(given)
            with suppress(*USERS_ERRORS):
                found, data = find_call(
                    own,
                    given,
                    own_function,
                    lambda c, d: trial(c, among(d, nodes), own),
                    len(nodes),
                )
                return replace(found, function=tried_function), data
            return None

        try:
            found, given = (is_large(given) and find_call_on_a_sample()) or find_call(
                tried, given, tried_function, trial, given.graph.num_nodes
            )
            output = trial(found, given)
            if was_cached:
                original, its_function = private_copy(model, call, "cpu")
                if not alike(trial(replace(found, function=its_function), given, original), output):
                    raise InputError(
                        "the model has cached another graph than this one, so its own output on "
                        "this graph cannot be had again. Build its layers without cached=True."
                    )
        except InputError:
            raise
        except USERS_ERRORS as error:
            raise InputError(f"the model fails on this graph. {explained(error)}") from error
        view = whole_view(with_the_classes_of(output, given))
        self._set_up(module, spec, view, replace(found, function=function), "cpu")

    def __new__(cls, model: Any = None, data: object = None, *_: Any, **__: Any) -> Self:
        """Snapshots get the subclass that answers for pairs."""
        from robustbench_gnn.victims.temporal.victim import TemporalVictim

        kind: Any = TemporalVictim if is_temporal(data) else cls
        return super().__new__(kind)

    update_wrapper(__new__, __init__, assigned=())  # help() then shows the constructor's arguments.

    @classmethod
    def of(cls, spec: ModelSpec, model: nn.Module, graph: Graph, device: str = "cpu") -> "Victim":
        """Wrap a model that was built from `spec`, without a copy or a check."""
        if spec.wrap:
            return spec.wrap(model, graph)
        pyg, victim = pyg_layers(), cls.__new__(cls)
        call = Call.by_signature(model, set())
        if pyg:
            pyg.allow_any_graph(model)
            call = replace(call, sorted_by=1 if pyg.needs_sorted_edges(model) else None)
        # A model that trains itself places its own data.
        device = "cpu" if spec.traits.train_on else device
        placed = model if device == "cpu" else model.to(device)
        victim._set_up(placed, spec, PlainView(ModelData(graph, graph.edge_index)), call, device)
        return victim

    def _set_up(
        self, model: nn.Module, spec: ModelSpec, view: View, call: Call, device: str
    ) -> None:
        vars(self).clear()  # of all that is cached
        self.model, self.spec, self.view, self.call, self.device = model, spec, view, call, device
        self.traits, self.outputs = ModelTraits.of(model), Outputs()
        self.dtype = next(
            (p.dtype for p in model.parameters() if p.is_floating_point()), torch.float32
        )
        self._masking_depth = 0

    def _like(self, model: nn.Module, view: View, call: Call, device: str) -> Self:
        other = copy(self)
        other._set_up(model, self.spec, view, call, device)
        other.outputs, other._masking_depth = self.outputs, self._masking_depth
        return other

    def copy_on(self, device: str) -> Self:
        """A victim with a model of its own, which this one's queries cannot change."""
        model, function = private_copy(self.model, self.call.function, device)
        return self._like(model, self.view, replace(self.call, function=function), device)

    def on(self, data: ModelData, outputs: Outputs) -> Self:
        """The same model on other data, with its output read in another way."""
        other = self._like(self.model, whole_view(data), self.call, self.device)
        other.outputs = outputs
        return other

    def seen_as(self, view: View) -> Self:
        """The same victim, for an attacker whose pairs stand for other edges of the same data."""
        other = copy(self)
        other.view = view
        vars(other).pop("graph", None)
        return other

    def wrap(self, model: nn.Module, graph: Graph) -> Self:
        """Another model, called as this one is, on a flipped `graph` with some labels hidden."""
        keys = np.setxor1d(self.graph.edge_keys, graph.edge_keys, assume_unique=True)
        flips = self.view.directed(Flips(key_pairs(keys, graph.num_nodes)))
        view = replace(self.view, data=self.data.changed(flips, graph.labels == UNLABELLED))
        other = self._like(model.to(self.device), view, self.call, self.device)
        other.graph, other._masking_depth = graph, 0
        return other

    def as_attacked(self) -> "Victim":
        """What an attack queries: a user's model with the margins that lie behind its answers.

        A threshold is on the model's own scale, which the logits behind its output may not have.
        """
        is_ours = is_native(type(self.model))
        if is_ours or self.traits.transductive or self.outputs.positive is not None:
            return self
        sample = self.sample
        passes = partial(sample.forward, GradientProbe(sample).present), sample.forward
        with seeded_torch(0, self.device):
            depth = masking_depth(passes, (sample.graph.num_nodes, self.graph.num_classes))
        if not depth:
            return self
        other = copy(self)
        other._masking_depth = depth
        for cached in "clean", "relaxation", "neighbourhoods", "local_queries", "_own_sample":
            vars(other).pop(cached, None)
        return other

    def for_search(self) -> "Victim":
        """What a search is given. That of a random model has other draws than its score."""
        return self

    @property
    def data(self) -> ModelData:
        return self.view.data

    @property
    def sample(self) -> Self:
        """What the checks try: on a user's large graph, a copy of the model on a part of that.

        Otherwise it is this victim, as it is for a model that takes no other number of nodes.
        """
        return self._own_sample or self

    @cached_property
    def _own_sample(self) -> Self | None:
        if isinstance(self.view, PlainView) or not is_large(self.data):
            return None
        part = among(self.data, sampled_nodes(self.data))
        sample = self.copy_on(self.device).on(part, self.outputs)
        with suppress(*USERS_ERRORS), seeded_torch(0, self.device):
            sample.copy_on(self.device).logits()
            return sample
        return None

    @cached_property
    def graph(self) -> Graph:
        """What an attack sees. With a positive class, the labels are 1 for that and else 0."""
        return self.view.shown(self.outputs.relabelled(self.data.graph))

    def logits(self, changes: GraphChanges | DirectedFlips = UNCHANGED) -> Tensor:
        """The model's (nodes, classes) answers after the changes, on the CPU.

        Args:
            changes: `Flips` or `InjectedNodes`. By default the graph is clean.
        """
        tensors, nodes = self.tensors_after(changes), self.graph.num_nodes
        with torch.no_grad():
            logits = self.forward(tensors)
        if len(logits) != tensors.num_nodes:
            raise InputError(
                f"the model gives {len(logits):,} rows of logits for {tensors.num_nodes:,} nodes. "
                "If it answers only for its training graph, set transductive = True."
            )
        try:
            return finite(logits[:nodes]).float().cpu()
        except FloatingPointError:
            self.blame_isolated_nodes(tensors)
            raise

    @cached_property
    def clean(self) -> Tensor:
        """The logits on the clean graph."""
        return self.logits()

    @cached_property
    def decisions(self) -> Indices:
        """Each node's class on the clean graph."""
        return self.clean.argmax(1).numpy()

    def forward(self, tensors: GraphTensors | None = None, weight: Tensor | None = None) -> Tensor:
        """One pass, on the model's device and with a gradient. By default the graph is clean."""
        tensors = self.tensors if tensors is None else tensors

        def call(x: Tensor | None) -> Any:
            return self.call(self.model, self.data, tensors._replace(x=x), weight)

        run = partial(self._shortcuts.run, call, tensors.x)
        if self._masking_depth:
            return unmasked(run, (tensors.num_nodes, self.graph.num_classes), self._masking_depth)
        return self.outputs.logits(run())

    @cached_property
    def _shortcuts(self) -> Shortcuts:
        return Shortcuts(self.model, self.tensors.x)

    @cached_property
    def relaxation(self) -> Relaxation | None:
        """A way to weigh the edges that gives a usable gradient, if the model allows one."""
        return GradientProbe(self.sample).best_relaxation()

    def relaxed_logits(self, edges: Indices, weight: Tensor) -> Tensor:
        """The logits on a graph of weighted pairs, with a gradient to those weights."""
        return self.relaxed_subgraph(*self.view.weighted(edges, weight))

    @taking_shortcuts()
    def relaxed_subgraph(self, subgraph: Subgraph, weight: Tensor) -> Tensor:
        assert self.relaxation is not None
        return self.relaxation(self, self.tensors_on(subgraph), weight.to(self.device)).cpu()

    @torch.no_grad()
    @taking_shortcuts()
    def subgraph_logits(self, subgraph: Subgraph) -> Floats:
        return self.forward(self.tensors_on(subgraph)).float().numpy(force=True)

    @torch.no_grad()
    def node_logits(self, flips: Flips, node: int) -> Tensor:
        """One row of `logits`, by the model's own short cut."""
        assert self.traits.node_logits is not None
        tensors = self.tensors_after(flips)
        return finite(self.traits.node_logits(tensors.x, tensors.edge_index, node)).float().cpu()

    def local_form(self) -> LocalForm | None:
        """What the model claims to compute, if it is called as its class declares."""
        is_as_declared = self.data.is_plain and self.outputs.positive is None
        if self.traits.local_form is None or self.call.function or not is_as_declared:
            return None
        return self.traits.local_form(self.tensors.x)

    @cached_property
    def voting_form(self) -> VotingForm | None:
        """The votes that the model declares. Proofs rest on them, so they are tried first."""
        is_as_declared = self.is_exact and self.data.is_plain and self.outputs.positive is None
        if self.traits.voting_form is None or self.call.function or not is_as_declared:
            return None
        form, graph = (
            VotingForm(*map(np.asarray, self.traits.voting_form(self.tensors.x))),
            self.graph,
        )
        drawn = np.random.default_rng(0).integers(graph.num_nodes, size=(graph.num_nodes, 2))
        rewired = Graph.from_edges(np.vstack([graph.edges[::2], drawn]), graph.labels).edges
        for flips in Flips(rewired[:0]), Flips(rewired):
            claimed = torch.from_numpy(form.logits(graph.flipped(flips))).float()
            if not alike(claimed, self.logits(flips)):
                raise InputError(
                    "the model's voting_form does not give the logits of its forward, so nothing "
                    "can be proven from it. Mend it, or remove it."
                )
        return form

    @cached_property
    def neighbourhoods(self) -> Neighbourhoods | None:
        """None if the model's answer for a node cannot be had from the edges near it."""
        probe = partial(probed, self._on_graph, self.width)
        with seeded_torch(0, self.device):
            form = self.local_form()
            return (probe(form.keeps) if form and form.keeps else None) or probe()

    @cached_property
    def local_queries(self) -> LocalQueries | None:
        """The cheapest way to ask about one node, or None if that takes a whole pass.

        A run gives every edge in both directions, so its models have no cause to reverse any.
        """
        if isinstance(self.view, PlainView):
            return self.neighbourhoods
        with seeded_torch(0, self.device):
            if self.sample is not self:
                return probed_on_sample(self._on_graph, self.sample._on_graph, self.width)
            return self.neighbourhoods or probed_ego_graphs(self._on_graph, self.width)

    @property
    def _on_graph(self) -> ModelOnGraph:
        data, nodes = self.data, self.graph.num_nodes
        types = data.relations_by_origin, data.schema.is_audited
        apart = data.schema.type_of if data.stores else None
        return ModelOnGraph(data.edge_index, nodes, self.subgraph_logits, *types, apart)

    def isolated_logits(self) -> Floats:
        """What each node's own features say. One edge is kept, because some layers need one."""
        edge_index, nodes = self.data.edge_index[:, :1].copy(), np.arange(self.graph.num_nodes)
        alone = self.subgraph_logits(Subgraph(nodes, edge_index, np.array([0])))
        return self.with_guesses(torch.from_numpy(np.nan_to_num(alone))).numpy()

    def with_guesses(self, logits: Tensor) -> Tensor:
        """Give each partner of a type that is not scored what it would pass to a scored node."""
        if self.data.types is None:
            return logits
        partners, guesses = map(torch.from_numpy, self._guesses)
        return logits.index_copy(0, partners, guesses)

    @cached_property
    def _guesses(self) -> tuple[Indices, Floats]:
        return guessed_logits(self)

    @cached_property
    def read_attributes(self) -> list[str]:
        """The attributes of the edges that the model's answers depend on.

        A sample may lack the few edges whose attribute counts, so it can only show that one does.
        """

        def output(data: ModelData) -> Tensor:
            with seeded_torch(0, self.device), torch.no_grad():
                return self.copy_on(self.device).on(data, Outputs()).forward()

        clean = cache(output)

        def is_read(name: str) -> bool:
            tried = dict.fromkeys([self.sample.data, self.data])
            with suppress(*USERS_ERRORS):  # A model that refuses the wrong values reads them.
                return not all(alike(output(scrambled(each, name)), clean(each)) for each in tried)
            return True

        return list(filter(is_read, self.call.gets(self.data)))

    @property
    def width(self) -> float:
        """The number of features that are stored for a node."""
        x = self.tensors.x
        if self.data.stores:
            return self.data.stores.width
        if x is None or x.layout == torch.strided:
            return 1 if x is None else x[0].numel()
        return self.graph.inputs.nnz / self.graph.num_nodes

    @cached_property
    def tensors(self) -> GraphTensors:
        """The model's inputs on the clean graph."""
        data, reads = self.data, self.call.reads
        x = data.x
        if x is None and not (data.is_pyg and self.call.takes_data) and reads("x"):
            inputs = data.graph.inputs
            share = SPARSE_BELOW if self.device == "cpu" else SPARSE_ON_A_CARD_BELOW
            is_sparse = inputs.nnz < share * inputs.shape[0] * inputs.shape[1]
            takes_sparse = is_sparse and self.traits.sparse_features
            x = csr_tensor(inputs) if takes_sparse else torch.tensor(inputs.toarray())
        if x is not None:
            x = x.to(self.device, self.dtype if x.is_floating_point() else None)
        return GraphTensors(
            x,
            torch.from_numpy(np.ascontiguousarray(data.edge_index)).to(self.device),
            {name: each.to(self.device) for name, each in data.node_values.items() if reads(name)},
            {name: each.to(self.device) for name, each in data.edge_values.items()},
            data.graph.num_nodes,
        )

    def tensors_after(self, changes: GraphChanges | DirectedFlips) -> GraphTensors:
        if isinstance(changes, DirectedFlips):
            return self.tensors_on(self.data.after(changes))
        return self.tensors_on(self.view.after(changes))

    def tensors_on(self, subgraph: Subgraph) -> GraphTensors:
        """The model's inputs for some of the nodes, which may repeat, and edges between them."""
        clean, nodes = self.tensors, subgraph.nodes
        x, node_values = clean.x, clean.node_values
        if len(nodes) != clean.num_nodes or (nodes != np.arange(len(nodes))).any():
            rows = torch.from_numpy(nodes).to(self.device)
            node_values = {name: each[rows] for name, each in node_values.items()}
            if x is not None:
                x = self._shortcuts.rows(rows, partial(self._rows_of, x, rows))
        edge_values = self.data.edge_rows(subgraph.origins) if clean.edge_values else {}
        return GraphTensors(
            x,
            torch.from_numpy(subgraph.edge_index).to(self.device),
            node_values,
            {name: each.to(self.device) for name, each in edge_values.items()},
            len(nodes),
        )

    def _rows_of(self, x: Tensor, rows: Tensor) -> Tensor:
        if x.layout == torch.strided:
            return x.index_select(0, rows)
        sparse = csr_tensor(self.graph.inputs[rows.numpy(force=True)]).to(self.device, x.dtype)
        return sparse if x.layout == sparse.layout else sparse.to_sparse(layout=x.layout)

    @torch.no_grad()
    def blame_isolated_nodes(self, tensors: GraphTensors) -> None:
        """Name the nodes without neighbours, if the output is finite only once they have one."""
        count, edge_index = self.graph.num_nodes, tensors.edge_index.numpy(force=True)
        alone = np.setdiff1d(np.arange(count), edge_index[1])
        if self.traits.transductive or not len(alone) or self.forward(tensors).isfinite().all():
            return
        links = both_ways(np.column_stack([alone, (alone + 1) % count]))
        linked = np.concatenate([edge_index, links], axis=1)
        whole = Subgraph(np.arange(tensors.num_nodes) % count, linked, np.full(linked.shape[1], -1))
        if np.isfinite(self.subgraph_logits(whole)).all():
            more = f" {len(alone) - 1:,} more like it." if len(alone) > 1 else ""
            raise FloatingPointError(
                f'the model gives NaN or infinity when node "{self.graph.node_ids[alone[0]]}" has '
                f"no neighbours.{more} If it divides by a degree, clamp that at 1, or add "
                "self-loops."
            ) from None
