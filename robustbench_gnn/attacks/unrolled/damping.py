"""Letting a short training fit heavy features, for which it has no time to warm up."""

from collections.abc import Callable

import torch
from torch import Tensor

from robustbench_gnn.core.early_epochs import feature_mass, is_heavy
from robustbench_gnn.core.graph import Graph

_MASS_LEFT = 18  # as Cora has

Damping = Callable[[Tensor], Tensor]


def damping(graph: Graph, parameters: list[Tensor]) -> Damping:
    """A symmetric linear map of the flat parameters, which shrinks them along the mean features.

    Heavy features vary far more along their mean than across it, so that no rate suits both. A
    matrix is taken to read the features if it has their width. If it does not, little is lost.
    """
    if not is_heavy(graph):
        return lambda vector: vector
    mean = torch.tensor(graph.inputs.sum(axis=0))
    direction, cut = mean / mean.norm(), 1 - _MASS_LEFT / feature_mass(graph)

    def damped(part: Tensor) -> Tensor:
        along = direction.to(part)
        if part.ndim == 2 and part.shape[0] == len(along):
            part = part - cut * along.outer(along @ part)
        if part.ndim == 2 and part.shape[1] == len(along):
            part = part - cut * (part @ along).outer(along)
        return part.reshape(-1)

    def apply(vector: Tensor) -> Tensor:
        parts = zip(vector.split([each.numel() for each in parameters]), parameters, strict=True)
        return torch.cat([damped(part.view_as(parameter)) for part, parameter in parts])

    return apply
