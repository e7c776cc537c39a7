"""Reading and writing JSON Lines."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import orjson

from clonetk.core import DataError, excerpt, log
from clonetk.core.files import (
    COMPRESSED_SUFFIXES,
    MAX_DOCUMENT,
    MAX_LINE,
    MAX_NESTING,
    Input,
    PathLike,
    Paths,
    listed,
    open_input,
    open_inputs,
)
from clonetk.core.json_text import dumps, loads
from clonetk.core.outputs import write_all
from clonetk.records.kinds import kind_of
from clonetk.records.rows import BadRows, Row, reject
from clonetk.records.schemas.results import PredictionRecord

_OPTIONS = orjson.OPT_APPEND_NEWLINE | orjson.OPT_SERIALIZE_NUMPY
_TOO_DEEP = f"the record is nested deeper than the limit of {MAX_NESTING}", "Flatten it."
# An escaped backslash, both halves of a character, or (in the group) one half alone.
_ESCAPE = re.compile(r"(?i)\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w|(\\ud[89a-f][0-9a-f]{2})")


class _ArrayItem(Row):
    unit = "item"


class _Parser:
    """Parses one input's JSON. Text that was cut in the middle of an emoji is read all the same."""

    def __init__(self, source: Input) -> None:
        self._source, self._warned = source, False

    def parse(self, text: str, line: int) -> Any:
        try:
            return loads(text)
        except orjson.JSONDecodeError:
            half = next((match for match in _ESCAPE.finditer(text) if match[1]), None)
            if half is None:
                raise
        # One character stands for another, so offsets into the text still hold.
        value = loads(_ESCAPE.sub(lambda match: r"\ufffd" if match[1] else match[0], text))
        if not self._warned:
            self._warned = True
            log.warning(
                "%s: %s is half of an emoji or another such character. It and any later halves "
                "are read as \ufffd.",
                self._source.where(line + text.count("\n", 0, half.start())),
                half[0],
            )
        return value


def read_records(paths: Paths = None, bad: BadRows | None = None) -> Iterator[Row]:
    """The records of JSON Lines files (or JSON arrays), or of stdin when none is named.

    A folder, such as a sweep's, stands for its files of predictions.
    """
    files = [file for path in listed(paths) for file in _files_of(path)]
    for source in open_inputs(files):
        yield from records_of(source, bad)


def _files_of(path: PathLike) -> Sequence[PathLike]:
    """A file itself, or a folder's JSON Lines: those of predictions, or all if none has any."""
    if path == "-" or not Path(path).is_dir():
        return [path]
    endings = tuple(f".jsonl{suffix}" for suffix in ("", *COMPRESSED_SUFFIXES))
    files = sorted(file for file in Path(path).glob("[!.]*") if file.name.endswith(endings))
    if not files:
        raise DataError("the folder holds no .jsonl file", "Name the files to read.", str(path))
    chosen = list(filter(_holds_predictions, files)) or files
    if others := [file.name for file in files if file not in chosen]:
        log.warning("Passed over in %s, as not predictions: %s.", path, ", ".join(others))
    return chosen


def _holds_predictions(file: Path) -> bool:
    with open_input(file) as source:
        return kind_of(next(records_of(source), {})) is PredictionRecord


def records_of(source: Input, bad: BadRows | None = None, limit: int = MAX_LINE) -> Iterator[Row]:
    """The records of one open input, whose lines may have `limit` characters."""
    if source.is_json and source.preview().lstrip().startswith("["):
        yield from _array(source, bad)
        return
    parser = _Parser(source)
    for number, line in enumerate(source.lines(limit), 1):
        # `cat a b` leaves b's byte order mark in the middle.
        if not (line := line.lstrip("\ufeff")) or line.isspace():
            continue
        try:
            value = parser.parse(line, number)
        except orjson.JSONDecodeError as error:
            reject(bad, DataError(*_diagnose(line, error), source.where(number)), line)
            continue
        if fault := _fault(value, line.count("[") + line.count("{") > MAX_NESTING):
            reject(bad, DataError(*fault, source.where(number)), line)
        else:
            yield Row(value, source.name, number)


def write_records(records: Iterable[Mapping[str, Any]], file: BinaryIO) -> int:
    """Write records to a binary file, one a line, and return how many there were."""
    count = 0
    for record in records:
        write_all(file, dumps(record, _OPTIONS))
        count += 1
    return count


def _array(source: Input, bad: BadRows | None) -> Iterator[Row]:
    chunks, size = [], 0
    for chunk in source.chunks():
        chunks.append(chunk)
        if (size := size + len(chunk)) > MAX_DOCUMENT:
            cause = f"the JSON array is longer than the limit of {MAX_DOCUMENT:,} characters"
            raise DataError(cause, "Write one record a line: jq -c '.[]' does that.", source.name)
    try:
        values = _Parser(source).parse("".join(chunks), 1)
    except orjson.JSONDecodeError as error:
        cause = f"the JSON array is not valid ({error.msg})"
        raise DataError(cause, "Mend or rewrite the file.", source.where(error.lineno)) from None
    for number, value in enumerate(values, 1):
        if fault := _fault(value, may_be_deep=True):
            reject(bad, DataError(*fault, f"{source.name}, item {number}"), excerpt(value))
        else:
            yield _ArrayItem(value, source.name, number)


def _fault(value: object, may_be_deep: bool) -> tuple[str, str] | None:
    if not isinstance(value, dict):
        return "a record must be a JSON object", 'Write each as {"field": value, ...}.'
    return _TOO_DEEP if may_be_deep and _is_too_deep(value) else None


def _is_too_deep(record: dict[str, Any]) -> bool:
    level: list[Any] = [record]
    for _ in range(MAX_NESTING):
        if not level:
            break
        inner = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for items in inner for child in items if isinstance(child, dict | list)]
    return bool(level)


def _diagnose(line: str, error: orjson.JSONDecodeError) -> tuple[str, str]:
    line = line.strip()
    if line == "{":
        return "a record is spread over several lines", "Write one a line: jq -c does that."
    if not line.startswith("{"):
        return (
            f"this is not JSON Lines: {excerpt(line)}",
            "A data set goes through `clonetk mask` first, and a corpus through "
            "`clonetk mine-nice`.",
        )
    if "depth" in error.msg or "recursion" in error.msg:
        return _TOO_DEEP
    if not line.endswith("}") and "after document" not in error.msg:
        return "the line is cut short", "Whatever wrote it was interrupted; run that again."
    near = excerpt(line[max(error.pos - 20, 0) : error.pos + 20])
    return f"the JSON is not valid near {near} ({error.msg})", "Mend or remove the line."
