"""The meta-gradient, against autograd through the same training."""

import math

import numpy as np
import pytest
import torch
from torch import nn
from torch.func import functional_call
from torch.nn.functional import cross_entropy

from robustbench_gnn.attacks import Unrolled
from robustbench_gnn.attacks.unrolled import damping
from robustbench_gnn.attacks.unrolled.gradient import Schedule, meta_gradient
from robustbench_gnn.attacks.unrolled.passes import Passes
from robustbench_gnn.core.graph import both_ways
from robustbench_gnn.data import BlockModel, stratified_split
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.models import SoftMedianGDC
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec
from robustbench_gnn.victims.gradients import by_weights

GRAPH = BlockModel(nodes=40, classes=3, features=8, words=3, signal=0.6).generate()
SPLIT = stratified_split(GRAPH, np.random.default_rng(0))
TRAIN, SCORED, LABELS = map(torch.tensor, (SPLIT.train, SPLIT.test, GRAPH.labels))
EXACT = Schedule((3, 6), 0.05, 0.01, calm_epochs=4, stride=1, curvature_step=1e-7, edge_step=1e-5)


def spread(h, edge_index, weight):
    dense = torch.eye(len(h), dtype=h.dtype).index_put(tuple(edge_index), weight)
    return dense / dense.sum(1, keepdim=True) @ h


class Linear(nn.Module):
    """Its logits are linear in its parameters, so Gauss-Newton gives the true Hessian."""

    def __init__(self, inputs, classes):
        super().__init__()
        self.last = nn.Linear(inputs, classes, dtype=torch.float64)

    def forward(self, x, edge_index, edge_weight):
        return spread(self.last(x), edge_index, edge_weight)


class Deep(Linear):
    def __init__(self, inputs, classes):
        super().__init__(5, classes)
        self.first = nn.Linear(inputs, 5, dtype=torch.float64)
        self.norm = nn.BatchNorm1d(5, dtype=torch.float64)

    def forward(self, x, edge_index, edge_weight):
        hidden = self.norm(spread(self.first(x), edge_index, edge_weight)).tanh()
        return super().forward(hidden, edge_index, edge_weight)


class Penalised(Linear):
    def training_loss(self, logits, x, edge_index, y, train):
        return own_loss(logits, self.last.weight)


def own_loss(logits, matrix):
    return cross_entropy(logits[TRAIN], LABELS[TRAIN]) + logits.square().mean() + (matrix**4).sum()


def plain_gradient(model, pairs, weights, schedule, left):
    """With Adam's divisors held constant, and for `Deep` without its logits' second derivative.

    The share `left` of the first matrix remains along the mean of the features.
    """
    weight = torch.tensor(weights, requires_grad=True)
    x, edge_index = torch.tensor(GRAPH.inputs.toarray()).double(), torch.tensor(both_ways(pairs))
    mean = x.mean(0, keepdim=True)

    def damped(each):
        shrinking = torch.eye(8) - (1 - left) * mean.T @ mean / mean.square().sum()
        return each @ shrinking if each.shape[1:] == (8,) else each

    theta = {
        name: damped(each.detach()).clone().requires_grad_()
        for name, each in model.named_parameters()
    }
    momentum, squares, harms = dict.fromkeys(theta, 0), dict.fromkeys(theta, 0), []

    def logits(theta):
        return functional_call(model, theta, (x, edge_index, weight.repeat(2)))

    for epoch in range(1, schedule.checkpoints[-1] + 1):
        z, at = logits(theta), theta
        loss = cross_entropy(z[TRAIN], LABELS[TRAIN])
        if isinstance(model, Penalised):
            loss = own_loss(z, theta["last.weight"])
        if isinstance(model, Deep):
            at = {name: each.detach().requires_grad_() for name, each in theta.items()}
            (slope,) = torch.autograd.grad(loss, z, create_graph=True)
            gradients = torch.autograd.grad(logits(at), [*at.values()], slope, create_graph=True)
        else:
            gradients = torch.autograd.grad(loss, [*at.values()], create_graph=True)
        for name, gradient in zip(at, gradients, strict=True):
            whole = damped(gradient + schedule.weight_decay * theta[name])
            momentum[name] = schedule.beta * momentum[name] + (1 - schedule.beta) * whole
            squares[name] = squares[name] + whole.detach() ** 2
            divisor = ((squares[name] + squares[name].mean()) / (2 * epoch) + 1e-16).sqrt()
            lr = schedule.lr * (1 + max(0, epoch - schedule.calm_epochs) / 2)
            step = lr * momentum[name] / (1 - schedule.beta**epoch) / divisor
            theta[name] = theta[name] - damped(step)
        if epoch in schedule.checkpoints:
            z, own = logits(theta)[SCORED], LABELS[SCORED, None]
            margins = z.gather(1, own)[:, 0] - z.scatter(1, own, -torch.inf).amax(1)
            scale = 1.5 / -z.detach().topk(2).values.diff().mean()
            harms.append((float((margins > 0).float().mean()), -(scale * margins).tanh().mean()))
    best = max(accuracy for accuracy, _ in harms)
    total = sum(math.exp((accuracy - best) / 0.05) * harm for accuracy, harm in harms)
    return torch.autograd.grad(total, weight)[0].numpy()


