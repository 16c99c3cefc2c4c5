"""A paragraph of LaTeX that states what was run, from the run's record alone."""

import re
import textwrap
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import PurePath

from robustbench_gnn.core.about import About, papers_in
from robustbench_gnn.core.early_epochs import EARLIEST, FEW_TO_VALIDATE
from robustbench_gnn.core.errors import counted, listed, percent
from robustbench_gnn.records.history.former_rules import RELEASES_WITH_PLAIN_STARTS
from robustbench_gnn.records.history.identity import attack_tables
from robustbench_gnn.records.history.versions import Json
from robustbench_gnn.records.run.schema import Attack, Dataset, Manifest, Model
from robustbench_gnn.report.analysis import notes
from robustbench_gnn.report.analysis.comparison import Comparison, tuning_attack
from robustbench_gnn.report.analysis.ranking import LEVEL
from robustbench_gnn.report.renaming import as_typed
from robustbench_gnn.report.style import Style
from robustbench_gnn.report.table import as_latex, in_words

_NOT_SETTINGS = "name", "label", "threat", "scope", "members", "surrogate", "path", "generator"
_HEADER = "% Its citations are in references.bib.\n"

# The papers that the fixed sentences cite. The record has those of the data and the methods.
_OPTUNA = """
    @inproceedings{akiba2019optuna,
      author    = {Akiba, Takuya and Sano, Shotaro and Yanase, Toshihiko and Ohta, Takeru and
                   Koyama, Masanori},
      title     = {Optuna: A Next-generation Hyperparameter Optimization Framework},
      booktitle = {ACM SIGKDD Conference on Knowledge Discovery and Data Mining},
      year      = {2019},
    }
"""
_GOSCH = r"""
    @inproceedings{gosch2023adversarial,
      author    = {Gosch, Lukas and Geisler, Simon and Sturm, Daniel and Charpentier, Bertrand and
                   Z{\"u}gner, Daniel and G{\"u}nnemann, Stephan},
      title     = {Adversarial Training for Graph Neural Networks: Pitfalls, Solutions, and New
                   Directions},
      booktitle = {Advances in Neural Information Processing Systems},
      year      = {2023},
    }
"""
_TEMPORAL_CAP = """
    @inproceedings{sharma2023temporal,
      author    = {Sharma, Kartik and Trivedi, Rakshit and Sridhar, Rohit and Kumar, Srijan},
      title     = {Temporal Dynamics-Aware Adversarial Attacks on Discrete-Time Dynamic Graph
                   Models},
      booktitle = {ACM SIGKDD Conference on Knowledge Discovery and Data Mining},
      year      = {2023},
    }
"""


def methods(
    run: Manifest,
    comparisons: list[Comparison],
    style: Style,
    versus: str | None,
    ranks_attacks: bool = False,
) -> str:
    """`run` has the labels that its config has, and the comparisons have the style's names."""
    writer = _Writer(run, tomllib.loads(run.config), style)
    version = run.versions.get("robustbench-gnn", "")
    sentences = [
        as_latex(f"We ran robustbench-gnn {version}".strip() + " on") + f" {writer.datasets()}.",
        *writer.models(),
        *writer.training(),
        *writer.threats(comparisons),
        *map(as_latex, _statistics(run, comparisons, style, versus, ranks_attacks)),
    ]
    lines = (
        textwrap.fill(text, 100, break_long_words=False, break_on_hyphens=False)
        for text in sentences
    )
    return _HEADER + style.spelt("\\paragraph{Experimental setup.}\n" + "\n".join(lines) + "\n")


def cite(bibtex: str) -> str:
    keys = ",".join(papers_in(bibtex))
    return rf"~\cite{{{keys}}}" if keys else ""


def bibliography(latex: str, run: Manifest) -> str:
    """Return the BibTeX entries that the text cites."""
    cited = {key for keys in re.findall(r"~\\cite\{(.*?)\}", latex) for key in keys.split(",")}
    papers = papers_in(_OPTUNA + _GOSCH + _TEMPORAL_CAP)
    for each in run.named:
        papers |= each.about.papers
    return "\n".join(papers[key] for key in sorted(cited & papers.keys()))


