"""From a config to its jobs, and to the jobs that hold each point of the results."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

from robustbench_gnn.checks.applicability import check_all
from robustbench_gnn.checks.skips import left_out, skipped_for_size
from robustbench_gnn.config.entries.attack import AttackEntry
from robustbench_gnn.config.entries.model import ModelEntry
from robustbench_gnn.config.resolve import Config
from robustbench_gnn.core.notes import Note, tell
from robustbench_gnn.harness.jobs.work import Job, RunAttack, Tune
from robustbench_gnn.harness.planner.matchups import Cell, Matchup, matchups
from robustbench_gnn.harness.planner.split_jobs import SplitJobs
from robustbench_gnn.records.run.schema import Caveat, Pairing, Skip
from robustbench_gnn.traits import Settings


@dataclass(frozen=True, eq=False)
class Point:
    """A point of the results. It is the worst of an attack's versions, or an ensemble's members."""

    attack: AttackEntry
    cells: list[Cell]

    @property
    def columns(self) -> Settings:
        return self.cells[0].columns | {"attack": self.attack.label}

    @property
    def jobs(self) -> set[Job]:
        return {job for cell in self.cells for job in (cell.attacked, cell.scored) if job}


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)  # the long ones first, so that no core waits
    points: list[Point] = field(default_factory=list)
    pairings: list[Pairing] = field(default_factory=list)
    skips: list[Skip] = field(default_factory=list)
    caveats: list[Caveat] = field(default_factory=list)
    notices: list[Note] = field(default_factory=list)  # to be told before any work
    peak_memory: int = 1  # of one job, in bytes

    @property
    def cells(self) -> list[Cell]:
        return [cell for point in self.points for cell in point.cells]

    @property
    def studies(self) -> list[Job]:
        return [job for job in self.jobs if isinstance(job.work, Tune)]


def make_plan(config: Config, device: str = "cpu", here: bool = True) -> Plan:
    """Unless the jobs run `here`, this machine's memory sets no limit."""
    plan, found = Plan(), dict[str, Job]()
    for dataset in config.datasets:
        tasks = [dataset.task(split, device) for split in range(config.splits)]
        models = [model for model in config.models if model.track == dataset.track]
        attacks = [attack for attack in config.every_attack if attack.track == dataset.track]
        listed = [attack for attack in config.attacks if attack.track == dataset.track]
        for member, notice in left_out(tasks[0], dataset.label, listed):
            attacks = [a for a in attacks if (a.label, a.contest) != (member.label, member.contest)]
            plan.skips += [skipped_for_size(dataset.label, model, member) for model in models]
            plan.notices.append(notice)
        skips, caveats, needed = check_all(
            tasks, dataset.label, models, attacks, config.budgets, here
        )
        plan.peak_memory = max(plan.peak_memory, needed)
        plan.skips += skips
        plan.caveats += caveats
        splits = [SplitJobs(task, dataset, k, config, found) for k, task in enumerate(tasks)]
        for jobs, model in product(splits, models):
            for attack, met in _attacks_met(jobs, model, attacks, skips):
                for rate, seed in product(attack.budgets(config.budgets), range(config.seeds)):
                    plan.points.append(Point(attack, [each.cell(rate, seed) for each in met]))
                if met[0].is_reached and not (jobs.split or attack.members):
                    plan.pairings.append(_pairing(met))

    plan.jobs += found.values()
    attacking = {job: job.work for job in plan.jobs if isinstance(job.work, RunAttack)}
    stages = [job for job, work in attacking.items() if work.driver.resumes]
    if config.precomputed and stages:
        text = f"No file in {config.precomputed.folder} spares the job: {stages[0].label}."
        tell(Note("not-precomputed", text))
    transferred = [job for job in attacking if not job.inputs]
    plan.jobs = list(dict.fromkeys([*stages, *transferred, *plan.studies, *plan.jobs]))
    return plan


def _attacks_met(
    jobs: SplitJobs, model: ModelEntry, attacks: list[AttackEntry], skips: list[Skip]
) -> Iterator[tuple[AttackEntry, list[Matchup]]]:
    """Yield each attack that is not skipped. An ensemble has the matchups of all its members."""
    skipped = {(s.attack, (s.threat, s.scope)) for s in skips if s.model == model.label}
    single = {
        (attack.label, attack.contest): matchups(jobs, model, attack)
        for attack in attacks
        if not attack.members and (attack.label, attack.contest) not in skipped
    }
    for attack in attacks:
        parts = (single.get((part.label, part.contest), []) for part in attack.parts)
        if met := [matchup for part in parts for matchup in part]:
            yield attack, met


def _pairing(versions: list[Matchup]) -> Pairing:
    """Record what a model meets of a single attack."""
    first, attack = versions[0], versions[0].attack
    return Pairing(
        dataset=first.jobs.dataset.label,
        model=first.model.label,
        attack=attack.label,
        threat=attack.threat,
        scope=attack.scope,
        versions=[version.departures() for version in versions],
        surrogate=attack.surrogate.name if attack.surrogate else "",
    )
