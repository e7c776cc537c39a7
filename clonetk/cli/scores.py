"""The commands that score predictions."""

from typing import Annotated, Any, Literal

import typer

import clonetk
from clonetk.cli.console import emit
from clonetk.cli.flags import Files
from clonetk.core import UsageError


def evaluate(
    files: Files = None,
    *,
    gold: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Score a .cupt or BIO file's tags against this one's."),
    ] = None,
    seen: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILE",
            help="With --gold, also score the expressions that this training file lacks. "
            "Repeatable.",
        ),
    ] = None,
    tags_column: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --gold, a BIO file's column of tags."),
    ] = None,
    tag_gaps: Annotated[
        Literal["join", "split"] | None,
        typer.Option(help="With --gold, read the tags B O I as one expression or as two."),
    ] = None,
    **settings: Any,
) -> None:
    """Score predictions: accuracy, BLEU and ROUGE.

    Each run is scored at its last step. Another system's output needs only `target` and
    `prediction`. Uses with `usage` and `predicted_usage` get accuracy and macro F1.

    \b
    Examples:
      clonetk evaluate < predictions.jsonl
      clonetk evaluate --by task,step vanilla.jsonl er.jsonl
      clonetk evaluate --each runs/ | jq 'select(.correct | not)'
      clonetk mask magpie.jsonl --keep-literal | clonetk detect | clonetk evaluate
      clonetk evaluate predicted.cupt --gold test.cupt --seen train.cupt
    """
    if gold is not None:
        if settings.keys() & {"by", "each", "case_sensitive", "partial"}:
            cause = "--by, --each, --case-sensitive and --partial do nothing with --gold"
            raise UsageError(cause, "Leave them out.")
        options: dict[str, Any] = {"seen": seen, "language": settings.get("language")}
        options |= {"tags_column": tags_column, "tag_gaps": tag_gaps}
        return emit([clonetk.evaluate_tags(file, gold, **options) for file in files or ["-"]])
    if seen or tags_column or tag_gaps:
        cause = "--seen, --tags-column and --tag-gaps need --gold"
        raise UsageError(cause, "Name the annotated file with it.")
    by = ",".join(settings.pop("by", ()))
    emit(clonetk.evaluate(clonetk.read_records(files), by=by, **settings))


def forget(files: Files = None, **settings: Any) -> None:
    """Measure forgetting across a run's checkpoints.

    Another system's output needs `target`, `prediction`, `task`, `step` and `task_end`.

    \b
    Example:
      clonetk train --strategy er < stream.jsonl | clonetk forget
    """
    emit(clonetk.forget(clonetk.read_records(files), **settings))


def factors(files: Files = None, **settings: Any) -> None:
    """Regress each task's accuracy on what might explain it.

    The factors are position in the stream, number of training examples, degree of
    compositionality, and length.

    \b
    Example:
      clonetk factors vanilla.jsonl er.jsonl | clonetk table
    """
    emit(clonetk.factors(clonetk.read_records(files), **settings))
