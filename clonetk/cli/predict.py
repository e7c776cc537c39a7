"""`clonetk predict`."""

from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.common import Files, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.core import UsageError
from clonetk.learning.arguments import PredictArguments


@with_flags(flags_of(PredictArguments))
def predict(
    files: Files = None,
    *,
    model: Annotated[
        str,
        typer.Option(
            "--model",
            "--from",
            metavar="NAME",
            help="A saved run, a hub model, or the API's model.",
        ),
    ],
    **settings: Any,
) -> None:
    """Fill in examples, or plain lines that hold <mask>, without training.

    \b
    Examples:
      echo 'The plan finally <mask>.' | clonetk predict --model run/ --top-k 3
      clonetk predict examples.jsonl --api http://localhost:8000/v1 --model NAME
    """
    from clonetk.learning.questions import read_questions

    idioms = settings.pop("idioms", None)
    if idioms == "-" and "-" in (files or "-"):
        raise UsageError("--idioms and the sentences cannot both be stdin", "Name a file for one.")
    listed = clonetk.read_expressions(idioms) if idioms else None
    emit(clonetk.predict(read_questions(files), model, idioms=listed, **settings), flush=True)
