"""Declaring a setting as a field of a dataclass, and checking its values."""

import copy
import math
from dataclasses import Field, field, fields
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from clonetk.core.errors import UsageError

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def setting(default: Any, help: str, **details: Any) -> Any:
    """Declare a field. `default` may be a function of the settings before it.

    `least`, `above` and `below` bound a number. `shown` (the default in words) and `metavar` are
    for --help. `recorded=False` marks one that changes at most rounding and dropout's draws.
    """
    return field(default=default, metadata={"help": help, **details})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def declared_in(settings_type: type[Any]) -> dict[str, Field[Any]]:
    """The fields of a class of settings, with any types that were written as text evaluated."""
    declared = {one.name: copy.copy(one) for one in fields(settings_type)}
    for name, one in declared.items():
        if isinstance(one.type, str):
            one.type = get_type_hints(settings_type)[name]
    return declared


def value_type(declared: Field[Any]) -> type | None:
    """bool, int, float or str, if a setting's values are all of one of these types, or None."""
    kinds = {declared.type}
    if get_origin(declared.type) is Literal:
        kinds = set(map(type, get_args(declared.type)))
    elif get_origin(declared.type) in (Union, UnionType):
        kinds = set(get_args(declared.type)) - {NoneType}
    return next((kind for kind in (bool, int, float, str) if kinds == {kind}), None)


def parsed(declared: Field[Any], text: str) -> Any:
    """The value of `--set NAME=text`."""
    kind = value_type(declared) or str
    try:
        return _TRUTH[text.strip().lower()] if kind is bool else kind(text)
    except (KeyError, ValueError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number"}[kind]
        cause = f"--set {declared.name} cannot be {text!r}"
        raise UsageError(cause, f"Give {wanted}.") from None


def check_value(declared: Field[Any], value: Any, spelling: str) -> None:
    cause, choices = f"{spelling} cannot be {value}", get_args(declared.type)
    if get_origin(declared.type) is Literal and value not in choices:
        raise UsageError(cause, f"Give {', '.join(map(str, choices))}.")
    bounds = {k: v for k, v in declared.metadata.items() if k in ("least", "above", "below")}
    if isinstance(value, int | float) and not (
        bounds.get("above", -math.inf) < value < bounds.get("below", math.inf)
        and value >= bounds.get("least", -math.inf)
    ):
        wanted = " and ".join(f"{k.replace('least', 'at least')} {v:,}" for k, v in bounds.items())
        raise UsageError(cause, f"Give a number that is {wanted or 'finite'}.")
