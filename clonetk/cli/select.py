"""`clonetk select`."""

from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.common import Files, Seed, emit
from clonetk.core import UsageError
from clonetk.records import read_records


def _count(text: str, least: int = 0) -> Any:
    return typer.Option(min=least, metavar="N", help=text)


def select(
    files: Files = None,
    scores: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="One run's `evaluate --by task`. Tasks that it lacks are left out."
        ),
    ] = None,
    min_accuracy: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="Keep tasks scored above this.  [default: 0.8]"),
    ] = None,
    min_scored: Annotated[
        int | None, _count("Trust only scores on at least this many examples.  [default: 5]")
    ] = None,
    best: Annotated[
        int | None, _count("Keep this many best-scored tasks, even below --min-accuracy.", 1)
    ] = None,
    allow_test_scores: Annotated[
        bool, typer.Option("--allow-test-scores", help="Accept --scores of the test split.")
    ] = False,
    where: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KEY=VALUE",
            help="Keep examples with this value. Repeat it for any of one field's values, or for "
            "several fields at once.",
        ),
    ] = None,
    task: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Keep this task; may be repeated.")
    ] = None,
    min_examples: Annotated[int, _count("Keep tasks with at least this many examples in all.")] = 0,
    min_test: Annotated[int, _count("Keep tasks with at least this many test examples.")] = 0,
    tasks: Annotated[int | None, _count("Draw this many of the tasks that qualify.", 1)] = None,
    max_train: Annotated[int | None, _count("Cap each task's training examples.")] = None,
    max_dev: Annotated[int | None, _count("Cap each task's dev examples.")] = None,
    max_test: Annotated[int | None, _count("Cap each task's test examples.")] = None,
    seed: Seed = 0,
) -> None:
    """Choose the tasks of a continual data set.

    A task must meet every condition given. Scores must be of the dev split, so that the choice
    does not depend on the test examples.

    \b
    Examples:
      clonetk select --scores dev-scores.jsonl < examples.jsonl
      clonetk mask magpie.jsonl | clonetk select --min-examples 30 --tasks 19 --max-train 100
    """
    if scores is None and (min_accuracy, min_scored) != (None, None):
        raise UsageError("--min-accuracy and --min-scored need --scores FILE")
    if scores == "-" and (not files or "-" in files):
        raise UsageError("the examples and the scores cannot both come from stdin")
    selected = clonetk.select(
        read_records(files),
        scores=None if scores is None else read_records(scores),
        min_accuracy=0.8 if min_accuracy is None else min_accuracy,
        min_scored=5 if min_scored is None else min_scored,
        best=best,
        allow_test_scores=allow_test_scores,
        where=where or (),
        task_names=task or (),
        min_examples=min_examples,
        min_test=min_test,
        tasks=tasks,
        max_train=max_train,
        max_dev=max_dev,
        max_test=max_test,
        seed=seed,
    )
    emit(selected)
