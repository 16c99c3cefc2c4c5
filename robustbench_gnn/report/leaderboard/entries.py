"""Making a run's entries."""

import tomllib
from collections.abc import Iterator
from statistics import median

import pandas as pd

from robustbench_gnn.records.entries.entry import RUN, Entry, ScoredRun
from robustbench_gnn.records.entries.protocols import protocol_named
from robustbench_gnn.records.history.identity import short_hash
from robustbench_gnn.records.history.versions import Json
from robustbench_gnn.records.run.schema import Manifest, Model
from robustbench_gnn.report.analysis.comparison import Comparison
from robustbench_gnn.threats.scope import GLOBAL


def entries_of(results: pd.DataFrame, run: Manifest) -> Iterator[Entry]:
    for contest in run.contests():
        comparison = Comparison(contest, contest.rows_in(results), "")
        for model in comparison.models:
            entry = _entry(comparison, model, _config(run, comparison, model))
            entry.protocol = protocol_named(entry.fingerprint)
            entry.training_seconds = _training_seconds(run, entry)
            yield entry


def _entry(comparison: Comparison, model: Model, config: Json) -> Entry:
    own, threat = comparison.run.only(model=[model.label]), comparison.threat
    rows = comparison.rows[comparison.rows["model"] == model.label]
    values = rows.pivot(index=[*RUN, "flips"], columns="metric", values="value")
    metrics = [metric for metric in comparison.metrics if metric in values]
    cells = values[metrics].astype(object).where(values.notna(), None)
    is_poisoned = threat.poisons and not comparison.targeting
    return Entry(
        **own.model_dump(include={"splits", "seeds", "trials", "tuned_on", "device", "versions"}),
        **own.model_dump(include={"tuning_budget", "attacks", "pairings", "skips", "processors"}),
        budgets=own.budgets_of(comparison.rules.scope),
        targeted=comparison.targeting,
        threat=comparison.rules.threat,
        dataset=comparison.dataset,
        model=model,
        config=config,
        caveats=own.only(label=[model.label, *(each.label for each in own.attacks)]).caveats,
        tuned=[
            study.model_copy(update={"history": []})
            for study in own.studies
            if study.hides_scored == threat.hides_scored and (is_poisoned or not study.attack)
        ],
        flips={
            attack: short_hash([each.digest for each in own.spending if each.attack == attack])
            for attack in (a.label for a in own.attacks if not (a.members or a.adaptive))
        },
        metrics=metrics,
        scores=[ScoredRun._make([*run, row]) for run, *row in cells.itertuples(name=None)],
    )


def _training_seconds(run: Manifest, entry: Entry) -> float | None:
    """Threats share some trainings, so all of a model's on this dataset count."""
    own = run.only(dataset=[entry.dataset.label], model=[entry.model.label]).times
    seconds = [each for time in own if time.work == "training" for each in time.seconds if each]
    return float(f"{median(seconds):.3g}") if seconds else None


def _config(run: Manifest, comparison: Comparison, model: Model) -> Json:
    """Cut the run's config down to one that runs this entry alone."""
    config, contest = tomllib.loads(run.config), (comparison.rules.threat, comparison.rules.scope)
    config.pop("flips", None)
    config["datasets"] = [config["datasets"][run.datasets.index(comparison.dataset)]]
    config["models"] = [config["models"][run.models.index(model)]]
    config["models"][0].pop("floor_only", None)  # An entry has one ranking.
    asked = {attack.label for attack in comparison.run.attacks}
    named = (table for table in config["attacks"] if table["label"] in asked)
    config["attacks"] = [t for t in named if (t["threat"], t.get("scope", GLOBAL)) == contest]
    if comparison.targeting:
        config["budgets"] = [0]
    else:
        config.pop("targeted", None)
    return config
