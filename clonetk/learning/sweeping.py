"""`sweep`: train the runs that are missing, sharing them with any other job on the folder."""

import filecmp
import gc
import shutil
import time
import traceback
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from pathlib import Path

from clonetk.core import ClonetkError, DataError, UsageError, counted, log
from clonetk.core.errors import BusyError
from clonetk.core.folders import FolderFormat, Manifest, atomic_write, keep_out_of_git, locked
from clonetk.core.settings import called_with, with_any_keywords
from clonetk.learning.distributed import launched_processes
from clonetk.learning.saved.manifest import run_manifest
from clonetk.learning.settings import RunOptions, SweepArguments
from clonetk.learning.strategies import load_strategy
from clonetk.learning.sweep_plan import (
    SweepRun,
    code_digest,
    plan_runs,
    plan_streams,
)
from clonetk.learning.training import Stopped, log_output, train
from clonetk.models.devices import pick_device
from clonetk.models.loading import model_version
from clonetk.records import read_records, write_records

_SWEEP = FolderFormat(
    "sweep",
    version=1,
    upgrade=lambda folder, manifest: manifest,
    checksummed_from=1,
    fix="Restore it from a copy, or name another folder with --results.",
    fields={"runs": dict},
)
_WORK, _LOGS = ".work", "logs"
_SECONDS_BETWEEN_TRIES = 1.0
_GO_ON = "The same command goes on from here."


@called_with(with_any_keywords(SweepArguments))
def sweep(asked: SweepArguments) -> list[Path]:
    """Run every strategy on the same `orders` of the tasks, and give the runs' files.

    Only runs that `results` lacks are trained. Each strategy gets those `settings` and `options`
    that it has, and `options={"er:lr": "1e-3"}` is for one alone. `out` keeps the runs' weights.
    The rest is as for `train`. If any run fails, the error is raised after all the others.
    """
    if launched_processes() > 1:
        raise UsageError("a sweep runs in one process", "Start a copy of it for each GPU.")
    pick_device(asked.device)
    with log_output(asked.log_file) as output:
        rows = list(asked.records)
    runs = list(plan_runs(plan_streams(rows, asked.orders, asked.keep_leaks), asked))
    folder = SweepFolder(Path(asked.results))
    folder.begin(runs)
    job = _Job(folder, runs, asked)
    job.work()
    if output:
        output.write(b"".join(file.read_bytes() for file in map(folder.log, runs) if file.exists()))
    if job.failed:
        cause = f"{len(job.failed)} of {counted(len(runs), 'run')} failed: {', '.join(job.failed)}"
        raise ClonetkError(cause, "The same command tries them again.")
    held = counted(len(runs), "run")
    log.info("%s holds %s; this job trained %d.", folder.path, held, job.trained)
    return list(map(folder.result, runs))


@dataclass
class _Job:
    """One copy of the command. It ends when each run is finished, or has failed in this copy."""

    folder: "SweepFolder"
    runs: Sequence[SweepRun]
    asked: SweepArguments
    failed: list[str] = field(default_factory=list)
    trained: int = 0
    seconds: dict[str, float] = field(default_factory=dict)
    """What the latest whole run of each method took."""

    def __post_init__(self) -> None:
        self._missing_at_first = len(self._missing())

    def work(self) -> None:
        pending, waited_for = list(self.runs), 0
        while pending := [run for run in pending if not self._settle(run)]:
            if len(pending) != waited_for:
                waited_for = len(pending)
                log.info("Waiting for other jobs to finish %s.", counted(waited_for, "run"))
            time.sleep(_SECONDS_BETWEEN_TRIES)
        for run in self.runs:
            self.folder.require_current(run)

    def _settle(self, run: SweepRun) -> bool:
        """See to a run, unless another job has it. One that such a job gave up is tried here."""
        if self.asked.should_stop():
            raise Stopped(f"stopped with {counted(len(self._missing()), 'run')} to do", _GO_ON)
        self.folder.require_current(run)
        with suppress(BusyError), self.folder.claim(run.name):
            try:
                if not self._is_done(run):
                    self._train(run)
                shutil.rmtree(self.folder.work(run), ignore_errors=True)
            except Stopped as stopped:
                raise Stopped(f"{run.slot} {stopped.cause}", _GO_ON) from None
            except Exception as error:
                reason = error if isinstance(error, ClonetkError) else traceback.format_exc()
                for line in f"{run.slot} failed: {reason}".splitlines():
                    log.error("%s", line)
                self.failed.append(run.slot)
            return True
        return False

    def _is_done(self, run: SweepRun) -> bool:
        out = self.asked.out
        saved = run_manifest(Path(out, run.name)) if out else None
        return self.folder.has_result(run) and (not out or bool(saved and saved["finished"]))

    def _train(self, run: SweepRun) -> None:
        if code_digest(load_strategy(run.strategy)) != run.code:
            raise ClonetkError("its code was edited after the sweep began")
        if model_version(run.model) != run.model_version:
            raise ClonetkError("its model changed after the sweep began")
        gc.collect()  # The last run's model may still be on the GPU.
        log.info("Next is %s, with %s.", run.slot, self._progress())
        asked, work = self.asked, self.folder.work(run)
        work.mkdir(exist_ok=True)
        saved = Path(asked.out, run.name) if asked.out else work / "run"
        predictions, losses = work / "predictions.part", work / "log.jsonl"
        losses.unlink(missing_ok=True)
        is_whole, began = asked.force or not saved.exists(), time.monotonic()
        made = train(
            run.stream(),
            strategy=run.strategy,
            out=saved,
            resume=not asked.force,
            force=asked.force,
            log_file=losses,
            should_stop=asked.should_stop,
            **vars(asked.only(RunOptions)),
            **run.arguments,
        )
        with atomic_write(predictions) as file:
            write_records(made, file)
        self.folder.publish(run, predictions, losses)
        self.trained += 1
        if is_whole and self.trained > 1:  # The first also loads libraries, and may download.
            self.seconds[run.method] = time.monotonic() - began

    def _missing(self) -> list[SweepRun]:
        return [run for run in self.runs if not self.folder.result(run).exists()]

    def _progress(self) -> str:
        """The estimate waits until each method has been timed, since they differ many times."""
        missing = self._missing()
        text = f"{len(self.runs) - len(missing)} of {counted(len(self.runs), 'run')} finished"
        left = [run.method for run in missing if run.slot not in self.failed]
        if not left or not self.seconds.keys() >= set(left):
            return text
        share = self.trained / max(self._missing_at_first - len(missing), self.trained)
        seconds = share * sum(self.seconds[method] for method in left)
        return f"{text} and about {timedelta(seconds=round(seconds))} left"


class SweepFolder:
    """The folder that `train --results` writes, which several jobs may share.

    Its top level holds only whole and current results. The manifest says which are current, and
    `earlier/` keeps the others. A result gets its name in one rename, after its log.
    """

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
            with suppress(BusyError), self.claim(name):
                shutil.rmtree(self._work / name, ignore_errors=True)

    def claim(self, name: str) -> AbstractContextManager[None]:
        """Have a run alone, or raise `BusyError`."""
        return locked(self._work / name, self._work / f"{name}.lock", wait=False)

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
