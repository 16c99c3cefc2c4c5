"""Finding the parameters of a model's constructor that take the sizes of the data.

Position alone would not do. In `GCN(nfeat, nhid=64, nclass=7)` the number of classes would become
the hidden width, and that model trains without an error.
"""

import inspect
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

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
_NODES = f"{_COUNT}nodes|node(num|count)"
_OF_SNAPSHOTS = (_NODES,), ("window(size|len|length)?",), ("(is)?directed",), ("inchannels",)
# In the order of a task's `sizes`, and with the number of those that may go by their place.
_SIZES = {"node": ((_FEATURES, _CLASSES), 2), "temporal": (_OF_SNAPSHOTS, 3)}
_SOMETHING_ELSE = re.compile(f".*(hid|layer|dropout).*|{_COUNT}heads?|{_NODES}")


class SizeParameters(NamedTuple):
    """A size that no parameter takes is left out, as for a model with lazy layers."""

    places: dict[str, int]  # in a task's `sizes`, by the parameter's name
    leading: int  # how many of them are given as the first arguments

    def call(self, constructor: Callable[..., Any], sizes: Sequence[int], **settings: Any) -> Any:
        named = {name: sizes[place] for name, place in self.places.items() if place >= self.leading}
        return constructor(*sizes[: self.leading], **named, **settings)


def size_parameters(constructor: Callable[..., object], track: str) -> SizeParameters:
    """A size goes to the parameter that is named for it, and else to the one in its place."""
    (spellings, count), listed = _SIZES[track], inspect.signature(constructor).parameters.values()
    named = [p.name for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    first = [p for p in listed if p.kind < p.KEYWORD_ONLY][:count]
    found = [_surest(patterns, named) for patterns in spellings]
    for place, name in enumerate(each.name for each in first):
        if not (found[place] or name in found or _SOMETHING_ELSE.fullmatch(_plain(name))):
            found[place] = name
    places = {name: place for place, name in enumerate(found) if name}
    is_in_order = found[:count] == [each.name for each in first]
    lacks_names = any(each.name in places and each.name not in named for each in first)
    return SizeParameters(places, count if is_in_order or lacks_names else 0)


def _surest(patterns: tuple[str, ...], names: list[str]) -> str | None:
    fits = (name for pattern in patterns for name in names if re.fullmatch(pattern, _plain(name)))
    return next(fits, None)


def _plain(name: str) -> str:
    return name.lower().replace("_", "")
