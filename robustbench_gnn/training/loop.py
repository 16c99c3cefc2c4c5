"""The one training loop, and its one checkpoint rule."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

import torch
from torch import Tensor, nn

from robustbench_gnn.core.early_epochs import PLAIN_START, EarlyEpochs
from robustbench_gnn.training.adam import adam
from robustbench_gnn.training.settings import Training


class Loss(Protocol):
    def backward(self) -> None:
        """Set the parameters' gradients."""


def train(
    model: nn.Module,
    losses: Callable[[int], Iterable[Tensor | Loss]],
    validate: Callable[[int], float | None],
    training: Training,
    has_modes: bool = True,
    early: EarlyEpochs = PLAIN_START,
) -> float:
    """Leave `model` at its first epoch with the best validation score, and return that score.

    An epoch takes a step for each of `losses(epoch)`, which may use any loss and any data.
    Epoch 0 is the model as it was given. One for which `validate(epoch)` gives None is not kept,
    nor is one before `early.earliest`.
    Without `has_modes` the two functions ignore the model's mode, and it stays in eval.
    """
    optimiser = adam(model.parameters(), training.lr, training.weight_decay)
    best, best_epoch, checkpoint = -math.inf, 0, {}
    for epoch in range(training.epochs + 1):
        if has_modes:
            model.train()
        if 0 < epoch <= early.warm_up:
            optimiser.param_groups[0]["lr"] = training.lr * (epoch / early.warm_up)
        for loss in losses(epoch) if epoch else ():
            optimiser.zero_grad()
            (finite(loss) if isinstance(loss, Tensor) else loss).backward()
            optimiser.step()
        if has_modes or not epoch:
            model.eval()
        with torch.no_grad():
            score = validate(epoch)
        if score is None or epoch < early.earliest:
            continue
        if score > best:
            best, best_epoch = score, epoch
            checkpoint = {name: value.clone() for name, value in model.state_dict().items()}
        elif 0 < training.patience <= epoch - best_epoch:
            break
    model.load_state_dict(checkpoint)
    return best


def finite(values: Tensor) -> Tensor:
    """Raise if a model has diverged, since the argmax of NaN would pass for a prediction."""
    if not math.isfinite(values.detach().sum()):
        raise FloatingPointError(
            "the model's output is not finite: training diverged. Lower lr, or scale the features."
        )
    return values
