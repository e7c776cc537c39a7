"""`clonetk attention`."""

from pathlib import Path
from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import Device, Files, Split, emit
from clonetk.records import read_records


def attention(
    model: Annotated[
        Path,
        typer.Option(
            "--model",
            "--from",
            metavar="RUN",
            help="A saved run of a causal model, or one trained with --target sentence.",
        ),
    ],
    files: Files = None,
    split: Split = "test",
    beams: Annotated[int, typer.Option(min=1, help="Width of the beam search.")] = 5,
    top_words: Annotated[int, typer.Option(min=0, help="Most attended words to name.")] = 3,
    summary: Annotated[
        bool, typer.Option("--summary", help="Write only the means: correct, wrong and all.")
    ] = False,
    keep_leaks: Annotated[
        bool, typer.Option("--keep-leaks", help="Take examples whose answer the model has seen.")
    ] = False,
    device: Device = "auto",
) -> None:
    """Measure where a fine-tuned model looks while it writes the phrase.

    \b
    Example:
      clonetk attention s.jsonl --model run/ --summary | clonetk table
    """
    rows = clonetk.attention(
        read_records(files),
        model,
        split=split,
        beams=beams,
        top_words=top_words,
        summary=summary,
        keep_leaks=keep_leaks,
        device=device,
    )
    emit(rows, flush=True)
