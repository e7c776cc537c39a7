"""The defaults of earlier releases, which the runs that they began keep."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from clonetk.learning.saved.saved_run import SavedRun, run_manifest
from clonetk.learning.settings import CODE, TrainingSettings, TuningSettings
from clonetk.records import Record

_BEFORE_0_4 = ("0.1.0", "0.2.0", "0.3.0")
_BEFORE_0_5 = (*_BEFORE_0_4, "0.4.0")
_LORA_RATE_BEFORE_0_4 = 1e-3
_TWO_TRICKS = {"weight_average": 0.15, "replay_step": "separate"}
_DEFAULTS: dict[str, dict[str, Any]] = {
    "er": _TWO_TRICKS,
    "er-mir": _TWO_TRICKS,
    "der++": {"beta": 1.0},
    "ewc": {"ewc_lambda": 100.0, "fisher_alpha": 0.9, "fisher_every": 10},
    "lwf": {"cut_batches": True},
    "o-lora": {"cut_batches": True},
}


def earlier_run(folder: Path) -> dict[str, Any]:
    """The manifest of the run in `folder` if a release before 0.5 began it, or else nothing."""
    manifest = run_manifest(folder) or {}
    is_begun = manifest.get("step") and isinstance(manifest.get("settings"), dict)
    return manifest if is_begun and manifest.get("clonetk") in _BEFORE_0_5 else {}


def with_unrecorded(stored: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
    """A run's stored settings, and the values that it had for those of `asked` that it lacks."""
    had = {"max_grad_norm": 0.0, "weight_average": 0.0, "replay_step": "joint"}
    # Whether a plug-in's batches were cut follows from its code, which is unchanged.
    is_cut = stored.get("strategy") in ("lwf", "o-lora")
    had["cut_batches"] = asked.get("cut_batches") if CODE in stored else is_cut
    return {name: value for name, value in had.items() if name in asked} | dict(stored)


def with_earlier_defaults(
    settings: TrainingSettings, given: Mapping[str, Any], manifest: Mapping[str, Any]
) -> TrainingSettings:
    """To resume an `earlier_run`, take its release's defaults for what is not given.

    Any other stored value was given, and must be given again.
    """
    stored = with_unrecorded(manifest["settings"], vars(settings))
    defaults = _DEFAULTS.get(settings.strategy, {})
    kept = {k: v for k, v in defaults.items() if stored.get(k) == v and k not in given}
    return replace(settings, **kept)


def inherited_settings(base: SavedRun) -> dict[str, Any]:
    """What --from takes over. EWC's earlier defaults protect next to nothing, so they are left."""
    if base.settings["strategy"] == "ewc" and earlier_run(base.folder):
        return {k: v for k, v in base.settings.items() if (k, v) not in _DEFAULTS["ewc"].items()}
    return base.settings


def with_earlier_rate(
    settings: TrainingSettings, resumed: Mapping[str, Any], base: SavedRun | None
) -> TrainingSettings:
    """The settings to train with: without --lr, a LoRA run keeps the rate that it or its base had.

    A default rate depends on the model, so a run's stored settings do not hold it.
    """
    if not isinstance(settings, TuningSettings):
        return settings
    if not settings.lora or settings.lr or settings.optimizer == "sgd":
        return settings
    if resumed.get("clonetk") in _BEFORE_0_4:
        return replace(settings, lr=_LORA_RATE_BEFORE_0_4)
    if base and _kind_of_rate(base.settings) == _kind_of_rate(vars(settings)):
        return replace(settings, lr=cast(Record, base.fields).get("setting_lr"))
    return settings


def _kind_of_rate(settings: Mapping[str, Any]) -> tuple[bool, ...]:
    """What, besides the model, decides the default rate."""
    is_sgd, is_o_lora = settings.get("optimizer") == "sgd", "orthogonal_lambda" in settings
    return is_sgd, bool(settings["lora"]), is_o_lora
