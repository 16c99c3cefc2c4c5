"""What models that read no edge score on the nodes of an audit."""

from dataclasses import replace

import numpy as np
from torch import Tensor

from robustbench_gnn.attacking.evaluation import drawn_split
from robustbench_gnn.auditing.plan import AuditPlan
from robustbench_gnn.config.entries.model import model_entry
from robustbench_gnn.core.graph import UNLABELLED, Graph, Split
from robustbench_gnn.data.splits import is_learnable
from robustbench_gnn.evaluate.driver import fit_victim
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.records.audit import FloorScore
from robustbench_gnn.records.metrics import AVERAGE_PRECISION, TARGET_ACCURACY

_MODELS = "features-only", "mlp"  # A distilled model would have seen the scored nodes' edges.
_SECONDS_A_NODE, _SECONDS_A_FEATURE = 2e-4, 2e-6  # for both models
_LEAST_TO_SPLIT = 3  # nodes of one class


def floor_scores(plan: AuditPlan) -> dict[str, FloorScore]:
    """Score each model that may be the floor, if the audited one can be compared with it.

    With a positive class the metric is average precision, as a recall depends on the threshold.
    An attack on listed targets does not try to lower that, and so it has no floor.
    """
    if not _has_floor(plan):
        return {}
    evaluation, graph, split = plan.evaluation, plan.victim.graph, plan.evaluation.split
    metric = TARGET_ACCURACY if plan.lists_nodes else "accuracy"
    if evaluation.positive:
        graph, metric = replace(graph, positive=1), AVERAGE_PRECISION
    seen, second = np.append(split.train, split.val), None
    if np.isin(seen, evaluation.scored).any():
        # All nodes are scored. Those that one training sees get their answers from another.
        if np.bincount(graph.labels[split.test]).max() < _LEAST_TO_SPLIT:
            return {}
        labels = graph.labels.copy()
        labels[seen] = UNLABELLED
        second = drawn_split(replace(graph, labels=labels), plan.options.seed)

    scores = {}
    for model in _MODELS:
        logits = _logits(model, graph, split, plan)
        if second:
            logits[seen] = _logits(model, graph, second, plan)[seen]
        scores[model] = FloorScore(model=model, metric=metric, score=plan.metrics(logits)[metric])
    return scores


def floor_seconds(plan: AuditPlan) -> float:
    graph = plan.victim.graph
    seconds = _SECONDS_A_NODE * graph.num_nodes + _SECONDS_A_FEATURE * graph.inputs.nnz
    return seconds if _has_floor(plan) else 0


def _has_floor(plan: AuditPlan) -> bool:
    """The floor is what a curve falls to, and it has to be trained."""
    has_curve = bool(plan.attacks) and not (plan.evaluation.positive and plan.lists_nodes)
    return has_curve and is_learnable(plan.evaluation.split, plan.victim.graph)


def _logits(model: str, graph: Graph, split: Split, plan: AuditPlan) -> Tensor:
    """Train a model. Its first logit is made 0, so that of two the second is the log-odds.

    In a typed graph it sees the nodes of the audited type alone.
    """
    is_audited = plan.victim.data.schema.is_audited
    places = is_audited.cumsum() - 1
    if not is_audited.all():
        features, labels = graph.features[is_audited], graph.labels[is_audited]
        ids = graph.node_ids[is_audited]
        graph = Graph(graph.edges[:0], features, labels, graph.num_classes, ids, (), graph.positive)
        split = Split(places[split.train], places[split.val], places[split.test])
    task = NodeTask(graph, split)
    trained = fit_victim(task, plan.options.seed, model_entry(model, "").spec, 0)
    logits = task.restore(*trained).logits(task.flips())[places]
    return logits - logits[:, :1]
