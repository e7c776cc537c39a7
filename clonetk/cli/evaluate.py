"""`clonetk evaluate`."""

from typing import Annotated, Any, Literal

import typer

import clonetk
from clonetk.cli.common import Files, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.core import UsageError
from clonetk.records import read_records
from clonetk.scoring.evaluation import EvaluateArguments


@with_flags(flags_of(EvaluateArguments))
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
    emit(clonetk.evaluate(read_records(files), by=by, **settings))
