"""What run.json holds. docs/formats.md describes it."""

import re
from collections.abc import Collection, Iterator
from statistics import median
from typing import Annotated, ClassVar, Literal, Self

import pandas as pd
from pydantic import AfterValidator, BaseModel, Field

from robustbench_gnn.core.about import About
from robustbench_gnn.core.early_epochs import FEW_TO_VALIDATE
from robustbench_gnn.core.errors import percent, unknown
from robustbench_gnn.core.graph import flip_budget
from robustbench_gnn.core.notes import Note, note_on, warning
from robustbench_gnn.core.perturbation import Kind
from robustbench_gnn.records.history.former_rules import (
    FORMER_MODELS,
    FORMER_RULES,
    FormerModel,
    FormerRule,
)
from robustbench_gnn.records.history.versions import FORMAT, RUN, Json
from robustbench_gnn.threats import THREATS
from robustbench_gnn.threats.scope import GLOBAL, TARGETED, Scope, Targeting


def _known_threat(name: str) -> str:
    if name not in THREATS:
        raise ValueError(unknown("threat", name, THREATS))
    return name


Threat = Annotated[str, AfterValidator(_known_threat)]


class Dataset(BaseModel):
    label: str
    track: str
    digest: str
    split_digests: list[str] = []
    split_sizes: list[tuple[int, int, int]] = []  # of each split's training, validation and test
    has_heavy_features: bool = False  # on which a training warms up
    positive: str = ""  # the class among which a rule chose the targets, if not among all
    fixed_split: bool
    summary: Json
    description: list[str]
    about: About = About()

    @property
    def has_few_to_validate(self) -> bool:
        return self.track == "node" and any(val < FEW_TO_VALIDATE for _, val, _ in self.split_sizes)

    @property
    def sizes(self) -> dict[str, int]:
        """Its sizes by their names. If its splits differ, the first stands for them."""
        summary, parts = self.summary, {"train": "training", "val": "validation", "test": "test"}
        sizes = {k: summary[k] for k in ("nodes", "edges", "snapshots", "links") if k in summary}
        if "targets" in summary:
            return sizes | {f"{parts[part]} targets": summary["targets"][part] for part in parts}
        where = " in split 0" if len(set(self.split_sizes)) > 1 else ""
        first = zip(parts.values(), next(iter(self.split_sizes), ()), strict=False)
        return sizes | {f"{part} nodes{where}": count for part, count in first}

    def most_flips(self, threat: str, rate: float) -> int | None:
        """What `rate` buys on a graph, or a bound on it for snapshots. None without the sizes."""
        summary = self.summary
        if "edges" in summary:
            return flip_budget(rate, summary["edges"])
        if not summary.keys() >= {"links", "window", "targets"}:
            return None
        # Under evasion each test target has a budget, and a link may lie in several windows.
        windows = min(summary["window"], summary["targets"]["test"])
        return flip_budget(rate, summary["links"] * (1 if THREATS[threat].poisons else windows))


class Model(BaseModel):
    label: str
    name: str = ""
    track: str
    baseline: bool
    distilled: bool = False  # a baseline that learns from a model which uses the edges
    settings: Json = {}  # before tuning
    code: str = ""  # a hash of a plug-in's source
    sweep: str = ""  # the label that it shares with the other models of a sweep
    swept: Json = {}  # its values there
    revision: int = Field(default=1, ge=1)  # of the built-in model, or of a smoothed one's base
    about: About = About()

    @property
    def former(self) -> FormerModel | None:
        """The revision that ran, if today's model of that name is another."""
        name = self.settings["base"].get("name") if self.is_smoothed else self.name
        return next(iter(FORMER_MODELS.get(name, [])[self.revision - 1 :]), None)

    @property
    def is_smoothed(self) -> bool:
        return self.name == "smoothed" and isinstance(self.settings.get("base"), dict)


