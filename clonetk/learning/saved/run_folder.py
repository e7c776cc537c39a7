"""The folder that `train --out` writes, safe against a kill or a full disk at any moment.

`clonetk.json` alone says what counts: which checkpoint, how many bytes of predictions and of
losses, and checksums. It is replaced in one rename, after all that it names is on disk, and before
anything older is removed.

The user's sentences and absolute paths stay out of what git or the hub takes: the files that hold
them are listed in a `.gitignore`, and paths in all others are shortened.
"""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, cast

import orjson
from safetensors import SafetensorError

from clonetk.core import DataError, UsageError, excerpt, json_text, log
from clonetk.core.folders import (
    LOCK,
    MANIFEST,
    checksum,
    checksums,
    keep_out_of_git,
    locked,
    verify,
)
from clonetk.core.outputs import card_name
from clonetk.core.settings import flag
from clonetk.learning.learner import State
from clonetk.learning.saved.manifest import (
    MEMORY_FILE,
    STATE_FOLDER,
    is_card,
    keep_paths,
    replaced_in,
    run_manifest,
    short_names,
    shorten_configs,
    write_run_manifest,
)
from clonetk.learning.saved.saved_run import verify_model
from clonetk.learning.settings import CODE
from clonetk.learning.strategies import STRATEGIES, declared_settings
from clonetk.models.loading import at_version, model_files, model_version
from clonetk.records import Record, write_records
from clonetk.records.schemas.results import PredictionRecord, ResultFields

_IGNORED = (f"{STATE_FOLDER}/", MEMORY_FILE, LOCK, ".*.partial")
_PLUG_IN_STATE = ("clonetk-*.json", "clonetk-*.safetensors")
"""It may hold anything, so git ignores it too."""
_START_AGAIN = "Restore it from a copy, or start again with --force in place of --resume."


