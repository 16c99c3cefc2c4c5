"""A model as a function of one vector of parameters and of a weight for each pair."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor

from robustbench_gnn.attacks.trainable import Untrained
from robustbench_gnn.attacks.unrolled.damping import damping
from robustbench_gnn.core.graph import Floats, Indices
from robustbench_gnn.models import is_native
from robustbench_gnn.training.determinism import seeded_torch
from robustbench_gnn.victims.gradients import GradientProbe, Relaxation
from robustbench_gnn.victims.graphs.data import GraphTensors
from robustbench_gnn.victims.searching import searching

_NOISE = 0.1  # on each parameter, for the probe


def ready_for_unrolling(untrained: Untrained) -> Relaxation | None:
    """A way to weigh the edges that gives a gradient, if there is one. This spoils the weights.

    They get some noise, because a layer that starts at 0 would hide the gradient.
    """
    victim = untrained.victim
    victim.model.eval()
    with torch.no_grad():
        victim.forward()  # Lazy layers take their shapes.
        for parameter in _trained_parameters(untrained):
            parameter += _NOISE * torch.randn_like(parameter)
    return GradientProbe(victim).best_relaxation()


def _trained_parameters(untrained: Untrained) -> list[Tensor]:
    every = untrained.victim.model.parameters()
    return [each for each in every if each.requires_grad and not torch.nn.parameter.is_lazy(each)]


class Passes:
    """Passes without dropout. Those with one seed draw the same, so that they can be subtracted.

    Most passes leave out the pairs of weight 0. Only those `with_candidates` have a gradient to the
    weights. If the model offers its pre-processing apart, that runs once, and the passes' edges and
    weights are those that it gives.
    """

    def __init__(
        self, untrained: Untrained, relaxation: Relaxation, pairs: Indices, weights: Floats
    ) -> None:
        victim, self._loss = untrained.victim, untrained.loss
        self._victim = victim
        self.device = victim.device
        self._run: Callable[[GraphTensors, Tensor], Tensor] = partial(relaxation, victim)
        self._pair_weights = torch.tensor(weights, requires_grad=True)
        every, self._edge_weights = victim.view.weighted(pairs, self._pair_weights)
        self._every = victim.tensors_on(every)
        # A model's own loss gets this.
        self._rounded = self._every.with_edges(self._edge_weights.to(self.device) > 0.5)
        # A subclass may have another `forward` than the two halves that it inherits.
        if victim.traits.preprocessed and is_native(type(victim.model)):
            (places, self._edge_weights), rest = victim.traits.preprocessed(
                *self._every[:2], self._edge_weights.to(self.device)
            )
            self._every = self._every._replace(edge_index=places)
            self._run = lambda tensors, weight: rest(*tensors[:2], weight)
        self.weight = self._edge_weights.detach().to(self.device).requires_grad_()  # (edges,)
        is_present = self.weight > 0
        self._present = self._every.with_edges(is_present), self.weight.detach()[is_present]
        _set_modes(untrained)
        self.parameters = _trained_parameters(untrained)
        self.sizes = [each.numel() for each in self.parameters]
        self.damped = damping(victim.graph, self.parameters)

    @property
    def constants(self) -> list[Tensor]:
        """The inputs that no pass changes."""
        tensors, weight = self._present
        return [each for each in (tensors.x, tensors.edge_index, weight) if each is not None]

    @torch.no_grad()
    def shrink(self, factor: float) -> None:
        """Multiply the matrices. Gains and other single numbers mean more than a random start."""
        for parameter in self.parameters:
            if parameter.ndim > 1:
                parameter *= factor

    def logits(self, theta: Tensor, seed: int, with_candidates: bool = False) -> Tensor:
        """(nodes, classes). The model keeps the parameters θ until the next pass."""
        with torch.no_grad():
            for parameter, part in zip(self.parameters, theta.split(self.sizes), strict=True):
                parameter.copy_(part.view_as(parameter))
        with seeded_torch(seed, self.device), searching(self._victim):
            return self._run(*((self._every, self.weight) if with_candidates else self._present))

    def loss(self, logits: Tensor, seed: int) -> Tensor:
        with seeded_torch(seed + 1, self.device):
            return self._loss(logits, self._rounded)

    def loss_slopes(self, logits: Tensor, seed: int) -> tuple[Tensor, Tensor | None]:
        """The loss's gradients to the logits, and to θ by any other way, as through a penalty."""
        own = logits.detach().requires_grad_()
        to_logits, *direct = torch.autograd.grad(
            self.loss(own, seed), [own, *self.parameters], retain_graph=True, allow_unused=True
        )
        has_direct = any(each is not None for each in direct)
        return (
            torch.zeros_like(own) if to_logits is None else to_logits,
            self.flat(direct) if has_direct else None,
        )

    def to_theta(self, logits: Tensor, to_logits: Tensor) -> Tensor:
        """The gradient to θ, from the one to the logits."""
        return self.flat(torch.autograd.grad(logits, self.parameters, to_logits, allow_unused=True))

    def to_pairs(self, to_weight: Tensor) -> Floats:
        """The gradient to each pair's weight, from the one to the weights of its edges."""
        given = to_weight.to(self._edge_weights.device)
        (gradient,) = torch.autograd.grad(self._edge_weights, self._pair_weights, given)
        return gradient.numpy()

    def flat(self, parts: Sequence[Tensor | None]) -> Tensor:
        """One vector from a tensor for each parameter, of which None stands for zeros."""
        filled = (
            torch.zeros_like(parameter) if part is None else part.detach()
            for parameter, part in zip(self.parameters, parts, strict=True)
        )
        return torch.cat([part.reshape(-1) for part in filled])


def _set_modes(untrained: Untrained) -> None:
    """Eval mode, except that a BatchNorm takes the statistics of each pass, as in training.

    A model stays in train mode if its own loss reads what only that mode's pass leaves behind.
    """
    victim, model = untrained.victim, untrained.victim.model
    model.eval()
    for module in model.modules():
        if getattr(module, "track_running_stats", False):
            module.train()
    has_lazy_layers = any(map(torch.nn.parameter.is_lazy, model.parameters()))
    if not (has_lazy_layers or victim.traits.training_loss):
        return
    logits = victim.forward()
    try:
        untrained.loss(logits, victim.tensors)
    except (AttributeError, TypeError, LookupError):
        model.train()
        victim.forward()
