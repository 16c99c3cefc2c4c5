"""Measure how much of a graph neural network's accuracy survives attacks on its edges."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from robustbench_gnn.attacking.attack import attack
    from robustbench_gnn.attacking.result import AttackResult
    from robustbench_gnn.auditing.audit import audit
    from robustbench_gnn.auditing.result import Audit
    from robustbench_gnn.checks.contracts import check_attack, check_model
    from robustbench_gnn.core.errors import InputError, ResultWarning
    from robustbench_gnn.core.graph import Flips, Graph, Split
    from robustbench_gnn.core.snapshots import Snapshots
    from robustbench_gnn.hardening.harden import harden
    from robustbench_gnn.hardening.result import Hardening
    from robustbench_gnn.harness.load_model import load_model
    from robustbench_gnn.harness.run import run
    from robustbench_gnn.victims.victim import Victim

__all__ = [
    "AttackResult",
    "Audit",
    "Flips",
    "Graph",
    "Hardening",
    "InputError",
    "ResultWarning",
    "Snapshots",
    "Split",
    "Victim",
    "attack",
    "audit",
    "check_attack",
    "check_model",
    "harden",
    "load_model",
    "run",
]

# Imported on first use, so that `--help` does not wait for torch.
_MODULES = {
    "AttackResult": "attacking.result",
    "Audit": "auditing.result",
    "Flips": "core.graph",
    "Graph": "core.graph",
    "Hardening": "hardening.result",
    "InputError": "core.errors",
    "ResultWarning": "core.errors",
    "Snapshots": "core.snapshots",
    "Split": "core.graph",
    "Victim": "victims.victim",
    "attack": "attacking.attack",
    "audit": "auditing.audit",
    "check_attack": "checks.contracts",
    "check_model": "checks.contracts",
    "harden": "hardening.harden",
    "load_model": "harness.load_model",
    "run": "harness.run",
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("robustbench-gnn")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
