"""Settings, each declared once as a field of a dataclass.

From the field follow its check, its Python keyword (`called_with`), its place in a signature
(`recorded_in`), and its flag and help (`cli/flags.py`).
"""

import copy
import inspect
import math
import operator
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from functools import wraps
from numbers import Real
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

from clonetk.core.errors import UsageError
from clonetk.core.files import PathLike

P = ParamSpec("P")
S = TypeVar("S")
R = TypeVar("R")

_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_BOUNDS = {
    "least": ("at least", operator.ge),
    "most": ("at most", operator.le),
    "above": ("above", operator.gt),
    "below": ("below", operator.lt),
}


def setting(default: Any, help: str, **details: Any) -> Any:
    """Declare a field. For `train`, `default` may be a function of the settings before it.

    `least`, `most`, `above` and `below` bound a number. `shown` (the default in words) and
    `metavar` are for --help. `flag` spells a flag that is not the field's name, and a `repeatable`
    one gives a list. `recorded=False` keeps a setting out of signatures: for `train`, one that
    changes at most rounding and dropout's draws.
    """
    return field(default=default, metadata={"help": help, **details})


def seed_setting() -> Any:
    return setting(0, "Seed of every random choice.", least=0, below=2**32)


def device_setting() -> Any:
    return setting("auto", "auto (a GPU if there is one), cpu, cuda:N or mps.", metavar="NAME")


@dataclass(frozen=True)
class CheckedSettings:
    """Refuses a value that is out of its field's bounds, or is not among its choices."""

    def __post_init__(self) -> None:
        for declared in fields(self):
            check_value(declared, getattr(self, declared.name), spelling_of(declared))

    def only(self, base: type[S]) -> S:
        """The settings of one base class, without the rest."""
        return base(**{name: getattr(self, name) for name in declared_in(base)})


def called_with(arguments_type: Callable[P, S]) -> Callable[[Callable[[S], R]], Callable[P, R]]:
    """Let a function of one dataclass be called with that class's fields as its arguments.

    `help`, `inspect.signature` and type checkers all show the fields.
    """

    def decorate(function: Callable[[S], R]) -> Callable[P, R]:
        @wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            return function(arguments_type(*args, **kwargs))

        result = inspect.signature(function).return_annotation
        shown = inspect.signature(arguments_type).replace(return_annotation=result)
        call.__signature__ = shown  # type: ignore[attr-defined]
        call.__annotations__ = {name: one.annotation for name, one in shown.parameters.items()}
        call.__annotations__["return"] = result
        return call

    return decorate


def with_any_keywords(arguments_type: Callable[..., S]) -> Callable[..., S]:
    """For `called_with`: the field `settings` takes the keywords that name no other field."""
    named = dict(inspect.signature(arguments_type).parameters)
    del named["settings"]

    def build(*args: Any, **kwargs: Any) -> S:
        own = {name: kwargs.pop(name) for name in named if name in kwargs}
        return arguments_type(*args, **own, settings=kwargs)

    others = inspect.Parameter("settings", inspect.Parameter.VAR_KEYWORD, annotation=Any)
    build.__signature__ = inspect.Signature([*named.values(), others])  # type: ignore[attr-defined]
    return build


def declared_in(settings_type: type[Any]) -> dict[str, Field[Any]]:
    """The fields of a class of settings, with any types that were written as text evaluated."""
    declared = {one.name: copy.copy(one) for one in fields(settings_type)}
    for name, one in declared.items():
        if isinstance(one.type, str):
            one.type = get_type_hints(settings_type)[name]
    return declared


def own_settings(settings_type: type[Any]) -> list[Field[Any]]:
    """The fields that this class itself, and not a base class, declares with `setting`."""
    own = inspect.get_annotations(settings_type)
    return [one for one in fields(settings_type) if one.name in own and "help" in one.metadata]


def recorded_in(settings_type: type[S], settings: S) -> dict[str, Any]:
    """The values of a class's own settings that decide a result, in the order of its fields."""
    own = own_settings(settings_type)
    names = (one.name for one in own if one.metadata.get("recorded", True))
    return {name: getattr(settings, name) for name in names}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def spelling_of(declared: Field[Any]) -> str:
    return str(declared.metadata.get("flag", flag(declared.name)))


def value_type(declared: Field[Any]) -> type | None:
    """bool, int, float or str, if a setting's values are all of one of these types, or None."""
    kinds = set(map(type, _choices(declared))) or set(_types(declared)) - {NoneType}
    return next((kind for kind in (bool, int, float, str) if kinds == {kind}), None)


def _types(declared: Field[Any]) -> tuple[Any, ...]:
    is_union = get_origin(declared.type) in (Union, UnionType)
    return get_args(declared.type) if is_union else (declared.type,)


def _choices(declared: Field[Any]) -> tuple[Any, ...]:
    """The values of a `Literal`, which may be optional. Any other type has none."""
    kind, *others = (one for one in _types(declared) if one is not NoneType)
    return get_args(kind) if get_origin(kind) is Literal and not others else ()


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
    """Refuse a value that the field does not allow. `spelling` is how the user names the field."""
    if value is None and NoneType in _types(declared):
        return
    if (choices := _choices(declared)) and value not in choices:
        raise UsageError(f"{spelling} cannot be {value}", f"Give {', '.join(map(str, choices))}.")
    if declared.type == PathLike | None and value == "":  # As an unset shell variable gives.
        raise UsageError(f"{spelling} cannot be empty", "Give a path.")
    bounds = [(*_BOUNDS[key], bound) for key, bound in declared.metadata.items() if key in _BOUNDS]
    is_number = isinstance(value, Real)
    if is_number and not (
        abs(value) < math.inf and all(holds(value, bound) for _, holds, bound in bounds)
    ):
        wanted = " and ".join(f"{words} {bound:,}" for words, _, bound in bounds) or "finite"
        raise UsageError(f"{spelling} cannot be {value}", f"Give a number that is {wanted}.")
