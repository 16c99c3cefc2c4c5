"""A config's datasets: from a name, a path, a table or a graph to the loaded data."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import InstanceOf

from robustbench_gnn.backends.datasets import converted_dataset, is_convertible
from robustbench_gnn.config.node_ids import node_ids, node_numbers
from robustbench_gnn.core.errors import InputError, counted, placed, spelled_as, unknown
from robustbench_gnn.core.graph import Graph, Indices, Split
from robustbench_gnn.data import BlockModel, Dataset, TemporalDataset, load_dataset, load_temporal
from robustbench_gnn.data.cutting import Cut
from robustbench_gnn.data.dataset import is_path, name_of
from robustbench_gnn.data.named import BENCHMARKS
from robustbench_gnn.data.named.networks import NETWORKS
from robustbench_gnn.data.named.paper_splits import WITH_A_PAPERS_SPLITS
from robustbench_gnn.data.readers.layout import AnyText, Layout
from robustbench_gnn.data.splits import with_test_nodes
from robustbench_gnn.data.temporal import is_temporal
from robustbench_gnn.plugins.settings import Keys, checked, parameters
from robustbench_gnn.traits import Settings

if TYPE_CHECKING:
    from robustbench_gnn.evaluate.task import Task


DATASETS = {name: data.summary for name, data in (BENCHMARKS | NETWORKS).items()}
DATASETS |= WITH_A_PAPERS_SPLITS

_TEMPORAL_KEYS = {*parameters(Cut), "time_format"}
_KEYS_OF_ANY_EDGE_LIST = {"columns", "bipartite", "header"}


class DatasetKeys(Keys):
    """A dataset's table, which may also set a `Layout` or a `Cut`.

    One of the first four keys says where the data is.
    """

    name: str | None = None
    path: Path | None = None
    generator: Settings | None = None
    graph: object = None
    split: Path | InstanceOf[Split] | None = None
    test_nodes: object = None
    largest_component: bool | None = None
    time_format: str | None = None
    positive: AnyText | None = None


@dataclass(frozen=True)
class DatasetEntry:
    label: str
    data: Dataset | TemporalDataset
    table: Settings  # loads the same data from any folder
    test_nodes: Indices | None = None  # that no split may train or validate on

    @property
    def track(self) -> str:
        return self.data.track

    def task(self, split: int, device: str = "cpu") -> "Task":
        # Imported here, so that `inspect` loads no torch.
        from robustbench_gnn.evaluate import TRACKS
        from robustbench_gnn.evaluate.node.task import NodeTask

        task = replace(TRACKS[self.track].of(self.data, split, self.label), device=device)
        if self.test_nodes is None or not isinstance(task, NodeTask):
            return task
        with placed(self.label):
            return replace(task, split=with_test_nodes(task.split, self.test_nodes, task.graph))


def dataset_entry(item: object, folder: Path, where: str) -> DatasetEntry:
    """Load a dataset whose paths are relative to `folder`."""
    if isinstance(item, Dataset | TemporalDataset):
        return DatasetEntry(item.name, item, {"name": item.name})
    _, given = DatasetKeys.read_with(parameters(Layout) | parameters(Cut), _as_table(item), where)
    given = {key: value for key, value in given.items() if value is not None}
    places = [key for key in ("path", "generator", "graph") if key in given]
    if len(places) > 1 or not (places or given.get("name")):
        raise InputError(f"{where}: give a benchmark's name, or one of path, generator and graph.")
    if not places and _names_a_path(given["name"], folder):
        given["path"], places = Path(given.pop("name")), ["path"]
    for key, value in given.items():
        if isinstance(value, Path):
            given[key] = (folder / value.expanduser()).resolve()

    place = places[0] if places else "name"
    source, options = given[place], {k: v for k, v in given.items() if k not in (place, "name")}
    if place == "generator":
        source = BlockModel(**checked(source, parameters(BlockModel), f"{where}, generator"))
        given["generator"] = asdict(source)
    elif place == "graph":
        if not (
            isinstance(given.pop("graph"), Graph) or is_temporal(source) or is_convertible(source)
        ):
            raise InputError(
                f"{where}: expected a name, a path, a Graph, Snapshots, a PyG Data or a list of "
                f"them, a TemporalData or a NetworkX graph, not {type(source).__name__}."
            )
    elif place == "name" and not spelled_as(source, DATASETS):
        raise InputError(f"{where}: {unknown('dataset', source, DATASETS)} Or give a path.")

    is_timed = _is_timed(source, options)
    special = options.keys() - _KEYS_OF_ANY_EDGE_LIST
    if misfits := sorted(special - _TEMPORAL_KEYS if is_timed else special & _TEMPORAL_KEYS):
        raise InputError(
            f"{where}: {misfits[0]} is {'not' if is_timed else 'only'} for temporal data."
        )
    load: Any = converted_dataset if is_convertible(source) else load_dataset
    listed = options.pop("test_nodes", None)
    data = (load_temporal if is_timed else load)(source, **options)
    label = given["name"] if places and "name" in given else data.name
    if listed is None:
        return DatasetEntry(label, data, given | {"name": label})
    assert isinstance(data, Dataset)
    ids = node_ids(listed, folder, f"{where}, test_nodes", (), [data.graph])
    nodes = np.array(node_numbers(ids, data.graph.node_ids, f"{where}, test_nodes"))
    note = f"No split trains or validates on the {counted(len(nodes), 'node')} of test_nodes."
    data = replace(data, notes=(*data.notes, note))
    return DatasetEntry(label, data, given | {"name": label, "test_nodes": ids}, nodes)


def dataset_name(item: object) -> str:
    """What a config calls a dataset, found without reading it."""
    table = {str(key).lower(): value for key, value in _as_table(item).items()}
    name = str(table.get("name") or table.get("path") or "block-model")
    return name_of(Path(name)) if is_path(name) else name


def _names_a_path(name: str, folder: Path) -> bool:
    return is_path(name) or (not spelled_as(name, DATASETS) and (folder / name).is_dir())


def _is_timed(source: object, options: Mapping[str, Any]) -> bool:
    if isinstance(source, Path):
        has_time = "time" in map(str.lower, options.get("columns", ())) and "nodes" not in options
        return has_time or bool(options.keys() & _TEMPORAL_KEYS)
    return is_temporal(source) or (isinstance(source, str) and bool(spelled_as(source, NETWORKS)))


def _as_table(item: object) -> Mapping[str, Any]:
    if isinstance(item, Mapping):
        return item
    if isinstance(item, BlockModel):
        return {"generator": asdict(item)}
    if isinstance(item, Path):
        return {"path": item}
    return {"name" if isinstance(item, str) else "graph": item}
