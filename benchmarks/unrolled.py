"""What `unrolled` leaves of two plug-ins on Cora, beside meta-pgd: the table of docs/strength.md.

python -m benchmarks.unrolled [CASE:SPLITS ...]      as in gatv2:3 gated:2

Each part is stored in results/unrolled and is not run again, so empty that after a change.
"""

import json
import sys
import time
from itertools import product
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from robustbench_gnn.cache.keys import content_key
from robustbench_gnn.config.datasets import dataset_entry
from robustbench_gnn.config.entries.attack import attack_entry
from robustbench_gnn.config.entries.model import ModelEntry, model_entry
from robustbench_gnn.core.graph import Flips
from robustbench_gnn.evaluate.driver import Driver, fit_victim
from robustbench_gnn.evaluate.task import Task
from robustbench_gnn.harness.jobs.tuning import tune
from robustbench_gnn.models import GCNLayer
from robustbench_gnn.training.determinism import one_thread
from robustbench_gnn.training.model_spec import Checkpoint

FOLDER = Path("results/unrolled")
RATE, TRIALS, SEEDS, PATIENCE = 0.1, 4, 3, 30


class Gated(nn.Module):
    """A GCN that weighs each edge by a learnt gate on how alike its ends look."""

    search_space: ClassVar = {"hidden": [16, 32], "dropout": [0.2, 0.5, 0.8]}
    sparse_features = True

    def __init__(
        self, in_channels: int, out_channels: int, hidden: int = 16, dropout: float = 0.5
    ) -> None:
        super().__init__()
        self.first, self.second = GCNLayer(in_channels, hidden), GCNLayer(hidden, out_channels)
        self.dropout, self.gate = nn.Dropout(dropout), nn.Parameter(torch.tensor([4.0, -1.0]))

    def forward(self, x: Tensor, edge_index: Tensor, edge_weight: Tensor | None = None) -> Tensor:
        alone = nn.functional.normalize(self.first(x, edge_index[:, :0]))
        source, target = (alone.index_select(0, ends) for ends in edge_index)
        gates = torch.sigmoid(self.gate[0] * (source * target).sum(1) + self.gate[1])
        weight = gates if edge_weight is None else gates * edge_weight
        hidden = self.dropout(self.first(x, edge_index, weight).relu())
        return self.second(hidden, edge_index, weight)


class GATv2(nn.Module):
    """Two of PyG's layers, which take no edge weights."""

    search_space: ClassVar = {"heads": [2, 4], "dropout": [0.2, 0.5, 0.6]}

    def __init__(
        self, in_channels: int, out_channels: int, heads: int = 2, dropout: float = 0.5
    ) -> None:
        from torch_geometric.nn import GATv2Conv

        super().__init__()
        self.first = GATv2Conv(in_channels, 8, heads, dropout=dropout)
        self.second = GATv2Conv(8 * heads, out_channels, dropout=dropout)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(self.dropout(nn.functional.elu(self.first(x, edge_index))), edge_index)


CASES = {"gatv2": GATv2, "gated": Gated}


def defended(task: Task, split: int, model: ModelEntry, flips: Flips) -> float:
    """The test accuracy in percent, after the defender has tuned on the poisoned graph."""
    study = tune(task, model.spec, model.search_space, flips, TRIALS, split)
    spec = model.spec.updated(study["settings"])
    trained = (fit_victim(task, split, spec, seed, flips) for seed in range(SEEDS))
    return 100 * float(np.mean([task.score(*each, flips)["accuracy"] for each in trained]))


def flips_of(driver: Driver, model: ModelEntry) -> tuple[Flips, float]:
    """With the CPU seconds that they took. Models share those of one version of meta-pgd."""
    aim = model.name if driver.traits.adaptive else ""
    path = FOLDER / f"{content_key(driver.split, aim, vars(driver.attack))}.npz"
    if not path.exists():
        start = time.process_time()
        flips = driver.curve([RATE], Checkpoint(model.spec, {}))[RATE]
        np.savez(path, **vars(flips), seconds=time.process_time() - start)
    with np.load(path) as stored:
        return Flips(stored["pairs"]), float(stored["seconds"])


def measured(case: str, split: int, attack: str) -> dict[str, Any]:
    """The accuracy under the attack's worst version, and the CPU seconds of all its versions."""
    model = model_entry({"name": CASES[case], "patience": PATIENCE}, case)
    task = dataset_entry("cora", Path(), case).task(split)
    drivers = attack_entry(attack, case).drivers(task, split, model.design(is_tuned=True))
    found, seconds = zip(*(flips_of(each, model) for each in drivers), strict=True)
    versions = [defended(task, split, model, flips) for flips in found]
    row = {"case": case, "split": split, "attack": attack, "versions": versions}
    return row | {"accuracy": min(versions), "seconds": sum(seconds)}


def table() -> pd.DataFrame:
    """The means over the splits that have both attacks, and the split least kind to `unrolled`."""
    rows = pd.DataFrame([json.loads(path.read_text()) for path in FOLDER.glob("*.json")])
    wide = rows.pivot_table(["accuracy", "seconds"], ["case", "split"], "attack").dropna()
    differences = (wide["accuracy", "unrolled"] - wide["accuracy", "meta-pgd"]).groupby("case")
    means = wide.groupby("case").mean().set_axis([", ".join(each) for each in wide], axis=1)
    return means.assign(splits=differences.size(), worst=differences.max())


if __name__ == "__main__":
    FOLDER.mkdir(parents=True, exist_ok=True)
    for case, _, splits in (each.partition(":") for each in sys.argv[1:] or CASES):
        for split, attack in product(range(int(splits or 5)), ("unrolled", "meta-pgd")):
            if not (path := FOLDER / f"{case}-{split}-{attack}.json").exists():
                with one_thread():
                    path.write_text(json.dumps(measured(case, split, attack)))
                print(path.read_text(), flush=True)
    print(table().to_markdown(floatfmt=".1f"))
