"""The commands that end a pipe with a table, a figure or an export."""

import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import clonetk
from clonetk.cli.console import write_text
from clonetk.cli.flags import Files
from clonetk.core import DataError, UsageError
from clonetk.core.files import Paths, listed

Force = Annotated[
    bool, typer.Option("--force", help="Replace --out even if it is your own, or you edited it.")
]


def table(files: Files = None, **settings: Any) -> None:
    """Lay out any results as the papers do.

    \b
    Examples:
      clonetk table runs/ --baseline vanilla --format latex > table3.tex
      clonetk table runs/ --kind confusion --limit 10
      clonetk substitute nice.jsonl --baselines 90 | clonetk table
      clonetk find corpus/ < idioms.txt | clonetk table --kind concordance --sort left
    """
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else None
    write_text(clonetk.table(clonetk.read_records(files), width=width, **settings))


def plot(
    files: Files = None,
    *,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save it: PNG, SVG or PDF.")],
    size: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="WIDTH HEIGHT", help="Size in inches.  [default: by the content]"),
    ] = None,
    force: Force = False,
    **settings: Any,
) -> None:
    """Draw a stream, learning curves, an attention map, or the NICE study's figures.

    \b
    Examples:
      clonetk plot vanilla.jsonl er.jsonl --out figure2.pdf
      clonetk plot er.jsonl --kind matrix --out matrix.png
      clonetk plot log.jsonl --out loss.png
      clonetk plot runs/ --kind memory --out memory.pdf
      clonetk substitute nice.jsonl --baselines 90 | clonetk plot --out boxes.svg
    """
    if files and settings.get("kind") == "loss":  # A sweep's folder stands for its logs.
        files = [str(logs) if (logs := Path(file, "logs")).is_dir() else file for file in files]
    clonetk.plot(clonetk.read_records(files), out, size=size, force=force, **settings)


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
    read = clonetk.read_expressions if to == "html" else clonetk.read_records
    records = _read_if_any(read, files, allow_empty) if "text" in settings else read(files)
    with clonetk.BadRows(skip_bad) as bad:
        text = clonetk.export(records, to=to, out=path, force=force, bad=bad, **settings)
    if text:
        write_text(text)


def _read_if_any(
    read: Callable[[Paths], Iterator[Any]], files: Paths, allow_empty: bool
) -> Iterator[Any]:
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
