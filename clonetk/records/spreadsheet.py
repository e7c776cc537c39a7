"""Writing CSV that a spreadsheet shows as it is, and carrying whole records through one."""

import base64
import csv
import io
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import orjson

from clonetk.core import DataError, printable
from clonetk.core.files import MAX_LINE
from clonetk.core.json_text import dumps, loads
from clonetk.records.rows import Record, where

Cell = str | int | float | None

_FORMULA = "[=+@＝＋－＠-]"
_FORMAT = "ctk1"
_LONGEST_CELL = 32_767  # Excel's limit.


def to_csv(rows: Iterable[Sequence[Cell]], separator: str = ",") -> str:
    """CSV, one line a row, in which no text runs as a formula. Numbers stay numbers."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator="\r\n")
    for row in rows:
        writer.writerow(
            _as_text(cell, separator) if isinstance(cell, str) else cell for cell in row
        )
    return text.getvalue()


def one_line(text: str) -> str:
    """Text on one line, with its control characters spelled out."""
    return printable(" ".join(text.split()))


def pack(position: int, total: int, record: Mapping[str, Any]) -> str:
    """A record and its place among `total`, in letters and digits that no code page alters."""
    data = dumps([position, total, record], orjson.OPT_SERIALIZE_NUMPY)
    cell = _FORMAT + base64.b32encode(zlib.compress(data, 9)).decode().rstrip("=").lower()
    if len(cell) > _LONGEST_CELL or len(data) > MAX_LINE:
        cause = "the record is too large for a spreadsheet's cell"
        raise DataError(cause, "Remove its largest fields first.", where(record))
    return cell


def unpack(cell: str) -> tuple[int, int, Record]:
    """Undo `pack`. zlib's checksum makes any damage a ValueError."""
    text = "".join(cell.split()).lower().lstrip("'")
    if not text.startswith(_FORMAT):
        newer = re.match(r"ctk\d", text)
        raise ValueError("was written by a later clonetk" if newer else "holds no record")
    body, unpacker = text.removeprefix(_FORMAT), zlib.decompressobj()
    try:
        data = base64.b32decode(body + "=" * (-len(body) % 8), casefold=True)
        position, total, record = loads(unpacker.decompress(data, MAX_LINE))
    except (ValueError, TypeError, zlib.error):
        raise ValueError("is damaged") from None
    if not (unpacker.eof and type(position) is type(total) is int and isinstance(record, dict)):
        raise ValueError("is damaged")
    return position, total, record


def _as_text(text: str, separator: str) -> str:
    # A spreadsheet set to another separator starts a cell after that one too.
    others = ",;".replace(separator, "")
    text = re.sub(f'(?<=[{others}])(?="*{_FORMULA})', " ", one_line(text))
    return f"'{text}" if re.match(f'"*{_FORMULA}', text) else text
