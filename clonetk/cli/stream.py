"""`clonetk stream`."""

from typing import Annotated, Literal

import typer

import clonetk
from clonetk.cli.common import Files, Seed, emit
from clonetk.core import UsageError
from clonetk.records import read_records


def stream(
    files: Files = None,
    boundary: Annotated[
        bool, typer.Option("--boundary", help="One task after another (the default).")
    ] = False,
    no_boundary: Annotated[
        bool, typer.Option("--no-boundary", help="Each task fades into the next.")
    ] = False,
    offline: Annotated[bool, typer.Option("--offline", help="All tasks shuffled.")] = False,
    order: Annotated[
        Literal["random", "frequency", "given"],
        typer.Option(help="The order of the tasks: seeded, largest first, or as in the input."),
    ] = "random",
    tasks_per_group: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Let N tasks arrive together, shuffled, as a group."),
    ] = None,
    keep_literal: Annotated[
        bool, typer.Option("--keep-literal", help="Stream literal uses too, to learn and score.")
    ] = False,
    keep_leaks: Annotated[
        bool, typer.Option("--keep-leaks", help="Keep examples that give an answer away.")
    ] = False,
    seed: Seed = 0,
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
    examples = read_records(files)
    records = clonetk.stream(
        examples,
        kind=kind,
        order=order,
        tasks_per_group=tasks_per_group,
        keep_literal=keep_literal,
        keep_leaks=keep_leaks,
        seed=seed,
    )
    emit(records)
