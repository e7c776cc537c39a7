"""Rows in JSON Lines, or in a table with a header: a user's own, or those of a known data set."""

from collections.abc import Iterator, Sequence

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.idioms.formats.reading import Reading
from clonetk.idioms.formats.row_formats import converted, row_format
from clonetk.records import Row, records_of, tables


def read(source: Input, reading: Reading) -> Iterator[Row]:
    rows = records_of(source, reading.bad) if source.is_json else _table(source, reading)
    return converted(rows, reading)


def _table(source: Input, reading: Reading) -> Iterator[Row]:
    fewest_lacking = reading.columns.lacking(())

    def is_header(cells: Sequence[str]) -> bool:
        nonlocal fewest_lacking
        lacking = reading.columns.lacking(cells)
        fewest_lacking = min(fewest_lacking, lacking, key=len)
        return not lacking or row_format(cells, reading) is not None

    try:
        yield from tables.read_table(source, is_header, reading.bad)
    except tables.NoHeaderError as error:
        raise DataError(error.cause, reading.columns.advice(fewest_lacking), error.where) from None
