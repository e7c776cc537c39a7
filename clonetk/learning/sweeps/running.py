"""`sweep`: train the runs that are missing, sharing them with any other job on the folder."""

import gc
import shutil
import time
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from clonetk.core import ClonetkError, UsageError, counted, log
from clonetk.core.errors import BusyError
from clonetk.core.files import PathLike
from clonetk.core.folders import atomic_write
from clonetk.learning.distributed import launched_processes
from clonetk.learning.loop import Stopped
from clonetk.learning.loss_log import log_output
from clonetk.learning.saved.manifest import run_manifest
from clonetk.learning.strategies import load_strategy
from clonetk.learning.sweeps.folder import SweepFolder
from clonetk.learning.sweeps.plan import SweepRun, code_digest, plan_runs, plan_streams
from clonetk.learning.training import check_request, train
from clonetk.models.loading import pick_device
from clonetk.records import Record, write_records

_SECONDS_BETWEEN_TRIES = 1.0
_GO_ON = "The same command goes on from here."


def sweep(
    records: Iterable[Record],
    *,
    results: PathLike,
    strategy: str | type | Sequence[str | type] | None = None,
    orders: int | None = None,
    checkpoints: int | None = None,
    eval_split: str = "test",
    out: PathLike | None = None,
    force: bool = False,
    from_run: PathLike | None = None,
    device: str = "auto",
    top_k: int = 1,
    timed: bool = False,
    log_file: PathLike | None = None,
    keep_leaks: bool = False,
    options: Mapping[str, str] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    **settings: Any,
) -> list[Path]:
    """Run every strategy on the same `orders` of the tasks, and give the runs' files.

    Only runs that `results` lacks are trained. Each strategy gets those `settings` and `options`
    that it has, and `options={"er:lr": "1e-3"}` is for one alone. `out` keeps the runs' weights.
    The rest is as for `train`. If any run fails, the error is raised after all the others.
    """
    if launched_processes() > 1:
        raise UsageError("a sweep runs in one process", "Start a copy of it for each GPU.")
    if orders is not None and orders < 1:
        raise UsageError("--orders must be 1 or more")
    check_request(eval_split, top_k)
    pick_device(device)
    output = log_output(log_file) if log_file else None
    with output or nullcontext():
        rows = list(records)
    if output:
        output.check()
    streams = plan_streams(rows, orders, keep_leaks)
    shared = {"checkpoints": checkpoints, "eval_split": eval_split, "from_run": from_run}
    shared |= {"device": device, "top_k": top_k, "timed": timed, "keep_leaks": keep_leaks}
    runs = list(plan_runs(streams, strategy, settings, options or {}, shared))
    folder = SweepFolder(Path(results))
    folder.begin(runs)
    job = _Job(folder, runs, Path(out) if out else None, force, should_stop)
    job.work()
    if output:
        output.write(b"".join(file.read_bytes() for file in map(folder.log, runs) if file.exists()))
    if job.failed:
        cause = f"{len(job.failed)} of {counted(len(runs), 'run')} failed: {', '.join(job.failed)}"
        raise ClonetkError(cause, "The same command tries them again.")
    log.info("%s holds %s; this job trained %d.", results, counted(len(runs), "run"), job.trained)
    return list(map(folder.result, runs))


@dataclass
class _Job:
    """One copy of the command. It ends when each run is finished, or has failed in this copy."""

    folder: SweepFolder
    runs: Sequence[SweepRun]
    out: Path | None
    force: bool
    should_stop: Callable[[], bool]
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
        if self.should_stop():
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
        saved = run_manifest(self.out / run.name) if self.out else None
        return self.folder.has_result(run) and (not self.out or bool(saved and saved["finished"]))

    def _train(self, run: SweepRun) -> None:
        if code_digest(load_strategy(run.strategy)) != run.code:
            raise ClonetkError("its code was edited after the sweep began")
        gc.collect()  # The last run's model may still be on the GPU.
        log.info("Next is %s, with %s.", run.slot, self._progress())
        work = self.folder.work(run)
        work.mkdir(exist_ok=True)
        saved = self.out / run.name if self.out else work / "run"
        predictions, losses = work / "predictions.part", work / "log.jsonl"
        losses.unlink(missing_ok=True)
        is_whole, began = self.force or not saved.exists(), time.monotonic()
        made = train(
            run.stream(),
            strategy=run.strategy,
            out=saved,
            resume=not self.force,
            force=self.force,
            log_file=losses,
            should_stop=self.should_stop,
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
