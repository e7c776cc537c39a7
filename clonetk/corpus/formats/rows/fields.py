"""Making a document of a row: one field is its text, and the others are its metadata."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping

from clonetk.core import DataError, excerpt, fold
from clonetk.corpus.formats.reading import Document, Metadata, Passage, Reading

USUAL_NAMES = ("text", "full_text", "content", "body", "sentence", "utterance", "transcript")

_LONGEST_VALUE = 1000
_COLUMNS_SHOWN = 30


def text_column(columns: Iterable[str], stated: str | None, where: str) -> str:
    """The column that was stated, or else "text", or else the only one with a usual name."""
    columns = list(columns)
    if stated in columns:
        return str(stated)
    for wanted in [(fold(stated),)] if stated else [("text",), USUAL_NAMES]:
        if len(found := [column for column in columns if fold(column) in wanted]) == 1:
            return found[0]
    raise no_text_column(columns, stated, where)


def no_text_column(columns: list[str], stated: str | None, where: str) -> DataError:
    shown = ", ".join(excerpt(column, 30) for column in columns[:_COLUMNS_SHOWN])
    cause = f"no column is named {excerpt(stated)}" if stated else "the text's column is not clear"
    fix = (
        "Name it with --text-column, under a header row. For prose give --corpus-format text, "
        "and for a token a line --corpus-format vertical."
    )
    return DataError(f"{cause}; there are {shown}", fix, where)


def row_document(
    row: Mapping[str, object], column: str, line: int, reading: Reading
) -> Iterator[Document]:
    """The row as a document, unless its text is empty."""
    reading.columns_taken.add(column)
    text = str(row.get(column) or "").replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        reading.empty_rows += 1
        return
    others = {key: value for key, value in row.items() if key != column}
    yield Document([Passage(text, line)], as_metadata(others))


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
