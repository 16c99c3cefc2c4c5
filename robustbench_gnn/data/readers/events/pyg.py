"""PyG's temporal data: a list with a `Data` for each snapshot, and a `TemporalData` of events."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from robustbench_gnn.core.errors import InputError, counted, placed
from robustbench_gnn.core.graph import Array, rows_of
from robustbench_gnn.core.notes import warning
from robustbench_gnn.core.snapshots import Snapshots
from robustbench_gnn.data.limits import require_few_nodes
from robustbench_gnn.data.readers.events.log import Events, sides_of


def is_pyg_sequence(source: object) -> bool:
    if isinstance(source, list | tuple):
        return not source or any(hasattr(each, "edge_index") for each in source)
    return any(kind.__name__ == "TemporalData" for kind in type(source).__mro__)


def device_of(source: Any) -> str:
    """Where the edges of PyG's temporal data are kept. Any other data is on the CPU."""
    edges = source[0].edge_index if isinstance(source, list | tuple) else getattr(source, "src", ())
    return str(getattr(edges, "device", "cpu"))


def snapshots_of(
    graphs: Sequence[Any], directed: bool | None, bipartite: bool | None
) -> tuple[Snapshots, list[str]]:
    """By default the snapshots are directed if some edge lacks its reverse."""
    if not graphs:
        raise InputError("the list has no snapshots.")
    if len(graphs) == 1:
        raise InputError(
            "a list stands for snapshots in time, and this has only one. To classify the nodes of "
            "that graph, give it without the list."
        )
    rows = []
    for place, graph in enumerate(graphs):
        if getattr(graph, "edge_index", None) is None:
            raise InputError(f"snapshot {place} is no PyG Data with an edge_index.")
        with placed(f"snapshot {place}"):
            pairs = rows_of(_array(graph.edge_index).T, 2, "the transposed edge_index")
        rows.append(np.insert(pairs, 0, place, axis=1))
    links, features = np.concatenate(rows), _features(graphs)
    stated = [graph.num_nodes for graph in graphs if "num_nodes" in graph or "x" in graph]
    nodes = max(stated, default=int(links[:, 1:].max(initial=0)) + 1)
    require_few_nodes(nodes, "the list of snapshots")

    notes = list(_dropped(graphs, "edge_weight", "edge_attr"))
    if loops := int(np.sum(links[:, 1] == links[:, 2])):
        notes.append(warning("no-loops", f"a model never sees the {counted(loops, 'self-loop')}."))
    forth = Snapshots.from_links(links, len(graphs), nodes, directed=True)
    if directed is None:
        directed = not forth.has_links(forth.links[:, [0, 2, 1]]).all()
        if directed:
            notes.append("Some edges run one way only. Set directed to false to ignore directions.")
    sides = None if bipartite is False else _sides(graphs[0], links[:, 1:], nodes)
    if bipartite and sides is None:
        raise InputError(
            "bipartite is set, but nothing shows each node's side. Give the first Data a node_type "
            "of two values, or list each edge only from the first side to the second."
        )
    if directed and sides is not None and sides[links[:, 1]].any():
        raise InputError(
            "directed edges between two kinds of node must all start at the lower node_type. Set "
            "directed or bipartite to false."
        )
    found = Snapshots.from_links(
        links, len(graphs), nodes, directed, sides=sides, features=features
    )
    return found, notes


def events_of(data: Any, bipartite: bool | None) -> Events:
    """The nodes keep their numbers, unless `bipartite` has to part two sides that share them."""
    for name in (name for name in ("src", "dst", "t") if name not in data):
        raise InputError(f"the TemporalData has no {name}.")
    times = _array(data.t).astype(float)
    if not len(times) or not data.src.shape == data.dst.shape == times.shape:
        raise InputError("the TemporalData needs one src, one dst and one t for each event.")
    pairs = rows_of(np.column_stack([_array(data.src), _array(data.dst)]), 2, "src and dst")
    if pairs.min() < 0 or not np.isfinite(times).all():
        raise InputError("the TemporalData has a negative node, or a time that is not finite.")
    sources, targets = pairs.max(axis=0) + 1
    nodes, features = max(sources, targets), _features([data])
    if features is not None:
        if len(features) < nodes or nodes < len(features) == len(times):
            raise InputError(
                f"the x of the TemporalData has {len(features):,} rows, but must have one for each "
                f"of its {nodes:,} nodes. Correct it, or delete it."
            )
        nodes = len(features)
    require_few_nodes(nodes, "the TemporalData")
    ids: Array = np.arange(nodes)
    if bipartite and sides_of(pairs, nodes) is None:
        if features is not None:
            raise InputError(
                "src and dst share numbers, so x cannot have a row for each node of both sides. "
                "Number the second side after the first."
            )
        names = [f"source:{n}" for n in range(sources)] + [f"target:{n}" for n in range(targets)]
        pairs, ids = np.add(pairs, (0, sources)), np.array(names, object)
    notes = tuple(_dropped([data], "msg"))
    return Events(pairs, times, ids, notes, is_numbered=True, features=features)


def _array(tensor: Any) -> Array:
    if not hasattr(tensor, "to_dense"):
        return np.asarray(tensor)
    return tensor.to_dense().numpy(force=True)


def _features(graphs: Sequence[Any]) -> Array | None:
    shapes = [tuple(graph.x.shape) if "x" in graph else None for graph in graphs]
    for place in (place for place, shape in enumerate(shapes) if shape != shapes[0]):
        raise InputError(
            f"the x of snapshot {place} is {shapes[place]}, and that of snapshot 0 is {shapes[0]}. "
            "Every snapshot needs the same nodes under the same numbers, also those without a link."
        )
    if shapes[0] is None:
        return None
    if all(graph.x is graphs[0].x for graph in graphs):
        return _array(graphs[0].x).reshape(shapes[0][0], -1)
    return np.stack([_array(graph.x).reshape(shapes[0][0], -1) for graph in graphs])


def _sides(first: Any, pairs: Array, nodes: int) -> Array | None:
    """The sides are the two values of `node_type`, or else the sources and the targets."""
    if "node_type" in first and len(kinds := _array(first.node_type)) == nodes:
        sides = kinds > kinds.min()
        if len(np.unique(kinds)) == 2 and (sides[pairs[:, 0]] != sides[pairs[:, 1]]).all():
            return sides
    return sides_of(pairs, nodes)


def _dropped(graphs: Sequence[Any], *names: str) -> Iterator[str]:
    if held := [name for name in names if any(name in graph for graph in graphs)]:
        yield warning("no-weights", f"a model never sees the data's {' and '.join(held)}.")
