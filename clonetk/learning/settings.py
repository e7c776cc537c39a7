"""The settings of a run: their defaults, their checks, and the names that they give it."""

import dataclasses
import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any, Self

from clonetk.core.errors import UsageError
from clonetk.core.signature import digest
from clonetk.learning.strategies import STRATEGIES
from clonetk.models.blanks import PROMPT

log = logging.getLogger(__name__)

_ALWAYS = ("model", "strategy", "batch_size", "seed")
_MACHINE = ("micro_batch", "gradient_checkpointing")
_CHOICES = {
    "strategy": tuple(STRATEGIES),
    "target": ("phrase", "sentence"),
    "optimizer": ("adamw", "adafactor", "sgd"),
    "precision": ("auto", "fp32", "bf16"),
}
_MAY_BE_ZERO = ("seed", "memory", "alpha", "beta", "lora", "momentum")


@dataclass(frozen=True)
class Settings:
    """One field for each of `train`'s flags that says how to learn. See `chosen`."""

    model: str
    strategy: str = "vanilla"
    memory: int = 50
    replay_size: int = 8
    candidates: int = 32
    alpha: float = 0.1
    beta: float = 1.0
    batch_size: int = 8
    lr: float | None = None
    """None leaves it to the model's family and size."""
    epochs: int = 1
    target: str = "phrase"
    beams: int = 1
    prompt: str = PROMPT
    optimizer: str = "adamw"
    momentum: float = 0.5
    """AdamW's β₁. At the usual 0.9, a task of a few batches is learned only during the next."""
    lora: int = 0
    precision: str = "auto"
    seed: int = 0
    micro_batch: int | None = None
    gradient_checkpointing: bool = False

    @classmethod
    def chosen(cls, given: Mapping[str, Any], inherited: Mapping[str, Any] | None = None) -> Self:
        """The `given` settings that are not None, over a saved run's, over the defaults."""
        given = {name: value for name, value in given.items() if value is not None}
        for name, value in given.items():
            _check(name, value)
        values = {**(inherited or {}), **given}
        entry = STRATEGIES[values.get("strategy", cls.strategy)]
        heeded = {*_ALWAYS, *entry.settings, *(_MACHINE if "lr" in entry.settings else ())}
        if values.get("optimizer", cls.optimizer) != "adamw" and "momentum" in given:
            raise UsageError("--momentum is AdamW's", "Leave it out, or give --optimizer adamw.")
        if idle := [flag(name) for name in given if name not in heeded]:
            strategy = values.get("strategy", cls.strategy)
            log.warning("--strategy %s makes no use of %s.", strategy, ", ".join(idle))
        values.setdefault("model", entry.model)
        values.setdefault("replay_size", values.get("batch_size", cls.batch_size))
        values.setdefault("candidates", 4 * values["replay_size"])
        return cls(**{name: value for name, value in values.items() if name in heeded})

    @property
    def fine_tunes(self) -> bool:
        return "lr" in STRATEGIES[self.strategy].settings

    def deciding(self) -> dict[str, Any]:
        """The settings that decide the result, beyond rounding and dropout's draws."""
        names = (*_ALWAYS, *STRATEGIES[self.strategy].settings)
        return {name: getattr(self, name) for name in names}

    def setup(self) -> str:
        """The model, the strategy, and what differs from the defaults, less the seed."""
        usual = dataclasses.replace(
            Settings(self.model, self.strategy, seed=self.seed),
            precision="fp32" if self.fine_tunes else self.precision,
            replay_size=self.batch_size,
            candidates=4 * self.replay_size,
        )
        words = [PurePath(self.model).name, self.strategy]
        for name, value in self.deciding().items():
            if name == "memory" or value != getattr(usual, name):
                words.append(f"{name}={digest(value, 6) if name == 'prompt' else value}")
        return " ".join(words)


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check(name: str, value: Any) -> None:
    if name not in Settings.__dataclass_fields__:
        raise TypeError(f"{name!r} is not a setting")
    if name in _CHOICES and value not in _CHOICES[name]:
        raise UsageError(f"{flag(name)} cannot be {value}", f"Give {', '.join(_CHOICES[name])}.")
    if name == "seed" and value >= 2**32:
        raise UsageError(f"--seed cannot be {value}", "Give a number below 4,294,967,296.")
    if name == "momentum" and value >= 1:
        raise UsageError(f"--momentum cannot be {value}", "Give a number from 0 up to 1.")
    if isinstance(value, int | float) and not isinstance(value, bool):
        least = "0 or more" if name in _MAY_BE_ZERO else "above 0"
        if not math.isfinite(value) or value < 0 or (value == 0 and name not in _MAY_BE_ZERO):
            raise UsageError(f"{flag(name)} cannot be {value}", f"Give a number that is {least}.")
