"""Saying when the search on one node cannot try every direct flip."""

from collections.abc import Callable, Iterator

from robustbench_gnn.attacks import Annealing
from robustbench_gnn.attacks.one_node.annealing import effort_to_try_every_flip
from robustbench_gnn.core.graph import Graph
from robustbench_gnn.core.notes import Note
from robustbench_gnn.traits import Method
from robustbench_gnn.victims.victim import Victim


def shortlist_caveats(attack: Method, graph: Graph, victim: Callable[[], Victim]) -> Iterator[Note]:
    """Yield a clause about the model. The victim is asked for only if the answer depends on it."""
    needed = effort_to_try_every_flip(graph.num_nodes)
    if isinstance(attack, Annealing) and attack.effort < needed and not victim().local_queries:
        yield Note(
            "shortlist",
            "cannot be judged on a target's neighbourhood, so the targeted annealing tries a "
            "shortlist of flips, and the figure for one flip is not exact. "
            f"With effort = {needed} it tries all",
        )
