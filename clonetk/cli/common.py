"""What the commands share: their common options, and writing records to stdout."""

import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from clonetk.core import UsageError
from clonetk.core.outputs import remember, write_all
from clonetk.records import write_records

Files = Annotated[
    list[str] | None,
    typer.Argument(metavar="[FILE]...", help="Input files; stdin if none is named, or for -."),
]
SkipBad = Annotated[
    bool, typer.Option("--skip-bad", help="Count and pass over rows that cannot be used.")
]
Rejects = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Keep those rows here with the reason; implies --skip-bad."),
]
Force = Annotated[
    bool, typer.Option("--force", help="Replace --out even if it is your own, or you edited it.")
]


# For the commands that look expressions up in a corpus.
SearchedCorpus = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[CORPUS]...",
        help="Files or folders; if none, the corpus that the records were mined from.",
    ),
]
ExpressionsFile = Annotated[
    str, typer.Option(metavar="FILE", help="Mined records or a list; - is stdin.")
]


def refuse_shared_stdin(corpus: list[str] | None, expressions: str) -> None:
    if "-" in (corpus or ()) and expressions == "-":
        cause = "stdin cannot hold both the list and the corpus"
        raise UsageError(cause, "Give --expressions FILE.")


def write_text(text: str) -> None:
    """Write all of `text` to stdout as UTF-8, or raise OSError."""
    write_all(sys.stdout.buffer, content := text.encode())
    if sys.stdout.seekable() and not sys.stdout.isatty():  # A file, perhaps in a corpus's folder.
        remember(content)


def emit(records: Iterable[Mapping[str, Any]], flush: bool = False) -> None:
    """Write records to stdout. `flush` sends each at once, for those that are slow to come."""
    if not flush:
        write_records(records, sys.stdout.buffer)
        return
    for record in records:
        write_records([record], sys.stdout.buffer)
        sys.stdout.buffer.flush()
