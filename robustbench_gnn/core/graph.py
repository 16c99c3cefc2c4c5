"""Graphs, splits and flips: the plain data that every other part passes around."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from robustbench_gnn.core.budgets import Budget, Count
from robustbench_gnn.core.errors import BrokenContract, InputError
from robustbench_gnn.core.perturbation import AttackTable, GraphChanges, Kind

Indices = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Mask = NDArray[np.bool_]
Array = NDArray[Any]
Arrays = dict[str, Array]

UNLABELLED = -1


def pair_keys(pairs: Indices, num_nodes: int) -> Indices:
    """One integer for each unordered pair of nodes, so that set operations work on pairs."""
    return np.minimum(*pairs.T) * num_nodes + np.maximum(*pairs.T)


def key_pairs(keys: Indices, num_nodes: int) -> Indices:
    """The inverse of `pair_keys`: (pairs, 2), the lower node first."""
    return np.column_stack(np.divmod(keys, num_nodes))


def both_ways(edges: Indices) -> Indices:
    """The `edge_index` of (edges, 2) undirected edges."""
    first, second = edges.T
    return np.concatenate([first, second, second, first]).reshape(2, -1)


def distinct(keys: Indices) -> Indices:
    """Compute `np.unique` by sorting, as its hash table is ten times slower on millions of keys."""
    ordered = np.sort(keys)
    return ordered[np.diff(ordered, prepend=ordered[:1] - 1) != 0]


def first_places(keys: Indices) -> Indices:
    """Return the place at which each key first stands, so as to drop repeats in order."""
    return np.sort(np.unique(keys, return_index=True)[1])


def flip_budget(budget: Budget, num_edges: int) -> int:
    """The number of flips that a budget allows: a count itself, or floor(share × edges).

    The product is taken on the decimal as typed, because in floats 0.29 × 100 is below 29.
    """
    if isinstance(budget, Count):
        return budget
    return math.floor(Fraction(str(budget)) * num_edges)


def digest_of(*arrays: Array) -> str:
    content = hashlib.sha256()
    for array in arrays:
        content.update(f"{array.dtype}{array.shape}".encode())
        content.update(array.tobytes())
    return content.hexdigest()


def _integers(values: ArrayLike, what: str) -> Indices:
    array = np.asarray(values)
    if array.dtype.kind not in "iuf" or not np.isfinite(array).all() or (array % 1).any():
        raise InputError(f"{what} must be whole numbers.")
    return array.astype(np.int64)


def node_numbers(nodes: ArrayLike, what: str) -> Indices:
    """Sorted node numbers, from a list of them or from a mask over all nodes."""
    array = np.asarray(nodes)
    is_mask = array.dtype == bool and array.ndim == 1
    numbers = np.flatnonzero(array) if is_mask else _integers(array, what)
    if numbers.ndim != 1 or not numbers.size:
        raise InputError(f"{what} must be a list of at least one node.")
    return np.sort(numbers)


def rows_of(values: ArrayLike, width: int, what: str) -> Indices:
    rows = _integers(values, what)
    if rows.size and (rows.ndim != 2 or rows.shape[1] != width):
        raise InputError(
            f"{what} must have one row of {width} numbers each, not shape {rows.shape}."
        )
    return rows.reshape(-1, width)


@dataclass(frozen=True, eq=False)
class Flips(GraphChanges):
    """Node pairs in the order an attack chose them. A flip adds an absent edge or removes one.

    Args:
        pairs: (flips, 2) node numbers. The order within a pair does not matter.

    Examples:
        >>> from robustbench_gnn import Flips, Graph
        >>> graph = Graph.from_edges([(0, 1), (1, 2), (2, 3)], labels=[0, 0, 1, 1])
        >>> graph.flipped(Flips([(0, 1), (0, 3)])).edges.tolist()
        [[0, 3], [1, 2], [2, 3]]
    """

    pairs: Indices
    kind: ClassVar[Kind] = Kind()

    def __post_init__(self) -> None:
        object.__setattr__(self, "pairs", rows_of(self.pairs, 2, "flips"))

    def __len__(self) -> int:
        return len(self.pairs)

    def first(self, count: int) -> "Flips":
        """Return the first `count` flips. Of a nested attack, they answer that smaller budget."""
        return Flips(self.pairs[:count])

    def flipped_pairs(self, data: "Graph") -> Indices:
        return self.pairs

    def applied_to(self, data: "Graph") -> "Graph":
        return data.flipped(self)

    def check(self, data: "Graph", budget: int) -> None:
        pairs, nodes = data.ends_of(self.pairs), data.num_nodes
        if len(self) > budget:
            raise BrokenContract(f"overspends: it made {len(self)} flips on a budget of {budget}")
        if ((pairs < 0) | (pairs >= nodes)).any():
            raise BrokenContract(f"flipped a pair outside the nodes 0 to {nodes - 1}")
        if (pairs[:, 0] == pairs[:, 1]).any():
            raise BrokenContract("flipped a self-loop")
        if len(np.unique(data.keys_of(self.pairs))) < len(self):
            raise BrokenContract("flipped a pair twice")

    def rows(self, data: "Graph") -> Arrays:
        source, target = data.node_ids[self.pairs].T
        action = np.where(data.has_edges(self.pairs), "remove", "add")
        return {"source": source, "target": target, "action": action}

    @classmethod
    def read(cls, table: AttackTable) -> "Flips":
        return table.flips()

    @classmethod
    def refusal(
        cls, poisons: bool = False, is_targeted: bool = False, limits: Mapping[str, object] = {}
    ) -> None:
        return None


@dataclass(frozen=True, eq=False)
class Split:
    """Disjoint training, validation and test nodes, each sorted. Masks are accepted too.

    Args:
        train: The nodes whose labels a model learns from, as numbers or as a boolean mask.
        val: Those on which checkpoints and settings are chosen.
        test: Those on which a model is scored.

    Raises:
        InputError: If a part is empty, or a node is given twice.

    Examples:
        >>> from robustbench_gnn import Split
        >>> split = Split(train=[1, 0], val=[2], test=[False, False, False, True, True])
        >>> split.train.tolist(), split.test.tolist()
        ([0, 1], [3, 4])
    """

    train: Indices
    val: Indices
    test: Indices

    def __post_init__(self) -> None:
        for part in ("train", "val", "test"):
            object.__setattr__(self, part, node_numbers(getattr(self, part), f"the {part} nodes"))
        nodes, counts = np.unique(self.nodes, return_counts=True)
        repeated = nodes[counts > 1]
        if len(repeated):
            raise InputError(
                f"node {repeated[0]} is in the split twice ({len(repeated)} such nodes). "
                "Training, validation and test nodes must not overlap."
            )

    @property
    def nodes(self) -> Indices:
        return np.concatenate([self.train, self.val, self.test])

    @cached_property
    def digest(self) -> str:
        return digest_of(self.train, self.val, self.test)


@dataclass(frozen=True, eq=False)
class Graph:
    """An undirected graph without loops or repeated edges. Build one with `Graph.from_edges`.

    Args:
        edges: (edges, 2) node numbers, sorted, the lower node first.
        features: (nodes, features), in float32. It has no columns if the data has none.
        labels: For each node a class from 0, or -1 if it is unlabelled.
        num_classes: The number of classes.
        node_ids: What the user's data calls each node.
        class_names: What it calls each class. If this is empty, they go by their numbers.
        positive: The number of the class that a model is meant to find, if there is one.

    Examples:
        >>> from robustbench_gnn import Graph
        >>> graph = Graph.from_edges([(1, 0), (0, 1), (1, 2), (2, 2)], labels=[5, 9, -1])
        >>> graph.edges.tolist(), graph.labels.tolist()
        ([[0, 1], [1, 2]], [0, 1, -1])
    """

    edges: Indices
    features: sparse.csr_array
    labels: Indices
    num_classes: int
    node_ids: Array
    class_names: tuple[str, ...] = ()
    positive: int | None = None
    is_directed: ClassVar[bool] = False

    @classmethod
    def from_edges(cls, edges: ArrayLike, labels: ArrayLike, features: Any = None) -> Self:
        """Build a graph. Directions, loops and repeated edges are dropped.

        Args:
            edges: (edges, 2) node numbers, counted from 0.
            labels: A whole number for each node. A negative one marks an unlabelled node, and the
                others are renumbered from 0 in order.
            features: A row for each node, dense or sparse, or None.

        Returns:
            The graph, whose node ids are the nodes' numbers.
        """
        classes = _integers(labels, "labels")
        if classes.ndim != 1 or not classes.size:
            raise InputError(f"labels must hold one class a node, not shape {classes.shape}.")
        num_nodes = len(classes)
        labelled = classes >= 0
        names, classes[labelled] = np.unique(classes[labelled], return_inverse=True)
        classes[~labelled] = UNLABELLED

        pairs = rows_of(edges, 2, "edges")
        stray = pairs[(pairs < 0) | (pairs >= num_nodes)]
        if len(stray):
            raise InputError(f"an edge ends at node {stray[0]}, but only {num_nodes} have labels.")
        keys = distinct(pair_keys(pairs[pairs[:, 0] != pairs[:, 1]], num_nodes))

        return cls(
            edges=key_pairs(keys, num_nodes),
            features=_feature_matrix(features, num_nodes),
            labels=classes,
            num_classes=len(names),
            node_ids=np.arange(num_nodes),
            class_names=tuple(map(str, names.tolist())),
        )

    @property
    def classes(self) -> list[str]:
        """The name of each class, or else its number."""
        is_named = len(self.class_names) == self.num_classes
        return list(self.class_names if is_named else map(str, range(self.num_classes)))

    @property
    def num_nodes(self) -> int:
        return len(self.labels)

    @property
    def num_edges(self) -> int:
        return len(self.edges)

    @property
    def edge_keys(self) -> Indices:
        return self.keys_of(self.edges)

    def keys_of(self, pairs: Indices) -> Indices:
        """One integer for each pair, which two pairs share if they stand for the same edge.

        Args:
            pairs: (pairs, 2) node numbers.
        """
        return pair_keys(pairs, self.num_nodes)

    def ends_of(self, pairs: Indices) -> Indices:
        """The two nodes of each of the (pairs, 2). A subclass may pack more into a pair."""
        return pairs

    def node_types(self) -> Indices:
        """A number for each node, which is all that decides whom it could be joined to."""
        return np.zeros(self.num_nodes, np.int64)

    def could_join(self, pairs: Indices) -> Mask:
        """For each of the (pairs, 2), whether the types of its nodes allow an edge."""
        return np.ones(len(pairs), bool)

    def fitted(self, pairs: Indices, rng: np.random.Generator) -> Indices:
        """Draw anew the second node of each of the (pairs, 2) whose types allow no edge."""
        return pairs

    def partners_among(self, ranking: Indices, nodes: Indices) -> Indices:
        """Keep those of a ranking whose types allow an edge to one of `nodes`."""
        return ranking

    @property
    def degrees(self) -> Indices:
        return np.bincount(self.edges.ravel(), minlength=self.num_nodes)

    @property
    def edge_index(self) -> Indices:
        """(2, 2 × edges): every edge in both directions, as models take it."""
        return both_ways(self.edges)

    @property
    def inputs(self) -> sparse.csr_array:
        """What models get as `x`: the features, or a one-hot id a node if there are none."""
        if self.features.shape[1]:
            return self.features
        return sparse.eye_array(self.num_nodes, dtype=np.float32, format="csr")

    @cached_property
    def digest(self) -> str:
        """A hash of all but the ids and the names, which change no result."""
        x = self.features
        layout = np.concatenate([x.shape, x.indptr, x.indices], dtype=np.int64)
        positive = [] if self.positive is None else [np.array(self.positive)]
        return digest_of(self.edges, self.labels, layout, x.data, *positive)

    def adjacency(self) -> sparse.csr_array:
        ones = np.ones(2 * self.num_edges)
        return sparse.csr_array((ones, tuple(self.edge_index)), shape=(self.num_nodes,) * 2)

    def normalised_adjacency(self) -> sparse.csr_array:
        """Â = D^-1/2 (A + I) D^-1/2, where D holds the degrees of A + I."""
        # In this order every row comes out sorted, which spares scipy a sort.
        (low, high), nodes = self.edges.T, np.arange(self.num_nodes)
        rows, columns = np.concatenate([high, nodes, low]), np.concatenate([low, nodes, high])
        scale = (self.degrees + 1) ** -0.5
        return sparse.csr_array((scale[rows] * scale[columns], (rows, columns)))

    def has_edges(self, pairs: Indices) -> Mask:
        """For each of the (pairs, 2), either way round, whether it is an edge."""
        keys, edges = self.keys_of(pairs), self.edge_keys
        return np.append(edges, -1)[np.searchsorted(edges, keys)] == keys

    def flipped(self, flips: Flips) -> Self:
        """Return the graph with each flipped edge removed, and each other flipped pair added."""
        keys = np.setxor1d(self.edge_keys, self.keys_of(flips.pairs), True)
        return replace(self, edges=key_pairs(keys, self.num_nodes))

    def with_labels_of(self, *parts: Indices) -> Self:
        """Return the same graph with every label hidden but those of the nodes in `parts`."""
        shown = np.concatenate(parts)
        labels = np.full(self.num_nodes, UNLABELLED)
        labels[shown] = self.labels[shown]
        return replace(self, labels=labels)

    def subgraph(self, nodes: Indices) -> Self:
        """Return the graph on `nodes`, renumbered in that order.

        They keep their ids, and the classes are renumbered without gaps.
        """
        number = np.full(self.num_nodes, -1)
        number[nodes] = np.arange(len(nodes))
        edges = number[self.edges]
        kept = edges[(edges >= 0).all(axis=1)]
        graph = self.from_edges(kept, self.labels[nodes], self.features[nodes])
        left = [int(number) for number in graph.class_names]
        return replace(
            graph,
            node_ids=self.node_ids[nodes],
            class_names=tuple(self.classes[number] for number in left),
            positive=left.index(self.positive) if self.positive in left else None,
        )


def _feature_matrix(features: Any, num_nodes: int) -> sparse.csr_array:
    if features is None:
        return sparse.csr_array((num_nodes, 0), dtype=np.float32)
    given = features if sparse.issparse(features) else np.asarray(features)
    if given.ndim != 2 or given.shape[0] != num_nodes:
        raise InputError(f"features have shape {given.shape}, but {num_nodes} nodes need a row.")
    matrix = sparse.csr_array(given.astype(np.float32))
    matrix.sum_duplicates()
    matrix.eliminate_zeros()
    bad = np.flatnonzero(~np.isfinite(matrix.data))
    if len(bad):
        node = np.searchsorted(matrix.indptr, bad[0], side="right") - 1
        raise InputError(
            f"feature {matrix.indices[bad[0]]} of node {node} is {matrix.data[bad[0]]} "
            f"({len(bad)} such values). Fill in or drop them."
        )
    return matrix
