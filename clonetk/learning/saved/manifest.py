"""A run's manifest: its format, its upgrade from earlier releases, and its private paths.

Git or the hub may take the manifest, so an absolute path in it is "…/NAME". One ignored file holds
the full paths, so that the run keeps its name where it was made.
"""

import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath
from typing import Any

from clonetk.core import digest
from clonetk.core.files import PathLike
from clonetk.core.folders import FolderFormat, Manifest, atomic_write, checksums
from clonetk.learning.learner import State
from clonetk.learning.settings import CODE, TrainingSettings

STATE_FOLDER, MEMORY_FILE = "clonetk-state", "clonetk-memory.json"
_PATHS_FILE = f"{STATE_FOLDER}/paths.json"


@dataclass(frozen=True)
class ReleaseRules:
    """How the release that began a run differs from this one; `ReleaseRules()` means not at all.

    An opened manifest has them under "rules".
    """

    strategy: str | None = None
    defaults: Mapping[str, Any] = field(default_factory=dict)
    """The settings of `strategy` that were that release's defaults, and so need not be given."""
    not_inherited: Collection[str] = ()
    """The settings that --from does not take over."""
    unrecorded: Mapping[str, Any] = field(default_factory=dict)
    """What the run had for settings and options that it does not store. None matches anything."""
    resolved: Mapping[str, Any] = field(default_factory=dict)
    """What the run trains with for settings that it left to the model."""
    unsaved: Mapping[str, Any] = field(default_factory=dict)
    """The values that the learner's checkpoint may lack."""
    analytic_state: Callable[[State, Any], State] = lambda state, features: state
    """Completes what a finished analytic run stored, given its `FeatureExtractor`."""
    rewrite: Callable[[Path, Manifest], Manifest] = lambda folder, manifest: {}
    """Brings the files up to date when the run is resumed, and gives the manifest's changes."""

    def with_defaults(self, settings: TrainingSettings, given: Collection[str]) -> TrainingSettings:
        """The settings to resume with. Any stored value but a default must be given again."""
        if settings.strategy != self.strategy:
            return settings
        return replace(settings, **{k: v for k, v in self.defaults.items() if k not in given})

    def completed(self, stored: Mapping[str, Any], asked: Mapping[str, Any]) -> dict[str, Any]:
        """The `stored` values, and those that the run had for any of `asked` that they lack."""
        had = {k: asked[k] if v is None else v for k, v in self.unrecorded.items() if k in asked}
        return had | dict(stored)


def _upgrade(folder: Path, manifest: Manifest) -> Manifest:
    """Fill in what earlier formats lack, and add the rules of the release that began the run.

    A new setting needs its earlier value in `unrecorded`, or runs that lack it cannot be resumed.
    """
    rules = ReleaseRules()
    if manifest["format_version"] == 1:
        # It has no checksums, not even of itself.
        rules = ReleaseRules(rewrite=_add_checksums)
        manifest = {"checksums": {}, "checkpoint": {}, "prediction_checksum": None} | manifest
        names_files = all(isinstance(name, str) for name in manifest["files"])
        if not names_files or min(manifest["step"], manifest["prediction_bytes"]) < 0:
            raise ValueError("the manifest is damaged")
    manifest = {"loss_bytes": 0, "model_version": None} | manifest
    release = manifest.get("clonetk")
    if release not in ("0.1.0", "0.2.0", "0.3.0", "0.4.0"):
        return manifest | {"rules": rules}

    stored = dict(manifest["settings"])
    strategy = str(stored.get("strategy"))
    unrecorded = {
        "max_grad_norm": 0.0,
        "weight_average": 0.0,
        "replay_step": "joint",
        # Whether a plug-in's batches were cut follows from its code, which cannot have changed.
        "cut_batches": None if CODE in stored else strategy in ("lwf", "o-lora"),
        "top_k": 1,
        "timed": False,
    }
    their_defaults: dict[str, dict[str, Any]] = {
        "er": {"weight_average": 0.15, "replay_step": "separate"},
        "er-mir": {"weight_average": 0.15, "replay_step": "separate"},
        "der++": {"beta": 1.0},
        "ewc": {"ewc_lambda": 100.0, "fisher_alpha": 0.9, "fisher_every": 10},
        "lwf": {"cut_batches": True},
        "o-lora": {"cut_batches": True},
    }
    had = unrecorded | stored
    defaults = {k: v for k, v in their_defaults.get(strategy, {}).items() if had.get(k) == v}
    left_lora_rate = stored.get("lora") and not stored.get("lr") and had.get("optimizer") != "sgd"
    rules = replace(
        rules,
        strategy=strategy,
        defaults=defaults,
        # EWC's earlier defaults protect next to nothing.
        not_inherited=list(defaults) if strategy == "ewc" else (),
        unrecorded=unrecorded,
        resolved={"lr": 1e-3} if left_lora_rate and release != "0.4.0" else {},
        unsaved={"task": None, "extra": {}},
        analytic_state=_with_scorer,
    )
    return manifest | {"rules": rules}


