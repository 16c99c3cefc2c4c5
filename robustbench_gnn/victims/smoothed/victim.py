"""A smoothed model's answers: its base's votes over noisy copies of the graph."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from robustbench_gnn.certificates.bounds import Poll, until_clear
from robustbench_gnn.certificates.smoothing import Smoothing
from robustbench_gnn.core.graph import Flips, Floats, Indices, both_ways
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.core.seeds import seed_for
from robustbench_gnn.training.loop import finite
from robustbench_gnn.victims.graphs.data import UNCHANGED, DirectedFlips
from robustbench_gnn.victims.neighbourhoods.probing import agree, spread_of
from robustbench_gnn.victims.smoothed.nearby import Nearby
from robustbench_gnn.victims.smoothed.stand_in import StandIn
from robustbench_gnn.victims.victim import Victim

COUNTING = "counting"  # the purpose of the samples behind every score


class SmoothedVictim(Victim):
    """Its `logits` are the logarithms of the shares of the votes. `forward` is the base's pass.

    Each purpose has samples of its own, and a sample has the same noise on every graph.
    """

    def __init__(self, base: Victim, smoothing: Smoothing) -> None:
        self._set_up(base.model, base.spec, base.view, base.call, base.device)
        self.smoothing = smoothing

    def logits(self, changes: GraphChanges | DirectedFlips = UNCHANGED) -> Tensor:
        return as_logits(until_clear(self.poll(changes), self.smoothing.samples))

    def as_attacked(self) -> Victim:
        votes = self.poll(purpose="attacking")(range(self.smoothing.few_samples))
        return StandIn(self, as_logits(votes).exp(), 1 - self.smoothing.drop).as_attacked()

    def poll(
        self, changes: GraphChanges | DirectedFlips = UNCHANGED, purpose: str = COUNTING
    ) -> Poll:
        """A function from some samples to their (nodes, classes) votes, at the real nodes."""
        outputs, nodes = self._noisy_outputs(changes), np.arange(self.graph.num_nodes)

        def votes_of(samples: range) -> Indices:
            votes = np.zeros((len(nodes), self.graph.num_classes), np.int64)
            for sample in samples:
                votes[nodes, outputs(seed_for(sample, purpose)).argmax(1)] += 1
            return votes

        return votes_of

    def votes_for(self, node: int, flips: Flips) -> Indices:
        """For each class, its votes at one node, counted until the winner is clear."""
        whole = self.poll(flips)
        poll = self._nearby(node, flips) or (lambda samples: whole(samples)[[node]])
        return until_clear(poll, self.smoothing.samples)[0]

    def _nearby(self, node: int, flips: Flips) -> Poll | None:
        """A poll on the node's neighbourhood, if its first sample is that of the whole graph."""
        noise = self.smoothing.noise
        if noise.add or self.neighbourhoods is None:
            return None
        nearby = Nearby(self.neighbourhoods, self.graph.num_nodes, node, flips)

        def outputs(samples: range) -> Floats:
            return nearby.outputs(noise, np.array([seed_for(each, COUNTING) for each in samples]))

        def poll(samples: range) -> Indices:
            return np.bincount(outputs(samples).argmax(1), minlength=self.graph.num_classes)[None]

        real = self._noisy_outputs(flips)(seed_for(0, COUNTING))
        return poll if agree(outputs(range(1))[0], real[node], spread_of(real)) else None

    def _noisy_outputs(self, changes: GraphChanges | DirectedFlips) -> Callable[[int], Floats]:
        """A function from a seed to the base's logits on that noisy copy of the changed graph."""
        tensors = self.tensors_after(changes)
        pairs = tensors.edge_index.numpy(force=True).T
        edges = pairs[pairs[:, 0] < pairs[:, 1]]

        @torch.no_grad()
        def outputs(seed: int) -> Floats:
            noisy = both_ways(self.smoothing.noise.copy(edges, tensors.num_nodes, seed))
            logits = self.forward(
                tensors._replace(edge_index=torch.from_numpy(noisy).to(self.device))
            )
            return finite(logits[: self.graph.num_nodes]).float().numpy(force=True)

        return outputs


def as_logits(votes: Indices) -> Tensor:
    """Their softmax gives the shares back."""
    shares = torch.from_numpy(votes / votes.sum(axis=-1, keepdims=True)).float()
    return shares.clamp(min=torch.finfo(shares.dtype).tiny).log()
