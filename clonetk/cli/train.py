"""`clonetk train`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from clonetk.cli.common import Device, Files, RunLabel, emit
from clonetk.cli.flags import default_in_words, flag_of, with_flags
from clonetk.cli.jobs import printing_to_stderr, private_stdout, stop_requests
from clonetk.core import UsageError, log
from clonetk.learning.strategies import STRATEGIES, declared_settings
from clonetk.records import read_records


def _flags() -> Iterator[Parameter]:
    """The settings of all the strategies, each with the defaults in which some of them differ."""
    declared = {strategy: declared_settings(strategy) for strategy in STRATEGIES}
    for name, setting in declared_settings(*STRATEGIES).items():
        others = [
            f"for {strategy}, {default_in_words(own[name])}"
            for strategy, own in declared.items()
            if name in own and own[name].default != setting.default
        ]
        text = setting.metadata.get("help", "").replace("{strategies}", ", ".join(STRATEGIES))
        if name == "strategy":
            text += " With --results, several: A,B,C."
        yield flag_of(setting, text, others)


@with_flags(_flags())
def train(
    files: Files = None,
    *,
    options: Annotated[
        list[str] | None,
        typer.Option(
            "--set",
            metavar="KEY=VALUE",
            help="An option of the strategy, such as a plug-in's. In a sweep, STRATEGY:KEY=VALUE "
            "is for that one alone. Repeatable.",
        ),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="Sweep: make the streams, and write a file here for each run that is missing.",
        ),
    ] = None,
    orders: Annotated[
        int | None,
        typer.Option(min=1, help="Sweep: run on so many distinct orders of tasks.  [default: 1]"),
    ] = None,
    log_file: Annotated[
        Path | None,
        typer.Option("--log", metavar="FILE", help="Write each update's step, task and loss here."),
    ] = None,
    top_k: Annotated[
        int,
        typer.Option(min=1, help="Above 1, also write this many alternatives, with their scores."),
    ] = 1,
    checkpoints: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Times that all held-out examples are predicted, evenly spaced, the last at the "
            "stream's end.  [default: 5; with groups, at each one's end, up to 20]",
        ),
    ] = None,
    eval_split: Annotated[
        Literal["test", "dev"], typer.Option(help="The held-out split to predict.")
    ] = "test",
    timed: Annotated[
        bool, typer.Option("--timed", help="Add the time spent learning, as train_seconds.")
    ] = False,
    keep_leaks: Annotated[
        bool, typer.Option("--keep-leaks", help="Accept held-out sentences that are trained on.")
    ] = False,
    run: RunLabel = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Save the run here, or each run of a sweep.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Go on from the last checkpoint in --out, if any.")
    ] = False,
    force: Annotated[
        bool,
        typer.Option("--force", help="Replace the run in --out, or a sweep's unfinished ones."),
    ] = False,
    from_run: Annotated[
        Path | None, typer.Option("--from", metavar="RUN", help="Teach this saved run more.")
    ] = None,
    device: Device = "auto",
    **settings: Any,
) -> None:
    """Learn a stream in order, and predict its held-out examples at each checkpoint.

    \b
    Example:
      clonetk train s.jsonl --strategy er --memory 10 --out run/ > p.jsonl
      clonetk train s.jsonl --strategy my.py:Mine --set weight=0.5 > p2.jsonl
      clonetk train examples.jsonl --strategy vanilla,er,my.py:Mine --orders 5 --results runs/
    """
    if results and run:
        raise UsageError("--run would give all of a sweep's runs one label", "Leave it out.")
    with stop_requests(enabled=bool(out or results)) as signals:
        from clonetk.learning import training
        from clonetk.learning.distributed import launched_processes
        from clonetk.learning.loop import Stopped
        from clonetk.learning.sweeps.plan import strategy_list
        from clonetk.learning.sweeps.running import sweep

        if results is None and (orders or len(strategy_list(settings.get("strategy"))) > 1):
            cause = "--orders and a list of strategies are for a sweep"
            raise UsageError(cause, "Name its folder with --results.")
        several = launched_processes() > 1
        if several and "-" in (files or "-"):
            raise UsageError("several processes cannot share stdin", "Name the stream's file.")
        shared: dict[str, Any] = settings | {
            "checkpoints": checkpoints,
            "eval_split": eval_split,
            "out": out,
            "force": force,
            "from_run": from_run,
            "device": device,
            "top_k": top_k,
            "timed": timed,
            "log_file": log_file,
            "keep_leaks": keep_leaks,
            "options": _by_key(options or []),
            "should_stop": signals.asked_to_stop,
        }
        try:
            if results:
                with redirect_stdout(sys.stderr):
                    sweep(read_records(files), results=results, orders=orders, **shared)
                return
            predictions = training.train(read_records(files), run=run, resume=resume, **shared)
            with private_stdout(enabled=several):
                emit(printing_to_stderr(predictions), flush=True)
        except Stopped as stopped:
            stopped.exit_code = signals.exit_code
            raise
    if out:
        log.info("The run is in %s.", out)


def _by_key(pairs: list[str]) -> dict[str, str]:
    options = {}
    for pair in pairs:
        key, sign, value = pair.partition("=")
        if not sign:
            raise UsageError(f"--set {pair} has no value", "Give --set KEY=VALUE.")
        if key in options:
            raise UsageError(f"the option {key} is given twice", "Give it once.")
        options[key] = value
    return options
