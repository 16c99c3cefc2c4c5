"""What an attacker may not do, beside overspending."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from robustbench_gnn.core.errors import BrokenContract, InputError, require_known_words
from robustbench_gnn.core.graph import Floats, Graph, Indices, Mask, node_numbers

_NODE_SETS = "controlled", "targets", "spared"


@dataclass(frozen=True)
class Limits:
    """What an attacker may not do. By default there are no limits.

    Nodes are given by their numbers here, and by their ids in a config. The numbers may be in a
    list, a set, a range, an array or a tensor, or be marked in a boolean mask over all nodes.

    Args:
        only: "add" or "remove", to allow that kind of flip alone.
        controlled: Every flip must have an end among these nodes.
        max_node_flips: The most flips at any one node.
        targets: The nodes to be misclassified. They steer an attack, and forbid no flip.
        max_degree_share: The most flips at a node, as a share of its clean degree, rounded down.
        spared: No flip may touch these nodes. An indirect attack spares its target.

    Examples:
        >>> from robustbench_gnn import Graph
        >>> from robustbench_gnn.attacks import Limits, Target
        >>> graph = Graph.from_edges([(0, 1), (1, 2), (2, 3)], labels=[0, 0, 1, 1])
        >>> target = Target(graph, train=[0, 3], limits=Limits(only="add", controlled=[0]))
        >>> target.take([(0, 1), (1, 3), (0, 2)], budget=3).pairs.tolist()
        [[0, 2]]
    """

    only: Literal["add", "remove"] | None = None
    controlled: Sequence[int] | None = None
    max_node_flips: PositiveInt | None = None
    targets: Sequence[int] | None = None
    max_degree_share: PositiveFloat | None = None
    spared: Sequence[int] | None = None

    def __post_init__(self) -> None:
        require_known_words(self)
        for name in "max_node_flips", "max_degree_share":
            if (most := getattr(self, name)) is not None and not most > 0:
                raise InputError(f"{name} is {most}, but it should be greater than 0.")
        for name in _NODE_SETS:
            if (nodes := getattr(self, name)) is not None:
                object.__setattr__(self, name, _as_tuple(nodes, name))

    def check_nodes(self, num_nodes: int) -> None:
        for name in _NODE_SETS:
            nodes = getattr(self, name)
            if nodes is not None and not 0 <= min(nodes) <= max(nodes) < num_nodes:
                raise InputError(f"{name} must list one or more nodes from 0 to {num_nodes - 1}.")

    def controls(self, graph: Graph) -> Mask:
        return _among(self.controlled, graph)

    def aims_at(self, graph: Graph) -> Mask:
        return _among(self.targets, graph)

    def strikes_at(self, graph: Graph) -> Mask:
        """Where an attack without a loss puts one end of a flip: at a target, if it may."""
        reachable = self.aims_at(graph)
        reachable[list(self.spared or ())] = False
        return reachable if reachable.any() else self.controls(graph)

    def caps(self, graph: Graph) -> Floats:
        """The most flips at each node of the clean graph, or infinity."""
        caps = np.full(graph.num_nodes, self.max_node_flips or np.inf, dtype=float)
        if self.max_degree_share is not None:
            # The margin keeps 0.29 × 100 from falling short of 29.
            caps = np.minimum(caps, np.floor(self.max_degree_share * graph.degrees + 1e-9))
        caps[list(self.spared or ())] = 0
        return caps

    def has_room(self, graph: Graph, made: Indices) -> Mask:
        """For each node, whether it may be in one more flip after the pairs `made`."""
        counts = np.bincount(made.ravel(), minlength=graph.num_nodes)
        return counts < self.caps(graph)

    def allow(self, graph: Graph, pairs: Indices) -> Mask:
        ends = graph.ends_of(pairs)
        allowed = (ends[:, 0] != ends[:, 1]) & graph.could_join(pairs)
        if self.controlled is not None:
            allowed &= self.controls(graph)[ends].any(axis=1)
        if self.max_degree_share is not None or self.spared is not None:
            allowed &= (self.caps(graph) > 0)[ends].all(axis=1)
        if self.only is not None:
            allowed &= graph.has_edges(pairs) == (self.only == "remove")
        return allowed

    def sift(self, graph: Graph, batches: Iterable[Indices]) -> Iterator[tuple[int, int]]:
        """Each pair that is allowed after all those before it. An undirected pair is sorted."""
        seen, counts, caps = set(), defaultdict[int, int](int), self.caps(graph)
        for pairs in batches:
            allowed = pairs[self.allow(graph, pairs)]
            allowed = allowed if graph.is_directed else np.sort(allowed)
            ends = graph.ends_of(allowed)
            # Python's own numbers are compared many times faster than numpy's.
            columns = graph.keys_of(allowed), *ends.T, *caps[ends].T, *allowed.T
            rows = zip(*(column.tolist() for column in columns), strict=True)
            for key, i, j, cap_i, cap_j, first, second in rows:
                if counts[i] < cap_i and counts[j] < cap_j and key not in seen:
                    seen.add(key)
                    counts[i] += 1
                    counts[j] += 1
                    yield first, second

    def check(self, graph: Graph, pairs: Indices) -> None:
        """Refuse distinct, valid pairs that break a limit."""
        if len(list(self.sift(graph, [pairs]))) < len(pairs):
            raise BrokenContract(
                "ignores the attacker's limits: return target.take(pairs, budget) to keep to them"
            )


def _as_tuple(nodes: Any, name: str) -> tuple[int, ...]:
    """The distinct node numbers, rising, so that equal limits compare and hash as equal."""
    nodes = nodes.tolist() if hasattr(nodes, "tolist") else nodes
    listed = list(nodes) if isinstance(nodes, Iterable) else [nodes]
    return tuple(np.unique(node_numbers(listed, name)).tolist())


def _among(nodes: Sequence[int] | None, graph: Graph) -> Mask:
    mask = np.full(graph.num_nodes, nodes is None)
    mask[[] if nodes is None else np.asarray(nodes)] = True
    return mask
