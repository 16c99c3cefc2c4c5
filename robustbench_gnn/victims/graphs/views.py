"""How the pairs that an attack flips become the edges that a model is given."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor

from robustbench_gnn.core.graph import (
    Graph,
    Indices,
    Mask,
    both_ways,
    distinct,
    key_pairs,
    pair_keys,
)
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.kernels.unfolding import NONE
from robustbench_gnn.victims.graphs.data import DirectedFlips, ModelData
from robustbench_gnn.victims.neighbourhoods import Subgraph


@dataclass(frozen=True, eq=False)
class PlainView:
    """The attacker sees the whole graph, and each pair stands for an edge in both directions."""

    data: ModelData
    names_edges: ClassVar[bool] = True

    def shown(self, graph: Graph) -> Graph:
        """The data's graph, with the pairs that the attacker could remove as its edges."""
        return graph

    def directed(self, changes: GraphChanges) -> DirectedFlips:
        return DirectedFlips.of(changes, self.data.graph)

    def after(self, changes: GraphChanges) -> Subgraph:
        """The edges are in the order of a `Graph`'s, however the flips are ordered."""
        graph = self.data.graph
        return _undirected(changes.origins(graph), changes.edges_after(graph))

    def weighted(self, pairs: Indices, weight: Tensor) -> tuple[Subgraph, Tensor]:
        """The graph of just these pairs, and a weight for each of its edges."""
        return _undirected(np.arange(self.data.graph.num_nodes), pairs), weight.repeat(2)


def _undirected(nodes: Indices, edges: Indices) -> Subgraph:
    return Subgraph(nodes, both_ways(edges), np.broadcast_to(NONE, 2 * len(edges)))


@dataclass(frozen=True, eq=False)
class DirectedGraph(Graph):
    """A graph whose edges, and any pairs that are flipped in it, run from a source to a target."""

    own_ends: tuple[int, ...] = (0, 1)  # where the attacker's node may stand: 0 is the source
    is_directed: ClassVar[bool] = True

    def keys_of(self, pairs: Indices) -> Indices:
        return pairs[:, 0] * self.num_nodes + pairs[:, 1]


def parts_of(graph: Graph, edges: Indices) -> dict[str, Any]:
    """The fields of a graph, with other edges."""
    return {each.name: getattr(graph, each.name) for each in fields(Graph)} | {"edges": edges}


@dataclass(frozen=True, eq=False)
class DataView(ABC):
    """A view of a user's data, each of whose edges keeps its place and its attributes."""

    data: ModelData

    @property
    def names_edges(self) -> bool:
        """Whether a pair alone says which edges change, as local queries need."""
        return True

    @cached_property
    def edges(self) -> Indices:
        """The pairs that the attacker could remove."""
        return self.data.removable.pairs

    @abstractmethod
    def shown(self, graph: Graph) -> Graph:
        """The data's graph, with those pairs as its edges."""

    def flips_of(self, pairs: Indices) -> DirectedFlips:
        """What pairs of real nodes stand for."""
        return DirectedFlips(pairs)

    def directed(self, changes: GraphChanges) -> DirectedFlips:
        return self.flips_of(changes.flipped_pairs(self.data.graph))

    def after(self, changes: GraphChanges) -> Subgraph:
        return self.data.after(self.directed(changes))

    def weighted(self, pairs: Indices, weight: Tensor) -> tuple[Subgraph, Tensor]:
        """The graph with all these pairs, and a weight for each of its edges.

        One of `edges` that is not listed is absent. Any other edge of the data weighs 1.
        """
        data, edits = self.data, self.data.edits(self.flips_of(pairs))
        owners = np.flatnonzero(edits[:, 0] != NONE)
        edits, owners = edits[owners], owners % len(pairs)
        is_new = ~data.has(edits[:, :2], -1 - edits[:, 2])
        keys, wanted = self._keys_of(edits), self._edge_keys
        order = np.argsort(keys)
        found = order[np.searchsorted(keys[order[:-1]], wanted)]
        places = np.where(keys[found] == wanted, owners[found], len(pairs) + self._is_fixed)
        whole = Subgraph(
            np.arange(data.graph.num_nodes),
            np.ascontiguousarray(np.concatenate([data.edge_index, edits[is_new, :2].T], axis=1)),
            np.append(np.arange(len(wanted)), edits[is_new, 2]),
        )
        places = np.append(places, owners[is_new])
        return whole, torch.cat([weight, weight.new_tensor([0, 1])])[torch.from_numpy(places)]

    def _keys_of(self, edits: Indices) -> Indices:
        return self.data.edge_keys(edits, self.data.form_relations[-1 - edits[:, 2]])

    @cached_property
    def _edge_keys(self) -> Indices:
        return self.data.edge_keys(self.data.edge_index.T, self.data.schema.relation_of)

    @cached_property
    def _is_fixed(self) -> Mask:
        """For each edge of the data, whether no pair stands for it."""
        return ~np.isin(self._edge_keys, self._keys_of(self.data.edits(self.flips_of(self.edges))))


