"""Reading the rows of a Parquet file, as pandas and Hugging Face `datasets` save them."""

import tempfile
from collections.abc import Iterator
from typing import Any

import orjson

from clonetk.core import DataError
from clonetk.core.files import BLOCK_SIZE, Input
from clonetk.records.rows import Row

_ROWS_AT_ONCE = 256


class _ParquetRow(Row):
    @property
    def where(self) -> str:
        return f"{self.source}, row {self.line}"


def is_parquet(source: Input) -> bool:
    return source.head.startswith(b"PAR1") and 0 in source.head


def read_parquet(source: Input, names_in_lists: bool = True) -> Iterator[Row]:
    """Each row, whose `line` is its number. A class that is stored as a number is given by name.

    Without `names_in_lists`, a list of classes, such as a sentence's tags, keeps its numbers.
    """
    import pyarrow
    import pyarrow.parquet

    # Parquet is read from its end, which a pipe or a packed file does not allow.
    with tempfile.TemporaryFile() as file:
        file.writelines(source.blocks())
        try:
            table = pyarrow.parquet.ParquetFile(file, buffer_size=BLOCK_SIZE, pre_buffer=False)
            classes = _class_names(table.schema_arrow.metadata or {})
            # pandas stores a frame's index as a column.
            columns = [c for c in table.schema_arrow.names if not c.startswith("__index_level_")]
            batches = table.iter_batches(_ROWS_AT_ONCE, columns=columns, use_threads=False)
            for number, row in enumerate((r for batch in batches for r in batch.to_pylist()), 1):
                for column in classes.keys() & row.keys():
                    if names_in_lists or not isinstance(row[column], list):
                        row[column] = _named(row[column], classes[column])
                yield _ParquetRow(row, source.name, number)
        except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
            cause = f"this cannot be read as Parquet ({error})"
            fix = "The file may be cut short; get it again."
            raise DataError(cause, fix, source.name) from None


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    """For each column that `datasets` stored as class numbers, or lists of them, their names."""
    try:
        features = orjson.loads(metadata[b"huggingface"])["info"]["features"]
    except (KeyError, TypeError, ValueError):
        return {}
    classes = {}
    for column, feature in features.items():
        item = feature[0] if isinstance(feature, list) else feature.get("feature", feature)
        if isinstance(item, dict) and item.get("_type") == "ClassLabel" and item.get("names"):
            classes[column] = item["names"]
    return classes


def _named(value: Any, names: list[str]) -> Any:
    if isinstance(value, list):
        return [_named(item, names) for item in value]
    return names[value] if type(value) is int and 0 <= value < len(names) else value
