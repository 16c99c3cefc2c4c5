"""Taking another library's graph, with whatever split it carries."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from robustbench_gnn.backends.convert import from_networkx, from_pyg, masks_of
from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import UNLABELLED, Graph, Indices, Split
from robustbench_gnn.core.notes import warning
from robustbench_gnn.data import Dataset, load_dataset
from robustbench_gnn.data.leaks import refuse_in_matrix
from robustbench_gnn.data.splits import spared_for_validation


def is_convertible(graph: object) -> bool:
    return hasattr(graph, "edge_attr") or hasattr(graph, "adjlist_inner_dict_factory")


def converted_dataset(graph: Any, **options: Any) -> Dataset:
    """Load a PyG `Data` or a NetworkX graph. `options` are those of `load_dataset`."""
    features = options.pop("features", None)
    if hasattr(graph, "edge_attr"):
        if features not in (None, ["x"]):
            raise InputError(
                'the features of a PyG Data are its x. Leave out features, or set "x".'
            )
        converted, to_name_them = from_pyg(graph), 'set features = "x"'
        notes = list(_dropped_from_pyg(graph, converted))
        options.setdefault("largest_component", False)
    else:
        if isinstance(features, Path):
            raise InputError("for a NetworkX graph, features names attributes of its nodes.")
        converted = from_networkx(graph, options.pop("label", None), features)
        to_name_them = "name its attribute in features"
        notes = ["Directed edges were made undirected."] if graph.is_directed() else []
    if features is None:
        refuse_in_matrix("the graph", converted, to_name_them)
    if options.get("split") is None and (masks := masks_of(graph)):
        options["split"] = completed_split(masks, converted)
        options.setdefault("largest_component", False)
        notes.append(f"The split follows {', '.join(f'{part}_mask' for part in masks)}.")
    data = load_dataset(converted, **options)
    return replace(data, notes=(*notes, *data.notes))


def _dropped_from_pyg(data: Any, converted: Graph) -> Iterator[str]:
    if data.edge_index.shape[1] != 2 * converted.num_edges:
        yield warning(
            "undirected", "edges were made undirected, and any loops and repeats were dropped."
        )
    if any(getattr(data, name, None) is not None for name in ("edge_weight", "edge_attr")):
        yield warning(
            "no-weights", "edge weights and attributes were dropped, so the model never sees them."
        )


def completed_split(masks: dict[str, Indices], graph: Graph) -> Split:
    """Fill a missing part with the other labelled nodes. Validation comes out of training."""
    rest = np.setdiff1d(
        np.flatnonzero(graph.labels != UNLABELLED), np.concatenate([*masks.values()])
    )
    if masks.keys() == {"val"}:
        raise InputError("the graph has only a val_mask. Add a train_mask or a test_mask.")
    train, test = masks.get("train", rest), masks.get("test", rest)
    if "val" in masks:
        return Split(train, masks["val"], test)
    if len(train) == 1:
        raise InputError("the graph has one training node. Mark another, or give a val_mask.")
    train, val = spared_for_validation(train, graph.labels)
    if not len(val):  # Such a split serves a trained model, and is refused for a training.
        val, train = np.split(train, [1])
    return Split(train, val, test)
