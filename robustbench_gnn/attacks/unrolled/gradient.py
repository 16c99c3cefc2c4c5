"""The gradient of the harm to the edges, through a short and calm training."""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from robustbench_gnn.attacks.unrolled.passes import Passes
from robustbench_gnn.core.graph import Floats, Indices
from robustbench_gnn.kernels.constants import constant

_TYPICAL_MARGIN = 1.5  # to which the logits are scaled, so that their size cannot flatten the tanh
_EARLY_STOPPING = 0.05  # A checkpoint that is this much less accurate counts 1 / e as much.


class Schedule(NamedTuple):
    """How the training runs, and how finely it is differentiated."""

    checkpoints: tuple[int, ...]  # the epochs after which the harm is read, rising
    lr: float
    weight_decay: float
    calm_epochs: int = 16  # After these the rate grows, so that a few epochs stand for many.
    beta: float = 0.85  # of the momentum
    stride: int = 4  # the epochs that share one gradient to the edges
    # The steps of the finite differences, as shares of |θ|
    curvature_step: float = 0.03
    edge_step: float = 0.2

    def rate(self, epoch: int) -> float:
        """That of an epoch, counted from 1, with Adam's correction for the momentum's start."""
        return self.lr * (1 + max(0, epoch - self.calm_epochs) / 2) / (1 - self.beta**epoch)


class UnrolledGradient(NamedTuple):
    to_pairs: Floats
    accuracy: float  # on the scored nodes, at the best checkpoint
    calm_logits: Tensor  # those of the last calm epoch


class _Epoch(NamedTuple):
    theta: Tensor  # before its step
    rates: Tensor  # for each parameter, the step for a momentum of 1
    to_logits: Tensor  # the two parts of `Passes.loss_slopes`
    direct: Tensor | None


def meta_gradient(
    passes: Passes, scored: tuple[Indices, Indices], schedule: Schedule, seed: int
) -> UnrolledGradient:
    """Train from the model's present weights, and go back through that training.

    `scored` holds the nodes to be misclassified and their labels. Epoch t has the seed `seed` + t.
    """
    nodes, labels = (torch.tensor(each).to(passes.device) for each in scored)
    with constant(*passes.constants), torch.enable_grad():
        epochs, last, calm_logits = _train(passes, schedule, seed)
        thetas = [*(epoch.theta for epoch in epochs), last]
        harms = {
            t: _harm(passes, passes.logits(thetas[t], seed + t, True)[nodes], labels)
            for t in schedule.checkpoints
        }
        best = max(harm.accuracy for harm in harms.values())
        shares = {
            t: math.exp((harm.accuracy - best) / _EARLY_STOPPING) for t, harm in harms.items()
        }
        sources = {t: shares[t] * harm.to_theta for t, harm in harms.items()}
        to_weight = _through_training(passes, epochs, sources, schedule, seed)
    for t, harm in harms.items():
        to_weight += shares[t] * harm.to_weight
    return UnrolledGradient(passes.to_pairs(to_weight), best, calm_logits)


def _train(passes: Passes, schedule: Schedule, seed: int) -> tuple[list[_Epoch], Tensor, Tensor]:
    """Each epoch, the parameters after the last, and the logits of the last calm epoch.

    It is Adam, with a divisor that is drawn halfway to its tensor's mean. Plain Adam would take
    whole steps on gradients that are mere noise. It moves a vector of which θ is the damped form.
    """
    undamped, epochs = passes.flat(passes.parameters), []
    theta = passes.damped(undamped)
    momentum, squares = torch.zeros_like(theta), torch.zeros_like(theta)
    for t in range(schedule.checkpoints[-1]):
        logits = passes.logits(theta, seed + t)
        if t < schedule.calm_epochs:
            calm_logits = logits.detach()
        to_logits, direct = passes.loss_slopes(logits, seed + t)
        gradient = passes.to_theta(logits, to_logits)
        # Behind a layer that starts at 0, a tensor's first rate is huge, and no edge reaches it.
        is_reached = _in_tensors_not_zero(gradient, passes.sizes) if t == 0 else None
        gradient.add_(theta, alpha=schedule.weight_decay)
        if direct is not None:
            gradient += direct
        gradient = passes.damped(gradient)
        momentum.lerp_(gradient, 1 - schedule.beta)
        squares.lerp_(gradient.square_(), 1 / (t + 1))
        divisors = torch.cat([part + part.mean() for part in squares.split(passes.sizes)])
        rates = divisors.add_(2e-16).rsqrt_().mul_(math.sqrt(2) * schedule.rate(t + 1))
        epochs.append(
            _Epoch(theta, rates if is_reached is None else rates * is_reached, to_logits, direct)
        )
        undamped = undamped.addcmul(rates, momentum, value=-1)
        theta = passes.damped(undamped)
    return epochs, theta, calm_logits


