"""`clonetk attention`."""

from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.common import Files, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.learning.arguments import AttentionArguments
from clonetk.records import read_records


@with_flags(flags_of(AttentionArguments))
def attention(
    files: Files = None,
    *,
    model: Annotated[
        str,
        typer.Option(
            "--model",
            "--from",
            metavar="RUN",
            help="A saved run of a causal model, or one trained with --target sentence.",
        ),
    ],
    **settings: Any,
) -> None:
    """Measure where a fine-tuned model looks while it writes the phrase.

    \b
    Example:
      clonetk attention s.jsonl --model run/ --summary | clonetk table
    """
    emit(clonetk.attention(read_records(files), model, **settings), flush=True)
