"""`clonetk evaluate`."""

from typing import Annotated, Any, Literal

import typer

import clonetk
from clonetk.cli.common import CaseSensitive, Files, Language, Partial, Seed, emit
from clonetk.core import UsageError
from clonetk.records import read_records


def evaluate(
    files: Files = None,
    by: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FIELDS",
            help="Score each value of any field apart, such as task. With step, score each full "
            "checkpoint; with task,step or group,step, every step where it was predicted.",
        ),
    ] = None,
    each: Annotated[
        bool, typer.Option("--each", help="Write the last predictions, each with its verdict.")
    ] = False,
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
    case_sensitive: CaseSensitive = False,
    language: Language = None,
    partial: Partial = False,
    resamples: Annotated[
        int, typer.Option(min=1, max=10**7, help="Samples for the 95% interval of macro F1.")
    ] = 10_000,
    seed: Seed = 0,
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
        if by or each or case_sensitive or partial:
            cause = "--by, --each, --case-sensitive and --partial do nothing with --gold"
            raise UsageError(cause, "Leave them out.")
        options: dict[str, Any] = {"seen": seen, "language": language}
        options |= {"tags_column": tags_column, "tag_gaps": tag_gaps}
        return emit([clonetk.evaluate_tags(file, gold, **options) for file in files or ["-"]])
    if seen or tags_column or tag_gaps:
        cause = "--seen, --tags-column and --tag-gaps need --gold"
        raise UsageError(cause, "Name the annotated file with it.")
    scores = clonetk.evaluate(
        read_records(files),
        by=",".join(by or ()),
        each=each,
        case_sensitive=case_sensitive,
        language=language,
        partial=partial,
        resamples=resamples,
        seed=seed,
    )
    emit(scores)