class Attack(BaseModel):
    label: str
    name: str = ""
    track: str
    threat: Threat
    threat_revision: int = 1  # which of that threat model's rules it ran under
    scope: Scope = GLOBAL
    adaptive: bool
    gradient: bool = False  # whether it follows one that is aimed at the model
    limits: str = ""
    terms: Json = {}  # of its threat model
    members: list[str] = []  # of an ensemble
    identity: str = ""  # a hash of all that it does
    targets: str = ""  # a hash of their ids, if it has any
    perturbation: Kind = Kind()
    size: int | None = None  # its kind's `size_setting`, such as the edges of each new node
    about: About = About()

    @property
    def facts(self) -> Json:
        """All that it says of what ran. Its label and its wording may change between releases."""
        fields = self.model_dump(exclude={"label", "about"})
        return fields | {"perturbation": self.perturbation.name}

    @property
    def contest(self) -> str:
        """Attacks share a ranking only if this is the same. It is a part of files' names."""
        return self.threat if self.scope == GLOBAL else f"{self.scope}-{self.threat}"

    @property
    def ranking(self) -> tuple[str, str]:
        """Within a contest, each kind of perturbation and each set of targets is ranked apart."""
        return self.perturbation.name, self.targets

    @property
    def former_rule(self) -> FormerRule | None:
        """The rule that it ran under, if its threat model has another one now."""
        return FORMER_RULES.get((self.threat, self.threat_revision))

    @property
    def results_track(self) -> str:
        """The track as results.csv names it, whereas `track` is that of the data."""
        return self.track if self.scope == GLOBAL else self.scope

    @property
    def limited(self) -> set[str]:
        """The keys of its limits, which are stored as a list of key=value."""
        return set(re.findall(r"(?:^|, )(\w+)=", self.limits))

    def mixes_targets(self, attacks: list["Attack"]) -> bool:
        """Whether it is an ensemble whose members, among `attacks`, have targets of their own."""
        members = [a for a in attacks if a.contest == self.contest and a.label in self.members]
        return any(member.targets != self.targets for member in members)


class Encounter(BaseModel):
    """One attack on one model, which the records that derive from this are about."""

    dataset: str
    model: str
    attack: str
    threat: str


class Skip(Encounter):
    """An attack that cannot run on a model."""

    scope: Scope = GLOBAL
    reason: str  # continues a sentence about the model


class Pairing(Encounter):
    """An attack that ran on a model, in each of the versions that were aimed at it."""

    scope: Scope = GLOBAL
    versions: list[Json]  # of each, what differs from the attack's own settings
    surrogate: str = ""  # the model that it was made on in this one's place


class Caveat(BaseModel):
    """What a reader of the tables of a dataset must know about a model or an attack."""

    dataset: str
    label: str
    text: str  # continues a sentence about it
    code: str = ""  # of its `Note`
    scope: Scope | None = None  # if it is about the tables of one scope only
    attack: str | None = None  # if it is about the tables with that attack only

    @classmethod
    def of(
        cls,
        dataset: str,
        label: str,
        clause: str,
        scope: Scope | None = None,
        attack: str | None = None,
    ) -> "Caveat":
        note = note_on(label, clause)
        return cls(
            dataset=dataset, label=label, text=note.text, code=note.code, scope=scope, attack=attack
        )

    @property
    def note(self) -> Note:
        return warning(self.code, self.text, self.label)


class Spending(Encounter):
    """An attack's flips at one point, as the mean over the runs."""

    scope: ClassVar[Scope] = GLOBAL
    budget: float
    allowed: int
    runs: int = 1  # Splits that allow other numbers of flips have records of their own.
    added: list[float]  # in snapshots, by their age from the latest; in a graph, one count
    removed: list[float]
    digest: str = ""  # of the flips of all the runs
    # In a graph only. These three count the added and then the removed edges.
    within: list[float] = []  # a class
    between: list[float] = []
    near_train: list[float] = []  # with an end at a training node
    own_counts: list[float] = []  # of the attack's kind of perturbation, such as its new nodes
    degrees_before: list[float] = []  # the nodes of degree 0, 1, 2 to 3, 4 to 7 and so on
    degrees_after: list[float] = []
    # Each is one Kolmogorov-Smirnov distance between the clean and the attacked graph.
    degree_shift: list[float] = []
    similarity_shift: list[float] = []  # in the cosine at the edges, if the nodes have features
    uptake: list[float] = []  # in each layer, the added edges' share of the attention or the picks
    even_share: list[float] = []  # their share if all neighbours counted alike

    @property
    def flips(self) -> float:
        return sum(self.added) + sum(self.removed)


class Study(BaseModel):
    dataset: str
    model: str
    split: int
    attack: str = ""  # that poisoned the graph, if any did
    budget: float = 0
    hides_scored: bool = False  # whether the held-out nodes were absent
    settings: Json
    validation: float
    history: list[float | None] = []  # of each trial; None if it diverged

    @property
    def graph(self) -> str:
        if self.attack:
            return f"{self.attack} at {percent(self.budget)}"
        return "the data without the held-out nodes" if self.hides_scored else "the clean data"

    @property
    def place(self) -> str:
        return f"{self.graph}, split {self.split}"


class Reference(BaseModel):
    """A paper's accuracies under one of the attacks."""

    dataset: str
    attack: str
    threat: str = "poisoning"
    scope: Scope = GLOBAL
    source: str
    taken_from: str = "as later papers quote it"  # continues a sentence about the source
    figures: dict[str, dict[float, float]]  # by model and budget


