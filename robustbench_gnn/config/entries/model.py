"""A config's model, resolved from a name, a table or an object."""

from dataclasses import asdict, dataclass, field, replace
from difflib import get_close_matches
from pathlib import Path
from typing import TYPE_CHECKING

from torch import nn

from robustbench_gnn import deeprobust, models
from robustbench_gnn.certificates.smoothing import Smoothing
from robustbench_gnn.config.entries.entry import ConfigEntry, as_table, look_up, require_known_track
from robustbench_gnn.config.entries.search_space import extremes, search_space
from robustbench_gnn.config.schema import ModelKeys, SmoothedKeys
from robustbench_gnn.core.budgets import typed_budget
from robustbench_gnn.core.errors import InputError, placed, spelled_as
from robustbench_gnn.models.network import SearchSpace
from robustbench_gnn.plugins.settings import Parameters, defaults, parameters, with_extras
from robustbench_gnn.records.dotted import without
from robustbench_gnn.threats.model import ThreatModel
from robustbench_gnn.training.model_spec import Copies, Factory, ModelSpec
from robustbench_gnn.training.settings import NodeTraining
from robustbench_gnn.traits import Design, ModelTraits, Settings

if TYPE_CHECKING:
    from robustbench_gnn.config.entries.attack import AttackEntry

MODELS = models.MODELS | deeprobust.MODELS
SMOOTHED = "smoothed"  # which wraps any of them
ADVERSARIAL, SWEEP = "adversarial", "sweep"


@dataclass(frozen=True)
class ModelEntry(ConfigEntry):
    """Tuning leaves alone the settings that are `given`."""

    spec: ModelSpec  # with every setting, given or default
    search_space: SearchSpace
    base: "ModelEntry | None" = None  # of a smoothed model, which shares its source and its traits
    training_attack: "AttackEntry | None" = None
    swept: Settings = field(default_factory=dict)  # its values, if it is one model of a sweep
    sweep: str = ""  # the label that those models share
    floor_only: bool = False  # whether it stays out of the rankings whose floor it cannot be

    @property
    def settings(self) -> Settings:
        """Every setting, given or default, as records hold them."""
        if self.base and self.spec.smoothing:
            base = {"name": self.base.name, **self.base.settings}
            return {"base": base, **asdict(self.spec.smoothing)}
        return self.spec.settings | self._adversarial

    @property
    def _adversarial(self) -> Settings:
        """The key `adversarial` with every setting of the attack, if the model has it."""
        attack, adversary = self.training_attack, self.spec.adversary
        if not (attack and adversary):
            return {}
        budget, every = typed_budget(adversary.rate), adversary.every
        own = {"attack": attack.source, "budget": budget, "every": every}
        return {ADVERSARIAL: own | attack.settings | attack.limits}

    @property
    def plugins(self) -> tuple[str, ...]:
        return super().plugins + (self.training_attack.plugins if self.training_attack else ())

    @property
    def usual_label(self) -> str:
        """A model that was trained against an attack must not pass for the plain one."""
        return f"{self.name}-{ADVERSARIAL}" if self.training_attack else self.name

    @property
    def traits(self) -> ModelTraits:
        return self.spec.traits

    @property
    def track(self) -> str:
        return self.traits.track

    @property
    def is_baseline(self) -> bool:
        """On a graph it reads no edge. On snapshots it is a fixed rule."""
        return not (self.traits.uses_edges if self.track == "node" else self.traits.learns)

    @property
    def is_built_in(self) -> bool:
        return is_built_in(self.spec.model)

    def meets(self, threat: ThreatModel) -> bool:
        """Whether the attacked edges reach it, in its own passes or through its teacher."""
        return self.traits.uses_edges or (threat.poisons and self.traits.is_distilled)

    def design(self, is_tuned: bool) -> Design:
        """What an attacker who knows the defence knows before any training."""
        choices = {key: (value,) for key, value in self.spec.settings.items()}
        space = self.search_space if is_tuned else {}
        ranges = {key: extremes(values) for key, values in space.items()}
        return Design(self.traits, choices | ranges, space)

    def table(self) -> Settings:
        table = {"name": SMOOTHED if self.base else self.source, "label": self.label, **self.given}
        table |= ({"floor_only": True} if self.floor_only else {}) | self._adversarial
        if not self.swept:
            return table
        values = {key: [value] for key, value in self.swept.items()}
        fixed = [*self.swept, *(f"base.{key}" for key in self.swept if self.base)]
        return without(table, fixed) | {"label": self.sweep, SWEEP: values}