def _add_checksums(folder: Path, manifest: Manifest) -> Manifest:
    """Format 1 also left full paths in the model's files. Its card may have been edited."""
    names = [name for name in manifest["files"] if (folder / name).is_file() and not is_card(name)]
    shorten_configs(folder / name for name in names)
    return {"checksums": checksums(folder, names)}


def _with_scorer(state: State, features: Any) -> State:
    """A run that stores only its sums was scored with `WEIGHTS`, however many its idioms."""
    from clonetk.learning.analytic.lda import SCORER, WEIGHTS, Discriminant, FormSums

    if SCORER in state.values:
        return state
    sums = FormSums(features.width, features.size)
    sums.restore(state)
    return Discriminant(sums, features.encoder.output_vectors).scorer(WEIGHTS).state()


_RUN = FolderFormat(
    "run",
    version=3,
    upgrade=_upgrade,
    checksummed_from=2,
    fix="Restore it from a copy, or train again with another --out.",
    fields={
        "settings": dict,
        "options": dict,
        "stream": str,
        "files": list,
        "step": int,
        "finished": bool,
        "prediction_bytes": int,
    },
)


def run_manifest(folder: PathLike) -> Manifest | None:
    """A run's manifest, checked and upgraded, with the full paths if the folder still has them."""
    manifest = _RUN.open(folder)
    if manifest is None:
        return None
    shorts, names = manifest.get("paths", {}), {}
    with suppress(OSError, ValueError, TypeError, KeyError):
        paths = json.loads(Path(folder, _PATHS_FILE).read_bytes())
        names = {shorts[digest(path, 8)]: path for path in paths}
    return _replaced(manifest, names)


def write_run_manifest(folder: Path, manifest: Manifest, names: Mapping[str, str]) -> None:
    """Store it in the newest format, with the paths in `names` shortened."""
    stored = {name: value for name, value in manifest.items() if name != "rules"}
    _RUN.write(folder, _replaced(stored, names) | {"format_version": _RUN.version})


def is_card(name: str) -> bool:
    return bool(re.fullmatch(r"(clonetk-)?README(-\d+)?\.md", name))


def short_names(settings: Mapping[str, Any]) -> dict[str, str]:
    """Each absolute path among the settings, and what stands for it."""
    names: dict[str, str] = {}
    for setting, value in settings.items():
        is_path = setting != "prompt" and isinstance(value, str) and os.path.isabs(value)
        if is_path and PurePath(value).name and value not in names:
            short = f"…/{PurePath(value).name}"
            while short in names.values():
                short = f"…{short}"
            names[value] = short
    return names


def keep_paths(folder: Path, names: Mapping[str, str]) -> dict[str, str]:
    """Store the full paths apart. Gives the manifest's "paths", by which they are known again."""
    if names:
        with atomic_write(folder / _PATHS_FILE) as file:
            file.write(json.dumps(list(names)).encode())
    else:
        (folder / _PATHS_FILE).unlink(missing_ok=True)
    return {digest(path, 8): short for path, short in names.items()}


def shorten_configs(paths: Iterable[Path]) -> None:
    """transformers and peft note where a model was loaded from. Leave only the last name."""

    def shortened(values: dict[str, Any]) -> dict[str, Any]:
        for key, value in values.items():
            if key.endswith(("path", "file")) and isinstance(value, str) and os.path.isabs(value):
                values[key] = PurePath(value).name
        return values

    for path in (path for path in paths if path.name.endswith("config.json")):
        text = path.read_bytes()
        if (config := json.loads(text, object_hook=shortened)) != json.loads(text):
            with atomic_write(path) as file:
                file.write(json.dumps(config, indent=2).encode() + b"\n")


def replaced_in(text: str, names: Mapping[str, str]) -> str:
    longest_first = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
    return re.sub(longest_first, lambda found: names[found[0]], text) if names else text


def _replaced(manifest: Manifest, names: Mapping[str, str]) -> Manifest:
    """The manifest with `names` replaced wherever its settings are spelled out."""
    return manifest | {
        part: {
            key: replaced_in(value, names) if isinstance(value, str) and key != "prompt" else value
            for key, value in manifest[part].items()
        }
        for part in ("settings", "options", "fields")
        if names and part in manifest
    }
