"""`clonetk export`."""

from typing import Annotated, Literal

import typer

import clonetk
from clonetk.cli.common import Files, Force, write_text
from clonetk.records import read_records


def export(
    to: Annotated[
        Literal["cupt", "bio", "xml", "dataset"], typer.Option(help="The format to write.")
    ],
    files: Files = None,
    out: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A file, or a data set's folder.  [default: stdout]"),
    ] = None,
    force: Force = False,
) -> None:
    """Write occurrences as .cupt, BIO or XML, or examples as a Hugging Face data set.

    Occurrences come from `find`, `detect` or `mask`. Those of one sentence are joined.

    \b
    Examples:
      clonetk find corpus/ --loose < idioms.txt | clonetk export --to cupt > idioms.cupt
      clonetk mask vnc.csv | clonetk export --to dataset --out vnc-dataset
    """
    path = None if out == "-" else out
    if text := clonetk.export(read_records(files), to=to, out=path, force=force):
        write_text(text)
