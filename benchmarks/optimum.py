"""How far each evasion attack is from the optimum of `bounded-vote`: Cora, inductive.

python -m benchmarks.optimum [--splits N]
"""

import argparse
from functools import cache

import numpy as np
import pandas as pd

from robustbench_gnn.attacks import ATTACKS, Limits
from robustbench_gnn.attacks.exact.attack import solve
from robustbench_gnn.attacks.exact.problem import Problem
from robustbench_gnn.core.graph import Flips
from robustbench_gnn.core.seeds import generator_for
from robustbench_gnn.data import load_dataset
from robustbench_gnn.evaluate.driver import Driver, fit_victim
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.models import GCN, BoundedVote
from robustbench_gnn.threats.inductive import Inductive
from robustbench_gnn.training.determinism import one_thread
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec

SETTINGS = {"15%": (0.15, Limits()), "10%, limited": (0.1, Limits(max_degree_share=0.5))}
CASES = ("15%", False), ("15%", True), ("10%, limited", False)  # and whether new nodes vote
BLIND = "random", "dice"
ADAPTIVE = "prbcd", "gradient-free", "annealing"


@cache
def task_of(split: int, setting: str) -> NodeTask:
    threat = Inductive(limits=SETTINGS[setting][1])
    return NodeTask.of(load_dataset("cora"), split, "cora").under(threat)


def accuracy(task: NodeTask, victim: Checkpoint, flips: Flips) -> float:
    return 100 * task.score(*victim, flips)["accuracy"]


@cache
def transferred(split: int, setting: str) -> dict[str, Flips]:
    """Return the flips of the attacks that never see the victim."""
    task, rate = task_of(split, setting), SETTINGS[setting][0]
    drivers = {name: Driver(task, split, ATTACKS[name]()) for name in BLIND}
    drivers["prbcd-transfer"] = Driver(task, split, ATTACKS["prbcd"](), ModelSpec(GCN, {}))
    return {name: driver.curve([rate], None)[rate] for name, driver in drivers.items()}


def against_the_optimum(split: int, setting: str, new_nodes_vote: bool) -> dict[str, float]:
    """Return the accuracies. The optimum lies between `certified` and `exact`."""
    task, (rate, limits) = task_of(split, setting), SETTINGS[setting]
    victim = fit_victim(task, split, ModelSpec(BoundedVote, {"new_nodes_vote": new_nodes_vote}), 0)
    objective = task.objective(victim)
    problem = Problem(
        objective.voting_form(), task.graph, objective.nodes, objective.labels, limits
    )
    best = solve(problem, task.budget(rate), generator_for(split, "attack"))

    found = {"clean": task.flips(), **transferred(split, setting)}
    found |= {name: Driver(task, split, ATTACKS[name]()).run(rate, victim) for name in ADAPTIVE}
    found["exact"] = best.flips
    accuracies = {name: accuracy(task, victim, flips) for name, flips in found.items()}
    return accuracies | {"certified": 100 * best.certified / len(objective.nodes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--splits", type=int, default=2)
    options = parser.parse_args()
    for case in CASES:
        table = pd.DataFrame([against_the_optimum(split, *case) for split in range(options.splits)])
        table.loc["mean"] = np.mean(table, axis=0)
        print(case, table.round(1).to_string(), sep="\n", flush=True)


if __name__ == "__main__":
    with one_thread():
        main()
