"""The continual-learning strategies, one file each."""

from collections.abc import Mapping
from dataclasses import Field
from pkgutil import resolve_name
from typing import Any

from clonetk.core import UsageError, log
from clonetk.core.settings import check_value, declared_in, flag, parsed
from clonetk.learning.learner import Strategy
from clonetk.learning.settings import ReplaySettings, TrainingSettings
from clonetk.learning.strategies.plugins import (
    NamedStrategy,
    from_class,
    from_entry_point,
    from_file,
    installed_names,
)

STRATEGIES = {
    "vanilla": "clonetk.learning.strategies.vanilla:Vanilla",
    "er": "clonetk.learning.strategies.er:ExperienceReplay",
    "er-mir": "clonetk.learning.strategies.er_mir:MaximallyInterfered",
    "agem": "clonetk.learning.strategies.agem:AveragedGem",
    "der++": "clonetk.learning.strategies.derpp:DarkExperienceReplay",
    "ewc": "clonetk.learning.strategies.ewc:OnlineEwc",
    "lwf": "clonetk.learning.strategies.lwf:LearningWithoutForgetting",
    "o-lora": "clonetk.learning.strategies.o_lora:OrthogonalLora",
    "analytic": "clonetk.learning.strategies.analytic:Analytic",
}


def strategy_named(name: str) -> type[Strategy]:
    """A built-in strategy. A name from a saved run comes here, and so never loads other code."""
    if name not in STRATEGIES:
        raise UsageError(f"--strategy cannot be {name}", f"Give {', '.join(STRATEGIES)}.")
    strategy: type[Strategy] = resolve_name(STRATEGIES[name])
    return strategy


def load_strategy(asked: str | type) -> NamedStrategy:
    """The strategy that the user names: built in, FILE.py:CLASS, an entry point, or a class."""
    if not isinstance(asked, str):
        return from_class(asked)
    if asked in STRATEGIES:
        return NamedStrategy(asked, strategy_named(asked))
    file, _, class_name = asked.rpartition(":")
    if file.endswith(".py"):
        return from_file(file, class_name)
    if asked.endswith(".py"):
        return from_file(asked, "")
    installed = installed_names()
    if asked not in installed:
        names = ", ".join(dict.fromkeys([*STRATEGIES, *installed]))
        raise UsageError(f"--strategy cannot be {asked}", f"Give {names}, or FILE.py:CLASS.")
    return from_entry_point(asked)


def declared_settings(*strategies: str) -> dict[str, Field[Any]]:
    """The settings of these strategies, each as the first of them declares it."""
    declared: dict[str, Field[Any]] = {}
    for strategy in strategies:
        for name, field in declared_in(strategy_named(strategy).settings_type).items():
            declared.setdefault(name, field)
    return declared


def with_options(
    given: Mapping[str, Any], options: Mapping[str, str], strategy: NamedStrategy
) -> dict[str, Any]:
    """The `given` settings that are not None, and those that `--set` gave as text."""
    own = declared_in(strategy.type.settings_type)
    del own["strategy"]
    values = {name: value for name, value in given.items() if value is not None}
    for key, text in options.items():
        name = key.strip().replace("-", "_")
        if name not in own:
            cause = f"--strategy {strategy.name} has no option {key!r}"
            raise UsageError(cause, f"Its options are {', '.join(own)}.")
        if name in values:
            raise UsageError(f"the option {name} is given twice", "Give it once.")
        values[name] = parsed(own[name], text)
    return values


def choose_settings(
    given: Mapping[str, Any],
    inherited: Mapping[str, Any] | None = None,
    strategy: NamedStrategy | None = None,
) -> TrainingSettings:
    """The `given` settings that are not None, over a saved run's, over the strategy's defaults.

    Without `strategy`, it is the built-in one that those settings name.
    """
    given = {name: value for name, value in given.items() if value is not None}
    inherited = inherited or {}
    if strategy is None:
        named = given.get("strategy", inherited.get("strategy", TrainingSettings.strategy))
        strategy = NamedStrategy(named, strategy_named(named))
    if inherited.get("strategy", strategy.name) != strategy.name:
        # Another strategy's own option may have the same name and another meaning.
        shared = declared_in(ReplaySettings)
        inherited = {name: value for name, value in inherited.items() if name in shared}
        # A run without LoRA leaves the rank to the new strategy, since o-lora needs one.
        if inherited.get("lora") == 0:
            del inherited["lora"]
        inherited.pop("cut_batches", None)
    if strategy.code and strategy.type.needs_boundaries:
        # A plug-in that asks for boundaries may count on each batch being of one task.
        inherited = {"cut_batches": True, **inherited}
    own, flags = declared_in(strategy.type.settings_type), declared_settings(*STRATEGIES)
    for name, value in given.items():
        if name not in own and name not in flags:
            raise TypeError(f"{name!r} is not a setting; {strategy.name} has {', '.join(own)}")
        check_value((flags | own)[name], value, flag(name) if name in flags else f"--set {name}")
    if unused := [flag(name) for name in given if name not in own]:
        log.warning("--strategy %s makes no use of %s.", strategy.name, ", ".join(unused))
    values = {**inherited, **given, "strategy": strategy.name}
    return strategy.type.settings_type(**{k: v for k, v in values.items() if k in own})
