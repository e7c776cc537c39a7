"""A saved run, as `train --from`, `predict` and `attention` read it, and what it has learned."""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from clonetk.core import DataError, UsageError, counted, excerpt
from clonetk.core.files import PathLike
from clonetk.core.folders import MANIFEST, verify
from clonetk.core.settings import value_type
from clonetk.learning.saved.manifest import (
    MEMORY_FILE,
    STATE_FOLDER,
    ReleaseRules,
    is_card,
    run_manifest,
)
from clonetk.learning.settings import CODE, TrainingSettings, TuningSettings, setting_fields
from clonetk.learning.strategies import STRATEGIES, declared_settings, strategy_named
from clonetk.records import Record, where
from clonetk.records.schemas.results import ResultFields
from clonetk.records.upgrade import upgraded

_TUNED_SETTINGS = ("target", "beams", "prompt", "lora")
_FIELDS = {"run": str, "setup": str, "model": str, "signature": str, "total_steps": int}
_LEARNED = "learned-hashes.bin"
"""A saved run's file with a hash of each sentence that it learned, one after another."""
_HASH_BYTES = 8


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    settings: dict[str, Any]
    """Those that a later use of the run takes over."""
    fields: ResultFields
    """What its predictions said about it."""
    rules: ReleaseRules

    @property
    def inherited(self) -> dict[str, Any]:
        """The settings with which --from goes on."""
        return {k: v for k, v in self.settings.items() if k not in self.rules.not_inherited}

    @property
    def fine_tuned(self) -> bool:
        """Whether its weights hold all that it learned, so that using it needs no strategy."""
        return _fine_tunes(self.settings)

    def with_kept_rate(self, settings: TrainingSettings) -> TrainingSettings:
        """Without --lr, a LoRA run that goes on from this one keeps its rate, where that applies.

        A default rate depends on the model, so a run's stored settings do not hold it.
        """
        if not isinstance(settings, TuningSettings) or settings.lr:
            return settings
        is_alike = _kind_of_rate(self.settings) == _kind_of_rate(vars(settings))
        if is_alike and settings.lora and settings.optimizer != "sgd":
            return replace(settings, lr=cast(Record, self.fields).get("setting_lr"))
        return settings

    def built_in_strategy(self) -> str:
        """The strategy to go on with. One that the folder merely names is never loaded."""
        name: str = self.settings["strategy"]
        if CODE in self.settings:
            cause = f"the run was taught by {excerpt(name)}, and a saved run never loads code"
            raise UsageError(cause, "Name it, or another, with --strategy.", str(self.folder))
        if name not in STRATEGIES:
            cause = f"the run was taught by {excerpt(name)}, a strategy that this release lacks"
            raise DataError(cause, "Upgrade clonetk, or give --strategy.", str(self.folder))
        return name


def open_run(folder: PathLike) -> SavedRun:
    if run := find_run(folder):
        return run
    raise DataError("there is no saved run here", "Save one with `train --out`.", str(folder))


def find_run(folder: PathLike) -> SavedRun | None:
    """The finished run in `folder`, or None if that is no run's folder."""
    manifest = run_manifest(folder)
    if manifest is None:
        # As a plain model, it would be given another prompt than the one that it learned.
        for name in (STATE_FOLDER, MEMORY_FILE, "analytic.json"):
            if os.path.exists(Path(folder, name)):
                fix = f"Restore it. To use the folder as a plain model, move {name} out of it."
                raise DataError("the run's manifest is missing", fix, str(Path(folder, MANIFEST)))
        return None
    if not manifest["finished"]:
        fix = "Finish it: run the same `clonetk train` again, with --resume."
        raise DataError("the run is not finished", fix, str(folder))
    if fault := _fault(manifest):
        fix = "Copy the run again, or train it again."
        raise DataError(f"the file is damaged: {fault}", fix, str(Path(folder, MANIFEST)))
    strategy = manifest["settings"]["strategy"]
    if strategy not in STRATEGIES and not _fine_tunes(manifest["settings"]):
        cause = f"the run needs the strategy {excerpt(strategy)}, which this release lacks"
        raise DataError(cause, "Upgrade clonetk.", str(folder))
    verify_model(folder, manifest)
    settings = {k: v for k, v in manifest["settings"].items() if k not in ("epochs", "precision")}
    fields = cast(ResultFields, upgraded(setting_fields(manifest["settings"]) | manifest["fields"]))
    # Whatever uses the run has test examples of its own.
    fields.pop("test_data", None)
    return SavedRun(Path(folder), settings, fields, manifest["rules"])


