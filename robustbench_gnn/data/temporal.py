"""From a name, a path or snapshots to a sequence that is ready to benchmark."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

from robustbench_gnn.core.errors import InputError, counted, spelled_as, unknown
from robustbench_gnn.core.notes import warning
from robustbench_gnn.core.snapshots import Snapshots, TimeSplit
from robustbench_gnn.data.cutting import Cut, cut_events, split_in_time, stray_times
from robustbench_gnn.data.dataset import is_path
from robustbench_gnn.data.limits import within_memory
from robustbench_gnn.data.named.networks import NETWORKS
from robustbench_gnn.data.readers.events.log import read_events, sides_of
from robustbench_gnn.data.readers.events.pyg import (
    device_of,
    events_of,
    is_pyg_sequence,
    snapshots_of,
)
from robustbench_gnn.traits import Settings


@dataclass(frozen=True)
class TemporalDataset:
    """Snapshots, their split, the cut that made them, and what was changed on the way.

    `load_temporal` returns one.

    Args:
        name: What the results call it.
        snapshots: The graphs, in order of time.
        split: The snapshots to predict in training, validation and testing.
        cut: The settings by which events became snapshots.
        events: The number of rows read.
        notes: A sentence for each thing that was guessed, dropped or changed.
        device: Where PyG data came from. Attacked edges go back there.
    """

    name: str
    snapshots: Snapshots
    split: TimeSplit
    cut: Cut
    events: int
    notes: tuple[str, ...]
    device: str = "cpu"
    track: ClassVar[str] = "temporal"
    has_one_split: ClassVar[bool] = True
    is_reordered: ClassVar[bool] = False

    @property
    def digest(self) -> str:
        return self.snapshots.digest

    def summary(self) -> Settings:
        usable = {part: len(getattr(self.split, part)) for part in ("train", "val", "test")}
        return {
            "nodes": self.snapshots.num_nodes,
            "events": self.events,
            "snapshots": self.snapshots.count,
            "links": self.snapshots.num_links,
            "directed": self.snapshots.directed,
            "window": self.split.window,
            "targets": usable,
            "empty_targets": self.snapshots.count - self.split.window - sum(usable.values()),
            "notes": list(self.notes),
        }

    def description(self) -> list[str]:
        facts = self.summary()
        sizes = "{nodes:,} nodes, {events:,} events, {snapshots:,} snapshots with {links:,} links"
        targets = "{train} training, {val} validation and {test} test targets"
        lines = [
            f"{sizes.format(**facts)}, {'directed' if facts['directed'] else 'undirected'}.",
            *self.notes,
            f"{targets.format(**facts['targets'])}, each after a window of {facts['window']}.",
        ]
        if empty := facts["empty_targets"]:
            lines.append(f"Skipped {counted(empty, 'empty target')}.")
        return lines


def load_temporal(
    source: Any,
    *,
    columns: Sequence[str] | None = None,
    time_format: str | None = None,
    bipartite: bool | None = None,
    header: bool | None = None,
    **settings: Any,
) -> TemporalDataset:
    """Load a network by name, a timestamped edge list by path, or snapshots or events in memory.

    Args:
        source: A name such as "collegemsg", the path of a file, `Snapshots`, a list with a PyG
            `Data` for each snapshot, or a PyG `TemporalData`.
        columns: The file's columns in order, if no header names source, target and time.
        time_format: A `strptime` pattern or "number", for times that could be read in two ways.
        bipartite: Whether a source and a target with the same id are two nodes. Then only pairs
            across the sides count. By default that holds if no node is both.
        header: With `columns`, whether the first row is a header. By default, if it has no time.
        **settings: The cut: `snapshots` or `step`, and `span`, `start`, `end`, `max_nodes`,
            `directed` and `window`, as in docs/temporal.md. They change a named network's own cut.

    Returns:
        The snapshots, their split in time, and notes on what was changed.

    Raises:
        InputError: If the file cannot be read, or the cut leaves too little to predict.

    Examples:
        >>> from robustbench_gnn.data import load_temporal
        >>> data = load_temporal("collegemsg", step="2d", max_nodes=50)
        >>> data.snapshots.count, data.snapshots.num_nodes
        (30, 50)
    """
    is_file = isinstance(source, Path) or (isinstance(source, str) and is_path(source))
    keys = {"columns": columns, "time_format": time_format, "header": header}
    keys |= {} if is_pyg_sequence(source) else {"bipartite": bipartite}
    for key in (key for key, value in keys.items() if value and not is_file):
        raise InputError(f"{key} is only for a file of your own.")
    if isinstance(source, TemporalDataset):
        if settings:
            raise InputError(
                f"the data is loaded already, so give {min(settings)} to load_temporal."
            )
        return source
    if isinstance(source, Snapshots | list | tuple):
        return replace(_already_cut(source, bipartite, settings), device=device_of(source))

    device = device_of(source)
    if is_file:
        name, cut = Path(source).name.partition(".")[0], Cut(**settings)
        with within_memory(str(source)):
            events = read_events(Path(source), columns, time_format, bipartite, header)
    elif is_pyg_sequence(source):
        name, cut, events = "events", Cut(**settings), events_of(source, bipartite)
        source = "the TemporalData"
    elif not isinstance(source, str):
        raise InputError(
            "temporal data is a name, a path, Snapshots, a list of PyG Data or a TemporalData, not "
            f"{type(source).__name__}."
        )
    elif name := spelled_as(source, NETWORKS) or "":
        own = asdict(NETWORKS[name].cut)
        if settings.keys() & {"snapshots", "step"}:
            own |= {"snapshots": None, "step": None}
        cut, events = Cut(**own | settings), NETWORKS[name].read()
    else:
        raise InputError(f"{unknown('temporal dataset', source, NETWORKS)} Or give a path.")
    if bipartite is not False:
        events = replace(events, sides=sides_of(events.pairs, len(events.node_ids)))
    stray = None
    try:
        stray = stray_times(events, cut)
        with within_memory("the cut"):
            snapshots, notes = cut_events(events, cut)
        split = split_in_time(snapshots, cut.window)
    except InputError as error:
        raise InputError(f"{source}: {error} {stray or ''}".strip()) from error
    if stray:
        notes.append(warning("stray-times", stray[0].lower() + stray[1:]))
    notes = [*events.notes, *notes, *_on_sides(snapshots, bipartite)]
    return TemporalDataset(name, snapshots, split, cut, len(events.times), tuple(notes), device)


def is_temporal(source: object) -> bool:
    """Whether an object holds snapshots or events."""
    return isinstance(source, Snapshots | TemporalDataset) or is_pyg_sequence(source)


def _already_cut(
    source: Snapshots | Sequence[Any], bipartite: bool | None, settings: Settings
) -> TemporalDataset:
    accepted = {"window"} if isinstance(source, Snapshots) else {"window", "directed"}
    if extra := sorted(settings.keys() - accepted):
        raise InputError(f"{extra[0]} cuts events, but these snapshots are already cut.")
    cut, notes = Cut(**settings), list[str]()
    if not isinstance(source, Snapshots):
        source, notes = snapshots_of(source, settings.get("directed"), bipartite)
        notes += _on_sides(source, bipartite)
    split = split_in_time(source, cut.window)
    return TemporalDataset("snapshots", source, split, cut, source.num_links, tuple(notes))


def _on_sides(snapshots: Snapshots, bipartite: bool | None) -> Iterator[str]:
    if snapshots.sides is not None:
        second = int(snapshots.sides.sum())
        way_out = " No node is both a source and a target. Set bipartite to false for all pairs."
        yield (
            f"Only pairs across the two sides, of {snapshots.num_nodes - second:,} and {second:,} "
            f"nodes, are scored and flipped.{'' if bipartite else way_out}"
        )
