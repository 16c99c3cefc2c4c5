"""Drawing splits, and reading them from files."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from robustbench_gnn.core.errors import InputError, placed
from robustbench_gnn.core.files import open_arrays, parse_file
from robustbench_gnn.core.graph import UNLABELLED, Graph, Indices, Split, node_numbers
from robustbench_gnn.core.seeds import generator_for
from robustbench_gnn.data.ids import as_ids, find_nodes, places_among
from robustbench_gnn.data.readers.layout import Parts
from robustbench_gnn.data.readers.tables.columns import plain
from robustbench_gnn.data.readers.tables.table import read_table, refuse_cells

PARTS = "train", "val", "test"
_VALIDATION_SHARE = 0.2  # of the training nodes, if the data marks none for validation
_SPELLINGS = {
    "training": "train",
    "valid": "val",
    "validation": "val",
    "dev": "val",
    "testing": "test",
}


def stratified_split(graph: Graph, rng: np.random.Generator) -> Split:
    """Split each class 10/10/80. A small class fills training first, then validation.

    Args:
        graph: The graph whose labelled nodes are split. Unlabelled nodes are in no part.
        rng: The generator that shuffles each class.

    Returns:
        The training, validation and test nodes.
    """
    parts = []
    for label in range(graph.num_classes):
        members = rng.permutation(np.flatnonzero(graph.labels == label))
        tenth = max(1, round(len(members) / 10))
        parts.append(np.split(members, [tenth, 2 * tenth]))
    if not any(len(test) for _, _, test in parts):
        raise InputError("too few labelled nodes to split: no class has three.")
    return Split(*(np.concatenate(part) for part in zip(*parts, strict=True)))


def spared_for_validation(nodes: Indices, labels: Indices) -> tuple[Indices, Indices]:
    """Part training nodes into those that still train and those that validate.

    Each class gives the same share, so that a rare one is in both parts. A lone node trains.
    """
    shuffled = generator_for(0, "validation").permutation(nodes)
    classes = (shuffled[labels[shuffled] == label] for label in np.unique(labels[nodes]))
    taken = (each[: max(len(each) > 1, round(_VALIDATION_SHARE * len(each)))] for each in classes)
    val = np.sort(np.concatenate([nodes[:0], *taken]))
    return np.setdiff1d(nodes, val), val


def is_learnable(split: Split, graph: Graph) -> bool:
    """Whether there are classes to tell apart, and learning them can show in validation."""
    taught = np.unique(graph.labels[split.train])
    return len(taught) > 1 and bool(np.isin(graph.labels[split.val], taught).any())


def require_learnable(split: Split, graph: Graph) -> None:
    if not is_learnable(split, graph):
        raise InputError(
            "a model needs training nodes of two classes or more, and a validation node of one of "
            "those. Give a train_mask and a val_mask, or a split, that have them."
        )


def with_test_nodes(split: Split, nodes: Indices, graph: Graph) -> Split:
    """The split after those of `nodes` that it trains or validates on have become test nodes."""
    train, val = (part[~np.isin(part, nodes)] for part in (split.train, split.val))
    lost = np.setdiff1d(graph.labels[split.train], graph.labels[train])
    if len(lost) or not len(val):
        what = (
            f'training node of class "{graph.classes[lost[0]]}"' if len(lost) else "validation node"
        )
        raise InputError(f"test_nodes leaves no {what}. List fewer, or give another split.")
    return Split(train, val, np.setdiff1d(split.nodes, np.append(train, val)))


def part_named(name: str) -> str:
    """The part that idx_train, train_mask and the like stand for."""
    bare = re.sub(r"^(idx|is)|(masks?|idx|ids?|index|nodes)$", "", plain(name))
    return _SPELLINGS.get(bare, bare)


def parts_of_column(cells: pd.Series, path: Path) -> Parts:
    """Return a mask for each part, from a column that says train, val, test or nothing."""
    parts = cells.map({name: part_named(name) for name in cells.unique()})
    refuse_cells(path, cells[~parts.isin([*PARTS, "", "none"])], '"{}" is not train, val or test.')
    return {part: (parts == part).to_numpy() for part in PARTS}


def incomplete_note(names: list[str]) -> str:
    return f"Left out {' and '.join(names)}, as a split needs train, val and test."


def parts_of_arrays(arrays: Mapping[str, np.ndarray]) -> list[Parts]:
    """Read the splits among an archive's members. A mask of two dimensions holds several."""
    names = {part_named(name): name for name in arrays if part_named(name) in PARTS}
    if len(names) < len(PARTS):
        return []
    found = {part: arrays[name] for part, name in names.items()}
    found = {p: a.astype(bool) if "mask" in names[p].lower() else a for p, a in found.items()}
    if found["train"].ndim == 1:
        return [found]
    rows = {part: a if a.shape[1] >= len(a) else a.T for part, a in found.items()}
    return [dict(zip(rows, masks, strict=True)) for masks in zip(*rows.values(), strict=True)]


