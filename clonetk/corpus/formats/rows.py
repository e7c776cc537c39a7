"""Corpora with a document on each row: JSON Lines or one JSON array, CSV, TSV, xlsx and Parquet.

One field of a row is its text, and the others are its metadata.
"""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence

from clonetk.core import DataError, excerpt, fold
from clonetk.core.files import MAX_DOCUMENT, Input
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading
from clonetk.records import Row, records_of, reject
from clonetk.records.tables import NoHeaderError, columns_of, read_parquet, read_table

TEXT_COLUMNS = ("text", "full_text", "content", "body", "sentence", "utterance", "transcript")

_LONGEST_VALUE = 1000
_COLUMNS_SHOWN = 30


def is_jsonl(source: Input, opening: str) -> bool:
    return opening.strip() == "[]" or ("{" in opening[:4096] and source.is_json)


def from_jsonl(source: Input, reading: Reading) -> Iterator[Document]:
    """The first record that has a field for the text decides it for all the others."""
    field = None
    if not reading.options.text_column and '"text":' in source.preview():
        field = "text"
    for record in records_of(source, reading.bad, MAX_DOCUMENT):
        try:
            field = field or _text_column(record, reading.options.text_column, record.where)
        except DataError as error:
            reject(reading.bad, error, record)
            continue
        if isinstance(record.get(field), str):
            yield from _row_document(record, field, reading)
        else:
            cause = f"a corpus in JSON Lines needs a string in the field {excerpt(field)}"
            fix = "For another field, give --text-column."
            reject(reading.bad, DataError(cause, fix, record.where), record)


def is_table(source: Input, opening: str) -> bool:
    """Whether it is a workbook, or columns under a row of short names."""
    if source.is_zip:
        return b"xl/workbook.xml" in source.head or b"xl/worksheets/" in source.head
    header = columns_of(opening)
    return bool(header) and all(len(name.split()) < 4 and not name.isdigit() for name in header)


def from_table(source: Input, reading: Reading) -> Iterator[Document]:
    if not source.preview().strip():
        return
    stated = reading.options.text_column
    wanted = (fold(stated),) if stated else TEXT_COLUMNS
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
                if sum(map(bool, above)) >= len(row.columns) > 1 and not stated:
                    raise NoHeaderError("")
                column = _text_column(row.columns, stated, source.name)
            yield from _row_document(row, column, reading)
    except NoHeaderError:
        columns = [] if source.is_zip else columns_of(source.preview())
        widest = max(passed_over, key=len, default=[])
        raise _no_text_column(columns or list(widest), stated, source.name) from None


def from_parquet(source: Input, reading: Reading) -> Iterator[Document]:
    """A passage's line is the number of its row."""
    column = None
    for row in read_parquet(source):
        column = column or _text_column(row, reading.options.text_column, source.name)
        if not isinstance(row[column], str | None):
            cause = f"the column {excerpt(column)} holds {type(row[column]).__name__} values"
            raise DataError(cause, "Name a column of text with --text-column.", source.name)
        yield from _row_document(row, column, reading)


def _text_column(columns: Iterable[str], stated: str | None, where: str) -> str:
    """The column that was stated, or else "text", or else the only one with a usual name."""
    columns = list(columns)
    if stated in columns:
        return str(stated)
    for wanted in [(fold(stated),)] if stated else [("text",), TEXT_COLUMNS]:
        if len(found := [column for column in columns if fold(column) in wanted]) == 1:
            return found[0]
    raise _no_text_column(columns, stated, where)


def _no_text_column(columns: list[str], stated: str | None, where: str) -> DataError:
    shown = ", ".join(excerpt(column, 30) for column in columns[:_COLUMNS_SHOWN])
    cause = f"no column is named {excerpt(stated)}" if stated else "the text's column is not clear"
    fix = (
        "Name it with --text-column, under a header row. For prose give --corpus-format text, "
        "and for a token a line --corpus-format vertical."
    )
    return DataError(f"{cause}; there are {shown}", fix, where)


def _row_document(row: Row, column: str, reading: Reading) -> Iterator[Document]:
    """The row as a document, unless its text is empty."""
    reading.columns_taken.add(column)
    text = str(row.get(column) or "").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        reading.empty_rows += 1
        return
    others = {key: value for key, value in row.items() if key != column}
    yield Document([Passage(text, row.line)], as_metadata(others))


def as_metadata(fields: Mapping[str, object], prefix: str = "") -> Metadata:
    """Values as text, without the empty and the very long. Nested keys are joined with dots."""
    found: Metadata = {}
    for key, value in fields.items():
        if isinstance(value, dict):
            found |= as_metadata(value, f"{prefix}{key}.")
        elif 0 < len(text := _as_text(value)) <= _LONGEST_VALUE:
            found[f"{prefix}{key}"] = text
    return found


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value.strip())
    if isinstance(value, list):
        return "; ".join(filter(None, map(_as_text, value)))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    is_missing = value is None or value != value  # NaN alone differs from itself.
    return "" if is_missing or isinstance(value, dict | bytes) else str(value)
