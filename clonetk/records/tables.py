"""Reading tables as people save them: CSV with any usual separator, TSV, xlsx or Parquet."""

import csv
import io
import re
import tempfile
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, count, islice
from operator import itemgetter
from typing import Any

import orjson

from clonetk.core import DataError, excerpt, fold, log
from clonetk.core.files import BLOCK_SIZE, MAX_DOCUMENT, MAX_EMPTY_CELLS, MAX_FIELD, Input
from clonetk.core.strings import without_surrogates
from clonetk.records.rows import BadRows, Row, reject

IsHeader = Callable[[Sequence[str]], bool]
"""Says whether a row is the header, given its cells after `fold`."""

SEPARATORS = "\t,;|"
"""Of several that fit a file equally well, the earliest is taken."""

_ROWS_ABOVE_HEADER = 50
_LINES_TO_TELL_A_TABLE = 10
_SAMPLE = 2**14
_ROWS_SAMPLED = 50
_MAX_PADDING = 2**29
_QUOTED = re.compile(r'"(?:[^"]|"")++"')
_SPEAKER = re.compile(r"[^\W\d][\w .'’-]*:")
# A quick test, which most prose fails.
_DIVIDERS = {"\t": re.compile("\t")} | {
    mark: re.compile(rf"{re.escape(mark)}(?![\"'”’»]?\s)") for mark in ",;|"
}
_PARQUET_BATCH = 256


class TableRow(Row):
    """A row as text, by the header's names as written, less the spaces around them."""

    __slots__ = ("columns", "number")
    columns: list[str]
    number: int

    def cell(self, column: str) -> str:
        """The cell's name in a spreadsheet, such as "C12"."""
        letters, place = "", self.columns.index(column) + 1
        while place:
            place, letter = divmod(place - 1, 26)
            letters = chr(ord("A") + letter) + letters
        return f"{letters}{self.number}"


class NoHeaderError(DataError):
    """No row looked like the header. Callers know which columns they want, and add the fix."""


def read_table(
    source: Input, is_header: IsHeader, bad: BadRows | None = None
) -> Iterator[TableRow]:
    """The rows below the header. A title above it, blank rows and repeats of it are passed over."""
    rows = _workbook_rows(source, is_header) if source.is_zip else _text_rows(source, is_header)
    header: list[str] = []
    columns: list[str] = []
    titled: set[int] = set()
    for number, (line, cells) in enumerate(rows, 1):
        if not header:
            if is_header([fold(cell) for cell in cells]):
                header, columns = cells, _column_names(cells, source.where(line))
                titled = {place for place, title in enumerate(header) if title.strip()}
        elif any(map(str.strip, cells)) and cells != header:
            if source.is_zip and len(cells) > len(columns):
                # In a workbook, a cell beyond the header is a note, and not a stray separator.
                untitled = [""] * (len(cells) - len(columns))
                columns = _column_names(columns + untitled, source.where(line))
            if any(map(str.strip, cells[len(columns) :])):
                cause = f"the row has {len(cells)} cells, and the header {len(columns)}"
                fix = "Put quotes around a cell that holds the separator."
                reject(bad, DataError(cause, fix, source.where(line)), cells)
                continue
            places = sorted(titled.union(compress(count(), map(str.strip, cells))))
            named = ((columns[at], cells[at] if at < len(cells) else "") for at in places)
            row = TableRow(named, source.name, line)
            row.columns, row.number = columns, number
            yield row


def has_header(source: Input, is_header: IsHeader) -> bool:
    """Whether one of the first lines is a header, which tells a table from a plain list."""
    lines = source.preview().lstrip().split("\n", _LINES_TO_TELL_A_TABLE)
    for above, line in enumerate(lines[:_LINES_TO_TELL_A_TABLE]):
        _, width = _header_separator(line, is_header)
        if above and width == 1:
            log.warning("%s is taken as a header, and all above it as a title.", excerpt(line))
        if width:
            return True
    return False


def columns_of(opening: str) -> list[str]:
    """The cells of the first full row if a text is in columns, and none if it may be prose."""
    rows = (_first_full_row(opening[:_SAMPLE], separator) for separator in SEPARATORS)
    return next(filter(None, rows), [])


def unquoted(cell: str) -> str:
    """A cell less the quotes that a spreadsheet puts around it. A lone quotation mark is a word."""
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def _column_names(cells: list[str], where: str) -> list[str]:
    names = [cell.strip() or f"column_{place}" for place, cell in enumerate(cells, 1)]
    seen = set()
    for name in names:
        if fold(name) in seen:
            raise DataError(f"two columns are named {excerpt(name)}", "Rename one.", where)
        seen.add(fold(name))
    return names