def _in_tensors_not_zero(vector: Tensor, sizes: list[int]) -> Tensor:
    return torch.cat([part.any().expand(len(part)) for part in vector.split(sizes)])


class _Harm(NamedTuple):
    accuracy: float
    to_theta: Tensor
    to_weight: Tensor


def _harm(passes: Passes, logits: Tensor, labels: Tensor) -> _Harm:
    """The mean of −tanh(margin), from the (scored nodes, classes) logits of the last pass."""
    best, second = logits.detach().topk(2).values.T
    scale = _TYPICAL_MARGIN / (float((best - second).mean()) or 1)
    own = labels.unsqueeze(1)
    margins = logits.gather(1, own)[:, 0] - logits.scatter(1, own, -torch.inf).amax(1)
    to_weight, *to_theta = torch.autograd.grad(
        -(scale * margins).tanh().mean(), [passes.weight, *passes.parameters], allow_unused=True
    )
    return _Harm(float((margins > 0).float().mean()), passes.flat(to_theta), to_weight)


def _through_training(
    passes: Passes, epochs: list[_Epoch], sources: dict[int, Tensor], schedule: Schedule, seed: int
) -> Tensor:
    """The gradient to the edges' weights, from those to θ after some epochs, at fixed rates."""
    to_theta, to_momentum, pending = (torch.zeros_like(epochs[0].theta) for _ in range(3))
    to_weight = torch.zeros_like(passes.weight)
    for t, epoch in reversed(list(enumerate(epochs))):
        if t + 1 in sources:
            to_theta += sources[t + 1]
        to_momentum.mul_(schedule.beta).addcmul_(epoch.rates, passes.damped(to_theta), value=-1)
        to_gradient = (1 - schedule.beta) * passes.damped(to_momentum)
        if t:
            to_theta += _curvature(passes, epoch, to_gradient, schedule.curvature_step, seed + t)
            to_theta.add_(to_gradient, alpha=schedule.weight_decay)
        pending += to_gradient
        if t % schedule.stride == 0:
            # Any one epoch stands for its stride. The seed chooses, so that each has its turn.
            among = min(t + (seed + t // schedule.stride) % schedule.stride, len(epochs) - 1)
            theta = epochs[among].theta
            to_weight += _mixed_derivative(passes, theta, pending, schedule.edge_step, seed + among)
            pending.zero_()
    return to_weight


def _curvature(passes: Passes, epoch: _Epoch, along: Tensor, share: float, seed: int) -> Tensor:
    """The Gauss-Newton matrix of the loss times a vector, by a forward difference."""
    step = _step(epoch.theta, along, share)
    logits = passes.logits(epoch.theta.add(along, alpha=step), seed)
    to_logits, direct = passes.loss_slopes(logits, seed)
    product = passes.to_theta(logits, (to_logits - epoch.to_logits) / step)
    if direct is not None and epoch.direct is not None:
        product += (direct - epoch.direct) / step
    return product


def _mixed_derivative(
    passes: Passes, theta: Tensor, along: Tensor, share: float, seed: int
) -> Tensor:
    """How the loss's gradient to the edges changes as θ moves, by a central difference."""
    step = _step(theta, along, share)

    def to_weight(distance: float) -> Tensor:
        logits = passes.logits(theta.add(along, alpha=distance), seed, with_candidates=True)
        loss = passes.loss(logits, seed)
        return torch.autograd.grad(loss, passes.weight, materialize_grads=True)[0]

    return (to_weight(step) - to_weight(-step)) / (2 * step)


def _step(theta: Tensor, along: Tensor, share: float) -> float:
    """The multiple of `along` whose length is that share of |θ|."""
    return share * (float(theta.norm()) or 1) / (float(along.norm()) or 1)
