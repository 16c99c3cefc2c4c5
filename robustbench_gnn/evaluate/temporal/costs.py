"""Rough estimates of a link predictor's time and memory, for a plan and for refusals."""

import numpy as np

from robustbench_gnn.attacks.temporal.objective import MOST_DENSE_ENTRIES
from robustbench_gnn.core.snapshots import Snapshots, TimeSplit
from robustbench_gnn.evaluate.temporal.link_metrics import MOST_KEPT
from robustbench_gnn.models import GCLSTM, GCLSTMSkip
from robustbench_gnn.training.model_spec import ModelSpec
from robustbench_gnn.training.settings import LinkTraining
from robustbench_gnn.traits import Cost
from robustbench_gnn.victims.temporal.call import WindowCall

_FEWER_NODES = "set max_nodes, such as 500, to keep the most active nodes, or lower window."
_A_PRODUCT, _A_PAIR, _A_SNAPSHOT = 3e-11, 1.5e-8, 2e-4  # seconds
# Bytes for a link of a window, a pair of a sample, an entry of a dense window with its gradient,
# a candidate of a dense attack, a score of a dense output, and a weight in training.
_LINK, _SAMPLED, _ENTRY, _CANDIDATE, _SCORE, _WEIGHT = 100, 200, 40, 50, 60, 28
_GUESSED_WIDTH = 64  # of a plug-in's layers
_MEASURED_WINDOWS = 16


def base_cost(snapshots: Snapshots, split: TimeSplit) -> Cost:
    """What any model needs: the windows, a sample of pairs, and the scores of one target."""
    sampled = min(snapshots.num_nodes, LinkTraining.sampled_nodes) ** 2
    memory = _LINK * split.window * snapshots.num_links + _SAMPLED * sampled
    memory += 4 * min(snapshots.num_pairs, MOST_KEPT)
    return Cost(0, 3 * len(split.train), memory, f"The snapshots are too large: {_FEWER_NODES}")


def pass_cost(snapshots: Snapshots, split: TimeSplit, spec: ModelSpec) -> Cost:
    """The time of one pass, and the memory of a training step or an attack's step."""
    nodes, window, call = snapshots.num_nodes, split.window, _call_of(spec, snapshots.num_nodes)
    windows = [snapshots.between(end - window, end) for end in _spread(snapshots, window)]
    linked = [np.count_nonzero(each.degrees) for each in windows]
    links = max(each.num_links for each in windows)
    pairs = min(nodes, LinkTraining.sampled_nodes) ** 2 if call.decodes else nodes**2
    products, memory, way_out = 0.0, 0, f"For {{name}}, {_FEWER_NODES}"
    if spec.model in (GCLSTM, GCLSTMSkip):
        hidden, hops = spec.settings["hidden"], spec.settings["k"]
        rows = np.mean(linked) / 2 if call.decodes else nodes
        products = window * rows * 5 * (hops + 1) * hidden**2 + pairs * hidden
        memory = _WEIGHT * 5 * nodes * hidden + 4 * window * max(linked) * hidden * (14 + 5 * hops)
    elif not spec.is_native and call.form == "edges":
        products = window * (nodes * 10 * _GUESSED_WIDTH**2) + 10 * _GUESSED_WIDTH * (pairs + links)
        memory = 4 * _GUESSED_WIDTH * (20 * window * nodes + 10 * links + 2 * pairs * call.decodes)
    if call.form == "matrices":
        entries = window * nodes**2
        products += 200 * entries
        memory += _ENTRY * entries + _CANDIDATE * entries * (entries <= MOST_DENSE_ENTRIES)
    if not call.decodes:
        memory += _SCORE * nodes**2
        way_out = (
            "{name} takes or gives dense N × N matrices. Write it with edge_index and decode, as "
            f"in docs/plugins.md, or {_FEWER_NODES}"
        )
    return Cost(window * _A_SNAPSHOT + _A_PRODUCT * products + _A_PAIR * pairs, 0, memory, way_out)


def ranking_seconds(snapshots: Snapshots) -> float:
    """The time to rank all pairs of one target, after the pass through the model."""
    return _A_PAIR * snapshots.num_pairs * (1 if snapshots.num_pairs <= MOST_KEPT else 2)


def _call_of(spec: ModelSpec, nodes: int) -> WindowCall:
    """A factory hides what it builds, so that counts as the dearest form."""
    model = getattr(spec.model, "original", spec.model)
    return WindowCall.of(model, nodes) if hasattr(model, "forward") else WindowCall("matrices")


def _spread(snapshots: Snapshots, window: int) -> list[int]:
    """The ends of some windows all through the sequence, and of the one with the most links."""
    fullest = window + int(np.convolve(snapshots.sizes, np.ones(window), "valid").argmax())
    return [fullest, *np.linspace(window, snapshots.count, _MEASURED_WINDOWS, dtype=int).tolist()]