def is_built_in(model: Factory) -> bool:
    """Whether a config can name it with no plug-in: a native model, or one of DeepRobust's."""
    return model in MODELS.values()


def model_entry(item: object, where: str, folder: Path = Path()) -> ModelEntry:
    """Check a model that has no variants."""
    known = MODELS | {SMOOTHED: Smoothing}
    name, source, model, table = look_up(item, known, "model", where, folder)
    where = f"{where} ({name})"
    if model is Smoothing:
        return _smoothed_entry(table, where, folder)
    if isinstance(model, nn.Module):
        model = Copies(model, where)
    elif not callable(model) or (isinstance(model, type) and not issubclass(model, nn.Module)):
        raise InputError(f"{where}: a model must be a subclass of torch.nn.Module.")
    with placed(where):
        bare = ModelSpec(model, {})
        require_known_track(bare.traits)
    accepted = _model_parameters(bare)
    with_own = with_extras(accepted, model, ModelKeys.partition(table)[1])
    for key in parameters(NodeTraining).keys() - with_own.keys():
        if bare.traits.train_on and spelled_as(key, map(str, table)):
            raise InputError(
                f'{where}: it trains itself, and takes no "{key}". Make that a parameter of its '
                "train_on or of its constructor."
            )
    keys, written = ModelKeys.read_with(with_own, table, where)
    for key in written.keys() & {ADVERSARIAL, SWEEP}:
        raise InputError(f'{where}: "{key}" may stand once in an item of models, and nowhere else.')
    given, ranges = ModelKeys.partition(written)[1], keys.search_space or {}
    spec = ModelSpec(model, model_defaults(model) | given)
    space = search_space(spec, given, ranges, accepted, where)
    shown = (given | {"search_space": ranges}) if ranges else given
    entry = ModelEntry(keys.label, name, source, shown, spec, space, floor_only=keys.floor_only)
    if entry.floor_only and not entry.is_baseline:
        raise InputError(f"{where}: it uses the edges, so it is no floor. Leave out floor_only.")
    return entry


def _smoothed_entry(table: Settings, where: str, folder: Path) -> ModelEntry:
    """Keys that are not the smoothing's own go to the base, as if they stood in its table."""
    names = [*parameters(Smoothing), *SmoothedKeys.model_fields]
    # A misspelt key counts as its own too, so that the error can name the right one.
    own = {k: v for k, v in table.items() if get_close_matches(str(k).lower(), names, cutoff=0.85)}
    keys, written = SmoothedKeys.read_with(parameters(Smoothing), own, where)
    given, inner = SmoothedKeys.partition(written)[1], as_table(keys.base)
    for key in (key for key in table if key not in own):
        if key in inner:
            raise InputError(f'{where}: "{key}" is given twice, here and in base.')
        inner[key] = table[key]
    base = model_entry(inner, f"{where}, base", folder)
    if base.base:
        raise InputError(f"{where}: its base is smoothed already. Raise add or drop in its place.")
    if base.track != "node" or base.traits.transductive:
        raise InputError(
            f"{where}: {base.name} does not classify the nodes of any graph that it is shown, so "
            'it cannot vote over noisy ones. Give another base, such as "gcn".'
        )
    with placed(where):
        spec = replace(base.spec, smoothing=Smoothing(**given))
    shown = {"base": {"name": base.source, **base.given} if base.given else base.source, **given}
    return ModelEntry(keys.label, SMOOTHED, base.source, shown, spec, base.search_space, base)


def model_defaults(model: Factory) -> Settings:
    bare = ModelSpec(model, {})
    return defaults(_model_parameters(bare)) | bare.traits.training_defaults


def _model_parameters(bare: ModelSpec) -> Parameters:
    own = {k: v for k, v in parameters(bare.model).items() if k not in bare.size_parameters.places}
    training = {key: parameters(bare.training_type)[key] for key in bare.training_keys}
    if bare.traits.train_on:  # Its own defaults come before ours.
        preferred = defaults(parameters(bare.traits.train_on)) | defaults(own)
        training = {k: v.replace(default=preferred.get(k, v.default)) for k, v in training.items()}
    return own | training