def _header_width(rows: Iterable[list[str]], is_header: IsHeader) -> int:
    """The number of cells in the header, or 0 if it is not among the first rows."""
    for cells in islice(rows, _ROWS_ABOVE_HEADER + 1):
        if is_header([fold(cell) for cell in cells]):
            return len(cells)
    return 0


def _header_separator(text: str, is_header: IsHeader) -> tuple[str, int]:
    """The separator that gives the widest header, and that width: 0 if none gives a header."""
    widths = {mark: _header_width(_first_rows(text, mark), is_header) for mark in SEPARATORS}
    return max(widths.items(), key=itemgetter(1))


def _no_header(source: Input, first_row: str) -> NoHeaderError:
    cause = f"no header with the needed columns was found; the first row is {excerpt(first_row)}"
    return NoHeaderError(cause, where=source.name)


def _workbook_rows(source: Input, is_header: IsHeader) -> Iterator[tuple[int, list[str]]]:
    sheets = read_sheets(source)
    found = [title for title, rows in sheets.items() if _header_width(rows, is_header)]
    if not found:
        raise _no_header(source, next((", ".join(rows[0]) for rows in sheets.values() if rows), ""))
    if len(found) > 1:
        cause = f"several sheets hold such a table ({', '.join(map(excerpt, found))})"
        raise DataError(cause, "Save each as a file of its own.", source.name)
    return enumerate(sheets[found[0]], 1)


def _text_rows(source: Input, is_header: IsHeader) -> Iterator[tuple[int, list[str]]]:
    source.require_text()
    csv.field_size_limit(MAX_FIELD)
    preview = source.preview()
    separator, width = _header_separator(preview, is_header)
    if not width:
        raise _no_header(source, preview.lstrip().partition("\n")[0])
    # A header of one cell shows no separator, so the file's name decides.
    is_tsv = ".tsv" in source.name.lower()
    if width == 1 and not is_tsv and _header_width(_first_rows(preview, ","), is_header):
        separator = ","
    reader = csv.reader(
        (line.lstrip("\ufeff") + "\n" for line in source.lines()),
        delimiter=separator,
        quoting=csv.QUOTE_NONE
        if separator == "\t" and _has_plain_quotes(preview)
        else csv.QUOTE_MINIMAL,
        skipinitialspace=_is_spaced(preview, separator, is_header),
        strict=True,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        cause = "a quotation mark is out of place or never closed"
        if "field limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_FIELD:,} characters, or {cause}"
        fix = 'Put quotes around a cell that holds one, and double it there: "a ""b"" c".'
        raise DataError(cause, fix, source.where(line)) from None


def _is_spaced(text: str, separator: str, is_header: IsHeader) -> bool:
    """Whether the header is typed as `a, b`. If not, leading spaces are kept, for offsets."""
    lines = text.split("\n", _ROWS_ABOVE_HEADER + 1)[: _ROWS_ABOVE_HEADER + 1]
    headers = (line for line in lines if _header_width(_first_rows(line, separator), is_header))
    cells = next(headers, lines[0]).split(separator)
    return len(cells) > 1 and all(cell.startswith(" ") for cell in cells[1:])


def _has_plain_quotes(text: str) -> bool:
    """Whether a TSV's quotation marks are plain text, as in `"Go," she said`, and not quoting."""
    whole_lines = text[: text.rfind("\n") + 1]
    try:
        rows = csv.reader(io.StringIO(whole_lines), delimiter="\t", strict=True)
        return any("\t" in cell and "\n" in cell for cells in rows for cell in cells)
    except csv.Error as error:
        return "end of data" not in str(error) or len(text) < 2**18


def _first_rows(text: str, separator: str, skip_spaces: bool = True) -> Iterator[list[str]]:
    """The rows of a file's opening, as far as they can be read."""
    with suppress(csv.Error):
        yield from csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=skip_spaces)


def _first_full_row(sample: str, separator: str) -> list[str]:
    """The first row of the usual width, if the separator divides most rows into as many cells."""
    if not _DIVIDERS[separator].search(sample):
        return []
    if separator == "\t":
        # A tab that indents a line or ends it divides nothing, and a comment is no row.
        lines = (line.strip() for line in sample.split("\n") if not line.startswith("# "))
        found: Iterable[list[str]] = (line.split("\t") for line in lines)
    else:
        found = _first_rows(sample, separator, skip_spaces=False)
    rows = list(islice(filter(any, found), _ROWS_SAMPLED))
    widths = Counter(len(row) for row in rows if _is_divided(row, separator))
    for width, fitting in widths.most_common(1):
        first = next(row for row in rows if len(row) == width)
        has_names = all(cell.isidentifier() for cell in first)
        if fitting >= 0.8 * len(rows) and fitting >= (2 if has_names else 3):
            return [cell.strip() for cell in first]
    return []


