"""The CPU time of a verdict: `auto` under all three threats, for one model on one split.

python -m benchmarks.verdict [--models NAME ...] [--datasets NAME ...] [--threats NAME ...]

Each verdict is an ordinary run in a process of its own, on one thread. The rules are those of the
standard protocol, unless flags cut them down. Metattack's flips are the stored ones, where the
dataset has any. The ratios are of the model's own jobs and the transferred attacks. The whole run
also has its checks, the floor and the report, which would flatter a slow model.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import robustbench_gnn
from benchmarks.measuring import in_own_process
from robustbench_gnn.records.run.files import read_records

HERE = Path(__file__).parent
THREATS = {
    "poisoning": {"name": "auto", "threat": "poisoning"},
    "inductive": {"name": "auto", "threat": "inductive"},
    "targeted": {"name": "auto", "threat": "inductive", "scope": "targeted"},
}
STOCK = {"pyg-gcn": "StockGCN", "pyg-sage": "StockSage", "pyg-gat": "StockGAT"}
STOCK |= {"pyg-appnp": "StockAPPNP"}
# The most that a verdict should take, as a multiple of that on `gcn` and Cora.
GOALS = {("pyg-gcn", "cora"): 3, ("svd", "cora"): 6, ("soft-median-gdc", "cora"): 6}
GOALS |= {("gcn", "pubmed"): 12}


class Verdict(NamedTuple):
    whole_run: float  # seconds
    work: dict[tuple[str, str], float]  # the seconds by threat and attack
    scores: dict[tuple[str, str], list[float]]  # the accuracy at each budget, from 0


def config_of(model: str, dataset: str, options: argparse.Namespace) -> dict[str, Any]:
    source = f"{HERE / 'stock_pyg.py'}:{STOCK[model]}" if model in STOCK else model
    config = {
        "datasets": [dataset],
        "models": [{"name": source, "label": "model", "patience": 30}],
        "attacks": [THREATS[threat] for threat in options.threats],
        "splits": 1,
        "seeds": 1,
        "tuning": {"trials": options.trials},
    }
    if "poisoning" in options.threats:
        config["flips"] = HERE.parent / "attacks"
    if options.threats != ["targeted"]:
        config["budgets"] = options.budgets
    if "targeted" in options.threats:
        config["targeted"] = {"count": options.targets, "flips": 3}
    return config


def verdict(config: dict[str, Any]) -> Verdict:
    with TemporaryDirectory() as out:
        start = time.process_time()
        robustbench_gnn.run(config, out, progress=False)
        seconds = time.process_time() - start
        rows, manifest = read_records(Path(out))
    work: dict[tuple[str, str], float] = defaultdict(float)
    for each in (each for each in manifest.times if each.model in ("model", "")):
        threat = "targeted" if each.scope == "targeted" else each.threat
        work[threat or "all", each.attack or each.work] += sum(each.seconds)
    rows = rows.query("metric == 'accuracy' and model == 'model'").sort_values("budget")
    rows["threat"] = rows["threat"].where(rows["track"] != "targeted", "targeted")
    scores = {key: list(group["value"]) for key, group in rows.groupby(["threat", "attack"])}
    return Verdict(seconds, dict(work), scores)


def show(found: Verdict) -> None:
    print("| Threat | Work | Seconds | Accuracy at each budget, from 0 |\n|---|---|---:|---|")
    for threat, work in sorted(found.work.keys() | found.scores.keys()):
        members = (seconds for (each, _), seconds in found.work.items() if each == threat)
        seconds = sum(members) if work == "auto" else found.work.get((threat, work), 0)
        scores = " / ".join(f"{100 * score:.1f}" for score in found.scores.get((threat, work), []))
        print(f"| {threat} | {work} | {seconds:.1f} | {scores} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["gcn", "pyg-gcn", "svd", "soft-median-gdc"])
    parser.add_argument("--datasets", nargs="+", default=["cora"])
    parser.add_argument("--threats", nargs="+", default=list(THREATS), choices=THREATS)
    parser.add_argument("--budgets", nargs="+", type=float, default=[0.05, 0.10, 0.15])
    parser.add_argument("--trials", type=int, default=4, help="of tuning, on each graph")
    parser.add_argument("--targets", type=int, default=50)
    options = parser.parse_args()
    # Time spent on compiling kernels would count to the first verdict, and flatter every ratio.
    in_own_process(verdict, config_of(options.models[0], options.datasets[0], options))
    totals = {}
    for dataset in options.datasets:
        for model in options.models:
            _, peak, found = in_own_process(verdict, config_of(model, dataset, options))
            print(
                f"\n{model} on {dataset}: a run of {found.whole_run:.0f} s, {peak / 1e9:.2f} GB\n"
            )
            show(found)
            totals[model, dataset] = sum(found.work.values()), peak
    first, _ = next(iter(totals.values()))
    print("\n| Model | Dataset | Seconds | Times the first | Goal | Peak memory |")
    print("|---|---|---:|---:|---:|---:|")
    for (model, dataset), (seconds, peak) in totals.items():
        cells = f"{seconds:.0f} | {seconds / first:.1f} | {GOALS.get((model, dataset), '')}"
        print(f"| `{model}` | `{dataset}` | {cells} | {peak / 1e9:.2f} GB |")


if __name__ == "__main__":
    main()
