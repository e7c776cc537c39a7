"""The strategies of a sweep, and which of the given settings each one gets."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from clonetk.core import UsageError
from clonetk.core.settings import declared_in
from clonetk.learning.strategies.plugins import NamedStrategy


def strategy_list(asked: str | type | Sequence[str | type]) -> list[str | type]:
    """The strategies of "A,B,FILE.py:CLASS". The path of a lone plug-in may hold a comma."""
    if not isinstance(asked, str):
        return [asked] if isinstance(asked, type) else list(asked)
    file, _, class_name = asked.rpartition(":")
    if "," not in class_name and Path(file).expanduser().is_file():
        return [asked]
    return [name.strip() for name in asked.split(",") if name.strip()]


def file_name_of(strategy: NamedStrategy) -> str:
    return file_safe(strategy.name.replace(".py:", "-"))


def file_safe(text: str) -> str:
    return re.sub(r"[^\w+]+", "-", text)


@dataclass(frozen=True)
class Share:
    """What one strategy is given. A plug-in's option may be named like an argument of `train`."""

    settings: dict[str, Any]
    options: dict[str, str]

    def without(self, names: Collection[str]) -> "Share":
        return Share(
            {name: value for name, value in self.settings.items() if name not in names},
            {name: text for name, text in self.options.items() if name not in names},
        )


def share_out(
    strategies: Sequence[NamedStrategy], settings: Mapping[str, Any], options: Mapping[str, str]
) -> Iterator[Share]:
    """Each strategy gets what it declares, and over that its own `STRATEGY:KEY` options.

    What no strategy declares goes to all, to be refused or warned of as in a single run.
    """
    if len(set(map(file_name_of, strategies))) < len(strategies):
        raise UsageError("two of the strategies have the same name", "Give each once.")
    declared = [set(declared_in(strategy.type.settings_type)) for strategy in strategies]
    common = Share(dict(settings), {})
    own: list[dict[str, str]] = [{} for _ in strategies]
    for key, text in options.items():
        owner, _, name = key.rpartition(":")
        target = own[_place_of(owner, strategies)] if owner else common.options
        target[name.strip().replace("-", "_")] = text
    for names, alone in zip(declared, own, strict=True):
        share = common.without(set().union(*declared) - names | alone.keys())
        yield Share(share.settings, share.options | alone)


def _place_of(owner: str, strategies: Sequence[NamedStrategy]) -> int:
    names = [strategy.name for strategy in strategies]
    found = [n for n, name in enumerate(names) if Path(owner).name in (name, name.split(":")[-1])]
    if len(found) != 1:
        cause = f"--set {owner}:KEY must name one of the sweep's strategies"
        raise UsageError(cause, f"They are {', '.join(names)}.")
    return found[0]