def _is_divided(row: list[str], separator: str) -> bool:
    """Whether the separator divides cells. In prose, a space or a closing quote follows it.

    A tab after a speaker's name and colon only lines up a transcript.
    """
    if len(row) < 2 or separator == "\t":
        return len(row) > 1 and not (len(row) == 2 and _SPEAKER.fullmatch(row[0]))
    is_number = separator == "," and re.search(r" \d+,\d{3}", f"{row[0]},{row[1]}")
    return row[1][:1] not in tuple(" \xa0\"'”’»-—") and any(row[1:]) and not is_number


def read_sheets(source: Input) -> dict[str, list[list[str]]]:
    """Each sheet's rows by its title. A formula gives the value last shown for it."""
    # openpyxl parses with defusedxml when that is installed, so no entity is expanded.
    import openpyxl

    cause = f"the workbook is larger than the limit of {MAX_DOCUMENT:,} bytes, unpacked"
    too_large = DataError(cause, "Save it as CSV.", source.name)
    data = io.BytesIO()
    for block in source.blocks():
        if data.tell() + data.write(block) > MAX_DOCUMENT:
            raise too_large
    try:
        if sum(item.file_size for item in zipfile.ZipFile(data).infolist()) > MAX_DOCUMENT:
            raise too_large
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(data, read_only=True, data_only=True)
            return {sheet.title: _sheet_rows(sheet, source.name) for sheet in book.worksheets}
    except DataError:
        raise
    except Exception as error:  # openpyxl has no error class of its own for a damaged file.
        cause = f"this is not an xlsx workbook ({error})"
        raise DataError(cause, "Save it as xlsx or CSV.", source.name) from None


def _sheet_rows(sheet: Any, name: str) -> list[list[str]]:
    """A sheet's rows, each as far as its last cell that holds something.

    openpyxl pads a row up to its last stored cell, and a cell that is only formatted may stand in
    column 16,384. That padding is not kept, so it costs only time, and has a far higher limit.
    """
    sheet.reset_dimensions()
    rows, empty, padding = [], 0, 0
    for number, padded in enumerate(sheet.values, 1):
        values = _without_padding(padded)
        empty += values.count(None) if values else 1
        padding += len(padded) - len(values)
        if empty > MAX_EMPTY_CELLS or padding > _MAX_PADDING:
            reach = f"row {number:,} reaches column {len(padded):,}"
            raise _too_sparse(sheet.title, empty > MAX_EMPTY_CELLS, reach, name)
        while values and values[-1] in (None, ""):
            values.pop()
        rows.append(["" if value is None else _cell_text(value, name, number) for value in values])
    return rows


def _too_sparse(title: str, has_far_values: bool, reach: str, name: str) -> DataError:
    if has_far_values:
        cells = f"{MAX_EMPTY_CELLS:,} empty cells between its values"
        fix = "Delete the stray cells far from the table."
    else:
        cells = f"{_MAX_PADDING:,} empty cells before cells that are only formatted"
        fix = "Delete the columns to the right of the table, or save it as CSV."
    return DataError(f"the sheet {excerpt(title)} has more than {cells}; {reach}", fix, name)


def _without_padding(values: Sequence[object]) -> list[object]:
    """The values up to the last that is not None, found without a step for each of the rest."""
    filled = (column for column, value in enumerate(values, 1) if value is not None)
    return list(values[: max(islice(filled, len(values) - values.count(None)), default=0)])


def _cell_text(value: object, name: str, row: int) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, str):
        return str(value)
    if "_x" in value:
        from openpyxl.utils.escape import unescape

        escaped = str(unescape(value))
        value = without_surrogates(escaped)
        if value.count("\ufffd") > escaped.count("\ufffd"):
            log.warning("%s, row %d: half of an emoji is read as \ufffd.", name, row)
    return value.replace("\r\n", "\n")


# Parquet, as pandas and Hugging Face `datasets` save it.


class _ParquetRow(Row):
    unit = "row"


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
            batches = table.iter_batches(_PARQUET_BATCH, columns=columns, use_threads=False)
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
