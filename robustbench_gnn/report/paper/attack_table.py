"""One table of every attack across the models, and the paired tests against one of them."""

import math
from collections.abc import Iterator
from dataclasses import replace

from robustbench_gnn.core.errors import InputError, listed
from robustbench_gnn.core.notes import Note, warning
from robustbench_gnn.records.metrics import CERTIFIED_ACCURACY
from robustbench_gnn.records.run.schema import Attack
from robustbench_gnn.report.analysis import notes
from robustbench_gnn.report.analysis.attack_ranking import AttackRanking, harm_of
from robustbench_gnn.report.analysis.comparison import Comparison
from robustbench_gnn.report.analysis.doubts import caveats, reachable_models
from robustbench_gnn.report.analysis.ranking import LEVEL
from robustbench_gnn.report.paper import runtime
from robustbench_gnn.report.paper.main_table import each_once, paired_tests, paired_tests_notes
from robustbench_gnn.report.table import MISSING, Number, Table, mean_of

_SHIFTS = {"Degree shift": "degree_shift", "Similarity shift": "similarity_shift"}


def attack_table(comparisons: list[Comparison], rankings: list[AttackRanking]) -> Table:
    """Give each ranking a block of rows. `rankings` are those of the `comparisons`."""
    header = ["Data and threat", "Rank", "Attack", "Kind", "Harm", "Time (s)", "Flips", *_SHIFTS]
    ranked = list(dict.fromkeys(ranking.comparison for ranking in rankings))
    said = [
        "Attacks are compared within a block, where they share the threat, limits, budgets and "
        "models. Each figure is a mean over those models and, but for the time, those budgets.",
        *each_once(ranked, _facts),
        *_on_ranks(rankings),
        *_on_times(rankings),
        *_on_shifts(rankings),
    ]
    return Table(
        "The attacks by their harm across the models",
        header,
        [row for ranking in rankings for row in _rows(ranking)],
        said,
        each_once(comparisons, _warnings),
        is_wide=True,
        has_blocks=True,
    )


def _rows(ranking: AttackRanking) -> Iterator[list[str]]:
    """The ranked attacks come first, then the ensembles, and then those that lack a score."""
    singles, harms = ranking.ranking, ranking.harms.scores
    ranks = singles.ranks() if len(singles.scores) > 1 else {}
    attacks, best = {each.label: each for each in ranking.attacks}, next(iter(ranks), None)
    for label in dict.fromkeys([*singles.scores, *harms]):
        attack, harm = attacks[label], mean_of(harms[label])
        is_best = bool(best and label in ranks and round(singles.lead(best, label)[0], 12) == 0)
        yield [
            *(ranking.title, ranks.get(label, MISSING), label, kind_of(attack)),
            harm.shown_as(harm, is_best),
            runtime.in_seconds(ranking.seconds(attack)),
            Number(ranking.flips(attack)),
            *(Number(100 * ranking.shift(attack, field)) for field in _SHIFTS.values()),
        ]
    for attack in ranking.unfinished:
        yield [
            ranking.title,
            MISSING,
            attack.label,
            kind_of(attack),
            *[Number()] * (3 + len(_SHIFTS)),
        ]


def kind_of(attack: Attack) -> str:
    return "ensemble" if attack.members else "adaptive" if attack.adaptive else "transferred"


def _facts(comparison: Comparison) -> Iterator[str]:
    yield from _on_harm(comparison)
    yield comparison.spread
    yield comparison.tuning
    if comparison.targeting:
        yield "Flips are those on all targets together, and a lost target gets no more."
    for attack in (attack for attack in comparison.made if attack.members):
        members = (each for each in attack.members if each in comparison.attacks)
        yield f"{attack.label} is the worst of {listed(members)}, so it has no rank."
    for label in dict.fromkeys(p.attack for p in comparison.run.pairings if p.versions[1:]):
        yield f"Where {label} has several versions it is their worst, and has the time of all."
    yield from (note for note in _restrictions(comparison) if note.code == "skipped")
    yield from notes.underspending(comparison)


def _on_harm(comparison: Comparison) -> Iterator[str]:
    yield f"The models are {listed(reachable_models(comparison))}."
    yield (
        f"Harm is the points of {comparison.measured()} that are lost at "
        f"{comparison.budgets_in_words}."
    )


def _restrictions(comparison: Comparison) -> Iterator[Note]:
    own = comparison.run.only(model=reachable_models(comparison))
    return notes.restrictions(replace(comparison, run=own))


