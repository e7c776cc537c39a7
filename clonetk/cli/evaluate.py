"""`clonetk evaluate`."""

from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import CaseSensitive, Files, Language, Partial, Seed, emit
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
    """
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
