"""`clonetk sheet`."""

from pathlib import Path
from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import Files, write_text


def sheet(
    files: Files = None,
    examples: Annotated[
        int, typer.Option(min=0, max=50, help="Sentences to show for each candidate.")
    ] = 3,
    substitutions: Annotated[
        int, typer.Option(min=0, help="Substitutions to show for each candidate.")
    ] = 5,
    index: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Where to look those up.  [default: the records' index]"),
    ] = None,
    language: Annotated[
        str | None, typer.Option(metavar="CODE", help="Only the translations into this language.")
    ] = None,
    separator: Annotated[
        str, typer.Option(metavar="MARK", help="Give ';' where Excel writes decimal commas.")
    ] = ",",
) -> None:
    """Write a CSV in which people judge candidates, occurrences, predictions or translations.

    \b
    Examples:
      clonetk mine-nice corpus/ --top 300 | clonetk sheet > candidates.csv
      clonetk sheet translations.jsonl --language hi > hindi.csv
      clonetk sheet predictions.jsonl > answers.csv
      clonetk find corpus/ < idioms.txt | clonetk sheet > uses.csv
    """
    text = clonetk.sheet(
        clonetk.read_expressions(files),
        examples=examples,
        substitutions=substitutions,
        index=index,
        language=language,
        separator=separator,
    )
    write_text(text)
