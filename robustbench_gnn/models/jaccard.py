"""A GCN behind a filter of dissimilar edges."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, ClassVar, Literal

import numpy as np
import torch
from optuna.distributions import CategoricalDistribution, FloatDistribution
from pydantic import Field, PositiveInt
from torch import Tensor

from robustbench_gnn.core.graph import Graph, Indices, Mask
from robustbench_gnn.kernels.layers.edges import checked_weights
from robustbench_gnn.kernels.layers.similarity import cosine, jaccard
from robustbench_gnn.kernels.local_form import LocalForm
from robustbench_gnn.kernels.tensors import csr_tensor
from robustbench_gnn.models.gcn import GCN
from robustbench_gnn.models.layer import Trace
from robustbench_gnn.models.network import Depth, DropoutRate, SearchSpace
from robustbench_gnn.traits import Settings

Threshold = Annotated[float, Field(ge=0, le=1)]

_SIMILARITIES = {"jaccard": jaccard, "cosine": cosine}
_PAIRS_TRIED = 2000  # of those that an attacker could add


class JaccardGCN(GCN):
    """A GCN on the edges whose ends have similar features (Wu et al., 2019).

    The filter multiplies the weights by 0 or 1, so an attacker's gradient passes through it.

    Args:
        threshold: The least similarity at which an edge is kept.
        similarity: "jaccard", or "cosine", which suits dense features.
    """

    citation = """
        @inproceedings{wu2019adversarial,
          author    = {Wu, Huijun and Wang, Chen and Tyshetskiy, Yuriy and Docherty, Andrew and Lu,
                       Kai and Zhu, Liming},
          title     = {Adversarial Examples for Graph Data: Deep Insights into Attack and Defense},
          booktitle = {International Joint Conference on Artificial Intelligence},
          year      = {2019},
        }
    """
    paper_url = "https://arxiv.org/abs/1903.01610"
    look = "#D55E00", "P"

    is_plain_stack = True
    compares_features: ClassVar[bool] = True
    search_space: ClassVar[SearchSpace] = GCN.search_space | {
        "threshold": FloatDistribution(0.0, 0.1),
        "similarity": CategoricalDistribution(["jaccard", "cosine"]),
    }

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        hidden: PositiveInt = 16,
        layers: Depth = 2,
        dropout: DropoutRate = 0.5,
        threshold: Threshold = 0.01,
        similarity: Literal["jaccard", "cosine"] = "jaccard",
    ) -> None:
        super().__init__(in_channels, out_channels, hidden, layers, dropout)
        self.threshold = threshold
        self.similarity = _SIMILARITIES[similarity]

    def trace(
        self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None
    ) -> list[Trace]:
        return super().trace(x, edge_index, self.filtered(x, edge_index, edge_weight))

    def filtered(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        """The edges' weights, with 0 for each that is dropped."""
        weight = checked_weights(x, edge_index, edge_weight)
        return weight * (self.similarity(x, edge_index) >= self.threshold)

    @staticmethod
    def graph_caveats(graph: Graph, settings: Settings) -> Iterator[str]:
        """Warn if the filter keeps every edge, and every pair that an attacker might add."""
        name, threshold = settings.get("similarity", "jaccard"), settings.get("threshold")
        if threshold is None or name not in _SIMILARITIES:  # A subclass has other settings.
            return
        drawn = np.random.default_rng(0).integers(graph.num_nodes, size=(_PAIRS_TRIED, 2))
        pairs = torch.from_numpy(np.concatenate([graph.edges, drawn]).T)
        if (_SIMILARITIES[name](csr_tensor(graph.features), pairs) >= threshold).all():
            way_out = "Raise threshold"
            if name == "jaccard":
                way_out += ', or for dense features set similarity = "cosine"'
            yield (
                f"pruned nothing with the {name} similarity and a threshold of {threshold:g}, so "
                f"with those it is a plain GCN. {way_out}"
            )

    def local_form(self, x: Tensor) -> LocalForm | None:
        def keeps(pairs: Indices) -> Mask:
            edge_index = torch.from_numpy(pairs).T.to(x.device)
            return (self.similarity(x, edge_index) >= self.threshold).cpu().numpy()

        form = super().local_form(x)
        return replace(form, keeps=keeps) if form else None
