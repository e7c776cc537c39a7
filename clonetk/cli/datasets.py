"""The commands that turn a data set of idioms into a stream to learn."""

from collections.abc import Iterator
from copy import copy
from inspect import Parameter
from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.console import emit
from clonetk.cli.flags import Files, Rejects, SkipBad, flag_of, flags_of
from clonetk.core import UsageError
from clonetk.core.settings import declared_in, own_settings


def mask_flags() -> Iterator[Parameter]:
    """A flag for each field of `Columns`, as --sentence-column is for `sentence`, and the rest."""
    from clonetk.idioms.settings import DatasetOptions, MaskArguments

    for role in map(copy, own_settings(clonetk.Columns)):
        role.name += "_column"
        yield flag_of(role)
    yield from flags_of(DatasetOptions)
    yield from map(flag_of, own_settings(MaskArguments))


def mask(
    files: Files = None, *, skip_bad: SkipBad = False, rejects: Rejects = None, **settings: Any
) -> None:
    """Turn an idiom data set into examples, each with its idiom masked.

    Reads MAGPIE, SemEval-2013 5b and 2022 Task 2, VNC-Tokens, PARSEME's .cupt, BIO files, rows of
    tokens and tags, occurrences from `find`, and any CSV, TSV, xlsx, Parquet or JSON Lines with a
    sentence and an idiom. Literal uses need --keep-literal. The training copy of a held-out
    sentence is dropped, and so is an input that holds its answer. Columns with usual headers,
    such as `text`, `idiom` and `label`, need no flag.

    \b
    Examples:
      clonetk mask vnc.csv > examples.jsonl
      clonetk mask mine.xlsx --sentence-column Satz --idiom-column Wendung
    """
    from clonetk.idioms.settings import DatasetOptions, MaskArguments

    roles = {role: settings.get(f"{role}_column") for role in declared_in(clonetk.Columns)}
    with clonetk.BadRows(skip_bad, rejects) as bad:
        settings |= {"columns": clonetk.Columns(**roles), "bad": bad}
        rows = clonetk.read_dataset(files, **_taken_by(DatasetOptions, settings))
        emit(clonetk.mask(rows, **_taken_by(MaskArguments, settings)))


def _taken_by(arguments_type: type, settings: dict[str, Any]) -> dict[str, Any]:
    names = declared_in(arguments_type)
    return {name: value for name, value in settings.items() if name in names}


def detect(
    files: Files = None, *, skip_bad: SkipBad = False, rejects: Rejects = None, **settings: Any
) -> None:
    """Tell literal from figurative uses of idioms.

    Adds `predicted_usage` and `figurative_probability` to any record with a `sentence` and a
    `span`. English needs no training.

    \b
    Examples:
      clonetk find --loose text/ < idioms.txt | clonetk detect --only figurative
      clonetk mask labelled.csv --keep-literal | clonetk detect --learn --out head/
      clonetk detect occurrences.jsonl --model head/
    """
    with clonetk.BadRows(skip_bad, rejects) as bad:
        emit(clonetk.detect(clonetk.read_records(files, bad), bad=bad, **settings), flush=True)


def select(files: Files = None, **settings: Any) -> None:
    """Choose the tasks of a continual data set.

    A task must meet every condition given. Scores must be of the dev split, so that the choice
    does not depend on the test examples.

    \b
    Examples:
      clonetk select --scores dev-scores.jsonl < examples.jsonl
      clonetk mask magpie.jsonl | clonetk select --min-examples 30 --tasks 19 --max-train 100
    """
    scores = settings.pop("scores", None)
    if scores is None and settings.keys() & {"min_accuracy", "min_scored"}:
        raise UsageError("--min-accuracy and --min-scored need --scores FILE")
    if scores == "-" and (not files or "-" in files):
        raise UsageError("the examples and the scores cannot both come from stdin")
    scored = None if scores is None else clonetk.read_records(scores)
    emit(clonetk.select(clonetk.read_records(files), scores=scored, **settings))


def stream(
    files: Files = None,
    *,
    boundary: Annotated[
        bool, typer.Option("--boundary", help="One task after another (the default).")
    ] = False,
    no_boundary: Annotated[
        bool, typer.Option("--no-boundary", help="Each task fades into the next.")
    ] = False,
    offline: Annotated[bool, typer.Option("--offline", help="All tasks shuffled.")] = False,
    **settings: Any,
) -> None:
    """Put the training examples in the order to learn them.

    Held-out examples follow, as they came. The training copy of a held-out sentence is dropped,
    and so is an input that holds its answer.

    \b
    Example:
      clonetk mask vnc.csv | clonetk stream --no-boundary > stream.jsonl
    """
    if [boundary, no_boundary, offline].count(True) > 1:
        raise UsageError("give only one of --boundary, --no-boundary and --offline")
    kind = "offline" if offline else "no-boundary" if no_boundary else "boundary"
    emit(clonetk.stream(clonetk.read_records(files), kind=kind, **settings))
