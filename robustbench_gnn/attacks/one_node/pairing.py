"""What a pair of numbers stands for in the search on one node, by the kind of graph."""

import numpy as np

from robustbench_gnn.core.graph import Graph, Indices, Mask
from robustbench_gnn.victims.graphs.data import DirectedFlips
from robustbench_gnn.victims.graphs.views import DirectedGraph
from robustbench_gnn.victims.neighbourhoods import Subgraph
from robustbench_gnn.victims.typed.views import FormGraph, may_change


class PairingRule:
    """In an undirected graph, a pair is a node that the attacker controls and its partner."""

    own_ends: tuple[int, ...] = (0,)  # the columns in which the attacker's node may stand
    choices = 1  # about how many new edges could join two nodes, for each of those

    def __init__(self, graph: Graph) -> None:
        self.graph, self.directed_edges = graph, 2 * graph.num_edges

    def keys(self, pairs: Indices) -> Indices:
        """One integer for each pair, which two share only if the model cannot tell them apart."""
        return self.graph.keys_of(pairs)

    def between(self, pairs: Indices) -> Indices:
        """From (controlled node, partner) pairs, each flip that could join them, in that order."""
        return pairs[:, [[end, 1 - end] for end in self.own_ends]].reshape(-1, 2)

    def seen_from(self, own: Indices, edges: Indices) -> tuple[Indices, Mask]:
        """Some edges as pairs of an attacker who controls `own`, and whether it may remove each."""
        edges = np.where(np.isin(edges[:, :1], own), edges, edges[:, ::-1])
        return edges, np.ones(len(edges), bool)

    def ways(self, pairs: Indices, node: int) -> Indices:
        """Number the ways in which these pairs join `node` to a partner."""
        return (pairs[:, 0] != node).astype(np.int64)

    def relations_of(self, pairs: Indices) -> Indices:
        return np.zeros(len(pairs), np.int64)

    def forms_of(self, pairs: Indices) -> Indices:
        return np.zeros(len(pairs), np.int64)

    def edits(self, pairs: Indices) -> Indices:
        """The directed flips that (..., flips, 2) pairs stand for, as local queries take them."""
        return np.concatenate([pairs, pairs[..., ::-1]], axis=-2)

    def pairs_in(self, subgraph: Subgraph) -> Indices:
        """For each edge of a subgraph, the pair that stands for it."""
        return subgraph.nodes[subgraph.edge_index.T]


class _Directed(PairingRule):
    """A pair is a source and a target."""

    def __init__(self, graph: DirectedGraph) -> None:
        self.graph, self.own_ends, self.directed_edges = graph, graph.own_ends, graph.num_edges

    def seen_from(self, own: Indices, edges: Indices) -> tuple[Indices, Mask]:
        return edges, np.isin(edges[:, self.own_ends], own).sum(axis=1) > 0

    def edits(self, pairs: Indices) -> Indices:
        return pairs


class _WithForms(PairingRule):
    """A pair also holds the form of its edge: a relation, and a new edge's attributes."""

    def __init__(self, graph: FormGraph) -> None:
        self.graph, self.own_ends = graph, graph.own_ends
        self.view, self.data, self.schema = graph.view, graph.view.data, graph.view.data.schema
        self.directed_edges = self.data.edge_index.shape[1]
        self._is_open = may_change(self.data, self.view.direction)  # (forms, ends)
        self._is_symmetric = self.schema.is_symmetric[self.data.form_relations]
        ends = self.schema.ends[self.data.form_relations[self._is_open.any(axis=1)]]
        self.choices = round(len(ends) / len(np.unique(ends, axis=0)))

    def keys(self, pairs: Indices) -> Indices:
        flips = self.view.flips_of(pairs)
        return self.data.flip_keys(flips) * len(self.data.forms) + flips.forms

    def between(self, pairs: Indices) -> Indices:
        forms, ends = np.nonzero(self._is_open)
        is_repeat = self._is_symmetric[forms] & (ends == 1)
        forms, ends = forms[~is_repeat], ends[~is_repeat]
        wanted, types = (
            self.schema.ends[self.data.form_relations[forms]],
            self.schema.type_of[pairs],
        )
        wanted = np.where(ends[:, None], wanted[:, ::-1], wanted)
        rows, ways = np.nonzero((types[:, None] == wanted).all(axis=2))
        ordered = np.where(ends[ways, None], pairs[rows, ::-1], pairs[rows])
        return self.view.pairs_of(DirectedFlips(ordered, forms=forms[ways]))

    def seen_from(self, own: Indices, edges: Indices) -> tuple[Indices, Mask]:
        flips = self.view.flips_of(edges)
        is_own = np.isin(flips.pairs, own)
        is_turned = self._is_symmetric[flips.forms] & ~is_own[:, 0]
        flips.pairs[is_turned] = flips.pairs[is_turned, ::-1]
        return self.view.pairs_of(flips), (is_own & self._is_open[flips.forms]).sum(axis=1) > 0

    def ways(self, pairs: Indices, node: int) -> Indices:
        return 2 * self.relations_of(pairs) + (pairs[:, 0] != node)

    def relations_of(self, pairs: Indices) -> Indices:
        return self.data.form_relations[self.forms_of(pairs)]

    def forms_of(self, pairs: Indices) -> Indices:
        return self.view.flips_of(pairs).forms

    def edits(self, pairs: Indices) -> Indices:
        return self.data.edits(self.view.flips_of(pairs))

    def pairs_in(self, subgraph: Subgraph) -> Indices:
        """An edge that no flip changes gets a loop, which is no flip."""
        data, origins, ends = self.data, subgraph.origins, super().pairs_in(subgraph)
        old = data.first_forms[self.schema.relation_of[origins.clip(min=0)]]
        forms = np.where(origins < 0, -1 - origins, old)
        is_reverse = ~np.isin(data.form_relations[forms], self.schema.attackable)
        ends = np.where(is_reverse[:, None], ends[:, ::-1], ends) * (forms >= 0)[:, None]
        forms = np.where(is_reverse, np.array([each.reverse for each in data.forms])[forms], forms)
        return self.view.pairs_of(DirectedFlips(ends, forms=forms.clip(min=0)))


def pairing_of(graph: Graph) -> PairingRule:
    if isinstance(graph, FormGraph):
        return _WithForms(graph)
    return _Directed(graph) if isinstance(graph, DirectedGraph) else PairingRule(graph)
