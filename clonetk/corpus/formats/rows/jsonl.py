"""A corpus in JSON Lines, or in one JSON array, with a document in each record."""

from collections.abc import Iterator

from clonetk.core import DataError, excerpt
from clonetk.core.files import MAX_DOCUMENT, Input
from clonetk.corpus.formats.reading import Document, Reading
from clonetk.corpus.formats.rows.fields import row_document, text_column
from clonetk.records import records_of, reject

TITLE = "JSON Lines"
SUFFIXES = (".jsonl", ".ndjson")


def recognises(source: Input, opening: str) -> bool:
    return opening.strip() == "[]" or ("{" in opening[:4096] and source.is_json)


def read(source: Input, reading: Reading) -> Iterator[Document]:
    """The first record that has a field for the text decides it for all the others."""
    field = None
    if not reading.text_column and '"text":' in source.preview():
        field = "text"
    for record in records_of(source, reading.bad, MAX_DOCUMENT):
        try:
            field = field or text_column(record, reading.text_column, record.where)
        except DataError as error:
            reject(reading.bad, error, record)
            continue
        if isinstance(record.get(field), str):
            yield from row_document(record, field, record.line, reading)
        else:
            cause = f"a corpus in JSON Lines needs a string in the field {excerpt(field)}"
            fix = "For another field, give --text-column."
            reject(reading.bad, DataError(cause, fix, record.where), record)
