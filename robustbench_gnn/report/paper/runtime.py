"""What the models and the attacks took, from the time that each job recorded."""

from statistics import median

from robustbench_gnn.core.errors import listed
from robustbench_gnn.records.run.schema import Manifest, Timing
from robustbench_gnn.report.table import Number, Table
from robustbench_gnn.threats.scope import GLOBAL


def model_times(run: Manifest) -> Table | None:
    def seconds(dataset: str, model: str, work: str) -> list[float]:
        own = (t for t in run.times if (t.dataset, t.model, t.work) == (dataset, model, work))
        return [value for timing in own for value in timing.seconds]

    rows: list[list[str]] = []
    for dataset, model in ((d.label, m.label) for d in run.datasets for m in run.models):
        if trainings := seconds(dataset, model, "training"):
            works = (seconds(dataset, model, w) for w in ("training", "tuning", "attack", "test"))
            totals = (in_seconds(sum(own) / run.splits) if own else Number() for own in works)
            rows.append([dataset, model, in_seconds(median(trainings)), *totals])
    said = [
        "One training is the median, and includes its test. The other columns are the whole of "
        "one split, on average.",
        "Attacks are those that are made for the model.",
        *_method(run),
    ]
    header = ["Dataset", "Model", "One training", "Trainings", "Tuning", "Attacks", "Tests"]
    return Table("The time that each model takes (s)", header, rows, said) if rows else None


def attack_times(run: Manifest) -> Table | None:
    def row(timing: Timing) -> list[str]:
        threat = timing.threat if timing.scope == GLOBAL else f"{timing.scope} {timing.threat}"
        place = timing.dataset, threat, timing.attack, timing.model or "all"
        return [*place, in_seconds(timing.for_one(run.splits))]

    ensembles = {(a.label, a.threat, a.scope) for a in run.attacks if a.members}
    attacks = [t for t in run.times if t.attack and (t.attack, t.threat, t.scope) not in ensembles]
    order = [attack.label for attack in run.attacks]
    datasets = [dataset.label for dataset in run.datasets]
    attacks.sort(
        key=lambda t: (datasets.index(t.dataset), t.scope, t.threat, order.index(t.attack))
    )
    said = [f"For {one_split(run)}.", "Flips that were read from a file have none.", *_method(run)]
    header = ["Dataset", "Threat", "Attack", "Victim", "Time"]
    title = "The time that each attack takes (s)"
    return Table(title, header, [*map(row, attacks)], said) if attacks else None


def in_seconds(seconds: float) -> Number:
    return Number(seconds, form=".2f" if seconds < 10 else ".0f")


def one_split(run: Manifest) -> str:
    """Say what `Timing.for_one` gives."""
    average = "median" if any(timing.by_split for timing in run.times) else "mean"
    return f"all budgets and seeds of one split, as the {average} over the splits"


def machine(run: Manifest) -> str:
    processors = listed(run.processors) if run.processors else "a processor"
    card = "" if run.device == "cpu" else f", with the device {run.device}"
    caveat = " The processors differ, so the times compare only roughly." * bool(run.processors[1:])
    return f"Times on one thread of {processors}{card}.{caveat}"


def _method(run: Manifest) -> list[str]:
    return [machine(run), "Work that two rows share counts in each."]
