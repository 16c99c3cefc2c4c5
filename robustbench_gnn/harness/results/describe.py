"""A run's description: all that its report and its leaderboard entries need but the scores."""

import platform
from collections.abc import Iterator
from dataclasses import asdict, replace
from importlib.metadata import version
from itertools import product
from typing import Any

from robustbench_gnn.attack_files import published
from robustbench_gnn.attack_files.replay import Replay
from robustbench_gnn.attack_files.sets import ReplaySet
from robustbench_gnn.cache.keys import content_key, library_versions
from robustbench_gnn.certificates.smoothing import Smoothing
from robustbench_gnn.config.datasets import DatasetEntry
from robustbench_gnn.config.entries.attack import AttackEntry
from robustbench_gnn.config.entries.labels import briefly
from robustbench_gnn.config.entries.model import ModelEntry, model_defaults
from robustbench_gnn.config.resolve import Config, writable
from robustbench_gnn.config.schema import terms_of
from robustbench_gnn.core.about import About
from robustbench_gnn.core.early_epochs import is_heavy
from robustbench_gnn.core.errors import spelled_as
from robustbench_gnn.data import BlockModel, Dataset
from robustbench_gnn.data.named import BENCHMARKS, prognn
from robustbench_gnn.data.named.networks import NETWORKS
from robustbench_gnn.data.named.paper_splits import WITH_A_PAPERS_SPLITS
from robustbench_gnn.models import is_native
from robustbench_gnn.plugins.loading import file_hash
from robustbench_gnn.plugins.settings import defaults
from robustbench_gnn.records.history.former_rules import model_revision
from robustbench_gnn.records.history.identity import identifying_settings, targets_digest
from robustbench_gnn.records.published import PublishedTable, published_tables
from robustbench_gnn.records.run import schema
from robustbench_gnn.threats import THREATS
from robustbench_gnn.threats.scope import Targeting


def describe_run(config: Config, **outcome: Any) -> schema.Manifest:
    """`outcome` holds the fields that the config does not decide."""
    libraries = {"robustbench-gnn": version("robustbench-gnn"), **library_versions()}
    return schema.Manifest(
        datasets=[_dataset(entry, config.splits) for entry in config.datasets],
        models=[_model(entry) for entry in config.models],
        attacks=[_attack(entry) for entry in config.every_attack],
        budgets=config.budgets,
        splits=config.splits,
        seeds=config.seeds,
        trials=config.tuning.trials,
        tuned_on=config.tuning.on,
        tuning_budget=config.tuning.budget,
        targeted=config.targeted.targeting if config.targeted else None,
        references=list(_references(config)),
        config=config.to_toml(),
        versions={"python": platform.python_version(), **libraries},
        **outcome,
    )


def _dataset(entry: DatasetEntry, splits: int) -> schema.Dataset:
    tables = [entry.task(split).split_table() for split in range(splits)]
    return schema.Dataset(
        label=entry.label,
        track=entry.track,
        digest=entry.data.digest,
        split_digests=[table["digest"] for table in tables],
        split_sizes=[(len(t["train"]), len(t["val"]), len(t["test"])) for t in tables],
        has_heavy_features=isinstance(entry.data, Dataset) and is_heavy(entry.data.graph),
        positive=_positive_class(entry),
        fixed_split=entry.data.has_one_split,
        summary=entry.data.summary(),
        description=entry.data.description(),
        about=About(_citation(entry)),
    )


def _citation(entry: DatasetEntry) -> str:
    if "generator" in entry.table:
        return BlockModel.citation
    citations = {name: data.citation for name, data in (BENCHMARKS | NETWORKS).items()}
    for name in WITH_A_PAPERS_SPLITS:
        splits = prognn.CITATION if name in prognn.PROGNN else ""
        citations[name] = citations[name.partition("/")[2]] + splits
    named = None if "path" in entry.table else spelled_as(entry.label, citations)
    return citations[named] if named else ""


def _positive_class(entry: DatasetEntry) -> str:
    graph = entry.data.graph if isinstance(entry.data, Dataset) else None
    return "" if graph is None or graph.positive is None else str(graph.classes[graph.positive])


def _model(entry: ModelEntry) -> schema.Model:
    return schema.Model(
        label=entry.label,
        name=entry.name,
        track=entry.track,
        baseline=entry.is_baseline,
        distilled=entry.traits.is_distilled,
        settings=writable(entry.settings),
        code="" if entry.is_built_in else content_key(entry.spec.model, portable=True),
        sweep=entry.sweep,
        swept=writable(entry.swept),
        revision=model_revision((entry.base or entry).name),
        about=_about_model(entry),
    )


