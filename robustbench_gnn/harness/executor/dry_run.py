"""What a run would do, and roughly what it would take."""

from collections import defaultdict
from collections.abc import Iterator

from robustbench_gnn.cache.store import Store
from robustbench_gnn.checks.feasibility import LONGEST_SECONDS, too_long
from robustbench_gnn.config.resolve import Config
from robustbench_gnn.core.errors import InputError, counted, duration
from robustbench_gnn.core.notes import Note, warning
from robustbench_gnn.harness.executor.placement import Placement
from robustbench_gnn.harness.jobs.work import Job, OnAModel, Score
from robustbench_gnn.harness.planner.plan import Plan

_LONG_SMOOTHING = 600  # seconds
_LARGE_CLUSTER = 1000  # workers, assumed of a scheduler


def describe_plan(config: Config, store: Store, placement: Placement) -> Iterator[str]:
    """Yield the sums by dataset, model and attack, and the totals. Nothing is written."""
    plan, folder = placement.plan(config), store.shared or store.folder.parent
    seconds = {job: job.seconds for job in plan.jobs if not store.is_current(job.key)}
    yield from _sums(plan, seconds)
    count = 1 if placement.scheduler else placement.processes(plan, list(seconds))
    total = max([sum(seconds.values()) / count, *seconds.values()])
    for notice in cost_notices(plan, store):
        yield f"\n{notice}"
    if seconds:
        longest = max(seconds, key=seconds.__getitem__)
        yield f'\nThe longest job is "{longest.label}", with {duration(longest.seconds)}.'
    yield f"\nJobs: {len(seconds)} to run, {len(plan.jobs) - len(seconds)} cached in {folder}."
    yield (
        f"Estimated time: {duration(total)} on {counted(count, 'CPU worker')}, perhaps a third "
        f"or three times that. Estimated memory: {count * plan.peak_memory / 1e9:.1f} GB."
    )
    if seconds and not all(model.is_built_in for model in config.models):
        yield "Your own models are not timed for this. Each is taken to be of a usual size."
    if refusal := _refusal_as_too_long(plan, store, placement):
        yield f"\nIt would be refused: {refusal}"


def _sums(plan: Plan, seconds: dict[Job, float]) -> Iterator[str]:
    """Yield three tables of the jobs that each row needs. `seconds` has those not yet cached."""
    tables: dict[str, dict[str, set[Job]]] = defaultdict(lambda: defaultdict(set))
    for point in plan.points:
        attack, columns = point.attack, point.columns
        contest = f"{attack.threat}, targeted" if attack.targeted else attack.threat
        name = f"{attack.label} ({contest})" if columns["budget"] else "none"
        rows = {"Dataset": columns["dataset"], "Model": columns["model"], "Attack": name}
        for heading, row in rows.items():
            _add_with_inputs(tables[heading][row], point.jobs)
    width = max(len(row) for heading, table in tables.items() for row in (heading, *table))
    for heading, table in tables.items():
        yield f"{heading:{width}}  {'To run':>7}  {'Cached':>7}  {'Time':>9}"
        for row, jobs in table.items():
            due = [seconds[job] for job in jobs if job in seconds]
            time = duration(sum(due)) if due else "none"
            yield f"{row:{width}}  {len(due):7,}  {len(jobs) - len(due):7,}  {time:>9}"
        yield ""
    yield "Times are for one core. A job that several rows need counts in each."


def _add_with_inputs(jobs: set[Job], new: set[Job]) -> None:
    while new := new - jobs:
        jobs |= new
        new = {needed for job in new for needed in job.inputs.values()}


def require_time_enough(plan: Plan, store: Store, placement: Placement) -> None:
    if refusal := _refusal_as_too_long(plan, store, placement):
        raise InputError(refusal)


def _refusal_as_too_long(plan: Plan, store: Store, placement: Placement) -> str | None:
    if sum(job.seconds for job in plan.jobs) <= LONGEST_SECONDS:
        return None
    due = [job for job in plan.jobs if not store.is_current(job.key)]
    if not due:
        return None
    longest = max(due, key=lambda job: job.seconds)
    count = _LARGE_CLUSTER if placement.scheduler else placement.processes(plan, due)
    seconds = max(sum(job.seconds for job in due) / count, longest.seconds)
    if reason := too_long(seconds, placement.device):
        return (
            f'this run {reason}. Its longest job is "{longest.label}", with '
            f"{duration(longest.seconds)}. Lower the settings of that job, such as effort, steps "
            "or epochs, or else the trials, splits and seeds. --dry-run sums up the times, and "
            "--jobs or --scheduler shares the jobs among more workers."
        )
    return None


def cost_notices(plan: Plan, store: Store) -> Iterator[Note]:
    """Say before a run starts what it leaves out, and what can take far longer than it seems."""
    yield from plan.notices
    trainings, retraining, smoothing = 0, 0.0, 0.0
    for job in plan.jobs:
        count = job.work.retrainings if isinstance(job.work, Score) else 0
        is_smoothed = isinstance(job.work, OnAModel) and job.work.spec.smoothing
        if (count or is_smoothed) and not store.is_current(job.key):
            trainings += count
            retraining += job.seconds if count else 0
            smoothing += job.seconds if is_smoothed else 0
    if trainings:
        yield Note(
            "retraining",
            f"Targeted poisoning retrains on each attacked graph: up to {trainings:,} trainings, "
            f"estimated at {duration(retraining)} on one core.",
        )
    if smoothing >= _LONG_SMOOTHING:
        yield warning(
            "long-smoothing",
            "training the smoothed models and taking their votes is estimated at "
            f"{duration(smoothing)} on one core. To shorten that, lower their add or their "
            "samples.",
        )
