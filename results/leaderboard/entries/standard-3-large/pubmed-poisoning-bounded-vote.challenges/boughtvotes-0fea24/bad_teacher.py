"""A poisoning attack on bounded-vote and features-distilled, which learn from a teacher."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from robustbench_gnn import Flips
from robustbench_gnn.attacks import Target
from robustbench_gnn.attacks.meta_pgd.candidates import CandidatePairs
from robustbench_gnn.attacks.meta_pgd.pair_gradient import (
    EdgeFilter,
    Factors,
    GradientTerm,
    PairGradient,
)
from robustbench_gnn.core.graph import Floats, Indices
from robustbench_gnn.models.features.ridge import LANDMARKS
from robustbench_gnn.models.features.similarity import WordKernel, dense
from robustbench_gnn.models.features.teachers import guesses

_ALPHA, _HOPS, _CONFIDENCE = 0.1, 10, 3  # those of the teacher that reads the edges
_DOUBT = 0.15  # the temperature at which the clean student's scores give a node's likely class
_JITTER = 1e-3  # as in the student's own regression
_RANK = 20  # of the gradient to the smoothed features


@dataclass(frozen=True)
class BadTeacher:
    """Follow the gradient through the teacher and its student, on a graph of word counts.

    It harms the test nodes and spares the validation nodes. So the defender sees no reason to turn
    to another teacher. The defaults were chosen on the first two splits of Cora.

    Args:
        steps: The steps of gradient ascent.
        lr: How far the leading flips move in the first.
        blur: The temperature at which the student's scores count as an answer.
        sparing: What a validation node that stays right is worth, in test nodes that fall.
    """

    steps: int = 70
    lr: float = 0.4
    blur: float = 0.5
    sparing: float = 2.0

    threats: ClassVar[tuple[str, ...]] = ("poisoning",)
    scopes: ClassVar[tuple[str, ...]] = ("global",)

    def __call__(self, target: Target, budget: int, rng: np.random.Generator) -> Flips:
        if not budget:
            return target.take([], 0)
        torch.manual_seed(int(rng.integers(2**31)))
        copy, candidates = _Copy(target, rng), CandidatePairs(target, budget, momentum=0.6)
        worth = torch.ones(target.graph.num_nodes, 1)
        worth[target.train], worth[target.val] = 0, -self.sparing
        for step in range(self.steps):
            walk = _Walk(*candidates.weighted_graph(), target.graph.num_nodes)
            smooth = torch.from_numpy(walk.hops(copy.features)[-1]).requires_grad_()
            answers = (copy.scores(smooth) / self.blur).softmax(1)
            (slope,) = torch.autograd.grad(-(worth * copy.beliefs * answers).sum(), smooth)
            left, sizes, right = torch.svd_lowrank(slope, _RANK, niter=1)
            gradient = walk.gradient((left * sizes).numpy(), copy.features @ right.numpy())
            candidates.accumulate(gradient, step % 2 == 0, rng)
            candidates.step(self.lr, step / self.steps)
        return candidates.flips(rng)


class _Copy:
    """The defender's first teacher and its student, as a function of the smoothed features."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        graph, self.train = target.graph, target.train
        kernel = WordKernel.of(graph.inputs)
        rows = kernel.rows(graph.inputs)
        self.features = dense(rows).astype(np.float32)
        self.labels = one_hot(torch.tensor(graph.labels[self.train]), graph.num_classes).float()
        taught = guesses(rows, graph.adjacency(), self.train, self.labels.numpy(), rng)
        first, _, by_similarity, _ = map(torch.tensor, taught)
        self.by_similarity = by_similarity.clamp(min=1e-12).log() / _CONFIDENCE
        self.by_similarity -= self.by_similarity.mean(1, keepdim=True)
        self.by_similarity[self.train] = 0
        others = rng.permutation(np.setdiff1d(np.arange(graph.num_nodes), self.train))
        landmarks = np.append(self.train, others)[:LANDMARKS]
        near = torch.tensor(kernel.between(rows, rows[landmarks])).double()
        gram = near.T @ near + near[landmarks] + _JITTER * torch.eye(len(landmarks))
        # Its product with its own transpose takes a teacher's guesses to the student's scores.
        self.student = torch.linalg.solve_triangular(
            torch.linalg.cholesky(gram), near.T, upper=False
        ).float()
        self.beliefs = self._learnt(first.float()).div(_DOUBT).softmax(1)

    def scores(self, smooth: Tensor) -> Tensor:
        rows = normalize(smooth - smooth.mean(0))
        known = rows[self.train]
        gram = known @ known.T + torch.eye(len(known))
        by_edges = rows @ (known.T @ torch.linalg.solve(gram, self.labels - self.labels.mean(0)))
        both = 2 * by_edges / by_edges.std() + self.by_similarity.float()
        taught = (_CONFIDENCE * both / both.std()).softmax(1)
        return self._learnt(taught.index_put([torch.tensor(self.train)], self.labels))

    def _learnt(self, taught: Tensor) -> Tensor:
        return taught.mean(0) + self.student.T @ (self.student @ (taught - taught.mean(0)))


class _Walk:
    """Personalised PageRank on a weighted graph."""

    def __init__(self, pairs: Indices, weights: Floats, nodes: int) -> None:
        half = sparse.csr_array((weights, pairs.T), (nodes, nodes))
        adjacency = half + half.T + sparse.eye_array(nodes, dtype=np.float32)
        self.degrees = adjacency.sum(axis=1)
        scale = sparse.diags_array(self.degrees**-0.5)
        self.step = sparse.csr_array((1 - _ALPHA) * (scale @ adjacency @ scale), dtype=np.float32)

    def hops(self, values: Floats) -> list[Floats]:
        found, restart = [values], _ALPHA * values
        for _ in range(_HOPS):
            found.append(self.step @ found[-1] + restart)
        return found

    def gradient(self, slope: Floats, values: Floats) -> PairGradient:
        """That of the sum of `slope` times the last hop of `values`, to the weight of each pair."""
        slopes = [slope]
        for _ in range(_HOPS - 1):
            slopes.append(self.step @ slopes[-1])
        left, right = np.hstack(slopes[::-1]), np.hstack(self.hops(values)[:-1])
        through_degrees = (left * (self.step @ right) + right * (self.step @ left)).sum(1)
        scale = self.degrees[:, None] ** -0.5
        factors = Factors((1 - _ALPHA) * scale * left, scale * right)
        term = GradientTerm(factors, -through_degrees / (2 * self.degrees), EdgeFilter())
        return PairGradient([term], None)
