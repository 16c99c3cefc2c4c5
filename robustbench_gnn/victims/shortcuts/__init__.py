"""Quicker passes through any model for searches, and through a user's for its training too.

They give what the plain call gives, up to rounding. No score takes them.
"""

from robustbench_gnn.victims.shortcuts.passes import Shortcuts, taking_shortcuts

__all__ = ["Shortcuts", "taking_shortcuts"]
