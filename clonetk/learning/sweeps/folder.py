"""The folder that `train --results` writes, which several jobs may share.

Its top level holds only whole and current results. The manifest says which are current, and
`earlier/` keeps the others. A result gets its name in one rename, after its log.
"""

import filecmp
import shutil
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from itertools import count
from pathlib import Path

from clonetk.core import DataError, counted, log
from clonetk.core.errors import BusyError
from clonetk.core.folders import FolderFormat, Manifest, keep_out_of_git, locked
from clonetk.learning.sweeps.plan import SweepRun
from clonetk.records import read_records

_SWEEP = FolderFormat(
    "sweep",
    version=1,
    upgrade=lambda folder, manifest: manifest,
    checksummed_from=1,
    fix="Restore it from a copy, or name another folder with --results.",
    fields={"runs": dict},
)
_WORK, _LOGS = ".work", "logs"


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path, self._earlier, self._work = path, path / "earlier", path / _WORK

    def result(self, run: SweepRun) -> Path:
        return self.path / f"{run.name}.jsonl"

    def log(self, run: SweepRun) -> Path:
        return self.path / _LOGS / f"{run.name}.jsonl"

    def work(self, run: SweepRun) -> Path:
        """Where a run keeps its checkpoint and its parts until it is finished."""
        return self._work / run.name

    def begin(self, runs: Sequence[SweepRun]) -> None:
        """Make these runs the current ones, and set aside the results that they outdate."""
        _SWEEP.open(self.path)  # Another kind of folder is refused before anything is written.
        with self._locked():
            keep_out_of_git(self.path, [f"{_WORK}/"])
            known = self._known()
            for name, entry in known.items():
                entry["current"] &= not any(_outdates(run, name, entry) for run in runs)
            for run in runs:
                entry = {"method": run.method, "data": run.data, "setup": run.setup}
                known[run.name] = entry | {"sources": run.sources, "current": True}
            _SWEEP.write(self.path, {"runs": dict(sorted(known.items()))})
            current = {name for name, entry in known.items() if entry["current"]}
            # A result may have been copied in, and so be unknown to the manifest.
            rivals = {file.stem for run in runs for file in self.path.glob(f"{run.slot}.*.jsonl")}
            outdated = (known.keys() | rivals) - current
            if moved := sum(_move(name, self.path, self._earlier) for name in outdated):
                message = "Moved %s of other data, settings, code or release to %s."
                log.warning(message, counted(moved, "result"), self._earlier)
            for run in runs:
                if not self.result(run).exists():
                    _move(run.name, self._earlier, self.path)
        for name in outdated:
            with suppress(BusyError), self._run_lock(name):
                shutil.rmtree(self._work / name, ignore_errors=True)

    def claim(self, run: SweepRun) -> AbstractContextManager[None]:
        """Have the run alone, or raise `BusyError`."""
        return self._run_lock(run.name)

    def require_current(self, run: SweepRun) -> None:
        if not self._is_current(run):
            cause = "a later sweep with other data, settings or code has taken over the folder"
            raise DataError(cause, "Give each its own --results.", str(self.path))

    def has_result(self, run: SweepRun) -> bool:
        """Whether the run's file is there, and reaches the end of its last checkpoint."""
        final, held_out = 0, None
        with suppress(DataError):
            for row in read_records(self.result(run)):
                final += row.get("step") == row.get("total_steps")
                held_out = row.get("held_out")
            return final == held_out
        return False

    def publish(self, run: SweepRun, predictions: Path, losses: Path) -> None:
        with self._locked():
            home = self.path if self._is_current(run) else self._earlier
            name = f"{run.name}.jsonl"
            _replace(losses, home / _LOGS / name, self._earlier / _LOGS)
            _replace(predictions, home / name, self._earlier)

    def _is_current(self, run: SweepRun) -> bool:
        return bool(self._known().get(run.name, {}).get("current"))

    def _known(self) -> Manifest:
        known: Manifest = (_SWEEP.open(self.path) or {"runs": {}})["runs"]
        return known

    def _locked(self) -> AbstractContextManager[None]:
        return locked(self.path, self._work / "folder.lock")

    def _run_lock(self, name: str) -> AbstractContextManager[None]:
        return locked(self._work / name, self._work / f"{name}.lock", wait=False)


def _outdates(run: SweepRun, name: str, entry: Manifest) -> bool:
    """Other strategies, streams, orders and seeds stay, if they have the run's data and sources."""
    return (
        name.startswith(f"{run.slot}.")
        or entry["data"] != run.data
        or (entry["method"] == run.method and entry["setup"] != run.setup)
        or any(entry["sources"].get(key, now) != now for key, now in run.sources.items())
    )


def _move(name: str, source: Path, target: Path) -> bool:
    """Move a result and its log, if they are there."""
    file = f"{name}.jsonl"
    is_there = (source / file).exists()
    for part in (f"{_LOGS}/{file}", file):
        if (source / part).exists():
            _replace(source / part, target / part, (target / part).parent)
    return is_there


def _replace(source: Path, target: Path, spare_folder: Path) -> None:
    """Rename a file. One of other content that has the name is kept in `spare_folder`."""
    if target.exists() and not filecmp.cmp(source, target, shallow=False):
        spare_folder.mkdir(parents=True, exist_ok=True)
        spares = (spare_folder / f"{target.name}.{number}" for number in count(1))
        spare = target.rename(next(path for path in spares if not path.exists()))
        log.warning("%s held something else, which is kept as %s.", target, spare)
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)
