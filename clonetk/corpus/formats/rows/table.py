"""A corpus in CSV, TSV or xlsx, with a document in each row."""

from collections.abc import Iterator, Sequence

from clonetk.core import fold
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Reading
from clonetk.corpus.formats.rows.fields import (
    USUAL_NAMES,
    no_text_column,
    row_document,
    text_column,
)
from clonetk.corpus.formats.text import columns_of
from clonetk.records.tables import NoHeaderError, read_table

TITLE = "a table"
SUFFIXES = (".csv", ".tsv", ".tab", ".xlsx")


def recognises(source: Input, opening: str) -> bool:
    """Whether it is a workbook, or columns under a row of short names."""
    if source.is_zip:
        return b"xl/workbook.xml" in source.head or b"xl/worksheets/" in source.head
    header = columns_of(opening)
    return bool(header) and all(len(name.split()) < 4 and not name.isdigit() for name in header)


def read(source: Input, reading: Reading) -> Iterator[Document]:
    if not source.preview().strip():
        return
    wanted = (fold(reading.text_column),) if reading.text_column else USUAL_NAMES
    passed_over: list[Sequence[str]] = []

    def is_header(cells: Sequence[str]) -> bool:
        if any(cell in wanted for cell in cells):
            return True
        passed_over.append(cells)
        return False

    column = None
    try:
        for row in read_table(source, is_header, reading.bad):
            if column is None:
                # Under a full row, a cell that says "text" is a value, and that row is the header.
                above = passed_over[-1] if row.number > 2 and passed_over else []
                if sum(map(bool, above)) >= len(row.columns) > 1 and not reading.text_column:
                    raise NoHeaderError("")
                column = text_column(row.columns, reading.text_column, source.name)
            yield from row_document(row, column, row.line, reading)
    except NoHeaderError:
        columns = [] if source.is_zip else columns_of(source.preview())
        widest = max(passed_over, key=len, default=[])
        raise no_text_column(columns or list(widest), reading.text_column, source.name) from None
