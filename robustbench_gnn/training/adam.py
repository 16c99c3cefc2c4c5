"""torch's fused Adam, called directly. Plain version: `torch.optim.Adam`.

That class spends longer on its bookkeeping than on a small model's step, and imports torch's
compiler, which takes each process seconds. But the fused step is private to torch, so the class
takes over in a release that drops or changes it.
"""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor


def adam(parameters: Iterable[Tensor], lr: float, weight_decay: float) -> "Adam | torch.optim.Adam":
    """The quickest Adam that this release of torch can run."""
    if _has_fused_step():
        return Adam(parameters, lr, weight_decay)
    return torch.optim.Adam(parameters, lr, weight_decay=weight_decay)


def _has_fused_step() -> bool:
    """Whether torch has the fused step, and its first step moves a weight by the learning rate."""
    weight = torch.ones(1, dtype=torch.float32, device="cpu")
    weight.grad = torch.ones_like(weight)
    try:
        Adam([weight], lr=0.25, weight_decay=0).step()
    except (AttributeError, TypeError, RuntimeError):
        return False
    return abs(weight.item() - 0.75) < 1e-4


class Adam:
    def __init__(self, parameters: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        self._parameters, self._weight_decay = list(parameters), weight_decay
        self.param_groups = [{"lr": lr}]  # where torch's class has its rate
        if not self._parameters:
            raise ValueError("the model has no parameters to train.")
        # Each parameter that has had a gradient has its two moments, and counts its own steps.
        self._moments: dict[int, tuple[Tensor, Tensor]] = {}
        self._steps = np.zeros(len(self._parameters), np.float32)
        self._counts = torch.from_numpy(self._steps).unbind()  # views

    def zero_grad(self) -> None:
        for parameter in self._parameters:
            parameter.grad = None

    @torch.no_grad()
    def step(self) -> None:
        groups = defaultdict(list)
        for place, weight in enumerate(self._parameters):
            if (gradient := weight.grad) is not None:
                if place not in self._moments:
                    if gradient.is_sparse:
                        raise ValueError("Adam takes no sparse gradients. Leave out sparse=True.")
                    self._moments[place] = torch.zeros_like(weight), torch.zeros_like(weight)
                self._steps[place] += 1
                count = self._counts[place]
                count = count if weight.is_cpu else count.to(weight.device, non_blocking=True)
                row = weight, gradient, *self._moments[place], count
                groups[weight.device, weight.dtype].append(row)
        for rows in groups.values():
            weights, gradients, means, squares, counts = zip(*rows, strict=True)
            torch._fused_adam_(
                weights, gradients, means, squares, (), counts,
                lr=self.param_groups[0]["lr"], beta1=0.9, beta2=0.999,
                weight_decay=self._weight_decay, eps=1e-8, amsgrad=False, maximize=False,
            )  # fmt: skip