class RunFolder:
    """Only the first process writes. Any may `load` a checkpoint."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._state = path / STATE_FOLDER
        self._predictions = self._state / "predictions.jsonl"
        self.losses = self._state / "losses.jsonl"
        self._lock = ExitStack()
        self._short_names: dict[str, str] = {}
        self._manifest: dict[str, Any] = {}
        self.staging = self._state / "final"
        """Where the learner exports to, before `finish` moves the files up."""

    def claim(self, identity: Record, resume: bool, force: bool) -> tuple[int, bool]:
        """Take the folder for the run that `identity` describes: (steps done, is it finished)."""
        self._lock.enter_context(locked(self.path, wait=False))
        old = run_manifest(self.path)
        self._short_names = short_names(identity["settings"] | identity["options"])
        replaced: Record = old or {"files": [], "checksums": {}}
        self._refuse_to_replace(model_files(self.path), replaced["files"])
        if old and not force and old["step"]:
            if not resume:
                state = "a finished run" if old["finished"] else "an unfinished run"
                fix = "Give --resume to go on from it, --force to replace it, or another --out."
                raise UsageError(f"the folder holds {state}", fix, str(self.path))
            if found := _differences(old, identity):
                cause = f"the run was begun otherwise: {'; '.join(found)}"
                fix = "Repeat the first command as it was, or give --force in place of --resume."
                raise UsageError(cause, fix, str(self.path))
            if old["finished"]:
                verify_model(self.path, old)
            elif not self._checkpoint(old["step"]).is_dir():
                cause = f"the checkpoint of step {old['step']} is missing"
                raise DataError(cause, _START_AGAIN, str(self._state))
            else:
                verify(self._checkpoint(old["step"]), old["checkpoint"], _START_AGAIN)
            self._manifest = old
        else:
            self._manifest = identity | {part: replaced[part] for part in ("files", "checksums")}
        return self._manifest.get("step", 0), self._manifest.get("finished", False)

    def pin_model(self, name: str) -> str:
        """The version of the model to load. A checkpoint fits only the one that the run began with.

        The hub keeps a model's earlier revisions, but a folder that has changed is refused.
        """
        begun = self._manifest.get("model_version")
        with at_version(name, begun):
            version = model_version(name)
        if begun not in (None, version):
            fix = "Restore the model, or start again with --force in place of --resume."
            raise DataError("the model has changed since the run began", fix, name)
        if begun is None and "step" in self._manifest:
            log.warning("The run has no record of its model's version, and takes the present one.")
        self._manifest["model_version"] = version
        return version

    def begin(self) -> None:
        """Clear what does not count. Call it once the model has loaded, so a typo costs nothing."""
        has_plug_in = self._manifest["settings"].get("strategy") not in STRATEGIES
        keep_out_of_git(self.path, [*_IGNORED, *(_PLUG_IN_STATE if has_plug_in else ())])
        self._state.mkdir(exist_ok=True)
        paths = keep_paths(self.path, self._short_names)
        if "step" in self._manifest:
            self._commit(paths=paths, **self._manifest["rules"].rewrite(self.path, self._manifest))
        else:
            self._commit(step=0, finished=False, prediction_bytes=0, loss_bytes=0, paths=paths)
            for name in self._manifest["files"]:
                if not is_card(name) or self._is_unedited(self.path / name):
                    self._remove(name)
            self._commit(files=[], checksums={})
        self._remove_stale_checkpoints()
        with open(self._predictions, "ab") as file:
            file.truncate(self._manifest["prediction_bytes"])
        with open(self.losses, "ab") as file:
            file.truncate(min(self._manifest["loss_bytes"], file.tell()))

    def close(self) -> None:
        self._lock.close()

    def fields(self) -> ResultFields:
        """What the predictions of a finished run say about it."""
        return cast(ResultFields, self._manifest.get("fields") or {})

    def predictions(self) -> Iterator[PredictionRecord]:
        """Those written up to the last checkpoint."""
        size = self._manifest.get("prediction_bytes", 0)
        if not size:
            return
        if not self._predictions.is_file() or self._predictions.stat().st_size < size:
            cause = "the run's predictions are missing"
            raise DataError(cause, _START_AGAIN, str(self._predictions))
        # Check every line first, so that a damaged file sends nothing down the pipe.
        for _ in self._read_predictions(size):
            pass
        if self._manifest["prediction_checksum"] not in (None, self._prediction_checksum(size)):
            cause = "the run's predictions are damaged"
            raise DataError(cause, _START_AGAIN, str(self._predictions))
        yield from self._read_predictions(size)

    def append(self, predictions: Sequence[PredictionRecord]) -> None:
        with self._writing(), open(self._predictions, "ab") as file:
            write_records(predictions, file)

    def save(self, step: int, states: Mapping[str, State]) -> None:
        folder = self._checkpoint(step)
        with self._writing():
            folder.mkdir()
            for name, state in states.items():
                state.write(folder, name)
            files = sorted(folder.iterdir())
            _sync(*files, folder, self._predictions, self.losses, self._state)
            sums = checksums(folder, (file.name for file in files))
            self._commit(step=step, checkpoint=sums, **self._written_so_far())

    def load(self, step: int, name: str) -> State:
        folder = self._checkpoint(step)
        try:
            return State.read(folder, name)
        except (OSError, ValueError, SafetensorError) as error:
            fix = "Several machines must share the folder. If it is damaged, give --force."
            raise DataError(f"the checkpoint cannot be read ({error})", fix, str(folder)) from None

    def stage(self) -> None:
        """Make `staging`. This may fail, so it comes before the processes export together."""
        self.staging.mkdir()

    def finish(self, export: Callable[[Path], None], fields: ResultFields) -> None:
        with self._writing():
            export(self.staging)
            if (card := self.staging / "README.md").exists():
                text = replaced_in(card.read_bytes().decode(), self._short_names)
                card.write_bytes(text.encode())
                # This run's own card is there if it was killed while saving.
                card.rename(self.staging / card_name(self.path, self._is_unedited))
            files = sorted(path for path in self.staging.rglob("*") if path.is_file())
            shorten_configs(files)
            names = [file.relative_to(self.staging).as_posix() for file in files]
            _sync(*files, self._predictions, self.losses)
            self._refuse_to_replace((self.path / name for name in names), self._manifest["files"])
            self._commit(files=names, checksums=checksums(self.staging, names))
            for file, name in zip(files, names, strict=True):
                # safetensors lets only the owner read its files. The manifest follows the umask.
                shutil.copymode(self.path / MANIFEST, file)
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                file.replace(self.path / name)
            _sync(*{(self.path / name).parent for name in names})
            ended: Record = {"step": fields["total_steps"], "finished": True, "checkpoint": {}}
            self._commit(**ended, **self._written_so_far(), fields=fields)

    def _refuse_to_replace(self, paths: Iterable[Path], ours: Sequence[str]) -> None:
        for path in paths:
            if os.path.lexists(path) and path.relative_to(self.path).as_posix() not in ours:
                cause = "clonetk did not write this file, and the run would replace it or read it"
                raise UsageError(cause, "Move it away, or name another --out.", str(path))

    def _is_unedited(self, card: Path) -> bool:
        return card.is_file() and checksum(card) == self._manifest["checksums"].get(card.name)

    def _written_so_far(self) -> Record:
        size = self._predictions.stat().st_size
        return {
            "prediction_bytes": size,
            "prediction_checksum": self._prediction_checksum(size),
            "loss_bytes": self.losses.stat().st_size,
        }

    def _prediction_checksum(self, size: int) -> str:
        found = hashlib.sha256()
        with open(self._predictions, "rb") as file:
            while block := file.read(min(size - file.tell(), 2**20)):
                found.update(block)
        return found.hexdigest()

    def _read_predictions(self, size: int) -> Iterator[PredictionRecord]:
        with open(self._predictions, "rb") as file:
            for number, line in enumerate(file, 1):
                size -= len(line)
                try:
                    record = json_text.loads(line)
                except orjson.JSONDecodeError:
                    record = None
                if size < 0 or not isinstance(record, dict) or "prediction" not in record:
                    place = f"{self._predictions}, line {number}"
                    raise DataError("the run's predictions are damaged", _START_AGAIN, place)
                yield cast(PredictionRecord, record)
                if not size:
                    return

    def _remove(self, name: str) -> None:
        """Remove a file of an earlier run, and any sub-folder that this leaves empty."""
        root = self.path.resolve()
        folder = (root / name).parent.resolve()
        if not folder.is_relative_to(root):
            return
        (folder / Path(name).name).unlink(missing_ok=True)
        while folder != root and folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
            folder = folder.parent

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, SafetensorError) as error:
            fix = "Make room, and go on from the last checkpoint with --resume."
            raise DataError(f"the run cannot be saved ({error})", fix, str(self.path)) from None
        finally:
            self._remove_stale_checkpoints()

    def _commit(self, **changes: Any) -> None:
        _sync(self.path)
        manifest = self._manifest | changes
        write_run_manifest(self.path, manifest, self._short_names)
        self._manifest = manifest
        _sync(self.path)

    def _remove_stale_checkpoints(self) -> None:
        # Read from disk, which is ahead of `_manifest` if `_commit` was interrupted.
        manifest = run_manifest(self.path) or self._manifest
        current = None if manifest["finished"] else self._checkpoint(manifest["step"])
        for entry in self._state.iterdir():
            if entry.is_dir() and entry != current:
                shutil.rmtree(entry)

    def _checkpoint(self, step: int) -> Path:
        return self._state / f"checkpoint-{step}"


def _differences(old: Record, new: Record) -> list[str]:
    """In words, how the run that a folder holds differs from the one that is asked for."""
    found = [] if old["stream"] == new["stream"] else ["the stream is another"]
    before, now = old["settings"], new["settings"]
    if before.get("strategy") != now["strategy"]:
        return [*found, _change("--strategy", before.get("strategy"), now["strategy"])]
    flags = declared_settings(*STRATEGIES)
    before = old["rules"].completed(before, now)
    for name in before | now:
        if before.get(name) == now.get(name):
            continue
        if name == CODE:
            found.append(f"the code of {now['strategy']} has changed")
        else:
            spelling = flag(name) if name in flags else f"--set {name}"
            found.append(_change(spelling, before.get(name), now.get(name)))
    options = old["rules"].completed(old["options"], new["options"])
    for name, value in new["options"].items():
        if options.get(name) != value:
            found.append(_change(flag(name), options.get(name), value))
    return found


def _change(spelling: str, before: object, now: object) -> str:
    shown = ["not given" if value is None else excerpt(value) for value in (before, now)]
    return f"{spelling} was {shown[0]} and is {shown[1]}"


def _sync(*paths: Path) -> None:
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
