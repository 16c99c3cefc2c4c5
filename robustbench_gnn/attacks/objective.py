"""The loss closure that an adaptive attack is given in place of its victim."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from robustbench_gnn.certificates.voting import VotingForm
from robustbench_gnn.core.graph import Flips, Indices
from robustbench_gnn.core.perturbation import GraphChanges
from robustbench_gnn.kernels.local_form import LocalForm
from robustbench_gnn.models import is_native
from robustbench_gnn.victims.graphs.views import PlainView
from robustbench_gnn.victims.neighbourhoods import LocalQueries, Subgraph
from robustbench_gnn.victims.searching import queried_logits, queried_relaxation, screening
from robustbench_gnn.victims.victim import Victim

_TYPICAL_MARGIN = 1.5  # that of the median node, on the clean graph
_FEW_NODES = 0.5  # of all. A guess for more of them saves too little time.


@dataclass(frozen=True, eq=False)
class Objective:
    """Make the victim give `nodes` other classes than their `labels`. Attacks raise its losses.

    Args:
        nodes: The numbers of the nodes to be misclassified.
        labels: A class for each of them.
        logits: From flips to the real model's (all nodes, classes) logits on the flipped graph.
            It takes `InjectedNodes` too, and then gives the rows of the real nodes. A node of a
            type that is not scored has a guess at what it would pass to one that is.
        relaxed_logits: The same from (edges, 2) undirected edges and their weights, in which it is
            differentiable. None if the victim has no such gradient.
        local_form: Gives what the victim claims to compute, for a faster search. An attack has to
            check that against `logits`.
        neighbourhoods: Gives a way to ask about one node without the rest of the graph, or None if
            the victim does not allow that.
        relaxed_piece: As `relaxed_logits`, from one of those neighbourhoods and a weight for each
            of its edges.
        is_exact: False if `logits` only stand in for the victim's, as for a smoothed model. An
            error in them is then no reason to stop searching.
        node_logits: From flips and a node, its row of `logits`, if that is quicker on its own.
        voting_form: Gives the votes that the victim counts, or None if it does anything else.
        screening: From some flips, a quick guess of `logits` after similar ones, at `nodes` only.
    """

    nodes: Indices
    labels: Indices
    logits: Callable[[GraphChanges], Tensor]
    relaxed_logits: Callable[[Indices, Tensor], Tensor] | None
    local_form: Callable[[], LocalForm | None] | None = None
    neighbourhoods: Callable[[], LocalQueries | None] | None = None
    relaxed_piece: Callable[[Subgraph, Tensor], Tensor] | None = None
    is_exact: bool = True
    node_logits: Callable[[Flips, int], Tensor] | None = None
    voting_form: Callable[[], VotingForm | None] | None = None
    screening: Callable[[Flips], Callable[[Flips], Tensor]] | None = None

    @classmethod
    def of(cls, victim: Victim, nodes: Indices, labels: Indices) -> "Objective":
        """Return the view of a victim that an attack on these `nodes` and `labels` gets."""
        victim = victim.for_search()
        objective = cls.by_queries(victim, nodes, labels)
        if victim.relaxation is None:
            return objective
        relaxed = partial(queried_relaxation, victim)
        return replace(objective, relaxed_logits=relaxed, relaxed_piece=victim.relaxed_subgraph)

    @classmethod
    def by_queries(cls, victim: Victim, nodes: Indices, labels: Indices) -> "Objective":
        """Return that view without a gradient, which it takes several passes to look for."""
        victim = victim.for_search()
        # A subclass may answer otherwise than a short cut that it inherits.
        is_as_declared = is_native(type(victim.model)) and victim.is_exact
        is_as_declared &= isinstance(victim.view, PlainView)
        screens = victim.traits.screening and len(nodes) < _FEW_NODES * victim.graph.num_nodes
        return cls(
            nodes,
            labels,
            partial(queried_logits, victim),
            None,
            victim.local_form,
            lambda: victim.local_queries if victim.view.names_edges else None,
            None,
            victim.is_exact,
            victim.node_logits if is_as_declared and victim.traits.node_logits else None,
            lambda: victim.voting_form,
            partial(screening, victim, nodes) if is_as_declared and screens else None,
        )

    def logits_at(self, flips: Flips, node: int) -> Tensor:
        """Return one node's logits after the flips."""
        return self.node_logits(flips, node) if self.node_logits else self.logits(flips)[node]

    def loss(self, flips: GraphChanges) -> float:
        """Return the share of `nodes` that the model gets wrong. The margin loss breaks ties."""
        logits = self.logits(flips)
        errors = int((logits.argmax(1).numpy()[self.nodes] != self.labels).sum())
        return (errors + float(self.node_losses(logits).mean()) / 2) / len(self.nodes)

    def relaxed_loss(self, edges: Indices, weight: Tensor) -> Tensor:
        """The mean of `node_losses` on a weighted graph, with a gradient to the weights.

        Args:
            edges: (edges, 2): every pair of the graph that may have a weight, once.
            weight: For each of them, from 0 for absent to 1 for present.

        Raises:
            TypeError: If the victim has no gradient to its edges.
        """
        return self.node_losses(self.differentiable()(edges, weight)).mean()

    def differentiable(self) -> Callable[[Indices, Tensor], Tensor]:
        """Return `relaxed_logits`, or raise a TypeError if the victim has none."""
        if self.relaxed_logits is None:
            raise TypeError(
                'the victim has no gradient to its edges. Use "gradient-free", unless its features '
                "are all 0, in which case no edge matters."
            )
        return self.relaxed_logits

    def node_losses(self, logits: Tensor) -> Tensor:
        """Return −tanh(margin) for each of `nodes`. It flattens for those lost or out of reach."""
        return -(self.margins(logits) * self._scale).tanh()

    def margins(self, logits: Tensor) -> Tensor:
        """From all nodes' logits, return the label's less the runner-up's for each of `nodes`."""
        rows, labels = logits[torch.from_numpy(self.nodes)], torch.from_numpy(self.labels)[:, None]
        return rows.gather(1, labels)[:, 0] - rows.scatter(1, labels, -torch.inf).amax(1)

    @cached_property
    def _scale(self) -> float:
        """A factor on the logits, without which a model could flatten the tanh by scaling them."""
        best, second = self.logits(Flips(np.empty((0, 2), int))).topk(2).values.T

        return _TYPICAL_MARGIN / (float((best - second).median()) or 1)