@dataclass(frozen=True, eq=False)
class DirectedView(DataView):
    """For an attack that knows directions. Each pair is a source and a target as it stands."""

    direction: str  # of the edges that a controlled node may change: "out", "in" or "both"

    def shown(self, graph: Graph) -> Graph:
        own_ends = {"out": (0,), "in": (1,), "both": (0, 1)}[self.direction]
        return DirectedGraph(**parts_of(graph, self.edges), own_ends=own_ends)


@dataclass(frozen=True, eq=False)
class OrientedView(DataView):
    """For an attack that knows no directions. Each of its pairs stands for one directed edge.

    That edge leaves the pair's *owner*, or else enters it. The owner is the end of the higher rank.
    If the attacker controls both ends or neither, a pair with an edge in one direction stands for
    that edge.
    """

    is_controlled: Mask
    ranks: Indices  # The controlled nodes are above all others.
    is_outward: bool
    form: int = 0  # of every new edge

    @classmethod
    def of(cls, data: ModelData) -> "OrientedView":
        """The view of an attacker who controls every node."""
        nodes = data.graph.num_nodes
        return cls(data, np.ones(nodes, bool), np.arange(nodes), is_outward=True)

    @property
    def names_edges(self) -> bool:
        return not (self.data.is_directed or self.form)

    def preferring(self, forms: dict[int, int]) -> "OrientedView":
        """The view whose new edges have these forms, by their relations."""
        return replace(self, form=forms[0])

    @cached_property
    def edges(self) -> Indices:
        """The pairs whose edge is there. The attacker can remove no other edge."""
        data, nodes = self.data, self.data.graph.num_nodes
        source, target = data.edge_index
        is_in_order = (self.ranks[source] > self.ranks[target]) == self.is_outward
        are_equals = self.is_controlled[source] == self.is_controlled[target]
        is_removable = (is_in_order | are_equals) & (source != target)
        return key_pairs(distinct(pair_keys(data.edge_index.T, nodes)[is_removable]), nodes)

    def shown(self, graph: Graph) -> Graph:
        return replace(graph, edges=self.edges)

    def directed(self, changes: GraphChanges) -> DirectedFlips:
        """A new node owns its edges."""
        flips = DirectedFlips.of(changes, self.data.graph)
        is_real = flips.pairs[:, 1] < self.data.graph.num_nodes
        pairs = (flips.pairs[:, ::-1] if self.is_outward else flips.pairs).copy()
        pairs[is_real] = self._ordered(flips.pairs[is_real])
        return DirectedFlips(pairs, flips.features_of, np.full(len(pairs), self.form))

    def flips_of(self, pairs: Indices) -> DirectedFlips:
        return DirectedFlips(self._ordered(pairs), forms=np.full(len(pairs), self.form))

    def _ordered(self, pairs: Indices) -> Indices:
        """Each pair as the source and the target of the edge that it stands for."""
        if not self.data.is_directed:
            return pairs
        first, second = pairs.T
        is_in_order = (self.ranks[first] > self.ranks[second]) == self.is_outward
        ordered = np.where(is_in_order[:, None], pairs, pairs[:, ::-1])
        are_equals = self.is_controlled[first] == self.is_controlled[second]
        runs_back = are_equals & ~self.data.has(ordered) & self.data.has(ordered[:, ::-1])
        return np.where(runs_back[:, None], ordered[:, ::-1], ordered)


View = PlainView | DataView
