"""Checking a table that a user wrote, against a pydantic model or the signature of a class."""

import inspect
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from robustbench_gnn.core.errors import InputError, spelled_as, unknown, words_of
from robustbench_gnn.traits import Method, Settings

Parameters = dict[str, inspect.Parameter]

_STRICTNESS = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True)
_MOST_WHOLE = 2**64  # No array, count or seed holds a larger whole number.


class Keys(BaseModel):
    """The keys of one kind of table. They and their words may be written in any letter case.

    A validator finds the table's place in `info.context`, and starts its `InputError` with that.
    """

    model_config = ConfigDict(frozen=True, defer_build=True, **_STRICTNESS)

    @field_validator("*", mode="wrap")
    @classmethod
    def _convert(cls, value: object, validate: Callable[[Any], Any], info: ValidationInfo) -> Any:
        key = str(info.field_name)
        return _converted(key, cls.model_fields[key].annotation, value, validate, str(info.context))

    @classmethod
    def read(cls, table: object, where: str) -> Self:
        """Check a table that has only these keys."""
        return cls.read_with({}, table, where)[0]

    @classmethod
    def read_with(cls, accepted: Parameters, table: object, where: str) -> tuple[Self, Settings]:
        """Check a table that may also set the `accepted` parameters of a class.

        Beside the keys, return all that the table holds, converted and in the user's order.
        """
        given = spelled_keys(table, dict.fromkeys([*accepted, *cls.model_fields]), where)
        own, others = cls.partition(given)
        for key, field in cls.model_fields.items():
            if field.is_required() and key not in own:
                raise InputError(f'{where}: "{key}" is missing.')
        try:
            keys = cls.model_validate(own, context=where)
        except ValidationError as error:  # Every validator raises an InputError.
            raise error.errors()[0]["ctx"]["error"] from None
        settings = checked(others, cls.partition(accepted)[1], where)
        return keys, given | settings | {key: getattr(keys, key) for key in own}

    @classmethod
    def partition(cls, table: Mapping[str, Any]) -> tuple[Settings, Settings]:
        """The part of `table` that has these keys, and the rest."""
        own = {key: table[key] for key in table if spelled_as(str(key), cls.model_fields)}
        return own, {key: table[key] for key in table if key not in own}


def parameters(target: Method, skip: int = 0) -> Parameters:
    """The named parameters of a class or function, less the first `skip`."""
    try:
        signature = inspect.signature(target, eval_str=True)
    except NameError:  # A plug-in's annotations may name what only a type checker imports.
        signature = inspect.signature(target)
    listed = list(signature.parameters.values())[skip:]
    return {p.name: p for p in listed if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def with_extras(accepted: Parameters, target: Method, keys: Iterable[object]) -> Parameters:
    """If `target` takes any keyword, accept those of `keys` that are not yet known."""
    if all(p.kind != p.VAR_KEYWORD for p in inspect.signature(target).parameters.values()):
        return accepted
    extra = [key for key in map(str, keys) if key.isidentifier() and not spelled_as(key, accepted)]
    return accepted | {key: inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY) for key in extra}


def defaults(accepted: Parameters) -> Settings:
    return {name: p.default for name, p in accepted.items() if p.default is not p.empty}


def spelled_keys(table: object, known: Collection[str], where: str) -> Settings:
    """The table with its keys spelled as in `known`. Any other key is an error."""
    if not isinstance(table, Mapping):
        raise InputError(f"{where}: expected a table of settings, not {table!r}.")
    spelled: Settings = {}
    for given, value in table.items():
        key = given if given in known else spelled_as(str(given), known)
        if key is None:
            raise InputError(f"{where}: {unknown('key', str(given), known)}")
        if key in spelled:
            raise InputError(f'{where}: "{key}" is given twice.')
        spelled[key] = value
    return spelled


def checked(table: object, accepted: Parameters, where: str) -> Settings:
    """The settings in `table`, each converted to its parameter's type and within its limits."""
    given = spelled_keys(table, accepted, where)
    if missing := [key for key in accepted if key not in given | defaults(accepted)]:
        example = ", ".join(f"{key} = ..." for key in missing)
        raise InputError(
            f'{where}: "{missing[0]}" is missing, and has no default. Give it beside the name in '
            f"a table of the config, as in {{ name = ..., {example} }}."
        )
    for key, value in given.items():
        kind = accepted[key].annotation
        if kind is not inspect.Parameter.empty and not isinstance(kind, str):
            given[key] = _converted(key, kind, value, partial(_validate_as, kind), where)
    return given


def _validate_as(kind: Any, value: object) -> object:
    # Wrapped in a tuple, because a dataclass on its own would refuse the config.
    return TypeAdapter(tuple[kind], config=_STRICTNESS).validate_python([value])[0]


def _converted(
    key: str, kind: object, value: object, validate: Callable[[Any], Any], where: str
) -> object:
    """Validate one value, and put pydantic's refusal into our own words."""
    words = words_of(kind)
    if isinstance(value, str):
        value = spelled_as(value, words) or value
    try:
        converted = validate(value)
    except ValidationError as error:
        if words and isinstance(value, str):
            raise InputError(f"{where}: {unknown(key, value, words)}") from error
        cause = error.errors()[0]["msg"].replace("Input", "it", 1)
        raise InputError(f"{where}: {key} is {value!r}, but {cause}.") from error
    if isinstance(value, bool) and type(converted) in (int, float):
        raise InputError(f"{where}: {key} is {value}, but it should be a number.")
    if type(converted) is int and abs(converted) > _MOST_WHOLE:
        raise InputError(f"{where}: {key} is too large. It should be below 2^64.")
    return converted
