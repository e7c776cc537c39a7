"""`clonetk translate`."""

from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.common import Files, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.models.translation.translating import TranslateArguments
from clonetk.records import read_records


@with_flags(flags_of(TranslateArguments))
def translate(
    files: Files = None,
    *,
    to: Annotated[str, typer.Option(metavar="CODES", help="Languages to write: fr,hi,te.")],
    **settings: Any,
) -> None:
    """Add translations to occurrences, with a model, a chat API or any program.

    \b
    Examples:
      clonetk find corpus/ --per-expression 3 < nice.jsonl | clonetk translate --to fr
      clonetk translate found.jsonl --to fr,hi,te --model facebook/nllb-200-distilled-600M
      clonetk translate found.jsonl --to es --command 'apertium -u eng-spa'
    """
    emit(clonetk.translate(read_records(files), to, **settings), flush=True)
