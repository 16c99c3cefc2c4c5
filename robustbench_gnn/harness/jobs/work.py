"""What each kind of job does. It reads only its fields and inputs, so it can run on any worker."""

from dataclasses import dataclass, replace

from robustbench_gnn.cache.store import Record
from robustbench_gnn.config.entries.labels import briefly
from robustbench_gnn.config.entries.model import is_built_in
from robustbench_gnn.core.errors import placed
from robustbench_gnn.core.graph import Flips
from robustbench_gnn.evaluate.driver import Driver, fit_victim, training_seed
from robustbench_gnn.evaluate.task import Changes, Progress, Task
from robustbench_gnn.harness.jobs.tuning import tune
from robustbench_gnn.models.network import SearchSpace
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec

_QUERIES_IN_TUNING = 1000  # of an attack at 100%, if a fifth of the edges touch a validation node


@dataclass(frozen=True)
class Read:
    """Hand on the flips of a file."""

    flips: Changes

    kind = "attack"  # under which a report shows its time

    def __call__(self) -> Record:
        return Record(arrays=vars(self.flips))

    def seconds(self) -> float:
        return 0


@dataclass(frozen=True)
class RunAttack:
    """Run an attack up to `rate`. One that resumes goes on from the `start` flips of a stage."""

    driver: Driver
    rate: float
    spec: ModelSpec | None = None  # of the model that it aims at
    start: int = 0

    kind = "attack"

    def __call__(
        self,
        victim: Record | None = None,
        clean: Record | None = None,
        earlier: Record | None = None,
    ) -> Record:
        driver = replace(self.driver, task=_after(self.driver.task, clean))
        aim = checkpoint_of(self.spec, victim) if self.spec else None
        progress = Progress(earlier=Flips(**earlier.arrays) if earlier else None)
        return Record(arrays=vars(driver.run(self.rate, aim, progress)))

    def seconds(self) -> float:
        task = self.driver.task
        cost = task.attack_cost(self.driver.traits, task.budget(self.rate) - self.start)
        one_pass = task.pass_cost(self.spec).seconds if self.spec else 0
        return cost.seconds + cost.passes * one_pass


@dataclass(frozen=True)
class OnAModel:
    """Work on a model and a graph. The graph has the flips of `attacked` that `rate` pays for."""

    task: Task
    split: int
    spec: ModelSpec
    rate: float

    def flips(self, attacked: Record | None) -> Changes:
        return self.task.flips(attacked.arrays if attacked else None, self.rate)

    def training_seconds(self) -> float:
        # A model that trains itself may use a setting's name for anything.
        training = {k: v for k, v in self.spec.training.items() if isinstance(v, int)}
        epochs = min(training.get("epochs", 1), 3 * training.get("patience", 0) or float("inf"))
        return epochs * self.task.epoch_seconds(self.spec)


@dataclass(frozen=True)
class Tune(OnAModel):
    """Search for the settings with the best validation score."""

    space: SearchSpace
    trials: int
    budget: float  # of the attack on each trial, or 0

    kind = "tuning"

    def __call__(self, attacked: Record | None = None) -> Record:
        flips = self.flips(attacked)
        study = tune(self.task, self.spec, self.space, flips, self.trials, self.split, self.budget)
        tuned = self.spec.updated(study["settings"])
        # Only its defaults were tried before the run, and tuning is drawn to a setting that cheats.
        if not attacked and tuned != self.spec and not is_built_in(self.spec.model):
            with placed(f"with {briefly(study['settings'])}"):
                self.task.require_fair_training(tuned)
        return Record(study)

    def seconds(self) -> float:
        attack = _QUERIES_IN_TUNING * self.budget * self.task.pass_cost(self.spec).seconds
        return self.trials * (self.training_seconds() + attack)


@dataclass(frozen=True)
class Train(OnAModel):
    """Train and test on the same data. A clean victim's weights are kept, for evasion."""

    seed: int

    kind = "training"

    def __call__(self, attacked: Record | None = None, tuned: Record | None = None) -> Record:
        task, flips = self.task, self.flips(attacked)
        settings = tuned.values["settings"] if tuned else {}
        victim = fit_victim(task, self.split, self.spec.updated(settings), self.seed, flips)
        values = task.judge(victim, flips, self.rate, training_seed(self.split, self.seed))
        if attacked:
            return Record(values)
        caveats = [(note.code, note.text) for note in task.victim_caveats(victim)]
        return Record(values | {"settings": settings, "caveats": caveats}, victim.weights)

    def seconds(self) -> float:
        return self.training_seconds() + self.task.score_seconds(self.spec)


@dataclass(frozen=True)
class Score(OnAModel):
    """Test a stored victim. What that means, for all nodes or for each target, the task says."""

    seed: int

    kind = "test"

    def __call__(
        self, victim: Record, attacked: Record | None = None, clean: Record | None = None
    ) -> Record:
        trained, seed = checkpoint_of(self.spec, victim), training_seed(self.split, self.seed)
        task = _after(self.task, clean)
        return Record(task.judge(trained, self.flips(attacked), self.rate, seed))

    @property
    def retrainings(self) -> int:
        return self.task.most_retrainings if self.rate else 0

    def seconds(self) -> float:
        if not self.rate:
            return self.task.score_seconds(self.spec)
        return self.task.judge_seconds(self.spec) + self.retrainings * self.training_seconds()


Work = Read | RunAttack | Tune | Train | Score


@dataclass(frozen=True, eq=False)
class Job:
    """A piece of work, with all that it takes to cache it, order it and send it to a worker."""

    key: str
    label: str
    seconds: float  # roughly, on one core
    work: Work  # called with the record of each of `inputs`, by keyword
    inputs: dict[str, "Job"]
    plugins: tuple[str, ...]  # whose code it runs


Records = dict[Job, Record]  # of the jobs that have finished


def _after(task: Task, clean: Record | None) -> Task:
    return task.after(clean.values) if clean else task


def checkpoint_of(spec: ModelSpec, trained: Record | None) -> Checkpoint:
    """Restore a stored victim. A poisoner is given none, and so gets the model without weights."""
    if trained is None:
        return Checkpoint(spec, {})
    return Checkpoint(spec.updated(trained.values["settings"]), trained.arrays)
