"""An entry: one model on one dataset under one threat, with all that it takes to run it again."""

import os
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

import pandas as pd
from pydantic import BaseModel, Field, NonNegativeInt, PositiveFloat, PositiveInt

from robustbench_gnn.core.errors import InputError, percent
from robustbench_gnn.records.entries.protocols import protocol_named
from robustbench_gnn.records.history.identity import attack_tables, short_hash
from robustbench_gnn.records.history.versions import ENTRY, FORMAT, Json, read_record, write_record
from robustbench_gnn.records.run import schema
from robustbench_gnn.records.run.files import COLUMNS
from robustbench_gnn.threats import THREATS
from robustbench_gnn.threats.scope import Targeting

RUN = ["attack", "budget", "split", "seed"]
PATH_KEYS = "path", "nodes", "split", "features"
LIMITS = "only", "controlled", "max_node_flips", "targets", "max_degree_share", "indirect"


class ScoredRun(NamedTuple):
    attack: str
    budget: float
    split: int
    seed: int
    flips: int
    values: list[float | None]  # of the entry's metrics

    @property
    def run(self) -> tuple[str, float, int, int]:
        return self.attack, self.budget, self.split, self.seed

    def __str__(self) -> str:
        amount = percent(self.budget) if self.budget <= 1 else f"{self.budget:g}"
        return f"the score for {self.attack} at {amount}, split {self.split}, seed {self.seed}"


