"""What a model, an attack or a dataset says about itself, for the readers of a report."""

import re
import textwrap
from dataclasses import dataclass, field
from typing import Literal, Self, get_args

from robustbench_gnn.core.errors import InputError, unknown

Role = Literal["", "random", "cheap"]

_KEY = re.compile(r"@\w+\s*\{\s*([\w:./+-]+)\s*,")
_LOOK = re.compile(r"#[0-9A-Fa-f]{6} [osDd^v<>PXph*]?")
_DECLARED = {
    "citation": str,
    "paper_url": str,
    "description": str,
    "look": tuple,
    "role": str,
    "copied_by_surrogate": bool,
    "traces_attention": bool,
}


@dataclass(frozen=True)
class About:
    """A class declares these as attributes, and a run records them. None changes a score."""

    citation: str = ""  # one or more BibTeX entries
    paper_url: str = ""  # where the leaderboard links to
    description: str = ""  # what a reader cannot tell from the name and the citation
    look: tuple[str, str] | None = None  # a model's colour and marker in the figures
    role: Role = ""  # of an attack that is a yardstick for the others
    copied_by_surrogate: bool = True  # False if poisoning attacks leave this defence out
    traces_attention: bool = False  # whether its `trace` shows the neighbours that each node heeds
    module: str = ""  # that defines a built-in model. It is found, and not declared.
    # Of the things inside it, by their key: "base", "adversarial" or "surrogate".
    parts: dict[str, "About"] = field(default_factory=dict)

    @classmethod
    def of(cls, thing: object) -> Self:
        """Read a class, or an object's class. A subclass is another method: it inherits nothing."""
        own = vars(thing if isinstance(thing, type) else type(thing))
        found = {key: own[key] for key, kind in _DECLARED.items() if isinstance(own.get(key), kind)}
        citation, look, role = found.get("citation"), found.get("look"), found.get("role", "")
        if citation and not papers_in(citation):
            raise InputError('its citation must be BibTeX, such as "@article{key, title = {...}}".')
        if (url := found.get("paper_url")) and not is_web_address(url):
            raise InputError(f'its paper_url is "{url}", but it should start with https://.')
        if look is not None and not _LOOK.fullmatch(" ".join(map(str, look))):
            raise InputError(f'its look is {look!r}, but it should be like ("#0072B2", "o").')
        if role not in get_args(Role):
            raise InputError(unknown("role", role, filter(None, get_args(Role))))
        return cls(**found)

    @property
    def is_random(self) -> bool:
        """Whether this attack is the noise that others under the same limits have to beat."""
        return self.role == "random"

    def is_cheap(self, is_adaptive: bool) -> bool:
        """Whether a sound gradient attack should beat this one."""
        return not is_adaptive or self.role == "cheap"

    @property
    def papers(self) -> dict[str, str]:
        """The BibTeX entries by their keys, with those of its parts."""
        inner = {key: entry for part in self.parts.values() for key, entry in part.papers.items()}
        return inner | papers_in(self.citation)


def is_web_address(text: str) -> bool:
    return bool(re.fullmatch(r"https?://[^\s<>]+", text))


def papers_in(bibtex: str) -> dict[str, str]:
    """Split BibTeX into its entries, by their keys. A field that was wrapped gets one line."""
    entries = (textwrap.dedent(each).strip() for each in re.split(r"(?m)^(?=[ \t]*@)", bibtex))
    return {
        start[1]: re.sub(r"\n {8,}", " ", entry) + "\n"
        for entry in entries
        if (start := _KEY.match(entry))
    }
