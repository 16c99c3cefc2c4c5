"""Time each piece of work beside its peer, record this processor, and write docs/speed.md.

python -m benchmarks.speed [--device cuda] [PART ...]

With parts, such as `median epoch`, or another device, the rows are only printed. DeepRobust stays
on the CPU, so on a card only `median gclstm epoch prbcd` compare like with like.
"""

import argparse
import re
import warnings
from importlib.metadata import version
from pathlib import Path

from benchmarks.speed import epoch, gclstm, median, meta_pgd, metattack, nettack, page, prbcd
from robustbench_gnn.core.seeds import generator_for
from robustbench_gnn.data import load_dataset, stratified_split
from robustbench_gnn.evaluate.node.task import NodeTask
from robustbench_gnn.harness.executor.execute import processor
from robustbench_gnn.records.history.versions import write_record
from robustbench_gnn.report.analysis.comparison import slug
from robustbench_gnn.training.determinism import one_thread


def processor_with_model() -> str:
    """A virtual machine gives the same name to several generations."""
    info = Path("/proc/cpuinfo")
    found = re.search(
        r"family\s*: (\d+)\nmodel\s*: (\d+)", info.read_text() if info.exists() else ""
    )
    return f"{processor()} (family {found[1]}, model {found[2]})" if found else processor()


def main(parts: list[str], device: str) -> None:
    graph = load_dataset("cora").graph
    cora = NodeTask(graph, stratified_split(graph, generator_for(0, "split")), device=device)
    every = {
        "median": median.rows(device),
        "gclstm": gclstm.rows(device),
        "epoch": epoch.rows(cora),
        "prbcd": prbcd.rows(cora),
        "metattack": metattack.rows(cora),
        "meta-pgd": meta_pgd.rows(cora),
        "nettack": nettack.rows(cora),
    }
    rows = []
    for row in (row for part in parts or every for row in every[part]):
        rows.append(row.measured())
        print(page.line(rows[-1:]), row.remark, flush=True)
    if not parts and device == "cpu":
        name, peers = processor_with_model(), ("torch", "torch-geometric", "deeprobust")
        libraries = ", ".join(f"{peer} {version(peer)}" for peer in peers)
        record = {"processor": name, "libraries": libraries, "rows": rows}
        write_record(page.MEASURED / f"{slug(name)}.json", record)
        page.PAGE.write_text(page.page())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--device", default="cpu")
    with one_thread(), warnings.catch_warnings(action="ignore"):
        main(**vars(parser.parse_args()))