class Entry(BaseModel):
    kind: str = ENTRY
    format: int = FORMAT
    protocol: str = ""
    threat: schema.Threat
    dataset: schema.Dataset
    model: schema.Model
    attacks: list[schema.Attack] = Field(min_length=1)
    budgets: list[float]
    targeted: Targeting | None = None
    splits: PositiveInt
    seeds: PositiveInt
    trials: NonNegativeInt
    tuned_on: Literal["observed", "clean"]
    tuning_budget: float = 0
    config: Json  # runs this entry alone. Paths are relative to its file.
    device: str
    versions: dict[str, str]
    processors: list[str] = []  # that ran the jobs
    training_seconds: PositiveFloat | None = None  # the median of its trainings
    pairings: list[schema.Pairing] = []
    skips: list[schema.Skip]
    caveats: list[schema.Caveat]
    tuned: list[schema.Study]
    flips: dict[str, str]  # a digest of those of each transferred attack
    metrics: list[str]
    scores: list[ScoredRun]

    @cached_property
    def fingerprint(self) -> str:
        """Entries share a ranking only if this is the same."""
        data = self.dataset.digest, self.dataset.split_digests
        attacks = sorted(attack.identity for attack in self.attacks)
        tuning = self.trials, self.tuned_on if self.trials and THREATS[self.threat].poisons else ""
        rules = [data, self.threat, attacks, self.budgets, self.splits, self.seeds, tuning]
        if self.targeted and self.targeted.rule and self.dataset.positive:
            rules.append(self.dataset.positive)
        if self.trials and self.tuning_budget:
            rules.append({"tuning_budget": self.tuning_budget})
        # A first revision adds nothing, so that the entries of earlier formats keep their hashes.
        revisions = sorted({attack.threat_revision for attack in self.attacks} - {1})
        return short_hash([*rules, *revisions])

    @property
    def excused(self) -> list[schema.Skip]:
        """Its skips, if an adaptive attack that needs no gradient ran. Else they might flatter."""
        skipped = {skip.attack for skip in self.skips}
        ran = (each for each in self.attacks if not (each.members or each.label in skipped))
        return self.skips if any(each.adaptive and not each.gradient for each in ran) else []

    @property
    def missing(self) -> int:
        """The runs of the protocol that have no score, and no excuse."""
        due = (len(self.attacks) - len(self.excused)) * len(self.budgets) * self.splits * self.seeds
        return due - len({score.run for score in self.scores})

    def has_model_of(self, other: "Entry") -> bool:
        """Whether both ran the same model. What it says about itself may have been reworded."""
        return self.model == other.model.model_copy(update={"about": self.model.about})

    @property
    def release(self) -> str:
        """The version of robustbench-gnn that made it."""
        return self.versions.get("robustbench-gnn", "")

    @property
    def met_fewer_surrogates(self) -> bool:
        """Whether it is a built-in model of 0.2.0, where meta-pgd took those at their word."""
        tables = attack_tables(self.config, self.threat).values()
        is_aimed = any(t["name"] == "meta-pgd" and "aggregation" not in t for t in tables)
        return is_aimed and not (self.pairings or self.model.code or self.model.baseline)

    def superseded_victim_rules(self) -> Iterator[str]:
        """Name the rules by which its model was trained or scored, and that are gone."""
        if former := self.model.former:
            yield f"the definition that {self.model.label} had in {former.release}"
        for rule in filter(None, (attack.former_rule for attack in self.attacks)):
            yield f"the {self.threat} rule of {rule.release}"

    def superseded_rules(self) -> Iterator[str]:
        """Name the rules that it ran under and that today's code does not have."""
        yield from self.superseded_victim_rules()
        if self.met_fewer_surrogates:
            yield "meta-pgd with fewer surrogates than a plug-in meets"
        tables = attack_tables(self.config, self.threat)
        for attack in self.attacks:
            if attack.name == "temporal-pgd" and tables.get(attack.label, {}).get("scale") == "raw":
                yield 'temporal-pgd with scale = "raw"'
            if self.release == "0.1.0" and attack.adaptive and THREATS[self.threat].poisons:
                yield "a poisoning attack on a model that the validation labels chose"

    def results(self) -> pd.DataFrame:
        """Return its scores as the rows of results.csv."""
        own = self.attacks[0].results_track, self.dataset.label, self.model.label
        rows = [
            [*own, attack, self.threat, budget, flips, split, seed, metric, value]
            for attack, budget, split, seed, flips, values in self.scores
            for metric, value in zip(self.metrics, values, strict=False)
            if value is not None
        ]
        return pd.DataFrame(rows, columns=list(COLUMNS)).astype(COLUMNS)

    def relative_to(self, folder: Path) -> Self:
        """Make paths relative, so that an entry moves with its project and names no home folder."""

        def relative(path: str) -> str:
            if not Path(path).is_absolute():
                return path
            return Path(os.path.relpath(path, folder.resolve())).as_posix()

        return self.model_copy(update={"config": with_paths(self.config, relative)})

    def anchored_at(self, folder: Path) -> Self:
        """Undo `relative_to`. A value that names no file there stays, as it may be no path."""

        def absolute(path: str) -> str:
            return str((folder / path).resolve()) if (folder / path).exists() else path

        return self.model_copy(update={"config": with_paths(self.config, absolute)})


def with_paths(value: Any, changed: Callable[[str], str], key: str = "") -> Any:
    """Return a config, or a part of one, in which all that may be a path is `changed`."""
    if isinstance(value, dict):
        return {name: with_paths(item, changed, name) for name, item in value.items()}
    if isinstance(value, list):
        return [with_paths(item, changed, key if key == "path" else "") for item in value]
    if isinstance(value, str) and key == "name" and ".py:" in value:
        file, _, name = value.rpartition(":")
        return f"{changed(file)}:{name}"
    return changed(value) if isinstance(value, str) and key in PATH_KEYS else value


def limits_in(table: Json) -> Json:
    """The attacker's limits in the table of an attack on a graph."""
    return {key: table[key] for key in LIMITS if key in table}


def write_entry(path: Path, entry: Entry) -> None:
    write_record(path, entry.model_dump(mode="json", exclude={"tuned": {"__all__": {"history"}}}))


def read_entry(path: Path) -> Entry:
    entry = read_record(path, Entry)
    if entry.protocol not in (protocol_named(entry.fingerprint), f"custom-{entry.fingerprint[:8]}"):
        raise InputError(
            f"{path} names the protocol {entry.protocol}, but its data or settings are not that "
            "protocol's. Restore the file, or upgrade robustbench-gnn."
        )
    return entry
