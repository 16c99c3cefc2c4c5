"""Reading a model's output: logits, probabilities or a score, in one column or several."""

import math
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import torch
from torch import Tensor

from robustbench_gnn.core.errors import InputError
from robustbench_gnn.core.graph import UNLABELLED, Graph
from robustbench_gnn.data.dataset import class_number
from robustbench_gnn.victims.graphs.data import ModelData

USUAL_THRESHOLD = 0.5
_TINY = torch.finfo(torch.float32).tiny


def log_odds(logits: Tensor, positive: int) -> Tensor:
    """Return each row's log-odds of that class, which also rank the near-certain nodes."""
    others = torch.cat([logits[:, :positive], logits[:, positive + 1 :]], 1)
    return logits[:, positive] - others.logsumexp(1)


def are_probabilities(output: Tensor) -> bool:
    sums_to_one = output[0].numel() == 1 or ((output.sum(1) - 1).abs() < 1e-3).all()
    return bool(sums_to_one and 0 <= output.min() <= output.max() <= 1)


def with_the_classes_of(output: Tensor, data: ModelData) -> ModelData:
    """Check a model's clean output. A label that it has no column for, in no mask, is unknown."""
    graph, nodes = data.graph, data.graph.num_nodes
    if output.shape[:1] != (nodes,) or output.ndim > 2 or not output.is_floating_point():
        raise InputError(
            f"the model returns {output.dtype} of shape {tuple(output.shape)}, not logits or "
            f"probabilities for each of the {nodes:,} nodes. Only a model that classifies nodes "
            "can be attacked here, and none that scores links or whole graphs."
        )
    if not output.isfinite().all():
        raise InputError("the model returns NaN or infinity on the clean graph.")
    columns = output[0].numel()
    known, marked = max(2, columns), np.concatenate([np.empty(0, int), *data.parts.values()])
    if known < graph.num_classes and len(marked) and graph.labels[marked].max() < known:
        labels = np.where(graph.labels < known, graph.labels, UNLABELLED)
        names = graph.class_names[:known]
        graph = replace(graph, labels=labels, num_classes=known, class_names=names)
    if columns not in (1, graph.num_classes):
        raise InputError(
            f"the model returns shape {tuple(output.shape)}, not logits or probabilities of shape "
            f"(nodes, classes) = {(nodes, graph.num_classes)}, or one score for each node. If "
            "those are embeddings, apply its classifier too, with Victim(model, data, call=...). "
            "If y lacks some of its classes, list them all in data.classes."
        )
    return replace(data, graph=graph)


@dataclass(frozen=True)
class Outputs:
    """With a positive class, the model is seen as deciding between that, as 1, and all others."""

    scale: Literal["logits", "probabilities", "scores"] = "logits"
    has_one_column: bool = False
    positive: int | None = None
    threshold: float = USUAL_THRESHOLD  # a probability, or a score if the model gives those
    is_inverted: bool = False  # whether its one column is for the other class
    unit: float = 1.0  # the difference in scores that counts as a logit of 1

    @classmethod
    def of(
        cls, clean: Tensor, data: ModelData, positive: str | None, threshold: float | None
    ) -> Self:
        """`clean` is the model's own output.

        One column is for the label 1. Among words, or many classes, it is for `positive`.
        """
        graph, classes = data.graph, data.graph.classes
        if positive is None and graph.positive is not None:
            positive = classes[graph.positive]
        has_one_column = clean[0].numel() == 1
        is_numbered = len(classes) == 2 and not data.has_worded_labels
        if positive is None and (has_one_column or threshold is not None):
            if not is_numbered:
                cause = "the model gives one score" if has_one_column else "a threshold is given"
                raise InputError(f"{cause}. Set positive to its class: {', '.join(classes)}.")
            positive = classes[1]
        scale = _scale_of(clean, has_one_column, threshold)
        if positive is None:
            return cls(scale)
        number = class_number(positive, classes)
        is_inverted = has_one_column and is_numbered and number == 0
        if is_inverted and scale == "scores":
            raise InputError("a score flags the label 1 from its threshold on. Set positive to 1.")
        threshold = USUAL_THRESHOLD if threshold is None else threshold
        return cls(scale, has_one_column, number, threshold, is_inverted, float(clean.std()) or 1)

    def relabelled(self, graph: Graph) -> Graph:
        """The graph with the classes that `logits` has columns for."""
        if self.positive is None:
            return graph
        labels = np.where(graph.labels == UNLABELLED, UNLABELLED, graph.labels == self.positive)
        return replace(graph, labels=labels, num_classes=2, class_names=(), positive=None)

    def logits(self, raw: Tensor) -> Tensor:
        """With a positive class, the second column is its log-odds less the threshold's."""
        if self.positive is None:
            return raw
        are_chances = self.scale == "probabilities"
        if self.scale == "scores":
            chance = raw.reshape(-1)
            odds = chance / self.unit
        elif self.has_one_column:
            raw = raw.reshape(-1)
            chance = raw if are_chances else raw.sigmoid()
            odds = _log(raw) - _log(1 - raw) if are_chances else raw
            chance, odds = (1 - chance, -odds) if self.is_inverted else (chance, odds)
        else:
            chance = (raw if are_chances else raw.softmax(1))[:, self.positive]
            odds = log_odds(_log(raw) if are_chances else raw, self.positive)
        # A score that equals the threshold is flagged, however its odds are rounded.
        margin = odds.float() - self._threshold_odds
        margin = torch.where(chance >= self.threshold, margin.clamp(min=_TINY), margin.clamp(max=0))
        return torch.stack([torch.zeros_like(margin), margin], 1)

    def score(self, logits: Tensor, decision: int) -> float:
        """From a row of `logits`, the positive class's score, or else the chance of `decision`."""
        if self.positive is not None:
            odds = logits[1].double() + self._threshold_odds
            return float(odds * self.unit if self.scale == "scores" else odds.sigmoid())
        is_normed = self.scale == "probabilities" and abs(float(logits.sum()) - 1) < 1e-3
        return float((logits if is_normed else logits.softmax(0))[decision])

    @property
    def _threshold_odds(self) -> float:
        if self.scale == "scores":
            return self.threshold / self.unit
        return math.log(self.threshold / (1 - self.threshold))


def _scale_of(
    clean: Tensor, has_one_column: bool, threshold: float | None
) -> Literal["logits", "probabilities", "scores"]:
    """One column that is never negative holds no logits: those would flag every node."""
    low, high = float(clean.min()), float(clean.max())
    is_no_chance = threshold is not None and not 0 < threshold < 1
    if has_one_column and (is_no_chance or (low >= 0 and high > 1)):
        if threshold is None:
            raise InputError(
                f"the model's one column runs from {low:.3g} to {high:.3g}, so it is a score, and "
                "no logit or probability. Set threshold to the score from which a node is flagged."
            )
        return "scores"
    if is_no_chance:
        raise InputError(f"threshold is {threshold:g}, but a probability is between 0 and 1.")
    return "probabilities" if are_probabilities(clean) else "logits"


def _log(chances: Tensor) -> Tensor:
    chances = chances.to(torch.promote_types(chances.dtype, torch.float32))
    return chances.clamp(min=torch.finfo(chances.dtype).tiny).log()
