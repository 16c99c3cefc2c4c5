"""What `harden` is asked beside an audit's options, and the nodes that it may learn from."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

from robustbench_gnn.auditing.plan import AuditPlan
from robustbench_gnn.core.budgets import Budget, Count, parse_budget
from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import UNLABELLED, Indices
from robustbench_gnn.data.splits import spared_for_validation
from robustbench_gnn.victims.graphs.data import ModelData

_SMALLER_BUDGET = 5  # times less than the given one, at which the audits' curves have a point too


@dataclass(frozen=True)
class Settings:
    """Those that their types can check."""

    tolerance: Annotated[float, Field(ge=0, lt=1)]
    epochs: PositiveInt
    lr: PositiveFloat | None


def checked_budget(given: object) -> Budget:
    """An int counts flips, and a float is a share, as in `attack`."""
    if budget := parse_budget(given, "budget", counts=not isinstance(given, float)):
        return budget
    raise InputError("budget: with 0 there is no attacker to train against. Give more.")


def curve_budgets(budget: Budget) -> list[float | str]:
    """The budgets of the audits, unless the user gives others."""
    if isinstance(budget, Count):
        return [budget // _SMALLER_BUDGET, budget]
    return [f"{100 * each:.10g}%" for each in (budget / _SMALLER_BUDGET, budget)]


def require_training_nodes(data: ModelData) -> None:
    if "train" not in data.parts:
        where = f'data["{data.stores.audited}"]' if data.stores else "data"
        way_out = f"Set {where}.train_mask, and if you can {where}.val_mask"
        raise InputError(
            "the data marks no training nodes, and harden never trains on the nodes that it "
            f"scores. {way_out if data.is_pyg else 'Give split=Split(train, val, test)'}."
        )


class Nodes(NamedTuple):
    """No scored node and no target is among `train` and `val`, the only ones with labels."""

    train: Indices
    val: Indices
    unseen: Indices  # all that the model was never trained on. Only their flags are counted.
    is_val_seen: bool  # whether `val` was taken from the nodes that the model was trained on

    @classmethod
    def of(cls, plan: AuditPlan) -> Self:
        data, labels = plan.victim.data, plan.victim.graph.labels
        audited = np.append(plan.evaluation.scored, plan.attacker.nodes)

        def usable(part: str) -> Indices:
            nodes = np.setdiff1d(data.parts.get(part, audited), audited)
            return nodes[labels[nodes] != UNLABELLED]

        train, val = usable("train"), usable("val")
        if is_val_seen := not len(val):
            train, val = spared_for_validation(train, labels)
        for name, nodes in ("training", train), ("validation", val):
            if len(np.unique(labels[nodes])) < 2:
                positive = plan.evaluation.positive
                kinds = f'both "{positive}" and other labels' if positive else "two classes or more"
                raise InputError(
                    f"the {name} nodes, without the audit's targets, must hold {kinds}. Give a "
                    "train_mask and a val_mask in which they do."
                )
        unseen = np.setdiff1d(np.flatnonzero(data.schema.is_audited), data.parts["train"])
        return cls(train, val, unseen, is_val_seen)
