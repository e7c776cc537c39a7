"""`clonetk export`."""

from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal

import typer

import clonetk
from clonetk.cli.common import Files, Force, write_text
from clonetk.cli.flags import flags_of, with_flags
from clonetk.core import DataError, UsageError
from clonetk.core.files import Paths, listed
from clonetk.records import BadRows, Row, read_records
from clonetk.report.settings import ExportArguments


@with_flags(flags_of(ExportArguments))
def export(
    files: Files = None,
    *,
    to: Annotated[
        Literal["cupt", "bio", "xml", "html", "dataset"], typer.Option(help="The format to write.")
    ],
    out: Annotated[
        str | None,
        typer.Option(metavar="PATH", help="A file, or a data set's folder.  [default: stdout]"),
    ] = None,
    force: Force = False,
    skip_bad: Annotated[
        bool, typer.Option("--skip-bad", help="Pass over rows of --text that cannot be read.")
    ] = False,
    allow_empty: Annotated[
        bool,
        typer.Option("--allow-empty", help="With --text, take empty input as no occurrences."),
    ] = False,
    **settings: Any,
) -> None:
    """Write a page to read, a glossary, tagged text or a Hugging Face data set.

    Occurrences, from `find`, `tag`, `detect` or `mask`, are marked in their sentences, or with
    --text in the whole corpus. Expressions make a glossary in html, and examples a data set.

    \b
    Examples:
      clonetk tag story.txt | clonetk export --to html --text story.txt > story.html
      clonetk export idioms.txt --to html --text corpus/ --inflect > glossary.html
      clonetk find corpus/ --loose < idioms.txt | clonetk export --to cupt > idioms.cupt
      clonetk mask vnc.csv | clonetk export --to dataset --out vnc-dataset
    """
    if "-" in settings.get("text", ()) and "-" in (files or ["-"]):
        raise UsageError("stdin cannot hold both the records and the text", "Name a file for one.")
    path = None if out == "-" else out
    read = clonetk.read_expressions if to == "html" else read_records
    records = _perhaps_none(read, files, allow_empty) if "text" in settings else read(files)
    with BadRows(skip_bad) as bad:
        text = clonetk.export(records, to=to, out=path, force=force, bad=bad, **settings)
    if text:
        write_text(text)


def _perhaps_none(
    read: Callable[[Paths], Iterator[Row]], files: Paths, allow_empty: bool
) -> Iterator[Row]:
    """`tag` and `find` write nothing if they find nothing, and also if they fail."""
    for file in listed(files):
        try:
            yield from read(file)
        except DataError as error:
            if error.cause != "the input is empty":
                raise
            if not allow_empty:
                fix = "If its command did not fail but found nothing, give --allow-empty."
                raise DataError(error.cause, fix, error.where) from None
