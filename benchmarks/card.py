"""The same work on one CPU core and on a GPU, to show from which size a card pays.

python -m benchmarks.card [--device cuda] [--graphs cora large]

`large` has the sizes of ogbn-arxiv. Times are by the clock, after a warm-up on a toy graph. The
models have no dropout, whose masks differ between devices, so both sides compute the same.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks.scale import LARGE, task_on
from benchmarks.stock_pyg import StockGCN
from robustbench_gnn.attacks import PRBCD, Annealing, Metattack, Unrolled
from robustbench_gnn.evaluate.driver import Driver, fit_victim
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.models import GCN, MODELS
from robustbench_gnn.threats.evasion import Evasion
from robustbench_gnn.threats.poisoning import Poisoning
from robustbench_gnn.training.determinism import one_thread
from robustbench_gnn.training.model_spec import Checkpoint, ModelSpec

Work = Callable[[NodeTask], tuple[float, float]]  # It gives the seconds and the test accuracy.
SETTINGS, RATE = {"epochs": 50, "hidden": 16, "dropout": 0}, 0.02


def training(model: Any, task: NodeTask) -> tuple[float, float]:
    start = time.perf_counter()
    victim = fit_victim(task, 0, ModelSpec(model, SETTINGS), 0)
    return time.perf_counter() - start, task.score(*victim, task.flips())["accuracy"]


def attacking(attack: Any, model: Any, poisons: bool, task: NodeTask) -> tuple[float, float]:
    task, spec = task.under(Poisoning() if poisons else Evasion()), ModelSpec(model, SETTINGS)
    victim = Checkpoint(spec, {}) if poisons else fit_victim(task, 0, spec, 0)
    start = time.perf_counter()
    flips = Driver(task, 0, attack).curve([RATE], victim)[RATE]
    seconds = time.perf_counter() - start
    victim = fit_victim(task, 0, spec, 0, flips) if poisons else victim
    return seconds, task.score(*victim, flips)["accuracy"]


ON_ANY_GRAPH: dict[str, Work] = {
    "50 epochs of `gcn`": partial(training, GCN),
    "50 epochs of `median`": partial(training, MODELS["median"]),
    "50 epochs of a PyG GCN": partial(training, StockGCN),
    "`prbcd`, 25 steps": partial(attacking, PRBCD(steps=25), GCN, False),
    "`unrolled`, 3 steps": partial(attacking, Unrolled(steps=3, meta_pgd=False), GCN, True),
}
ON_CORA: dict[str, Work] = {
    "`metattack`": partial(attacking, Metattack(), GCN, True),
    "`annealing` on a PyG GCN": partial(attacking, Annealing(), StockGCN, False),
}
GRAPHS = {"cora": ("cora", ON_ANY_GRAPH | ON_CORA), "large": (LARGE, ON_ANY_GRAPH)}


def main(device: str, graphs: list[str]) -> None:
    print("| Graph | Work | A core | The card | Speed-up | Accuracy left on each (%) |")
    print("|---|---|---:|---:|---:|---:|")
    for graph in graphs:
        source, works = GRAPHS[graph]
        task = task_on(source)
        for each in "cpu", device:  # Its features need other kernels than the toy's.
            training(GCN, replace(task, device=each))
        for name, work in works.items():
            found = []
            for each in "cpu", device:
                work(replace(NodeTask.toy()[0], device=each))
                found.append(work(replace(task, device=each)))
            (core, on_core), (card, on_card) = found
            times = f"{core:.2f} s | {card:.2f} s | {core / card:.2g}x"
            scores = f"{100 * on_core:.1f} and {100 * on_card:.1f}"
            print(f"| {graph} | {name} | {times} | {scores} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--graphs", nargs="+", default=list(GRAPHS), choices=GRAPHS)
    with one_thread():
        main(**vars(parser.parse_args()))
