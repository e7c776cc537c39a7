"""What the reader of a data set format is told besides its file."""

from pathlib import Path
from typing import NamedTuple

from clonetk.core import UsageError, excerpt
from clonetk.core.files import Input
from clonetk.idioms.columns import Columns
from clonetk.records import BadRows, tables


class DatasetOptions(NamedTuple):
    columns: Columns
    bnc: Path | None
    bad: BadRows | None
    language: str | None
    tokens_column: str | None
    tags_column: str | None
    tag_names: tuple[str, ...]
    """What the tags 0, 1, 2 and so on stand for."""
    tag_gaps: str | None
    task_names: dict[tuple[str, ...], str]
    """The name given to each sorted list of lemmas, so that later files use the same."""


def checked_tag_gaps(tag_gaps: str | None) -> str | None:
    if tag_gaps not in (None, "join", "split"):
        raise UsageError(f"--tag-gaps cannot be {excerpt(tag_gaps)}", "Give join or split.")
    return tag_gaps


def tag_options(
    bad: BadRows | None = None, tags_column: str | None = None, tag_gaps: str | None = None
) -> DatasetOptions:
    """The options for reading a tagged file sentence by sentence."""
    gaps = checked_tag_gaps(tag_gaps)
    return DatasetOptions(Columns(), None, bad, None, None, tags_column, (), gaps, {})


def has_own_header(source: Input, options: DatasetOptions) -> bool:
    """Whether the file is a table with a sentence and an idiom, whatever else it looks like."""
    return tables.has_header(source, lambda cells: not options.columns.lacking(cells))
