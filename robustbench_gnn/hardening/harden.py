"""Hardening a trained model: an audit, a training against its attacker, and a fresh audit."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from torch import nn
from tqdm import tqdm

from robustbench_gnn.attacking.evaluation import as_victim
from robustbench_gnn.auditing.audit import audit, bar_options, carried_out, checked_plan
from robustbench_gnn.auditing.forecast import Forecast, roughly
from robustbench_gnn.auditing.gate import Gate
from robustbench_gnn.auditing.plan import AuditPlan
from robustbench_gnn.auditing.result import Audit
from robustbench_gnn.core.budgets import Budget
from robustbench_gnn.core.errors import InputError, counted, duration
from robustbench_gnn.core.graph import flip_budget
from robustbench_gnn.core.notes import Note, raise_warnings, restored, tell, warning, warnings_among
from robustbench_gnn.core.seeds import generator_for
from robustbench_gnn.hardening.attacker import AccountAttacker
from robustbench_gnn.hardening.folder import claimed, write_hardening
from robustbench_gnn.hardening.options import (
    Nodes,
    Settings,
    checked_budget,
    curve_budgets,
    require_training_nodes,
)
from robustbench_gnn.hardening.result import Hardening
from robustbench_gnn.hardening.trainee import Trainee, Weights, module_of
from robustbench_gnn.hardening.training import Trainer, training_passes, trainings
from robustbench_gnn.plugins.settings import checked, defaults, parameters, spelled_keys
from robustbench_gnn.records.audit import FLAGGED
from robustbench_gnn.records.hardening import STAGES, HardeningRecord, TriedWeights
from robustbench_gnn.report.audit.hardening import shortfalls, verdict
from robustbench_gnn.training.determinism import one_thread, seeded_torch
from robustbench_gnn.victims.calling.copying import TRAINABLE
from robustbench_gnn.victims.calling.outputs import Outputs
from robustbench_gnn.victims.gradients import pyg_layers
from robustbench_gnn.victims.victim import Victim

_STEP = 0.15  # the default learning rate, as a share of a typical weight
_SEEN_VALIDATION = Note(
    "seen-validation",
    "The data has no validation nodes, so a fifth of the training nodes chose the checkpoint. Your "
    "model has learnt those, so the tolerance was counted from the control. Set a val_mask.",
)
_UNCHANGED = warning(
    "unchanged",
    "every checkpoint lost more than the tolerance on the validation nodes, so the weights are "
    "your own. Raise tolerance, or lower lr.",
)


def harden(
    model: Callable[..., Any] | Victim,
    graph: object = None,
    *,
    budget: int | float | str | None = None,
    tolerance: float = 0.03,
    epochs: int = 100,
    lr: float | None = None,
    out: str | Path | None = None,
    **options: Any,
) -> Hardening:
    """Train a copy of a model further against the audit's attacker, and audit it before and after.

    It learns from the training nodes, and chooses its checkpoint on the validation nodes. It reads
    no other label. The hardened model flags as many nodes as yours does, at the same threshold.

    Args:
        model: A trained module, a method or a function that calls one, or a `Victim`.
        graph: Its data, as for `audit`. It must mark the training nodes.
        budget: The most edges that the attacker changes in all, in a training step and in the
            audits' curves. An int counts flips, and a float or "5%" is a share. By default the
            curves are those of `audit`.
        tolerance: How much clean average precision the hardening may cost on the validation nodes.
            Without a positive class it is accuracy.
        epochs: The steps of each training, each on the whole graph.
        lr: Adam's learning rate. By default 15% of a typical weight.
        out: A folder for model.pt, report.html, harden.json and the three audits.
        options: Those of `audit`, such as `positive`, `relations`, `seed` or `curves=False`. With a
            positive class `targets` is by default "flagged". A `baseline` gates the hardened model.

    Returns:
        The hardened model, and the audits of it, of yours, and of plain retraining. After a
        `dry_run` the model is as it was, and the `verdict` says how long each part would take.

    Raises:
        InputError: If the model cannot be trained, or the data or an option does not fit.

    Examples:
        >>> from robustbench_gnn import Split, harden
        >>> from robustbench_gnn.data import BlockModel
        >>> from robustbench_gnn.models import GCN
        >>> graph = BlockModel(nodes=60, classes=2, features=8).generate()
        >>> split = Split(train=range(20), val=range(20, 40), test=range(40, 60))
        >>> model = GCN(8, 2)  # Yours would be trained.
        >>> brief = {"epochs": 1, "max_flips": 1, "curves": False, "progress": False}
        >>> hard = harden(model, graph, split=split, targets=[40, 41], **brief)
        >>> type(hard.model).__name__, hard.needed.columns.tolist()
        ('GCN', ['before', 'control', 'after'])
    """
    given = {"tolerance": tolerance, "epochs": epochs, "lr": lr}
    settings = Settings(**checked(given, parameters(Settings), "harden"))
    flips = None if budget is None else checked_budget(budget)
    accepted = parameters(audit, skip=2)
    asked = defaults(accepted) | spelled_keys(options, accepted, "harden")
    folder = None if out is None else Path(out)
    gate = Gate.of(asked["baseline"], asked["max_drop"], None)
    if gate and folder and gate.folder.resolve() in [(folder / s).resolve() for s in STAGES]:
        raise InputError("out holds the baseline's folder, and would replace it. Give another.")
    with one_thread():
        with tqdm(desc="Checking the model", bar_format="{desc}", **bar_options(asked["progress"])):
            victim = as_victim(model, graph, asked["split"], asked["node_type"])
            job = _Job.of(victim, asked, gate, flips, settings)
        result = job.dry_run() if asked["dry_run"] else job.run(folder)
    failures = [warning("gate", f"The gate failed: {each}") for each in result.after.failures]
    raise_warnings([*result.notes, *failures])
    return result


class _Job(NamedTuple):
    """A hardening that has passed its checks."""

    victim: Victim  # the user's, which is only copied
    asked: dict[str, Any]  # the keywords of each audit
    gate: Gate | None
    plan: AuditPlan  # of the first audit
    trainee: Trainee
    flips: int  # the most in a training step
    settings: Settings

    @classmethod
    def of(
        cls,
        victim: Victim,
        asked: dict[str, Any],
        gate: Gate | None,
        budget: Budget | None,
        settings: Settings,
    ) -> "_Job":
        require_training_nodes(victim.data)
        module_of(victim)
        if budget and asked["budgets"] is None and asked["curves"] and not gate:
            asked = asked | {"budgets": curve_budgets(budget)}
        if asked["targets"] is None and (
            gate.baseline.terms.targets == FLAGGED if gate else _has_positive(victim, asked)
        ):
            asked = asked | {"targets": FLAGGED}
        plan = checked_plan(victim, asked, gate)
        data, options = plan.victim.data, plan.options
        if not (flips := flip_budget(budget or 1.0, data.num_edges)):
            raise InputError(f"budget: {budget:g} of {data.num_edges:,} edges is less than one.")
        with seeded_torch(options.seed, options.device):
            own = victim.copy_on(options.device)
            trainee = Trainee(own, data, plan.victim.outputs, Nodes.of(plan))
        settings = replace(settings, lr=settings.lr or _STEP * trainee.weights_size)
        return cls(victim, asked, gate, plan, trainee, flips, settings)

    def dry_run(self) -> Hardening:
        audited, victim = Audit.of_a_dry_run(str(Forecast(self.plan))), self._with({})
        text = f"{self._forecast()} Nothing was trained or written."
        model, needed = _released(victim), pd.DataFrame()
        return Hardening(model, victim, audited, audited, audited, needed, text, [])

    def run(self, folder: Path | None) -> Hardening:
        with claimed(folder, module_of(self.plan.victim)):
            self._say(self._forecast())
            audits = {STAGES[0]: self._audited(STAGES[0], self.plan, folder)}
            weights, chosen, checkpoints = self._trained()
            victims = {stage: self._with(each) for stage, each in weights.items()}
            if folder:
                write_hardening(folder, module_of(victims[STAGES[-1]]), None)
            flagged = {STAGES[0]: self.plan.victim.decisions}
            for stage, victim in victims.items():
                plan = checked_plan(victim, self.asked, self.gate)
                audits[stage] = self._audited(stage, plan, folder)
                flagged[stage] = plan.victim.decisions
            nodes, notes = self.trainee.nodes, self._notes(checkpoints, audits[STAGES[-1]])
            flags = {stage: int(each[nodes.unseen].sum()) for stage, each in flagged.items()}
            record = HardeningRecord(
                settings=vars(self.settings) | chosen,
                nodes={name: len(getattr(nodes, name)) for name in ("train", "val", "unseen")},
                flags=flags if self.trainee.has_threshold else {},
                checkpoints=checkpoints,
                notes=notes,
                audits={stage: each.record for stage, each in audits.items() if each.record},
            )
            record.verdict = verdict(record)
            record.notes = notes = [*shortfalls(record), *notes]
            if folder:
                write_hardening(folder, module_of(victim), record)
        ids = self.plan.victim.data.own_ids[self.plan.targets]
        needed = pd.DataFrame({s: record.needed(s) for s in STAGES}, pd.Index(ids, name="target"))
        before, control, after = audits.values()
        model, needed = _released(victim), needed.astype(float)
        return Hardening(
            model, victim, before, control, after, needed, record.verdict, notes, record
        )

    def _trained(self) -> tuple[dict[str, Weights], dict[str, float], list[TriedWeights]]:
        """The control's weights and the hardened ones, the regulariser, and the checkpoints."""
        settings, seed, shown = self.settings, self.plan.options.seed, self.asked["progress"]
        assert settings.lr is not None
        rng = generator_for(seed, "hardening")
        attacker = AccountAttacker(self.trainee, self.plan.accounts, self.flips, rng)
        steps = trainings(self.trainee) * settings.epochs
        with (
            seeded_torch(seed, self.plan.options.device),
            tqdm(total=steps, desc="Plain training", unit="epoch", **bar_options(shown)) as bar,
        ):
            trainer = Trainer(self.trainee, settings.lr, settings.epochs, bar.update)
            control = trainer.plainly()
            bar.set_description("Against the attacker")
            hardened, checkpoints = trainer.against(attacker, control, settings.tolerance)
        weights = dict(zip(STAGES[1:], (control.weights, hardened), strict=True))
        return weights, control.regulariser._asdict(), checkpoints

    def _audited(self, stage: str, plan: AuditPlan, folder: Path | None) -> Audit:
        self._say(f"The audit {'of the control' if stage == 'control' else stage}:")
        gate = self.gate if stage == STAGES[-1] else None
        return carried_out(plan, gate, folder and folder / stage, self.asked["progress"])

    def _with(self, weights: Weights) -> Victim:
        """A copy of the user's victim that differs in these parameters alone."""
        victim = self.victim.copy_on("cpu")
        for name, values in weights.items():
            module_of(victim).get_parameter(name).data.copy_(values)
        return victim

    def _notes(self, checkpoints: list[TriedWeights], after: Audit) -> list[str]:
        notes = [_UNCHANGED] * checkpoints[0].is_kept + [*warnings_among(after.notes)]
        if self.gate and after.record:
            notes += map(restored, self.gate.notes(after.record))
        return [*notes, *self.trainee.notes, *[_SEEN_VALIDATION] * self.trainee.nodes.is_val_seen]

    def _forecast(self) -> str:
        forecast, epochs = Forecast(self.plan), self.settings.epochs
        audits = len(STAGES) * forecast.seconds
        training = forecast.pass_seconds * training_passes(self.trainee, self.plan.accounts, epochs)
        has_curves = bool(self.plan.attacks) and self.plan.options.has_targets
        return (
            f"Hardening takes {roughly(training + audits)}: {duration(training)} for "
            f"{trainings(self.trainee)} trainings of {counted(epochs, 'epoch')}, and "
            f"{duration(audits)} for {len(STAGES)} audits."
            f"{' --no-curves, or curves=False, shortens those.' * has_curves}"
        )

    def _say(self, text: str) -> None:
        if self.asked["progress"]:
            tell(text)


def _has_positive(victim: Victim, asked: dict[str, Any]) -> bool:
    """Whether the model is meant to find one class, as one with a single output always is."""
    if asked["positive"] is not None or asked["threshold"] is not None:
        return True
    with seeded_torch(0):
        output = victim.copy_on("cpu").forward()
    return Outputs.of(output, victim.data, None, None).positive is not None


def _released(victim: Victim) -> nn.Module:
    """A copy of the module that is frozen only where its owner's was, on the data's device."""
    module = module_of(victim.copy_on(victim.data.device))
    for name in vars(module).pop(TRAINABLE):
        module.get_parameter(name).requires_grad = True
    if pyg := pyg_layers():
        pyg.restore_quantiles(module)
    return module
