"""Finding the parameters of a node classifier's constructor that take the two sizes of the data.

Position alone would not do. In `GCN(nfeat, nhid=64, nclass=7)` the number of classes would become
the hidden width, and that model trains without an error.
"""

import inspect
import re
from collections.abc import Callable

# Each is matched against a whole name, in lower case and without underscores. The surest is first.
_COUNT, _WIDTH = "(n|nb|num|number(of)?)?", "(channels?|dims?|size|feats?|features?)"
_FEATURES = (
    "inchannels",
    f"{_COUNT}(in|input)s?{_WIDTH}?|(d|dim)in",
    f"{_COUNT}(node)?(feats?|features?)(dim|size)?",
)
_CLASSES = (
    "outchannels",
    f"{_COUNT}(class|classes)(num|count)?|(n|num)(cls|labels?)",
    f"{_COUNT}(out|output)s?{_WIDTH}?|(d|dim)out",
)
_NEITHER = re.compile(f".*(hid|layer|head|dropout).*|{_COUNT}nodes")


def size_parameters(constructor: Callable[..., object]) -> dict[str, int] | None:
    """The parameters that take a size, with 0 for the features and 1 for the classes.

    None means that the sizes are simply the first two arguments. A size that no parameter takes is
    left out, as for a model with lazy layers.
    """
    listed = list(inspect.signature(constructor).parameters.values())
    named = [p.name for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    leading = [p.name for p in listed[:2] if p.kind == p.POSITIONAL_OR_KEYWORD]
    found = [_surest(patterns, named) for patterns in (_FEATURES, _CLASSES)]
    if None in found and any(p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL) for p in listed[:2]):
        return None
    for place, name in enumerate(leading):
        if found[place] is None and name not in found and not _NEITHER.fullmatch(_plain(name)):
            found[place] = name
    if found == leading:
        return None
    return {name: size for size, name in enumerate(found) if name}


def _surest(patterns: tuple[str, ...], names: list[str]) -> str | None:
    fits = (name for pattern in patterns for name in names if re.fullmatch(pattern, _plain(name)))
    return next(fits, None)


def _plain(name: str) -> str:
    return name.lower().replace("_", "")