def verify_model(folder: PathLike, manifest: Mapping[str, Any]) -> None:
    """Check the files with which a finished run predicts. --from checks the others it reads."""
    used = {
        name: checksum
        for name, checksum in manifest["checksums"].items()
        if not (is_card(name) or name.startswith(("clonetk-", "adapter/")))
    }
    verify(folder, used, "Restore it from a copy, or train the run again.")


def count_learned(examples: Iterable[Mapping[str, Any]], run: Path, keep_leaks: bool) -> int:
    """How many held-out examples have a sentence that the run learned. Any is refused unasked."""
    learned = _learned(run)
    held_out = (row for row in examples if "target" in row and row.get("split") != "train")
    seen = [row for row in held_out if learned and _hash(row) in learned]
    if seen and not keep_leaks:
        cause = f"the run was trained on the sentence of {counted(len(seen), 'held-out example')}"
        fix = "Give the examples with the split that it was trained on, or --keep-leaks."
        raise DataError(cause, fix, where(seen[0]))
    return len(seen)


def save_learned(folder: Path, training: Iterable[Mapping[str, Any]], start: Path) -> None:
    """Note the sentences of a run, and of the one in `start`. Leaks kept on purpose are not."""
    hashes = _learned(start) | {_hash(row) for row in training if not row.get("kept_leak")}
    (folder / _LEARNED).write_bytes(b"".join(sorted(hashes)))


def _learned(run: Path) -> set[bytes]:
    data = (run / _LEARNED).read_bytes() if (run / _LEARNED).is_file() else b""
    return {data[start : start + _HASH_BYTES] for start in range(0, len(data), _HASH_BYTES)}


def _hash(example: Mapping[str, Any]) -> bytes:
    """Of the sentence's letters and digits. Saved runs hold these, so it must never change."""
    folded = unicodedata.normalize("NFKC", str(example.get("sentence"))).casefold()
    letters = "".join(letter for letter in folded if unicodedata.category(letter)[0] in "LMN")
    return hashlib.blake2b(letters.encode(), digest_size=_HASH_BYTES).digest()


def _fine_tunes(settings: Mapping[str, Any]) -> bool:
    if settings["strategy"] in STRATEGIES:
        return strategy_named(settings["strategy"]).settings_type.fine_tunes
    return all(name in settings for name in _TUNED_SETTINGS)


def _kind_of_rate(settings: Mapping[str, Any]) -> tuple[bool, ...]:
    """What, besides the model, decides the default rate."""
    is_sgd, is_o_lora = settings.get("optimizer") == "sgd", "orthogonal_lambda" in settings
    return is_sgd, bool(settings["lora"]), is_o_lora


def _fault(manifest: Mapping[str, Any]) -> str | None:
    """What a finished run's manifest lacks, or holds of the wrong type, of all that is read."""
    fault = (
        _lacking(manifest, {"fields": dict})
        or _lacking(manifest["fields"], _FIELDS)
        or _lacking(manifest["settings"], {"model": str, "strategy": str})
    )
    if fault:
        return fault
    settings = manifest["settings"]
    needed = _TUNED_SETTINGS if _fine_tunes(settings) else ()
    known = settings["strategy"] if settings["strategy"] in STRATEGIES else "vanilla"
    kinds: dict[str, Any] = {}
    for name, declared in declared_settings(known).items():
        if name in needed or (name in settings and settings[name] is not declared.default):
            kind = value_type(declared)
            kinds[name] = (int, float) if kind is float else kind
    return _lacking(settings, kinds)


def _lacking(values: Mapping[str, Any], kinds: Mapping[str, Any]) -> str | None:
    for name, kind in kinds.items():
        if not isinstance(values.get(name), kind):
            return f'"{name}" is {excerpt(values[name]) if name in values else "missing"}'
    return None
