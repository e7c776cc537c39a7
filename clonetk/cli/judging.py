"""The commands for what people judge: translations, the sheets, and their tally."""

from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.console import emit, write_text
from clonetk.cli.flags import Files, Rejects, SkipBad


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
    emit(clonetk.translate(clonetk.read_records(files), to, **settings), flush=True)


def sheet(files: Files = None, **settings: Any) -> None:
    """Write a CSV in which people judge candidates, occurrences, predictions or translations.

    \b
    Examples:
      clonetk mine-nice corpus/ --top 300 | clonetk sheet > candidates.csv
      clonetk sheet translations.jsonl --language hi > hindi.csv
      clonetk sheet predictions.jsonl > answers.csv
      clonetk find corpus/ < idioms.txt | clonetk sheet > uses.csv
    """
    write_text(clonetk.sheet(clonetk.read_expressions(files), **settings))


def tally(
    files: Files = None, *, skip_bad: SkipBad = False, rejects: Rejects = None, **settings: Any
) -> None:
    """Count filled sheets, one for each judge (CSV or xlsx).

    Writes the candidates that were accepted, or the scores of translations, or all the predictions
    with the accepted answers among their references, or occurrences with their usage.

    \b
    Examples:
      clonetk tally judge1.csv judge2.xlsx judge3.csv | clonetk substitute > nice.jsonl
      clonetk tally answers.csv | clonetk evaluate
      clonetk tally uses.csv | clonetk detect --learn --out head/
    """
    with clonetk.BadRows(skip_bad, rejects) as bad:
        emit(clonetk.tally(files, bad=bad, **settings))
