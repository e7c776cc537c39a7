"""The defaults of earlier releases, which the runs that they began keep."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeGuard

from clonetk.core.folders import read_manifest
from clonetk.learning.saved.saved_run import RUN_FORMAT, SavedRun
from clonetk.learning.settings import (
    TrainingSettings,
    TuningSettings,
    earlier_values,
    unstated_values,
)
from clonetk.records.released import signed_rate

_BEFORE_0_3 = ("0.1.0", "0.2.0")
_BEFORE_0_4 = (*_BEFORE_0_3, "0.3.0")
_EARLIER_LORA_RATE = 1e-3


def with_earlier_defaults(
    settings: TrainingSettings, given: Mapping[str, Any], folder: Path
) -> TrainingSettings:
    """If an earlier release began the run in `folder`, take its defaults for what is not given."""
    manifest = _begun(folder)
    earlier: dict[str, Any] = {}
    if manifest.get("clonetk") in _BEFORE_0_3:
        earlier |= unstated_values(type(settings))
    if manifest.get("clonetk") in _BEFORE_0_4 and isinstance(manifest.get("settings"), dict):
        # Any other stored value was given, or taken over by --from.
        stored = manifest["settings"]
        earlier |= {k: v for k, v in earlier_values(type(settings)).items() if stored.get(k) == v}
    return replace(settings, **{name: earlier[name] for name in earlier.keys() - given.keys()})


def with_earlier_rate(
    settings: TrainingSettings, resumed: Path | None, base: SavedRun | None
) -> TrainingSettings:
    """The settings to train with: without --lr, a run keeps the rate that it or its base had.

    A default rate depends on the model, so a run's stored settings do not hold it.
    """
    if not _has_default_lora_rate(settings):
        return settings
    if resumed and _begun(resumed).get("clonetk") in _BEFORE_0_4:
        return replace(settings, lr=_EARLIER_LORA_RATE)
    if base and _kind_of_rate(base.settings) == _kind_of_rate(vars(settings)):
        return replace(settings, lr=signed_rate(base.fields))
    return settings


def with_stated_rate(settings: TrainingSettings, rate: float | None) -> TrainingSettings:
    """The settings that name a run. A LoRA run whose name has no rate has the earlier one."""
    if _has_default_lora_rate(settings) and rate != _EARLIER_LORA_RATE:
        return replace(settings, lr=rate)
    return settings


def _has_default_lora_rate(settings: TrainingSettings) -> TypeGuard[TuningSettings]:
    if not isinstance(settings, TuningSettings):
        return False
    return settings.lora > 0 and settings.lr is None and settings.optimizer != "sgd"


def _begun(folder: Path) -> dict[str, Any]:
    """The manifest of a run that has taken a step. It names the release that began it."""
    manifest = read_manifest(folder, "run", RUN_FORMAT) or {}
    return manifest if manifest.get("step") else {}


def _kind_of_rate(settings: Mapping[str, Any]) -> tuple[bool, ...]:
    """What, besides the model, decides the default rate."""
    is_sgd, is_o_lora = settings.get("optimizer") == "sgd", "orthogonal_lambda" in settings
    return is_sgd, bool(settings["lora"]), is_o_lora
