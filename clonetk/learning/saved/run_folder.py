"""The folder that `train --out` writes, safe against a kill or a full disk at any moment.

`clonetk.json` alone says what counts: which checkpoint, and how many bytes of predictions. It is
replaced in one rename, after all that it names is on disk, and before anything older is removed.
"""

import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, cast

import orjson
from filelock import FileLock, Timeout
from safetensors import SafetensorError

from clonetk.core import DataError, UsageError, json_text
from clonetk.core.folders import MANIFEST, read_manifest, write_manifest
from clonetk.learning.learner import State
from clonetk.learning.saved.identity import differences
from clonetk.learning.saved.saved_run import RUN_FORMAT
from clonetk.records import Record, write_records
from clonetk.records.schemas.results import PredictionRecord, ResultFields

_MANIFEST_TYPES = {
    "settings": dict,
    "options": dict,
    "stream": str,
    "files": list,
    "step": int,
    "finished": bool,
    "prediction_bytes": int,
}
_START_AGAIN = "Restore it from a copy, or start again with --force in place of --resume."


class RunFolder:
    """Only the first process writes. Any may `load` a checkpoint."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._state = path / "clonetk-state"
        self._predictions = self._state / "predictions.jsonl"
        self._lock = FileLock(path / ".clonetk.lock", timeout=0)
        self._manifest: dict[str, Any] = {}
        self.staging = self._state / "final"
        """Where the learner exports to, before `finish` moves the files up."""

    def claim(self, identity: Record, resume: bool, force: bool) -> tuple[int, bool]:
        """Take the folder for the run that `identity` describes: (steps done, is it finished)."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            self._lock.acquire()
        except Timeout:
            fix = "Wait for it, or give each job an --out of its own."
            raise DataError("another job is using this folder", fix, str(self.path)) from None
        old = read_manifest(self.path, "run", RUN_FORMAT)
        if old is None and [*self.path.glob("*.safetensors"), *self.path.glob("config.json")]:
            cause = "the folder holds a model or a config.json that clonetk did not write"
            raise UsageError(cause, "Name another --out.", str(self.path))
        if old:
            self._check(old, ["files"] if force else _MANIFEST_TYPES)
        if old and not force and old["step"]:
            if not resume:
                state = "a finished run" if old["finished"] else "an unfinished run"
                fix = "Give --resume to go on from it, --force to replace it, or another --out."
                raise UsageError(f"the folder holds {state}", fix, str(self.path))
            if found := differences(old, identity):
                cause = f"the run was begun otherwise: {'; '.join(found)}"
                fix = "Repeat the first command as it was, or give --force in place of --resume."
                raise UsageError(cause, fix, str(self.path))
            if not old["finished"] and not self._checkpoint(old["step"]).is_dir():
                cause = f"the checkpoint of step {old['step']} is missing"
                raise DataError(cause, _START_AGAIN, str(self._state))
            self._manifest = old
        else:
            self._manifest = {**identity, "files": old["files"] if old else []}
        return self._manifest.get("step", 0), self._manifest.get("finished", False)

    def begin(self) -> None:
        """Clear what does not count. Call it once the model has loaded, so a typo costs nothing."""
        if "step" not in self._manifest:
            self._commit(step=0, finished=False, prediction_bytes=0)
            for name in self._manifest["files"]:
                self._remove(name)
        self._state.mkdir(exist_ok=True)
        self._sweep()
        with open(self._predictions, "ab") as file:
            file.truncate(self._manifest["prediction_bytes"])

    def release(self) -> None:
        self._lock.release()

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
            _sync(*folder.iterdir(), folder, self._predictions, self._state)
            self._commit(step=step, prediction_bytes=self._predictions.stat().st_size)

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
            files = sorted(path for path in self.staging.rglob("*") if path.is_file())
            names = [file.relative_to(self.staging).as_posix() for file in files]
            _sync(*files, self._predictions)
            self._commit(files=names)
            for file, name in zip(files, names, strict=True):
                # safetensors lets only the owner read its files. The manifest follows the umask.
                shutil.copymode(self.path / MANIFEST, file)
                (self.path / name).parent.mkdir(parents=True, exist_ok=True)
                file.replace(self.path / name)
            _sync(*{(self.path / name).parent for name in names})
            size = self._predictions.stat().st_size
            step = fields["total_steps"]
            self._commit(step=step, finished=True, prediction_bytes=size, fields=fields)

    def _check(self, manifest: Record, names: Iterable[str]) -> None:
        for name in names:
            value = manifest.get(name)
            if (
                not isinstance(value, _MANIFEST_TYPES[name])
                or (isinstance(value, int) and value < 0)
                or (isinstance(value, list) and not all(isinstance(one, str) for one in value))
            ):
                cause = f'the file is damaged: "{name}" is missing or wrong'
                fix = "Restore it from a copy, or train again with another --out."
                raise DataError(cause, fix, str(self.path / MANIFEST))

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
            self._sweep()

    def _commit(self, **changes: Any) -> None:
        _sync(self.path)
        manifest = {**self._manifest, **changes}
        write_manifest(self.path, "run", RUN_FORMAT, manifest)
        self._manifest = manifest
        _sync(self.path)

    def _sweep(self) -> None:
        # Read from disk, which is ahead of `_manifest` if `_commit` was interrupted.
        manifest = read_manifest(self.path, "run", RUN_FORMAT) or self._manifest
        current = None if manifest["finished"] else self._checkpoint(manifest["step"])
        for entry in self._state.iterdir():
            if entry.is_dir() and entry != current:
                shutil.rmtree(entry)

    def _checkpoint(self, step: int) -> Path:
        return self._state / f"checkpoint-{step}"


def _sync(*paths: Path) -> None:
    for path in paths if os.name == "posix" else ():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
