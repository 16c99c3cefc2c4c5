"""What a comparison shows: a verdict in a line, and then one fact a line."""

from collections.abc import Iterator

import pandas as pd

from robustbench_gnn.core.errors import listed, percent
from robustbench_gnn.report.analysis.comparison import Comparison
from robustbench_gnn.report.analysis.floor import Floor

_MOST_NAMED = 5  # of the models that share rank 1, in a verdict


def findings(comparison: Comparison) -> list[str]:
    """The verdict comes first. Whatever is said of an order comes from the tables' `Ranking`."""
    ranked, floor = comparison.ranking.scores, Floor(comparison)
    if not ranked:
        return ["No model finished all its jobs."]
    lines = [_verdict(comparison), *_leads(comparison, floor.contenders)]
    if comparison.is_attacked:
        attacked = floor.contenders or list(ranked)
        lines += _curve(comparison, attacked[0])
        lines += _strongest_attack(comparison, attacked)
        lines += floor.findings()
    if unranked := [model for model in comparison.labels if model not in ranked]:
        lines.append(f"Left out for missing runs: {listed(unranked)}.")
    return lines


def the_worst_of(attacks: list[str]) -> str:
    return f"the worst of {listed(attacks)}" if len(attacks) > 1 else attacks[0]


def _verdict(comparison: Comparison) -> str:
    ranking, metric = comparison.ranking, comparison.in_a_sentence()
    leaders = ranking.groups[0]
    mean = f"{100 * ranking.scores[leaders[0]].mean():.1f}%"
    score = f"{mean} {metric} under attack" if comparison.is_attacked else f"{mean} clean {metric}"
    name = f"The baseline {leaders[0]}" if leaders[0] in comparison.baselines else leaders[0]
    if len(leaders) > 1 and not ranking.has_splits and ranking.one_split_ties_all:
        verdict = f"{name} has the highest mean, {score}. One split allows no test of the order."
    elif len(leaders) > _MOST_NAMED:
        others = f"the data cannot separate it from {len(leaders) - 1} others"
        verdict = f"{name} has the highest mean, {score}, but {others}."
    elif len(leaders) > 1:
        verdict = f"The data cannot separate {listed(leaders)}, which share rank 1 by {metric}."
    elif len(ranking.scores) == 1:
        verdict = f"{name} has {score}."
    elif comparison.is_attacked:
        verdict = f"{name} holds up best, with {score}."
    else:
        verdict = f"{name} ranks first, with {score}."
    if comparison.idle_budgets and not comparison.is_attacked:
        budget = percent(comparison.idle_budgets[-1])
        return f"Nothing was attacked: a budget of {budget} buys no flip. {verdict}"
    return verdict


def _leads(comparison: Comparison, contenders: list[str]) -> Iterator[str]:
    ranking = comparison.ranking
    best, *others = ranking.scores
    if not others:
        return
    lead, noise = ranking.lead(best, others[0])
    start = f"{best} leads {others[0]} by {100 * lead:.1f} points"
    if noise is None:
        yield f"{start}. One split cannot tell whether that would hold on others."
    else:
        interval = f"95% interval: {100 * (lead - noise):.1f} to {100 * (lead + noise):.1f}"
        is_corrected = lead > noise and others[0] in ranking.tied_with(best)
        tie = ", a tie after Holm's correction" if is_corrected else ""
        yield f"{start} ({interval}){tie}."
    doubtful = [model for model in ranking.tied_with(best) if model not in ranking.groups[0]]
    if ranking.has_splits and doubtful:
        yield f"Lower ranks, but too noisy to be surely behind {best}: {listed(doubtful)}."
    if contenders and contenders[0] not in ranking.groups[0]:
        rank = ranking.ranks()[contenders[0]]
        yield f"Baselines aside, the highest mean is that of {contenders[0]}, at rank {rank}."


def _curve(comparison: Comparison, model: str) -> Iterator[str]:
    curve, ran = 100 * comparison.worst[model].means, comparison.attacks_on(model)
    under = the_worst_of(comparison.tried_on(model))
    metric, top = comparison.in_a_sentence(), comparison.budgets[-1]
    yield (
        f"The {metric} of {model} goes from {curve.iloc[0]:.1f}% to "
        f"{curve.iloc[-1]:.1f}% at a budget of {comparison.name_of(top)}, under {under}."
    )
    asked = (attack.label for attack in comparison.run.attacks if not attack.members)
    if skipped := [attack for attack in asked if attack not in ran]:
        yield f"{listed(skipped)} could not run on {model}, which may flatter it."


def _strongest_attack(comparison: Comparison, models: list[str]) -> Iterator[str]:
    def harm_of(attack: str, model: str) -> float:
        means = comparison.by_attack[attack][model].means
        return means.iloc[0] - means.iloc[-1]

    attacks, top = sorted(comparison.single_attacks), comparison.budgets[-1]
    harms = pd.DataFrame([[harm_of(attack, m) for m in models] for attack in attacks], attacks)
    # Only the models that faced every attack count.
    harms = harms.dropna(how="all").dropna(axis=1)
    harm = harms.mean(axis=1).dropna()
    if len(harm) < 2:
        return
    average = " on average over the models" if len(harms.columns) > 1 else ""
    if round(100 * harm.max(), 1) <= 0:
        yield f"No attack does harm at {comparison.name_of(top)}{average}."
    else:
        yield (
            f"The strongest attack at {comparison.name_of(top)} is {harm.idxmax()}, which costs "
            f"{100 * harm.max():.1f} points{average}."
        )
