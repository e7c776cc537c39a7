"""The defaults of releases 0.1 and 0.2, which the runs that they began keep."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from clonetk.core.folders import read_manifest
from clonetk.learning.saved_run import RUN_FORMAT
from clonetk.learning.settings import TrainingSettings, TuningSettings, unstated_values
from clonetk.models.loading import load_config

_RELEASES = ("0.1.0", "0.2.0")
_BART_LR = 5e-5


def is_earlier_run(folder: Path) -> bool:
    manifest = read_manifest(folder, "run", RUN_FORMAT) or {}
    return bool(manifest.get("step")) and manifest.get("clonetk") in _RELEASES


def without_newer_settings(
    settings: TrainingSettings, given: Mapping[str, Any]
) -> TrainingSettings:
    """Turn off what those releases did not have, unless the user asks for it."""
    unstated = unstated_values(type(settings))
    return replace(settings, **{name: unstated[name] for name in unstated.keys() - given.keys()})


def with_earlier_lr(settings: TrainingSettings, model: str) -> TrainingSettings:
    """Their rate differed for an encoder-decoder that is no T5, and they did not store it."""
    if not isinstance(settings, TuningSettings):
        return settings
    if settings.lr or settings.lora or settings.optimizer == "sgd":
        return settings
    config = load_config(model)
    is_like_bart = config.is_encoder_decoder and "t5" not in config.model_type
    return replace(settings, lr=_BART_LR) if is_like_bart else settings