def _about_model(entry: ModelEntry) -> About:
    """A model keeps its declared look only under its own name, so that its variants differ."""
    model = entry.spec.model
    about = About.of(Smoothing if entry.base else getattr(model, "original", model))
    parts = {"base": _about_model(entry.base)} if entry.base else {}
    if entry.training_attack:
        parts["adversarial"] = About.of(entry.training_attack.made_by)
    look = about.look if entry.label == entry.name else None
    module = model.__module__ if is_native(model) else ""
    return replace(about, look=look, module=module, parts=parts)


def _attack(entry: AttackEntry) -> schema.Attack:
    perturbation = entry.traits.perturbation
    size = entry.settings.get(perturbation.size_setting)
    parts = {"surrogate": _about_model(entry.surrogate)} if entry.surrogate else {}
    return schema.Attack(
        label=entry.label,
        name=entry.name,
        track=entry.track,
        threat=entry.threat,
        threat_revision=THREATS[entry.threat].revision,
        scope=entry.scope,
        adaptive=entry.is_aimed,
        gradient=entry.is_aimed and entry.follows_gradient,
        limits=briefly(entry.limits),
        terms=entry.terms,
        members=[member.label for member in entry.members],
        identity=_identity(entry),
        targets=targets_digest(entry.limits.get("targets", [])),
        perturbation=perturbation.kind,
        size=size if isinstance(size, int) else None,
        about=replace(About.of(entry.made_by), parts=parts),
    )


def _identity(entry: AttackEntry) -> str:
    """Hash what the attack does. Unlike a job's key, this is the same on every machine."""
    content: object = entry.identifying_settings, "" if entry.is_built_in else entry.made_by
    if entry.members:
        content = [_identity(member) for member in entry.members]
    elif isinstance(entry.attack, Replay):
        content = file_hash(entry.attack.path)
    elif isinstance(entry.attack, ReplaySet):
        content = entry.attack.digests
    if entry.targeted:
        content = content, entry.targeted.table()
    surrogate = entry.surrogate and _surrogate(entry.surrogate)
    rules = entry.threat, entry.limits | entry.terms
    return content_key(entry.label, entry.name, *rules, content, surrogate, portable=True)


def _surrogate(entry: ModelEntry) -> dict[str, object]:
    model = _model(entry)
    if entry.base:
        model.settings = identifying_settings(entry.name, model.settings, asdict(Smoothing()))
        model.settings["base"] = _surrogate(entry.base)
    elif entry.is_built_in:
        usual = model_defaults(entry.spec.model)
        model.settings = identifying_settings(entry.name, model.settings, usual)
    revised = {"revision"} if model.revision > 1 else set()  # A first revision keeps its identity.
    return model.model_dump(include={"name", "track", "baseline", "settings", "code", *revised})


def _references(config: Config) -> Iterator[schema.Reference]:
    models = [model for model in config.models if model.is_built_in and not model.training_attack]
    for attack, dataset, table in product(config.every_attack, config.datasets, published_tables()):
        if _is_setting_of(table, dataset, attack):
            rows = {model.label: table.row(model.name, model.spec.settings) for model in models}
            yield schema.Reference(
                dataset=dataset.label,
                attack=attack.label,
                threat=attack.threat,
                scope=attack.scope,
                source=table.source,
                taken_from=table.taken_from,
                figures={label: row for label, row in rows.items() if row},
            )


def _is_setting_of(table: PublishedTable, dataset: DatasetEntry, attack: AttackEntry) -> bool:
    """Whether the run has the table's graph, splits and attacker."""
    name = dataset.label if dataset.table.keys() == {"name"} else ""
    if isinstance(attack.attack, published.PublishedMetattack) and dataset.track == attack.track:
        name = prognn.PREFIX + published.name_by_size(dataset.task(0).data)  # It checks the split.
    aim = attack.targeted and attack.targeted.targeting
    usual_aim = table.targets and Targeting(table.targets, budgets=aim.budgets if aim else ())
    is_usual = attack.terms == defaults(terms_of(attack.threat)) and aim == usual_aim
    is_same = (name, attack.name, attack.threat) == (table.dataset, table.attack, table.threat)
    return is_same and is_usual and not (attack.limits or attack.surrogate)
