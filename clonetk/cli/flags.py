"""The flags that commands share, and those that are made from the fields of their settings."""

from collections.abc import Iterable
from dataclasses import Field, is_dataclass
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from clonetk.core.settings import own_settings, spelling_of, value_type

Files = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE]...", help="Input files; stdin if none is named, or for -."),
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Count and pass over rows that cannot be used.")
]
Rejects = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Keep those rows here with the reason; implies --skip-bad."),
]


def flags_of(settings_type: type) -> list[Parameter]:
    """A flag for each setting of a class, and then for those of its base classes."""
    classes = filter(is_dataclass, settings_type.__mro__)
    return [flag_of(setting) for each in classes for setting in own_settings(each)]


def flag_of(
    setting: Field[Any], help: str | None = None, other_defaults: Iterable[str] = ()
) -> Parameter:
    """A setting's flag. It is None unless given, which leaves the default to the settings."""
    name, details = spelling_of(setting), setting.metadata
    text = help or details.get("help", "")
    kind: Any = setting.type if value_type(setting) else str
    if details.get("repeatable"):
        kind, text = list[str], f"{text} Repeatable."
    if value_type(setting) is bool and setting.default is not False:
        name += f"/--no-{name.removeprefix('--')}"
    notes = [default_in_words(setting), *other_defaults]
    if "most" in details:
        notes.append(f"at most {details['most']:,}")
    if setting.default is not False and notes != ["None"]:
        text += f"  [default: {'; '.join(notes)}]"
    option = typer.Option(name, help=text, metavar=details.get("metavar"))
    annotation = Annotated[kind | None, option]
    return Parameter(setting.name, Parameter.KEYWORD_ONLY, default=None, annotation=annotation)


def default_in_words(setting: Field[Any]) -> str:
    return str(setting.metadata.get("shown", "on" if setting.default is True else setting.default))
