"""The strategies of a sweep, and which of the given settings each one gets."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from clonetk.core import UsageError
from clonetk.core.settings import declared_in
from clonetk.learning.strategies import with_options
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


def share_out(
    strategies: Sequence[NamedStrategy], settings: Mapping[str, Any], options: Mapping[str, str]
) -> list[dict[str, Any]]:
    """Each strategy's settings: those that it declares, and over them its own `STRATEGY:KEY`.

    What no strategy declares goes to all, to be refused or warned of as in a single run.
    """
    if len(set(map(file_name_of, strategies))) < len(strategies):
        raise UsageError("two of the strategies have the same name", "Give each once.")
    declared = [declared_in(strategy.type.settings_type) for strategy in strategies]
    common = {key: text for key, text in options.items() if ":" not in key}
    own: list[dict[str, str]] = [{} for _ in strategies]
    for key in options.keys() - common.keys():
        owner, _, name = key.rpartition(":")
        own[_place_of(owner, strategies)][name] = options[key]

    def taken(values: Mapping[str, Any], names: Mapping[str, Any]) -> dict[str, Any]:
        others = set().union(*declared) - set(names)
        return {k: v for k, v in values.items() if k.strip().replace("-", "_") not in others}

    return [
        with_options(taken(settings, names), taken(common, names), strategy)
        | with_options({}, alone, strategy)
        for strategy, names, alone in zip(strategies, declared, own, strict=True)
    ]


def _place_of(owner: str, strategies: Sequence[NamedStrategy]) -> int:
    names = [strategy.name for strategy in strategies]
    found = [n for n, name in enumerate(names) if Path(owner).name in (name, name.split(":")[-1])]
    if len(found) != 1:
        cause = f"--set {owner}:KEY must name one of the sweep's strategies"
        raise UsageError(cause, f"They are {', '.join(names)}.")
    return found[0]