class Neighbourhood(Encounter):
    """A target that was lost, with its neighbours and the flips, for a drawing."""

    scope: ClassVar[Scope] = TARGETED
    nodes: list[str]  # by their ids, the target first
    classes: list[int]
    edges: list[tuple[int, int]]  # of the clean graph, by the places of their ends in `nodes`
    flips: list[tuple[int, int]]
    degree: int  # A hub's neighbours are not all listed.
    predicted: int  # after the flips


class Failure(BaseModel):
    job: str
    cause: str
    traceback: str
    skipped: int = 0  # jobs that needed this one

    def __str__(self) -> str:
        skipped = f" ({self.skipped} jobs that need it were skipped.)" if self.skipped else ""
        return f"{self.job} failed. {self.cause}{skipped}"


class Timing(BaseModel):
    """The jobs of one kind of work. A cached job has the time that it took when it ran.

    An attack whose flips were read from a file has none, since reading says nothing of its cost.
    """

    dataset: str
    work: Literal["training", "tuning", "attack", "test"]
    model: str = ""  # none for an attack that gives all models the same flips
    attack: str = ""
    threat: str = ""
    scope: Scope = GLOBAL
    seconds: list[float]
    by_split: list[float] = []  # their sum in each split, which 0.2.0 did not record

    def for_one(self, splits: int) -> float:
        """The seconds of one split. A median ignores that a first job loads and compiles code."""
        return median(self.by_split) if self.by_split else sum(self.seconds) / splits


class Manifest(BaseModel):
    """All that a report needs besides the scores."""

    kind: str = RUN
    format: int = FORMAT
    datasets: list[Dataset]
    models: list[Model]
    attacks: list[Attack]
    budgets: list[float]
    splits: int
    seeds: int
    trials: int
    tuned_on: str
    tuning_budget: float = 0  # of the attack on the validation nodes in each trial
    targeted: Targeting | None = None  # with the budgets of the targeted attacks
    neighbourhoods: list[Neighbourhood] = []
    studies: list[Study] = []
    spending: list[Spending] = []
    pairings: list[Pairing] = []
    skips: list[Skip] = []
    caveats: list[Caveat] = []
    references: list[Reference] = []
    failures: list[Failure] = []
    times: list[Timing] = []
    processors: list[str] = []  # that ran the jobs
    device: str = "cpu"
    config: str = ""
    versions: dict[str, str] = {}
    # Of results.csv, to tell whether it was cut short. Older records lack both.
    rows: int | None = None
    score_sum: float | None = None
    target_rows: int = 0  # of targets.csv

    def budgets_of(self, scope: Scope) -> list[float]:
        return list(self.targeted.budgets) if self.targeted and scope != GLOBAL else self.budgets

    def only(self, **allowed: Collection[str]) -> Self:
        """Drop each listed record in which one of these fields has another value."""

        def fits(record: object) -> bool:
            return all(getattr(record, key, "") in ("", None, *allowed[key]) for key in allowed)

        lists = {key: [*filter(fits, value)] for key, value in self if isinstance(value, list)}
        return self.model_copy(update=lists)

    def part(self, dataset: Dataset, attacks: list[Attack]) -> Self:
        """Keep what is about one dataset, and about some attacks of one contest."""
        own = self.only(dataset=[dataset.label], track=[dataset.track])
        own = own.only(threat=[attacks[0].threat], scope=[attacks[0].scope])
        own = own.only(attack=[attack.label for attack in attacks])
        return own.model_copy(update={"datasets": [dataset], "attacks": attacks})

    def contests(self) -> Iterator[Self]:
        """Split the run into a part for each dataset, threat and scope."""
        for dataset in self.datasets:
            attacks = [attack for attack in self.attacks if attack.track == dataset.track]
            for contest in dict.fromkeys(attack.contest for attack in attacks):
                yield self.part(dataset, [each for each in attacks if each.contest == contest])

    def rows_in(self, table: pd.DataFrame) -> pd.DataFrame:
        """Select the rows of results.csv or targets.csv that belong to a `part`."""
        first = self.attacks[0]
        place = {"dataset": self.datasets[0].label, "threat": first.threat}
        place |= {"track": first.results_track} if "track" in table else {}
        is_here = (table[list(place)] == list(place.values())).all(axis=1)
        return table[is_here & table["attack"].isin([attack.label for attack in self.attacks])]

    @property
    def named(self) -> list[Dataset | Model | Attack]:
        return [*self.datasets, *self.models, *self.attacks]

    @property
    def labels(self) -> list[str]:
        """The names that the user chose."""
        drawn = [node for each in self.neighbourhoods for node in each.nodes]
        return [each.label for each in self.named] + drawn
