"""The rules and the models that stored records ran with, and that today's code no longer has."""

from typing import NamedTuple


class FormerRule(NamedTuple):
    """What the tables of a stored record must say about an earlier revision of a threat model."""

    release: str  # the last that had it
    budget_of: str  # what a budget was a share of
    note: str


# By the threat model's name and revision.
FORMER_RULES = {
    ("inductive", 1): FormerRule(
        "0.2.0",
        "half the held-out nodes' degree sum",
        "This ran under the inductive rule of 0.2.0, and does not compare with later results. "
        "The validation nodes were in the training graph. A budget for the whole graph was a "
        "share of half the sum of the held-out nodes' degrees, which bought about half as many "
        "flips as that share of the edges that touch them.",
    )
}


class FormerModel(NamedTuple):
    """What the tables of a stored record must say about an earlier revision of a built-in model."""

    release: str  # the last that had it
    difference: str


# By the model's name, in the order of its revisions. A change of what a model computes, of a
# default or of its search space adds one.
FORMER_MODELS = {
    "rung": [FormerModel("0.2.0", "had a gamma of 36 by default, and searched it from 1 to 64")],
    "strg": [FormerModel("0.2.0", "also trained on guesses for the validation nodes")],
}


# These had no warm-up, and kept the best epoch however early, even if few nodes validated.
RELEASES_WITH_PLAIN_STARTS = "0.1.0", "0.2.0"


def model_revision(name: str) -> int:
    """Which revision of that model today's code has. The first is 1."""
    return 1 + len(FORMER_MODELS.get(name, []))


def way_back(release: str) -> str:
    """The way out for one who asks for something that only an earlier release can run."""
    return f"To run those rules again, install robustbench-gnn {release} in a separate environment."
