"""`sweep`: train the runs that are missing, sharing them with any other job on the folder."""

import gc
import shutil
import time
import traceback
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from clonetk.core import ClonetkError, UsageError, counted, log
from clonetk.core.errors import BusyError
from clonetk.core.folders import atomic_write
from clonetk.core.settings import called_with, with_any_keywords
from clonetk.learning.arguments import RunOptions, SweepArguments
from clonetk.learning.distributed import launched_processes
from clonetk.learning.loop import Stopped
from clonetk.learning.loss_log import log_output
from clonetk.learning.saved.manifest import run_manifest
from clonetk.learning.strategies import load_strategy
from clonetk.learning.sweeps.folder import SweepFolder
from clonetk.learning.sweeps.plan import (
    SweepRun,
    code_digest,
    plan_runs,
    plan_streams,
)
from clonetk.learning.training import train
from clonetk.models.loading import model_version, pick_device
from clonetk.records import write_records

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

    folder: SweepFolder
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
        with suppress(BusyError), self.folder.claim(run):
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
