"""What the harness asks of a track. It knows nothing else of graphs or snapshots."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Generic, NamedTuple, Self, TypeVar

import numpy as np
import pandas as pd

from robustbench_gnn.core.errors import percent
from robustbench_gnn.core.graph import Array, Arrays, Flips
from robustbench_gnn.core.notes import Note
from robustbench_gnn.core.perturbation import GraphChanges, Perturbation
from robustbench_gnn.threats.model import ThreatModel
from robustbench_gnn.threats.poisoning import Poisoning
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec, Trained
from robustbench_gnn.traits import AttackTraits, Cost, Method, Settings
from robustbench_gnn.victims.victim import Victim

Profile = dict[str, list[float]]  # the fields of `schema.Spending`
Changes = Perturbation[Any]  # of any track's kind
Own = TypeVar("Own", bound=Changes)  # of one track's


class Progress(NamedTuple):
    """How an attack reports its flips and, if it can resume, the flips that it goes on from."""

    on_flip: Callable[[], object] = lambda: None
    earlier: Flips | None = None
    transfers: bool = False  # whether the model that it aims at is a surrogate


@dataclass(frozen=True, eq=False, kw_only=True)
class TrackTask(ABC, Generic[Own]):
    """One dataset with one split, under one threat model.

    Only `score`, and an attack that the threat model lets, may read the test data.
    """

    threat: ThreatModel = field(default_factory=Poisoning)
    device: str = "cpu"
    perturbation: type[GraphChanges] = Flips  # that stored flips on one graph are restored as

    track: ClassVar[str]
    data_kind: ClassVar[str]  # as messages name it
    default_models: ClassVar[tuple[str, ...]]
    default_attacks: ClassVar[tuple[str, ...]]
    baselines: ClassVar[tuple[str, ...]] = ()  # models that join every run
    takes_limits: ClassVar[bool] = False
    model_contract: ClassVar[str]  # how a model is built and called, in a sentence

    @classmethod
    @abstractmethod
    def of(cls, dataset: Any, split: int, label: str) -> Self:
        """The task for a split, counted from 0, of the track's own kind of dataset."""

    @classmethod
    @abstractmethod
    def toy(cls) -> tuple[Self, ModelSpec]:
        """A small task to try plug-ins on, and a quick victim for it."""

    @property
    @abstractmethod
    def data(self) -> Any:
        """The clean data, as the track's perturbations take it."""

    @property
    @abstractmethod
    def sizes(self) -> tuple[int, ...]:
        """The leading arguments of a model's constructor."""

    @abstractmethod
    def split_table(self) -> Settings:
        """The split with its digest, for an attack file's recipe."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """A key for the data, the split and the threat model."""

    @property
    def node_ids(self) -> Array:
        return self.data.node_ids

    def under(self, threat: ThreatModel) -> Self:
        return replace(self, threat=threat)

    def for_training(self) -> "Task":
        """Return the plainest task with the same clean trainings, so that those jobs are shared."""
        return self.under(self.threat.for_training())

    @staticmethod
    def transfer_threat(threat: ThreatModel) -> ThreatModel:
        """Return the threat under which a transferred attack makes its flips for `threat`."""
        return threat

    def for_attack(self, traits: AttackTraits) -> Self:
        """Return the task that restores what an attack with these traits has stored."""
        return replace(self, perturbation=traits.perturbation)

    @abstractmethod
    def budget(self, rate: float) -> int:
        """The number of flips that `rate` pays for."""

    def name_of(self, rate: float) -> str:
        return percent(rate)

    def progress_bar(self, rate: float) -> tuple[int, str]:
        """How many steps an attack reports, and what a step is."""
        return self.budget(rate), "flip"

    @abstractmethod
    def attack(
        self,
        attack: Method,
        rate: float,
        rng: np.random.Generator,
        victim: Victim | Checkpoint | None = None,
        progress: Progress = Progress(),
    ) -> Own:
        """Run an attack on what an attacker may see, and check its flips."""

    @abstractmethod
    def flips(self, stored: Arrays | None = None, rate: float = 0) -> Own:
        """As much of an attack's stored flips as `rate` pays for. By default, none."""

    @abstractmethod
    def flips_of(self, table: pd.DataFrame) -> Own:
        """Make a perturbation from the rows of an attack file, once its nodes are numbers."""

    def flip_table(self, flips: Own) -> pd.DataFrame:
        return pd.DataFrame(flips.rows(self.data))

    @abstractmethod
    def fit(self, spec: ModelSpec, flips: Own, seed: int) -> Trained:
        """Train on the data as changed by `flips`."""

    @abstractmethod
    def score(self, spec: ModelSpec, weights: Arrays, flips: Own) -> dict[str, float]:
        """The test metrics on the data as changed by `flips`, the main one first."""

    def judge(self, victim: Checkpoint, flips: Own, rate: float, seed: int) -> Settings:
        """Return all that a job stores of a test. `seed` is that of the victim's training."""
        return {"metrics": self.score(*victim, flips)}

    @abstractmethod
    def profile(self, flips: Own) -> Profile:
        """Counts of the flips that `added` and `removed` a link, and any of the track's own."""

    @abstractmethod
    def base_cost(self) -> Cost:
        """The memory of any job, and an epoch's passes."""

    @abstractmethod
    def pass_cost(self, spec: ModelSpec) -> Cost:
        """Estimate one pass through the model."""

    @abstractmethod
    def attack_cost(self, traits: AttackTraits, flips: int) -> Cost:
        """Estimate an attack that makes that many flips."""

    def epoch_seconds(self, spec: ModelSpec) -> float:
        return self.base_cost().passes * self.pass_cost(spec).seconds

    def score_seconds(self, spec: ModelSpec) -> float:
        return self.pass_cost(spec).seconds

    # A track with nothing to say leaves the rest as it is.

    def after(self, clean: Settings) -> Self:
        """Return the task that goes on from what `judge` found on the clean data."""
        return self

    def judge_seconds(self, spec: ModelSpec) -> float:
        """Estimate `judge` after an attack, without the trainings that it may need."""
        return self.score_seconds(spec)

    @property
    def most_retrainings(self) -> int:
        """How often `judge` may have to train the victim anew after an attack."""
        return 0

    def can_tune_under_attack(self, spec: ModelSpec) -> bool:
        """Whether `attacked_validation` works on the model."""
        return False

    def attacked_validation(
        self, victim: Checkpoint, flips: Own, rate: float, rng: np.random.Generator
    ) -> float:
        """The validation score of a model that was fitted on `flips`, under its own attack."""
        raise NotImplementedError

    def faults(self, spec: ModelSpec, pedantic: bool = False) -> list[str]:
        """The contracts that a user's model breaks. One that would spoil a score is an error.

        With `pedantic`, also those that a run works around.
        """
        return []

    def require_fair_training(self, spec: ModelSpec) -> None:
        """Raise `InputError` if the model learns from labels that it may only be chosen by."""

    def answers_for(self, spec: ModelSpec, changes: GraphChanges) -> bool:
        """Whether the model can be asked about the data after these changes."""
        return False

    @classmethod
    def attack_caveats(cls, splits: Sequence[Self]) -> Iterator[str]:
        """What a reader must know about an attack, given its task on each split."""
        return iter(())

    def model_caveats(self, spec: ModelSpec) -> Iterator[str]:
        """What a reader must know about the model on this data."""
        return iter(())

    def victim_caveats(self, victim: Checkpoint) -> Iterator[Note]:
        """What a reader must know about a model that was trained on the clean data."""
        return iter(())

    def search_caveats(self, attack: Method, spec: ModelSpec) -> Iterator[Note]:
        """What a reader must know about an adaptive attack's search on the model."""
        return iter(())

    def sign_of_other_split(self, flips: Own) -> str | None:
        """Why these poisoning flips seem to have been made for another split, if they do."""
        return None

    def check_training(self) -> None:
        """Raise `InputError` if no model can learn from this split."""

    def check_threat(self) -> None:
        """Raise `InputError` if the threat model cannot be played on this data."""

    def free_pairs(self) -> int | None:
        """The pairs that are no edge, if a budget can exceed them."""
        return None


Task = TrackTask[Any]
