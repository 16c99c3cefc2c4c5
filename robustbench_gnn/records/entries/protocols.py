"""The protocols that have a name.

A fingerprint hashes the data, the splits, the threat, the attacks with all their settings, the
budgets, the seeds and the tuning. When a change to the preset, or to an attack, changes results,
the protocol is superseded and loses its preset. Its fingerprints stay, so that stored entries keep
its name.
The latest protocol comes first, and the leaderboard shows its rankings in the order of this table.
"""

from typing import NamedTuple

PROTOCOLS: dict[str, tuple[str, ...]] = {
    "standard-3": (
        "57bd691d438249d6",  # cora, poisoning
        "a06bb1f928a0bd2b",  # cora, inductive
        "e879c8d9a2af7798",  # cora, targeted inductive
        "a77d238309e1a43d",  # citeseer, poisoning
        "56e04e37c6f0e91d",  # citeseer, inductive
        "0332f23f6bab27ae",  # citeseer, targeted inductive
        "adf9ae99d5f34279",  # radoslaw, evasion
        "09040dbdcb9699c5",  # enron, evasion
    ),
    "standard-3-large": (
        "608aa7a26cf4a8d2",  # pubmed, poisoning
        "ce63a50a3c75750b",  # pubmed, inductive
        "905fa436f6aad4d1",  # pubmed, targeted inductive
        "eeb20580df717a24",  # amazon-photo, poisoning
        "b79aac03f852129f",  # amazon-photo, inductive
        "afc6cd5d166197b0",  # amazon-photo, targeted inductive
        "d3f11373a7791d33",  # chameleon, poisoning
        "e8b1b6cbae2ff959",  # chameleon, inductive
        "b4a23f506b8af806",  # chameleon, targeted inductive
        "309672caf95d545f",  # collegemsg-whole, evasion
    ),
    "standard-2": (
        "508c49b4801ef668",  # cora, poisoning
        "2f7ae88dc48b86bf",  # cora, inductive
        "3d1f045b333a374a",  # cora, targeted inductive
        "95a956f98f7c43b3",  # citeseer, poisoning
        "5fcdc882df3497e3",  # citeseer, inductive
        "f847f580066ad50f",  # citeseer, targeted inductive
        "dcc92434aca63f82",  # polblogs, poisoning
        "7fe46079c7cafcdc",  # polblogs, inductive
        "51d3aa161a5b0648",  # polblogs, targeted inductive
        "c1e26bf0e023edee",  # radoslaw, evasion
        "5adc3f1e31b3398e",  # enron, evasion
    ),
    "standard-2-large": (
        "120b35be8d0f0535",  # actor, poisoning
        "505f3bfc0b4e6121",  # actor, inductive
        "c5def11f4db9ab8a",  # actor, targeted inductive
        "1cf332a6c8ab2a72",  # facebook, poisoning
        "b46435d296d2ba06",  # facebook, inductive
        "aa2247ae94562553",  # facebook, targeted inductive
    ),
    "standard-1": (
        "a21f9ab000880412",  # cora, poisoning
        "35ac5738ad4c64b4",  # cora, evasion
        "3baab72c2162fccf",  # radoslaw, evasion
        "ef708f02fc487ae7",  # citeseer, poisoning
        "eed7b8aa621ba60e",  # citeseer, evasion
        "56779b41d7220812",  # polblogs, poisoning
        "83ccec9a4a90277b",  # polblogs, evasion
        "7802d89142868054",  # enron, evasion
    ),
}


class Superseded(NamedTuple):
    release: str  # that made the protocol, and has its preset
    notice: str  # what a reader must know before its tables


_STANDARD_2 = Superseded(
    "0.2.0",
    "standard-2 and standard-2-large are superseded, because their inductive attacks got about "
    "half the flips that a budget stands for now: on Cora, 15% bought 77 flips where 969 edges "
    "touch the scored nodes. So their inductive scores are too high for their budgets. Their "
    "inductive and targeted models were also trained with the validation nodes in the graph. "
    "Their floor on graphs, an MLP, is too low: on Cora it has 63.1% under poisoning, where "
    "features-only has 74.6%, which is above every model there.",
)
SUPERSEDED = {
    "standard-2": _STANDARD_2,
    "standard-2-large": _STANDARD_2,
    "standard-1": Superseded(
        "0.1.0",
        "standard-1 is superseded, because its attacks are too weak. Its poisoning "
        "attacks do not know the defence. Its poisoning scores on Cora "
        "are 15 to 25 points too high, measured against an attack that does. Read every poisoning "
        "score as an upper bound. Its temporal-pgd depends on the scale of a model's scores, which "
        "accounts for most of gclstm-skip's lead over decay. Its evasion lacks annealing, which "
        "takes most of the median's lead over the GCN, and plain evasion can be gamed.",
    ),
}


def protocol_named(fingerprint: str) -> str:
    names = (name for name, known in PROTOCOLS.items() if fingerprint in known)
    return next(names, f"custom-{fingerprint[:8]}")