def _warnings(comparison: Comparison) -> Iterator[str]:
    yield from caveats(comparison)
    for attack, curves in comparison.by_attack.items():
        due = (m for m in reachable_models(comparison) if attack in comparison.attacks_on(m))
        if failed := [model for model in due if not curves[model].is_complete]:
            text = f"has failed jobs on {listed(failed)}, so it is compared only on other models"
            yield warning("failed-job", text, attack)


def _on_ranks(rankings: list[AttackRanking]) -> Iterator[str]:
    comparison = rankings[0].comparison
    if comparison.run.splits == 1:
        yield "One split cannot tell whether the order would hold."
    elif any(len(group) > 1 for each in rankings for group in each.ranking.groups):
        yield (
            f"= marks a rank whose attacks no paired t-test separates, at {LEVEL:.0%} with Holm's "
            "correction."
        )
        yield from notes.power(comparison)
    if any(len(each.ranking.scores) == 1 for each in rankings):
        yield "An attack without a rival in its block has no rank."
    if any(each.unfinished for each in rankings):
        yield "A row without figures is an attack that lacks a score on a model of the block."


def _on_times(rankings: list[AttackRanking]) -> Iterator[str]:
    run = rankings[0].comparison.run
    if not run.processors:
        yield "The run recorded no times. Run its config again to get them."
        return
    yield f"Time is for one model, with {runtime.one_split(run)}."
    yield runtime.machine(run)
    read = (a.label for each in rankings for a in each.attacks if math.isnan(each.seconds(a)))
    if labels := list(dict.fromkeys(read)):
        yield f"No time is known for {listed(labels)}, since the run read stored flips."


def _on_shifts(rankings: list[AttackRanking]) -> Iterator[str]:
    yield (
        "A shift is 100 times the Kolmogorov-Smirnov distance between the clean and the attacked "
        "graph, in the nodes' degrees or in the cosine of the features at an edge's ends."
    )
    yield from dict.fromkeys(reason for each in rankings for reason in _why_no_shift(each))


def _why_no_shift(ranking: AttackRanking) -> Iterator[str]:
    comparison = ranking.comparison
    if comparison.targeting:
        yield "Targeted attacks have no shift, as they make no single graph."
    elif comparison.dataset.track != "node":
        yield "Shifts are not measured on snapshots."
    elif not any(each.degree_shift for each in comparison.run.spending):
        yield "The run recorded no shifts. Run its config again to get them."
    else:
        if not any(each.similarity_shift for each in comparison.run.spending):
            yield f"{comparison.dataset.label} has no features to compare."
        if any(attack.members for attack in ranking.attacks):
            yield "For an ensemble's shifts, see its members."


def attack_versus_table(
    comparisons: list[Comparison], rankings: list[AttackRanking], rival: str
) -> Table:
    """Test the rival's lead in harm over every other attack, in each ranking."""
    rows = [
        [each.title, *row]
        for each in rankings
        for row in paired_tests(each.harms, rival, each.rivals_of(rival), ("stronger", "weaker"))
    ]
    if not rows:
        raise InputError(
            f"--versus: {comparisons[0].style.spelt(rival)} has no rival. Run another attack under "
            "its threat and limits, on a model on which both finish. An ensemble and its members "
            "are no rivals."
        )
    tested = list(dict.fromkeys(each.comparison for each in rankings if each.rivals_of(rival)))
    said = [*each_once(tested, _on_harm), *paired_tests_notes(tested[0].run.splits, "of one block")]
    if any(attack.members for each in tested for attack in each.run.attacks):
        said.append("An ensemble is not tested against its members, to which it cannot lose.")
    return Table(
        f"{rival} against each other attack, in mean harm across the models",
        ["Data and threat", "Against", "Lead", "p", "p (Holm)", f"{rival} is"],
        rows,
        said,
        each_once(comparisons, _warnings),
        is_wide=True,
        has_blocks=True,
    )


def harm_table(comparison: Comparison) -> Table:
    """Give the harm that each attack did to each model, in each metric."""
    models, rows = reachable_models(comparison), list[list[str]]()
    for metric, name in comparison.metrics.items():
        for attack in comparison.attacks if metric != CERTIFIED_ACCURACY else ():
            curves = comparison.under(attack, metric)
            rows.append([name, attack, *(mean_of(harm_of(curves[m], metric)) for m in models)])
    said = [
        "Harm is the points by which a score falls, or an error rises, on average over "
        f"{comparison.budgets_in_words}.",
        comparison.spread,
        f"{MISSING} marks an attack that could not run on the model, or that has a failed job.",
        *_restrictions(comparison),
    ]
    title = f"{comparison.title}: each attack's harm to each model"
    header = ["Metric", "Attack", *models]
    return Table(title, header, rows, said, [*_warnings(comparison)], has_blocks=True)
