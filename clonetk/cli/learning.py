"""The commands that run a model."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.console import emit
from clonetk.cli.flags import Files, default_in_words, flag_of, flags_of
from clonetk.cli.jobs import printing_to_stderr, private_stdout, stop_requests
from clonetk.core import UsageError, log
from clonetk.core.settings import own_settings


def train_flags() -> Iterator[Parameter]:
    """The settings of all the strategies, with any default in which one differs, and the rest."""
    from clonetk.learning.settings import SweepArguments, TrainArguments
    from clonetk.learning.strategies import STRATEGIES, declared_settings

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
    yield from flags_of(TrainArguments)
    yield from map(flag_of, own_settings(SweepArguments))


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
        from clonetk.learning.distributed import launched_processes
        from clonetk.learning.sweep_plan import strategy_list
        from clonetk.learning.training import Stopped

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
                    clonetk.sweep(clonetk.read_records(files), results=results, **settings)
                return
            predictions = clonetk.train(clonetk.read_records(files), **settings)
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


def predict(
    files: Files = None,
    *,
    model: Annotated[
        str,
        typer.Option(
            "--model",
            "--from",
            metavar="NAME",
            help="A saved run, a hub model, or the API's model.",
        ),
    ],
    **settings: Any,
) -> None:
    """Fill in examples, or plain lines that hold <mask>, without training.

    \b
    Examples:
      echo 'The plan finally <mask>.' | clonetk predict --model run/ --top-k 3
      clonetk predict examples.jsonl --api http://localhost:8000/v1 --model NAME
    """
    from clonetk.learning.predicting import read_questions

    idioms = settings.pop("idioms", None)
    if idioms == "-" and "-" in (files or "-"):
        raise UsageError("--idioms and the sentences cannot both be stdin", "Name a file for one.")
    entries = clonetk.read_expressions(idioms) if idioms else None
    emit(clonetk.predict(read_questions(files), model, idioms=entries, **settings), flush=True)


def attention(
    files: Files = None,
    *,
    model: Annotated[
        str,
        typer.Option(
            "--model",
            "--from",
            metavar="RUN",
            help="A saved run of a causal model, or one trained with --target sentence.",
        ),
    ],
    **settings: Any,
) -> None:
    """Measure where a fine-tuned model looks while it writes the phrase.

    \b
    Example:
      clonetk attention s.jsonl --model run/ --summary | clonetk table
    """
    emit(clonetk.attention(clonetk.read_records(files), model, **settings), flush=True)