def read_splits(path: Path) -> list[Parts]:
    """Read a split file. Each part then holds ids (as text), numbers or a mask."""
    if path.suffix.lower() == ".npz":
        with open_arrays(path) as arrays:
            if splits := parts_of_arrays(arrays):
                return splits
        raise InputError(f"{path}: a split needs train_mask, val_mask and test_mask.")
    if path.suffix.lower() != ".json":
        table = read_table(path, least_columns=2).without_title().cells
        if table.iloc[1:, 0].head(100).map(part_named).isin(PARTS).all():
            table = table.iloc[:, ::-1]  # The parts come first.
        has_header = part_named(table.iloc[0, -1]) not in PARTS
        rows = table.iloc[1:] if has_header else table
        masks = parts_of_column(rows.iloc[:, -1], path)
        return [{part: rows.iloc[:, 0].to_numpy(object)[mask] for part, mask in masks.items()}]
    content = parse_file(path, json.loads, "JSON")
    is_recipe = isinstance(content, dict) and isinstance(content.get("split"), dict)
    content = content["split"] if is_recipe else content
    keys = {part_named(key): key for key in content} if isinstance(content, dict) else {}
    parts: Parts = {}
    for part in PARTS:
        if part not in keys:
            raise InputError(
                f'{path}: no key "idx_{part}". A split needs idx_train, idx_val, idx_test.'
            )
        parts[part] = _listed(content[keys[part]], keys[part], is_recipe, path)
    return [parts]


def _listed(nodes: object, key: str, are_ids: bool, path: Path) -> np.ndarray:
    kinds = set(map(type, nodes)) if isinstance(nodes, list) else set()
    if kinds == {bool} or ("mask" in key.lower() and kinds == {int}):
        return np.array(nodes, dtype=bool)
    if not isinstance(nodes, list) or not kinds <= {int, float, str}:
        raise InputError(f'{path}: "{key}" must be a list of nodes, such as [0, 7, 12].')
    return np.array(list(map(str, nodes)), object) if are_ids or str in kinds else np.array(nodes)


def split_of(parts: Parts, graph: Graph, row_ids: np.ndarray, where: str) -> Split:
    """Make a split: text is ids, a mask runs over `row_ids`, and numbers count the nodes kept.

    Nodes of the file that `graph` no longer has are dropped.
    """
    kept, in_file, numbers = as_ids(graph.node_ids), as_ids(row_ids), {}
    for part in PARTS:
        nodes = parts[part]
        if nodes.dtype == object or (nodes.dtype == bool and len(nodes) == len(in_file)):
            rows = find_nodes(nodes, in_file, where) if nodes.dtype == object else nodes
            places = places_among(in_file[rows], kept)
            nodes = places[places >= 0]
        elif nodes.dtype == bool and len(nodes) != len(kept):
            raise InputError(
                f"{where}: the {part} mask has {len(nodes):,} entries for {len(in_file):,} nodes."
            )
        numbers[part] = nodes
    with placed(where):
        return _checked_split([node_numbers(numbers[p], f"the {p} nodes") for p in PARTS], graph)


def _checked_split(parts: list[np.ndarray], graph: Graph) -> Split:
    """Refuse a node that the graph lacks, that has no label, or that is in the split twice."""
    nodes = np.concatenate(parts)
    if len(stray := nodes[(nodes < 0) | (nodes >= graph.num_nodes)]):
        raise InputError(
            f"node {stray[0]} is not in the graph, whose nodes are 0 to {graph.num_nodes - 1} "
            f"({len(stray)} such nodes). Check that the split is this graph's, and whether it "
            "numbers the whole graph or its largest component."
        )
    ids = graph.node_ids[nodes]
    if len(twice := ids[pd.Index(nodes).duplicated()]):
        raise InputError(
            f"node {twice[0]} is in the split twice ({len(twice)} such nodes). "
            "Training, validation and test nodes must not overlap."
        )
    if len(unlabelled := ids[graph.labels[nodes] == UNLABELLED]):
        raise InputError(
            f"node {unlabelled[0]} has no label ({len(unlabelled)} such nodes). "
            "Leave unlabelled nodes out of the split."
        )
    return Split(*parts)
