"""The defaults of releases 0.1 and 0.2, which the runs that they began keep."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from clonetk.core.folders import read_manifest
from clonetk.learning.saved_run import RUN_FORMAT
from clonetk.learning.settings import TrainingSettings, unstated_values

_RELEASES = ("0.1.0", "0.2.0")


def with_earlier_defaults(
    settings: TrainingSettings, given: Mapping[str, Any], folder: Path
) -> TrainingSettings:
    """If one of those began the run in `folder`, turn off what it lacked and is not `given`."""
    manifest = read_manifest(folder, "run", RUN_FORMAT) or {}
    if not manifest.get("step") or manifest.get("clonetk") not in _RELEASES:
        return settings
    unstated = unstated_values(type(settings))
    return replace(settings, **{name: unstated[name] for name in unstated.keys() - given.keys()})
