"""What the items of `models` and `attacks` share: a name that is looked up, and a label."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from torch import Tensor

from robustbench_gnn.core.errors import InputError, spelled_as, unknown
from robustbench_gnn.evaluate import TRACKS
from robustbench_gnn.plugins.loading import load_plugin
from robustbench_gnn.records.history.identity import without_settled
from robustbench_gnn.traits import Settings, Traits

_DEEPROBUST = "deeprobust:"


@dataclass(frozen=True)
class ConfigEntry(ABC):
    label: str
    name: str  # as results show it
    source: str  # as a config names it, from any folder
    given: Settings  # what the user wrote, in that order

    @property
    @abstractmethod
    def is_built_in(self) -> bool: ...

    @property
    def plugins(self) -> tuple[str, ...]:
        """The plug-ins whose code its jobs run, as a config names them."""
        return () if self.is_built_in else (self.source,)

    @property
    def contest(self) -> tuple[str, ...]:
        """Entries share a ranking, and so need labels of their own, only if this is the same."""
        return ()

    @property
    def usual_label(self) -> str:
        return self.name

    @property
    def distinguishing_settings(self) -> Settings:
        """The settings that its label shows if another entry has the same name."""
        return self.given


def as_table(item: object) -> Settings:
    """A name, or in Python the thing itself, may stand for a table that has only a name."""
    return dict(item) if isinstance(item, Mapping) else {"name": item}


def look_up(
    item: object, known: Mapping[str, type], kind: str, where: str, folder: Path
) -> tuple[str, str, Any, Settings]:
    """Return an item's name, its source, the built-in or plug-in itself, and its other keys."""
    table = as_table(item)
    if (key := spelled_as("name", map(str, table))) is None:
        if table and all(isinstance(value, Tensor) for value in table.values()):
            raise InputError(
                f"{where}: these are only weights. Give the model that has loaded them."
            )
        raise InputError(f'{where}: "name" is missing.')
    given = table.pop(key)
    if not isinstance(given, str):
        made_by = given if hasattr(given, "__name__") else type(given)
        names = (name for name, built_in in known.items() if built_in is made_by)
        own = next(names, made_by.__name__)
        return own, own, given, table
    if name := spelled_as(given, known):
        if name.startswith(_DEEPROBUST) and find_spec("deeprobust") is None:
            raise InputError(
                f'{where}: {name} needs DeepRobust: pip install "robustbench-gnn[deeprobust]"'
            )
        return name, name, known[name], without_settled(name, table, where)
    if ":" not in given or given.lower().startswith(_DEEPROBUST):
        raise InputError(f'{where}: {unknown(kind, given, known)} Your own is "file.py:Class".')
    thing, source = load_plugin(given, folder, where)
    return source.rpartition(":")[2], source, thing, table


def require_known_track(traits: Traits) -> None:
    if traits.track not in TRACKS:
        raise InputError(unknown("track", traits.track, TRACKS))