def both_gradients(kind, schedule, left=1):
    """For edges that are whole, partly there and gone, and for pairs that are absent."""
    rng, spec = np.random.default_rng(0), ModelSpec(kind, {})
    absent = np.argwhere(np.triu(GRAPH.adjacency().toarray() == 0, 1))
    pairs = np.concatenate([GRAPH.edges, rng.permutation(absent)[:60]])
    weights = rng.uniform(-0.5, 1.5, len(pairs)).clip(0, 1)
    target = NodeTask(GRAPH, SPLIT).attackers_view(Unrolled(), Checkpoint(spec, {}))
    torch.manual_seed(0)
    untrained = target.trainable.untrained(spec)
    wanted = plain_gradient(untrained.victim.model, pairs, weights, schedule, left)
    passes, scored = Passes(untrained, by_weights, pairs, weights), SPLIT.test
    return meta_gradient(passes, (scored, GRAPH.labels[scored]), schedule, 0).to_pairs, wanted


@pytest.mark.parametrize("kind", [Linear, Deep, Penalised])
@pytest.mark.parametrize("left", [1, 0.2])
def test_with_small_differences_the_meta_gradient_is_autograds(monkeypatch, kind, left):
    if left < 1:
        monkeypatch.setattr(damping, "is_heavy", lambda graph: True)
        monkeypatch.setattr(damping, "_MASS_LEFT", left * GRAPH.inputs.sum() / GRAPH.num_nodes)
    found, wanted = both_gradients(kind, EXACT, left)
    np.testing.assert_allclose(found, wanted, atol=1e-4 * np.abs(wanted).max())


def test_with_the_usual_strides_and_differences_it_points_the_same_way():
    found, wanted = both_gradients(Deep, Schedule((10, 16), 0.011, 5e-4))
    assert np.corrcoef(found, wanted)[0, 1] > 0.9


def test_one_diffusion_for_all_passes_gives_the_gradient_of_one_for_each():
    """A subclass takes no short cut. Shares of edges keep the diffusion's entries from tying."""
    rng = np.random.default_rng(0)
    absent = np.argwhere(np.triu(GRAPH.adjacency().toarray() == 0, 1))
    pairs = np.concatenate([GRAPH.edges, rng.permutation(absent)[:60]])
    weights = np.append(rng.uniform(0.2, 1, len(pairs) - 40), np.zeros(40)).astype(np.float32)

    def gradient(kind):
        spec = ModelSpec(kind, {"hidden": 8, "top": 10})
        target = NodeTask(GRAPH, SPLIT).attackers_view(Unrolled(), Checkpoint(spec, {}))
        torch.manual_seed(0)
        passes = Passes(target.trainable.untrained(spec), by_weights, pairs, weights)
        scored = SPLIT.test, GRAPH.labels[SPLIT.test]
        return len(passes.weight), meta_gradient(
            passes, scored, Schedule((4,), 0.05, 0), 0
        ).to_pairs

    (entries, found), (edges, wanted) = map(
        gradient, [SoftMedianGDC, type("Plain", (SoftMedianGDC,), {})]
    )
    assert (entries, edges) == (40 * 10 + 2 * 40, 2 * len(pairs))
    np.testing.assert_allclose(found, wanted, atol=1e-3 * np.abs(wanted).max())
