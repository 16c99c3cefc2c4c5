"""What the searches on all nodes of one graph share, so that none of them walks all the edges."""

from functools import cached_property

import numpy as np
from scipy import sparse

from robustbench_gnn.attacks.contract import Target
from robustbench_gnn.attacks.one_node.pairing import pairing_of
from robustbench_gnn.core.graph import Flips, Floats, Indices, distinct, first_places
from robustbench_gnn.victims.neighbourhoods.evaluator import NO_FLIPS
from robustbench_gnn.victims.neighbourhoods.probing import spread_of


def lowest_first(values: Floats | Indices) -> Indices:
    return np.argsort(values, kind="stable")


def in_turns(rankings: list[Indices], count: int) -> Indices:
    """The first `count` distinct items, if the rankings take turns to name their next best."""
    items = np.concatenate([ranking[:count] for ranking in rankings])
    ranks = np.concatenate([np.arange(len(ranking[:count])) for ranking in rankings])
    items = items[lowest_first(ranks)]
    return items[first_places(items)][:count]


class SearchSpace:
    """An attacker's graph and limits, with the model's clean outputs and indices into them."""

    def __init__(
        self, target: Target, clean: Floats | None = None, isolated: Floats | None = None
    ) -> None:
        """Known `clean` outputs spare a pass. Those without edges help to choose partners."""
        assert target.objective is not None
        self.target, self.graph, self.objective = target, target.graph, target.objective
        self.degrees, self.caps = self.graph.degrees, target.limits.caps(self.graph)
        self.pairing = pairing_of(self.graph)
        self.own_ends = self.pairing.own_ends
        self.clean = self.objective.logits(Flips(NO_FLIPS)).numpy() if clean is None else clean
        self.isolated, self.spread = isolated, spread_of(self.clean)
        self._has_chances = bool((self.clean >= 0).all() and np.allclose(self.clean.sum(1), 1))
        self._promises: dict[tuple[int, int], list[tuple[Floats, Indices]]] = {}

    def margins(self, outputs: Floats, label: int) -> Floats:
        """For each class, the logit of `label` less that of the class. Its own margin is ∞."""
        if self._has_chances:
            outputs = np.log(outputs.clip(min=np.finfo(np.float32).tiny))
        margins = outputs[..., [label]] - outputs
        margins[..., label] = np.inf
        return margins

    def promises(self, label: int, runner_up: int) -> list[tuple[Floats, Indices]]:
        """Guesses at the margin that each node would pass to a new neighbour, with their rankings.

        They are a node's own margin, and that margin divided by the root of its degree.
        """
        if (label, runner_up) not in self._promises:
            known = [self.clean] if self.isolated is None else [self.clean, self.isolated]
            own = [self.margins(outputs, label)[:, runner_up] for outputs in known]
            guesses = [*own, own[-1] / np.sqrt(1 + self.degrees)]
            self._promises[label, runner_up] = [(each, self.partners_by(each)) for each in guesses]
        return self._promises[label, runner_up]

    def partners_by(self, guesses: Floats) -> Indices:
        """Rank the nodes that could be partners. The training nodes are of the attacked type."""
        target = self.target
        anyone = target.train if target.node is None else np.arange(self.graph.num_nodes)
        controlled = anyone if target.limits.controlled is None else target.limits.controlled
        return self.graph.partners_among(lowest_first(guesses), np.asarray(controlled))

    def edges_at(self, nodes: Indices) -> Indices:
        """The (edges, 2) edges with an end among these nodes, in the graph's order."""
        return self.graph.edges[distinct(self._incidence[nodes].indices)]

    @cached_property
    def _incidence(self) -> sparse.csr_array:
        ends, count = self.graph.ends_of(self.graph.edges).ravel(), self.graph.num_edges
        marks = np.ones(len(ends), bool), (ends, np.arange(count).repeat(2))
        return sparse.csr_array(marks, shape=(self.graph.num_nodes, count))
