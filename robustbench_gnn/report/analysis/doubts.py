"""Warnings that a comparison's scores may flatter a model."""

import math
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

from robustbench_gnn.core.errors import listed, percent
from robustbench_gnn.core.notes import PRUNES_ALL, Note, warning
from robustbench_gnn.records.metrics import TARGET_ACCURACY
from robustbench_gnn.records.run.schema import Attack
from robustbench_gnn.report.analysis.comparison import BUDGET_OF, Comparison
from robustbench_gnn.report.robustness import (
    MISLEADS,
    beaten_gradient,
    masking_signs,
    transfer_signs,
)


def warnings(comparison: Comparison) -> list[Note]:
    return [
        *of_transfer_alone(comparison),
        *caveats(comparison),
        *_masked_gradients(comparison),
        *_beaten_gradients(comparison),
        *_weak_transfers(comparison),
    ]


def of_transfer_alone(comparison: Comparison) -> list[Note]:
    """The warning, if one is due, that some model met no attack that was aimed at it."""
    adaptive = set(comparison.adaptive_attacks) & set(comparison.single_attacks)
    spared = [
        m for m in reachable_models(comparison) if adaptive.isdisjoint(comparison.attacks_on(m))
    ]
    if not (comparison.is_attacked and spared):
        return []
    whom = f" on {listed(spared)}" if adaptive else ""
    text = (
        f"only transferred attacks were run{whom}. They are not aimed at the model, so "
        "these figures may flatter it: an adaptive attack often does far more harm."
    )
    return [warning("only-transferred", text)]


def caveats(comparison: Comparison) -> Iterator[Note]:
    """What follows from the data and the settings, whatever the scores are."""
    for rate in comparison.idle_budgets:
        text = f"buys no flip among so few {BUDGET_OF[comparison.rules.results_track]}"
        text += ", so it is left out. Give a larger one"
        yield warning("idle-budget", text, f"a budget of {percent(rate)}")
    if comparison.has_targets and comparison.ranked_by != TARGET_ACCURACY:
        yield warning(
            "no-labels", "no target has a label, so these are the scores of the test nodes."
        )
    for model in comparison.models:
        if former := model.former:
            text = f"is the model of {former.release}, which {former.difference}"
            yield warning("former-model", f"{text}. Today's may score otherwise", model.label)
    about = defaultdict(list)
    for caveat in comparison.caveats:
        about[caveat.code, caveat.text].append(caveat.label)
    for (code, text), labels in about.items():
        yield warning(code, text, _each_of(labels))


def _each_of(labels: list[str]) -> str:
    distinct = list(dict.fromkeys(labels))
    return "each of " * (len(distinct) > 1) + listed(distinct)


def _masked_gradients(comparison: Comparison) -> Iterator[Note]:
    """Warn of each model on which an adaptive attack seems to fail."""
    # A limited attacker may do little harm for good reason. Targets only say where to aim.
    attacks = [a for a in comparison.run.attacks if a.adaptive and a.limited <= {"targets"}]
    for model in reachable_models(comparison):
        showing = defaultdict(list)
        for attack in attacks:
            for sign in _signs(comparison, model, attack):
                showing[sign].append(attack.label)
        signs = [f"{_each_of(labels)} {sign}" for sign, labels in showing.items()]
        if signs and not _is_proven(comparison, model):
            yield warning(
                "masked-gradient",
                f"on {model}, {', and '.join(signs)}. That suggests masked gradients: "
                "the model may be weaker than it looks.",
            )


def _is_proven(comparison: Comparison, model: str) -> bool:
    """Whether the attacks reach the model's certified score, below which none can go."""
    proven = comparison.certified_means
    return model in proven and math.isclose(proven[model], comparison.worst[model].attacked.mean())


def _beaten_gradients(comparison: Comparison) -> Iterator[Note]:
    """Warn of each cheaper attack that clearly beats every gradient attack on some model."""
    singles = [attack for attack in comparison.made if not attack.members]
    leads = defaultdict(list)
    for model, limits in product(
        reachable_models(comparison), dict.fromkeys(a.limits for a in singles)
    ):
        alike = [attack for attack in singles if attack.limits == limits]
        runs = {a.label: comparison.by_attack[a.label][model].attacked for a in alike}
        gradients = {a.label: runs[a.label] for a in alike if a.gradient}
        cheap = {a.label: runs[a.label] for a in alike if a.about.is_cheap(a.adaptive)}
        if found := beaten_gradient(gradients, cheap):
            leads[found.cheap, found.gradient].append(f"{model} ({100 * found.lead:.1f} points)")
    for (cheaper, gradient), models in leads.items():
        text = f"{cheaper} does more harm than {gradient} on {listed(models)}. {MISLEADS}"
        yield warning("beaten-gradient", text)


def _weak_transfers(comparison: Comparison) -> Iterator[Note]:
    """Warn of each transferred attack that fails on some model."""
    for attack in comparison.run.attacks:
        if attack.adaptive or attack.members or attack.about.is_random:
            continue
        victims = defaultdict(list)
        for model in reachable_models(comparison):
            for sign in _signs(comparison, model, attack):
                victims[sign].append(model)
        if victims:
            signs = ", and ".join(f"{sign} on {listed(models)}" for sign, models in victims.items())
            clause = f"{signs}. That shows a weak attack, and not a robust model"
            yield warning("weak-transfer", clause, attack.label)


def reachable_models(comparison: Comparison) -> list[str]:
    """Return the models whose scores a flip could change."""
    if comparison.dataset.track == "temporal":  # whose baselines are attacked too
        return comparison.labels
    learned = [model for model in comparison.labels if model not in comparison.baselines]
    return [model for model in learned if not _prunes_every_edge(comparison, model)]


def _prunes_every_edge(comparison: Comparison, model: str) -> bool:
    """Unmoved scores alone do not show it: a masked gradient gives those too."""
    if not any((each.label, each.code) == (model, PRUNES_ALL) for each in comparison.caveats):
        return False
    own = comparison.rows[comparison.rows["model"] == model]
    return bool((own.groupby(["metric", "split", "seed"])["value"].nunique() == 1).all())


def _signs(comparison: Comparison, model: str, attack: Attack) -> list[str]:
    """List the signs that the attack fails, beside a random one under the same limits."""
    curves = {label: own[model] for label, own in comparison.by_attack.items()}
    runs = {label: curve.runs for label, curve in curves.items() if curve.is_complete}
    if attack.label not in runs:
        return []
    alike = (
        a for a in comparison.run.attacks if (a.limits, a.size) == (attack.limits, attack.size)
    )
    random = next((runs.get(a.label) for a in alike if a.about.is_random), None)
    if attack.adaptive:
        return masking_signs(runs[attack.label], random, comparison.name_of)
    return transfer_signs(runs[attack.label], random)