class _Writer:
    """Each method gives LaTeX."""

    def __init__(self, run: Manifest, config: Json, style: Style) -> None:
        self.run, self.config, self.style = run, config, style

    def name(self, label: str) -> str:
        return as_latex(self.style.name(label))

    def datasets(self) -> str:
        tables = {table.get("name"): table for table in self.config.get("datasets", [])}
        return listed(self._dataset(each, tables.get(each.label, {})) for each in self.run.datasets)

    def _dataset(self, dataset: Dataset, table: Json) -> str:
        facts = [in_words(dataset.sizes)]
        if "generator" in table:
            facts.insert(0, f"a stochastic block model with {_settings(table['generator'])}")
        if dataset.track == "node":
            is_own = dataset.summary.get("splits")
            facts.append("split as the data gives" if is_own else "split at random by class")
        facts.append(_settings(table))
        aside = _aside(map(as_latex, facts))
        return f"{self.name(dataset.label)}{cite(dataset.about.citation)}{aside}"

    def models(self) -> Iterator[str]:
        tracks = dict.fromkeys(dataset.track for dataset in self.run.datasets)
        for track in tracks:
            families: dict[str, list[Model]] = {}
            for model in (model for model in self.run.models if model.track == track):
                families.setdefault(model.sweep or model.label, []).append(model)
            data = listed(self.name(d.label) for d in self.run.datasets if d.track == track)
            described = listed(self._family(label, own) for label, own in families.items())
            yield f"The models {f'on {data} ' if len(tracks) > 1 else ''}are {described}."

    def _family(self, label: str, models: list[Model]) -> str:
        """Describe one model, or those of a sweep."""
        first = models[0]
        own = (study for study in self.run.studies if study.model == first.label)
        tuned = sorted({key for study in own for key in study.settings})
        swept = [
            f"{self.style.name(key)} = "
            + ", ".join(dict.fromkeys(as_typed(model.swept.get(key)) for model in models))
            + " in turn"
            for key in first.swept
        ]
        facts = [*swept, f"tuned: {', '.join(tuned)}" if tuned else ""]
        return self.name(label) + _model(first.about, first.settings, [*tuned, *first.swept], facts)

    def training(self) -> Iterator[str]:
        yield (
            "A model with weights is trained with Adam, unless it trains itself, and kept at the "
            "first epoch with the best validation score."
        )
        skips_early_epochs = (
            self.run.versions.get("robustbench-gnn") not in RELEASES_WITH_PLAIN_STARTS
        )
        if skips_early_epochs and any(dataset.has_few_to_validate for dataset in self.run.datasets):
            yield (
                f"Where fewer than {FEW_TO_VALIDATE} nodes validate, that is epoch {EARLIEST} at "
                "the earliest, or the middle one if it comes sooner."
            )
        if heavy := [each.label for each in self.run.datasets if each.has_heavy_features]:
            yield (
                f"On {listed(map(self.name, heavy))} the learning rate rises linearly from 0 in "
                "the first epochs, because the features are many and large."
            )
        if any(isinstance(model.settings.get("adversarial"), dict) for model in self.run.models):
            yield (
                "Adversarial training goes on from there for as many epochs again, and keeps the "
                "epoch with the best validation score under a fresh attack."
            )
        if self.run.studies:
            yield (
                f"Optuna{cite(_OPTUNA)} chooses the tuned settings by that score, "
                "on the clean data unless we say otherwise, in "
                f"{counted(self.run.trials, 'trial')}, of which the first has the defaults."
            )
            if self.run.tuning_budget:
                yield as_latex(tuning_attack(self.run))
        else:
            yield "No model is tuned."

    def threats(self, comparisons: list[Comparison]) -> Iterator[str]:
        """The same attacks on several datasets are stated once."""
        groups: dict[tuple[object, ...], list[Comparison]] = {}
        for comparison in comparisons:
            key = comparison.setting, *comparison.attacks, *comparison.budgets, comparison.ranked_by
            groups.setdefault(key, []).append(comparison)
        for own in groups.values():
            comparison, threat = own[0], own[0].threat
            data = listed([each.dataset.label for each in own])
            if not comparison.is_attacked:
                yield as_latex(f"On {data} we report the clean {comparison.measured()}.")
                continue
            source = cite(_GOSCH) if threat.hides_scored else ""
            yield (
                as_latex(f"On {data} under the threat")
                + f" ``{as_latex(comparison.setting)}''{source}, {threat.summary}."
            )
            attacks = [self._attack(each) for each in comparison.made if not each.members]
            yield f"At {as_latex(comparison.budgets_in_words)}, we attack with {listed(attacks)}."
            yield as_latex(f"We report the {comparison.measured()}.")
            rules = dict.fromkeys(rule for each in own for rule in _rules(each))
            yield from map(as_latex, rules)

    def _attack(self, attack: Attack) -> str:
        label = self.style.label(attack.label)
        table = attack_tables(self.config, attack.threat, attack.scope).get(label, {})
        name = attack.name if table.get("name") == attack.name else ""  # Or it is a plug-in.
        aim = "aimed at each model" if attack.adaptive else "the same for all models"
        facts = [*map(as_latex, [attack.about.description, aim, _settings(table)])]
        if name and name != label:
            facts.insert(0, as_latex(name))
        if surrogate := table.get("surrogate"):
            about = attack.about.parts["surrogate"]
            facts.append(f"made on a surrogate {_inner_model(about, surrogate)}")
        citation = attack.about.citation
        if name and attack.track != "node" and "cap" in table:
            citation = _TEMPORAL_CAP
        return f"{as_latex(attack.label)}{cite(citation)}{_aside(facts)}"


