"""`clonetk detect`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

import clonetk
from clonetk.cli.common import Device, Files, Language, Rejects, SkipBad, emit
from clonetk.records import BadRows, read_records


def detect(
    files: Files = None,
    only: Annotated[
        Literal["figurative", "literal"] | None, typer.Option(help="Write only these uses.")
    ] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="DIR",
            help="A head from --learn, or `english`, the shipped one. With --learn, the head to "
            "go on from.  [default: english; with --learn, none]",
        ),
    ] = None,
    learn: Annotated[
        bool, typer.Option("--learn", help="Fit a head on records that have `usage`; write none.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where to save that head.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace a head in --out.")] = False,
    encoder: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A new head's encoder, or where a fitted head's is now.  "
            "[default: FacebookAI/roberta-base for English, else FacebookAI/xlm-roberta-base]",
        ),
    ] = None,
    split: Annotated[
        Literal["train", "dev", "test", "all"] | None,
        typer.Option(
            help="The records to take, where there are splits.  [default: all; with --learn, train]"
        ),
    ] = None,
    language: Language = None,
    keep_leaks: Annotated[
        bool, typer.Option("--keep-leaks", help="Let a sentence be both learnt and tested on.")
    ] = False,
    device: Device = "auto",
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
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
    with BadRows(skip_bad, rejects) as bad:
        detections = clonetk.detect(
            read_records(files, bad),
            model=model,
            only=only,
            split=split,
            learn=learn,
            out=out,
            encoder=encoder,
            language=language,
            keep_leaks=keep_leaks,
            force=force,
            device=device,
            bad=bad,
        )
        emit(detections, flush=True)
