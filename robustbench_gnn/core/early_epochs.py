"""The early epochs of a training: how fast they learn, and whether one of them may be kept."""

from typing import NamedTuple

from robustbench_gnn.core.graph import Graph

FEW_TO_VALIDATE = 50  # On fewer nodes, a barely trained model often has the best score by luck.
EARLIEST = 100  # the epochs that are then passed over, unless that is more than half of all

# Adam's first steps move every weight by the learning rate, and so a hidden unit by that times the
# features' mass. From this mass on, whole layers of ReLUs can die of it.
_HEAVY = 60
_MASS_AN_EPOCH = 10  # of the warm-up, which takes a quarter of all epochs at most


class EarlyEpochs(NamedTuple):
    warm_up: int = 0  # the epochs in which the learning rate rises from 0
    earliest: int = 0  # the first epoch that may be kept


PLAIN_START = EarlyEpochs()


def feature_mass(graph: Graph) -> float:
    """The sum of the sizes of the features' means. It is 18 on Cora and 260 on Amazon Photo."""
    return float(abs(graph.inputs.sum(axis=0)).sum()) / graph.num_nodes


def is_heavy(graph: Graph) -> bool:
    return feature_mass(graph) >= _HEAVY


def warm_up(graph: Graph, epochs: int) -> int:
    return int(min(feature_mass(graph) / _MASS_AN_EPOCH, epochs / 4)) if is_heavy(graph) else 0


def earliest_checkpoint(validation_nodes: int, epochs: int) -> int:
    return min(EARLIEST, (epochs + 1) // 2) if validation_nodes < FEW_TO_VALIDATE else 0
