"""`clonetk train`."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

from clonetk.cli.common import Files, emit
from clonetk.cli.flags import default_in_words, flag_of, flags_of, with_flags
from clonetk.cli.jobs import printing_to_stderr, private_stdout, stop_requests
from clonetk.core import UsageError, log
from clonetk.core.settings import own_settings
from clonetk.learning.arguments import SweepArguments, TrainArguments
from clonetk.learning.strategies import STRATEGIES, declared_settings
from clonetk.records import read_records

_SWEEP_FLAGS = [flag_of(setting) for setting in own_settings(SweepArguments)]


def _strategy_flags() -> Iterator[Parameter]:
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


@with_flags([*_strategy_flags(), *flags_of(TrainArguments), *_SWEEP_FLAGS])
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
    **settings: Any,
) -> None:
    """Learn a stream in order, and predict its held-out examples at each checkpoint.

    \b
    Example:
      clonetk train s.jsonl --strategy er --memory 10 --out run/ > p.jsonl
      clonetk train s.jsonl --strategy my.py:Mine --set weight=0.5 > p2.jsonl
      clonetk train examples.jsonl --strategy vanilla,er,my.py:Mine --orders 5 --results runs/
    """
    out = settings.get("out")
    if results and "run" in settings:
        raise UsageError("--run would give all of a sweep's runs one label", "Leave it out.")
    with stop_requests(enabled=bool(out or results)) as signals:
        from clonetk.learning import training
        from clonetk.learning.distributed import launched_processes
        from clonetk.learning.loop import Stopped
        from clonetk.learning.sweeps.plan import strategy_list
        from clonetk.learning.sweeps.running import sweep

        strategies = strategy_list(settings.get("strategy"))
        if results is None and ("orders" in settings or len(strategies) > 1):
            cause = "--orders and a list of strategies are for a sweep"
            raise UsageError(cause, "Name its folder with --results.")
        several = launched_processes() > 1
        if several and "-" in (files or "-"):
            raise UsageError("several processes cannot share stdin", "Name the stream's file.")
        settings |= {"options": _by_key(options or []), "should_stop": signals.asked_to_stop}
        try:
            if results:
                settings.pop("resume", None)  # A sweep always does.
                with redirect_stdout(sys.stderr):
                    sweep(read_records(files), results=results, **settings)
                return
            predictions = training.train(read_records(files), **settings)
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
