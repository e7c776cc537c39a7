"""Data sets that are known by their columns, whether they come as JSON Lines, a table or Parquet.

Each is a module with `has_columns(fields, reading)` and `convert(rows, reading)`.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from types import ModuleType

from clonetk.idioms.formats import semeval2022
from clonetk.idioms.formats.reading import Reading
from clonetk.idioms.formats.tagged import token_lists
from clonetk.records import Row

ROW_FORMATS = (semeval2022, token_lists)


def row_format(fields: Iterable[str], reading: Reading) -> ModuleType | None:
    fields = tuple(fields)
    return next((module for module in ROW_FORMATS if module.has_columns(fields, reading)), None)


def converted(rows: Iterator[Row], reading: Reading) -> Iterator[Row]:
    """One file's rows, ready for `mask`. If the first needs no converting, none is looked at."""
    if (first := next(rows, None)) is None:
        return
    rows = chain([first], rows)
    if row_format(first, reading) is None:
        yield from rows
        return
    for module, group in groupby(rows, lambda row: row_format(row, reading)):
        yield from module.convert(group, reading) if module else group  # noqa: B031
