"""A corpus in Parquet, with a document in each row."""

from collections.abc import Iterator

from clonetk.core import DataError, excerpt
from clonetk.core.files import BLOCK_SIZE, Input
from clonetk.corpus.formats.reading import Document, Reading, seekable
from clonetk.corpus.formats.rows.fields import row_document, text_column

TITLE = "Parquet"
SUFFIXES = (".parquet",)

_ROWS_AT_ONCE = 256


def recognises(source: Input, opening: str) -> bool:
    return source.head.startswith(b"PAR1") and 0 in source.head


def read(source: Input, reading: Reading) -> Iterator[Document]:
    """A passage's line is the number of its row."""
    import pyarrow
    import pyarrow.parquet

    with seekable(source) as file:
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=BLOCK_SIZE, pre_buffer=False)
            column = text_column(table.schema_arrow.names, reading.text_column, source.name)
            batches = table.iter_batches(_ROWS_AT_ONCE, use_threads=False)
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                if not isinstance(row[column], str | None):
                    cause = (
                        f"the column {excerpt(column)} holds {type(row[column]).__name__} values"
                    )
                    raise DataError(cause, "Name a column of text with --text-column.", source.name)
                yield from row_document(row, column, number, reading)
        except (pyarrow.ArrowException, OSError) as error:
            cause = f"this cannot be read as Parquet ({error})"
            raise DataError(
                cause, "The file may be cut short; get it again.", source.name
            ) from None
