"""A command's flags and their help, made from the fields of its settings."""

from collections.abc import Callable, Iterable
from dataclasses import Field, is_dataclass
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Annotated, Any

import typer

from clonetk.core.settings import own_settings, spelling_of, value_type

CommandFunction = Callable[..., None]


def with_flags(flags: Iterable[Parameter]) -> Callable[[CommandFunction], CommandFunction]:
    """Give a command these flags, after its argument. Its `**settings` get those that are given."""

    def decorate(command: CommandFunction) -> CommandFunction:
        argument, *others, _ = (own := signature(command).parameters).values()

        @wraps(command)
        def run(**values: Any) -> None:
            command(**{k: v for k, v in values.items() if k in own or v is not None})

        required_first = sorted([*flags, *others], key=lambda one: one.default is not one.empty)
        run.__signature__ = Signature([argument, *required_first])  # type: ignore[attr-defined]
        return run

    return decorate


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
