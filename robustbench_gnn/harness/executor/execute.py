"""Running jobs as their inputs arrive. Only this process touches the store."""

import platform
import time
import traceback
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache, partial
from graphlib import TopologicalSorter
from heapq import heappop, heappush
from pathlib import Path

from tqdm import tqdm

from robustbench_gnn.cache.store import Record, Store
from robustbench_gnn.harness.executor.placement import Placement
from robustbench_gnn.harness.executor.workers import LOST, WorkerPool, workers
from robustbench_gnn.harness.jobs.work import Job
from robustbench_gnn.harness.planner.plan import Plan
from robustbench_gnn.kernels.compiling.cache import working_time
from robustbench_gnn.plugins.loading import USERS_ERRORS
from robustbench_gnn.plugins.reads import read_by, watching
from robustbench_gnn.records.run.schema import Failure
from robustbench_gnn.training.determinism import one_thread

_LOOK_AGAIN = 5  # seconds, for workers that have joined
_OTHER_RUNS = 0.2  # seconds between two looks at the jobs that they are at


@dataclass(frozen=True)
class Execution:
    ran: int
    cached: int
    failures: list[Failure]


def execute(plan: Plan, store: Store, placement: Placement, progress: bool) -> Execution:
    """Run the jobs that the store lacks, earlier ones first.

    A failed job is never stored. The jobs that need it are skipped, and all others go on.
    """
    store.tidy()
    jobs = plan.jobs
    missing = [job for job in jobs if not store.is_current(job.key)]
    for job in missing:
        store.remove(job.key)  # If it fails now, its outdated record must not be reported.
    for job in set(jobs).difference(missing):
        store.share(job.key)
    if not missing:
        return Execution(0, len(jobs), [])
    place = placement.scheduler or placement.processes(plan, missing)
    cached = len(jobs) - len(missing)
    with (
        workers(place) as pool,
        tqdm(total=len(jobs), initial=cached, unit="job", smoothing=0, disable=not progress) as bar,
        ExitStack() as reservations,
    ):
        session = _Session(missing, store, pool, bar, reservations)
        while session.order.is_active():
            session.start_jobs()
            session.await_a_job()
        bar.set_postfix_str("")
    failures = sorted(session.failures, key=lambda failure: failure.job)
    return Execution(session.ran, len(jobs) - session.ran - len(session.lost), failures)


class _Session:
    """The jobs that are under way, and what became of those that have ended."""

    def __init__(self, jobs: list[Job], store: Store, pool: WorkerPool, bar: tqdm, held: ExitStack):
        self.store, self.pool, self.bar, self.held = store, pool, bar, held
        self.places = {job: place for place, job in enumerate(jobs)}
        self.order = TopologicalSorter(
            {job: [each for each in job.inputs.values() if each in self.places] for job in jobs}
        )
        self.order.prepare()
        self.ready: list[tuple[int, Job]] = []  # a heap
        self.running: dict[Future[Record | Failure], tuple[Job, ExitStack]] = {}
        self.failures: list[Failure] = []
        self.lost: dict[Job, Failure] = {}  # the jobs that failed, and those that needed them
        self.ran = 0

    def start_jobs(self) -> None:
        """Fill the pool. A job that another run is doing keeps its place in the queue."""
        room, elsewhere = self.pool.room(), []
        while len(self.running) < room and (job := self._earliest_ready()):
            if causes := [self.lost[each] for each in job.inputs.values() if each in self.lost]:
                self.lost[job] = causes[0]
                causes[0].skipped += 1
                self._end(job)
                continue
            self.bar.set_postfix_str(job.label)
            reservation = self.store.reserve(job.key)
            if reservation is None:
                elsewhere.append(job)
            elif self.store.shared and self.store.is_current(job.key):  # Another run has done it.
                reservation.close()
                self._end(job)
            else:
                self.held.enter_context(reservation)
                inputs = {name: self.store.read(needed.key) for name, needed in job.inputs.items()}
                call = partial(_attempt, job.label, job.work, job.plugins, inputs)
                self.running[self.pool.submit(call)] = job, reservation
        for job in elsewhere:
            heappush(self.ready, (self.places[job], job))
        if elsewhere and not self.running:
            time.sleep(_OTHER_RUNS)

    def await_a_job(self) -> None:
        for future in wait(self.running, _LOOK_AGAIN, FIRST_COMPLETED).done:
            job, reservation = self.running.pop(future)
            if future.cancelled():
                raise ConnectionError(LOST)
            error = future.exception()  # Only if the worker died or the job could not travel.
            outcome = _failure(job.label, error) if error else future.result()
            if isinstance(outcome, Record):
                reads = read_by(job.plugins) | outcome.reads
                self.store.write(job.key, replace(outcome, reads=reads))
                self.ran += 1
            else:
                self.lost[job] = outcome
                self.failures.append(outcome)
            reservation.close()
            self._end(job)

    def _earliest_ready(self) -> Job | None:
        for job in self.order.get_ready():
            heappush(self.ready, (self.places[job], job))
        return heappop(self.ready)[1] if self.ready else None

    def _end(self, job: Job) -> None:
        self.order.done(job)
        self.bar.update()


def _attempt(
    label: str,
    work: Callable[..., Record],
    plugins: tuple[str, ...],
    inputs: dict[str, Record | None],
) -> Record | Failure:
    try:
        if None in inputs.values():
            raise FileNotFoundError("an input was removed from the cache during the run.")
        with one_thread(), watching(*plugins):
            start = working_time()
            record = work(**inputs)
            record = replace(record, seconds=working_time() - start, processor=processor())
        inherited = {p: h for given in inputs.values() if given for p, h in given.reads.items()}
        return replace(record, reads=read_by(plugins) | inherited)
    except USERS_ERRORS as error:
        return _failure(label, error)


@cache
def processor() -> str:
    """Name this machine's processor, without which a time means little."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text(encoding="utf-8").splitlines() if info.exists() else []
    names = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return next(names, platform.processor() or platform.machine())


def _failure(label: str, error: BaseException) -> Failure:
    cause = f"{type(error).__name__}: {error}"
    return Failure(job=label, cause=cause, traceback="".join(traceback.format_exception(error)))
