"""`clonetk factors`."""

from typing import Annotated, Literal

import typer

import clonetk
from clonetk.cli.common import CaseSensitive, Files, Language, Metric, Partial, emit
from clonetk.records import read_records


def factors(
    files: Files = None,
    length: Annotated[
        Literal["target", "idiom"],
        typer.Option(help="Count length as a task's mean target, or as its idiom's name."),
    ] = "target",
    metric: Metric = "accuracy",
    case_sensitive: CaseSensitive = False,
    language: Language = None,
    partial: Partial = False,
) -> None:
    """Regress each task's accuracy on what might explain it.

    The factors are position in the stream, number of training examples, degree of
    compositionality, and length.

    \b
    Example:
      clonetk factors vanilla.jsonl er.jsonl | clonetk table
    """
    results = clonetk.factors(
        read_records(files),
        length=length,
        metric=metric,
        case_sensitive=case_sensitive,
        language=language,
        partial=partial,
    )
    emit(results)