def _rules(comparison: Comparison) -> Iterator[str]:
    threat = comparison.threat(**comparison.rules.terms)
    run = comparison.run
    tunes_as_observed = run.studies and run.tuned_on == "observed"
    if tunes_as_observed and threat.poisons and not comparison.targeting:
        yield "Models are tuned on each poisoned graph."
    if comparison.certified_models:
        yield "For a model with a certificate we also give the accuracy that is proven."
    yield from notes.targeting_notes(comparison)
    if threat.hides_scored and not comparison.targeting:
        yield f"Models are {threat.note[0].lower()}{threat.note[1:]}"
    yield from notes.rule_notes(comparison)
    yield from notes.versions(comparison)
    for skip in run.skips:
        yield f"{skip.attack} did not run on {skip.model}, which {skip.reason}."
    yield from notes.underspending(comparison)


def _model(about: About, settings: Json, hidden: list[str], facts: list[str]) -> str:
    """The citation and the settings. Those in `hidden` are among the `facts`."""
    inner = {key: value for key, value in settings.items() if isinstance(value, dict)}
    fixed = {key: value for key, value in settings.items() if key not in (*hidden, *inner)}
    said = [*map(as_latex, [about.description, _settings(fixed), *facts])]
    for key, table in inner.items():
        own = {k: v for k, v in table.items() if k not in hidden and f"{key}.{k}" not in hidden}
        if key == "base" and key in about.parts:
            said.append(f"voting over {_inner_model(about.parts[key], own)}")
        elif key == "adversarial" and key in about.parts and "every" in table:
            attack = str(own.pop("attack", ""))
            against = as_latex(PurePath(attack).name) + cite(about.parts[key].citation)
            against = against or "an attack"
            said.append(
                f"then trained on its own guesses{cite(_GOSCH)} against {against} with "
                f"{as_latex(_settings(own))}"
            )
        else:
            said.append(as_latex(f"{key} with {_settings(own)}"))
    return cite(about.citation) + _aside(said)


def _inner_model(about: About, table: Json) -> str:
    name = PurePath(str(table["name"])).name
    return as_latex(name) + _model(about, table, [], [])


def _statistics(
    run: Manifest,
    comparisons: list[Comparison],
    style: Style,
    versus: str | None,
    ranks_attacks: bool,
) -> Iterator[str]:
    if any(comparison.is_attacked for comparison in comparisons):
        yield (
            "In each run a model's score at a budget is the lowest under any attack up to that "
            "budget, and models are ranked by its mean over the budgets above 0."
        )
    if ranks_attacks:
        yield (
            "Attacks with the same threat and limits are ranked by their harm: the clean score "
            "less the attacked one, on average over the same models and the budgets above 0."
        )
    yield from _spreads(comparisons) if run.splits * run.seeds > 1 else [comparisons[0].spread]
    if run.splits > 1:
        rivals = "models or attacks" if ranks_attacks else "models"
        yield (
            f"Two {rivals} are tied unless a two-sided paired t-test separates them at "
            f"{percent(LEVEL)}, with Holm's correction for all pairs of a ranking."
        )
    if versus:
        yield f"The tests against {versus} are corrected for its own comparisons only."
    for comparison in comparisons:
        ranked = comparison.ranking.scores
        if failed := [label for label in comparison.labels if label not in ranked]:
            title = comparison.title
            yield f"In {title}, jobs of {listed(failed)} failed, which leaves them unranked."
    for caveat in run.caveats:
        yield f"On {style.name(caveat.dataset)}, {style.name(caveat.label)} {caveat.text}."


def _spreads(comparisons: list[Comparison]) -> Iterator[str]:
    kinds = dict.fromkeys(comparison.runs for comparison in comparisons)
    for runs in kinds:
        data = dict.fromkeys(each.dataset.label for each in comparisons if each.runs == runs)
        start = f"On {listed(data)} we" if len(kinds) > 1 else "We"
        yield f"{start} give the mean ± 1 standard deviation over {runs}."


def _settings(table: Json) -> str:
    """A path is given by its last part, and a long list by its length."""

    def shown(value: object) -> str:
        if isinstance(value, list):
            items = f"[{', '.join(map(shown, value))}]"
            return items if len(value) < 9 else f"as a list of {len(value):,}"
        return PurePath(value).name if isinstance(value, str) else as_typed(value).lower()

    own = {key: value for key, value in table.items() if key not in _NOT_SETTINGS}
    return ", ".join(f"{key} {shown(value)}" for key, value in own.items())


def _aside(facts: Iterable[str]) -> str:
    text = "; ".join(filter(None, facts))
    return f" ({text})" if text else ""
