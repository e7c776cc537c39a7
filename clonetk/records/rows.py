"""Records that remember where they were read, and what becomes of those that cannot be used."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import SpooledTemporaryFile
from typing import IO, Any, Self

from clonetk.core import DataError, counted, digest, log
from clonetk.core.files import PathLike
from clonetk.core.folders import cache_folder, locked
from clonetk.core.json_text import dumps
from clonetk.core.outputs import Output, current_command

Record = dict[str, Any]

_CHECKSUM = re.compile(rb',\s*"checksum":\s*"[0-9a-f]{8}"\s*}\s*$')


class Row(dict[str, Any]):
    """A record with the file and line that it came from."""

    __slots__ = ("line", "source")
    unit = "line"
    """What `line` counts."""

    def __init__(self, fields: Any, source: str, line: int) -> None:
        super().__init__(fields)
        self.source, self.line = source, line

    @property
    def where(self) -> str:
        return f"{self.source}, {self.unit} {self.line}"


def where(record: Mapping[str, Any]) -> str:
    """How a message points at a record: by file and line, or else by id."""
    if isinstance(record, Row):
        return record.where
    return f"record {record['id']}" if "id" in record else ""


def located(fields: Record, origin: Mapping[str, Any]) -> Record:
    """`fields` as if read where `origin` was."""
    return type(origin)(fields, origin.source, origin.line) if isinstance(origin, Row) else fields


class BadRows:
    """By default a row that cannot be used is an error. With `skip` it is counted and passed over.

    `rejects` names a file that keeps those rows with the reason, and implies `skip`. Use it in a
    `with` block, whose end reports the count.
    """

    def __init__(self, skip: bool = False, rejects: PathLike | None = None) -> None:
        self.skip = skip or rejects is not None
        self.count = 0
        self._path = rejects
        self._file: IO[bytes] | None = None
        self._stack = ExitStack()
        self._first = ""

    def __enter__(self) -> Self:
        if self._path is not None:
            self._file = self._stack.enter_context(_rejects_file(self._path))
        return self

    def add(self, error: DataError, row: object) -> None:
        """Raise `error`, or note that `row` (a record, or the raw line) was skipped."""
        if not self.skip:
            fix = f"{error.fix} To go on without such rows, give --skip-bad.".strip()
            raise DataError(error.cause, fix, error.where) from None
        self.count += 1
        self._first = self._first or f"{error.where}: {error.cause}"
        if self._file:
            reject = {"where": error.where, "reason": error.cause, "row": row}
            with _errors_naming(self._path):
                self._file.write(dumps(reject, default=str) + b"\n")

    def __exit__(self, *exception: Any) -> None:
        self._stack.__exit__(*exception)
        if self.count:
            kept = f"They are in {self._path}." if self._path else "--rejects FILE keeps them."
            log.warning("Skipped %s, first %s. %s", counted(self.count, "row"), self._first, kept)


def reject(bad: BadRows | None, error: DataError, row: object) -> None:
    """Hand a row to `bad`, or raise where the command has no --skip-bad."""
    if bad is None:
        raise error from None
    bad.add(error, row)


@contextmanager
def _rejects_file(path: PathLike) -> Iterator[IO[bytes]]:
    """Collect a command's rejects. At the end they replace its own earlier ones, and no others.

    So each line names its command, and has a checksum that shows whether it has been edited.
    """
    name, arguments = current_command()
    more = [f"and others #{digest(arguments, 6)}"] if arguments[1:] else []
    mark = b',"command":' + dumps(" ".join([name or "Python", *arguments[:1], *more]))
    output = Output(path, _holds_rejects, flag="--rejects", fix="Remove it, or name another file.")

    def lines(old: Path) -> Iterator[bytes]:
        if not output.is_device and old.exists():
            new.seek(0)
            again = set(map(hash, new))
            with open(old, "rb") as file:
                for line in filter(bytes.strip, file):
                    is_own = _CHECKSUM.sub(b"", line).endswith(mark)
                    if not is_own and hash(line) not in again:
                        yield line.rstrip(b"\n") + b"\n"
        new.seek(0)
        yield from (_with_checksum(line.removesuffix(b"}\n") + mark) for line in new)

    with output, SpooledTemporaryFile(2**24) as new, ExitStack() as stack:
        output.check()
        if not output.is_device:
            # Two commands that are named alike could not tell their lines apart.
            lock = cache_folder("locks") / digest([str(output.path), mark.decode()])
            with suppress(OSError):
                stack.enter_context(locked(path, lock, wait=False))
        has_ended = False
        try:
            yield new
            has_ended = True
        finally:
            if has_ended or new.tell():
                with _errors_naming(path):
                    output.write(lines)


def _with_checksum(start: bytes) -> bytes:
    return b'%s,"checksum":"%s"}\n' % (start, hashlib.sha256(start).hexdigest()[:8].encode())


def _holds_rejects(path: Path) -> bool:
    """Whether the file is one of rejects, and no line that has a checksum has been edited."""
    with open(path, "rb") as file:
        for line in filter(bytes.strip, file):
            start = _CHECKSUM.sub(b"", line)
            if not line.startswith(b'{"where":') or line not in (start, _with_checksum(start)):
                return False
    return True


@contextmanager
def _errors_naming(path: PathLike | None) -> Iterator[None]:
    """The system's error for a full disk names no file, and would pass for one of stdout."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, path) from None
