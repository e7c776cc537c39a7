"""`clonetk forget`."""

from typing import Annotated, Literal

import typer

import clonetk
from clonetk.cli.common import CaseSensitive, Files, Language, Metric, Partial, emit
from clonetk.records import read_records


def forget(
    files: Files = None,
    by: Annotated[
        Literal["task", "group"] | None, typer.Option(help="Measure each one apart.")
    ] = None,
    metric: Metric = "accuracy",
    case_sensitive: CaseSensitive = False,
    language: Language = None,
    partial: Partial = False,
) -> None:
    """Measure forgetting across a run's checkpoints.

    Another system's output needs `target`, `prediction`, `task`, `step` and `task_end`.

    \b
    Example:
      clonetk train --strategy er < stream.jsonl | clonetk forget
    """
    measures = clonetk.forget(
        read_records(files),
        by=by,
        metric=metric,
        case_sensitive=case_sensitive,
        language=language,
        partial=partial,
    )
    emit(measures)
