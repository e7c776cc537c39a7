"""Opening input: a path or stdin. xopen unpacks it, and it is read as bytes, text or lines."""

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from itertools import chain
from typing import Any, BinaryIO

from clonetk.core.encodings import HEAD_SIZE, declared_encoding, detected_encoding, stated_encoding
from clonetk.core.errors import DataError
from clonetk.core.reporting import log

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike] | None
"""One path or several. "-", None and an empty list all mean stdin."""

BLOCK_SIZE = HEAD_SIZE
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")

# Each limit is far above real use, and keeps memory bounded.
MAX_LINE = 16 * 2**20
"""Characters in one line of a data set, a list, a sheet or JSON Lines. Raw corpora have none."""
MAX_FIELD = 2**20
"""Characters in one cell of a table, or in one example's sentence."""
MAX_DOCUMENT = 256 * 2**20
"""Size of what must be read whole: a JSON array, or an unpacked workbook."""
MAX_EMPTY_CELLS = 2**24
"""Empty cells that stand before values in one sheet of a workbook."""
MAX_NESTING = 100
"""Levels of JSON or XML."""

_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Office file",
    b"\xd0\xcf\x11\xe0": "an old Office file (.xls, .doc)",
    b"%PDF-": "a PDF",
    b"PAR1": "a Parquet file",
}


_watchers: ContextVar[tuple[Callable[[str], None], ...]] = ContextVar("watchers", default=())


class Input:
    """An open input. Look at `head` or `preview` freely, then read it once, in one way."""

    def __init__(self, name: str, stream: BinaryIO, stated: str | None) -> None:
        self.name, self._stream = name, stream
        self.head = self._read()
        """The first mebibyte, unpacked."""
        self._declared = None if stated else declared_encoding(name, self.head)
        self._encoding = self._declared or detected_encoding(self.head)
        self._head_text = self._decoded_head()
        # JSON in Unicode stays so, since it may come from another command in the pipe.
        if stated and not (self.is_json and self._encoding.startswith("utf")):
            self._encoding = stated
            self._head_text = self._decoded_head()

    @property
    def is_zip(self) -> bool:
        return self.head.startswith(b"PK\x03\x04")

    @property
    def is_json(self) -> bool:
        """Whether it opens like a JSON object or an array of them, and not like "[sic] ...".

        Records under a comment or a code fence count too, so that they are never read as text.
        """
        opening = self.preview(4096)
        if any(line.startswith('{"') for line in opening.split("\n", 3)[1:3]):
            return True
        start = "".join(opening.split())
        return start.startswith(('{"', "{}", "{'", "[{")) or start == "[]"

    def preview(self, most: int = BLOCK_SIZE) -> str:
        r"""The first characters of `head`, with `\n` endings: enough to recognise a format by."""
        text = self._head_text[: 2 * most]
        return text.replace("\r\n", "\n").replace("\r", "\n")[:most]

    def blocks(self) -> Iterator[bytes]:
        """The unpacked bytes."""
        return chain([self.head], iter(self._read, b""))

    def require_text(self) -> None:
        """Refuse a binary file, by its kind where that is known."""
        kind = next((kind for mark, kind in _NOT_TEXT.items() if self.head.startswith(mark)), None)
        if kind or "\0" in self.preview(4096):
            cause = f"this is {kind or 'a binary file'}, not text"
            fix = "Unpack it, or export it as UTF-8 text. If it is text, give its --encoding."
            raise DataError(cause, fix, self.name)

    def chunks(self, like_a_browser: bool = False) -> Iterator[str]:
        r"""The text, in pieces of about a mebibyte that may end anywhere. Lines end in `\n`.

        A byte that does not fit is an error. A browser shows U+FFFD, if the encoding is declared.
        """
        self.require_text()
        if not (self._declared or self._encoding.startswith(("utf", "ascii"))):
            log.warning("%s is read as %s; --encoding names another.", self.name, self._encoding)
        # This is io.TextIOWrapper's decoder. Fed by hand, it lets an error name its line.
        errors = "replace" if like_a_browser and self._declared else "strict"
        decoder = codecs.getincrementaldecoder(self._encoding)(errors)
        newlines, line = io.IncrementalNewlineDecoder(decoder, translate=True), 1
        for block in chain(self.blocks(), [b""]):
            try:
                text = newlines.decode(block, final=not block)
            except UnicodeError as error:
                raise self._undecodable(error, line) from None
            yield text.removeprefix("\ufeff")
            line += text.count("\n")

    def lines(self, limit: int = MAX_LINE) -> Iterator[str]:
        """Every line, blank ones too, without its ending. `limit` is above a mebibyte."""
        number, pending, size = 1, [], 0
        for chunk in self.chunks():
            first, *rest = chunk.split("\n")
            pending.append(first)
            size += len(first)
            if size > limit:
                cause = f"the line is longer than the limit of {limit:,} characters"
                raise DataError(cause, "Write one record a line.", self.where(number))
            if rest:
                yield "".join(pending)
                pending, size = [rest[-1]], len(rest[-1])
                yield from rest[:-1]
                number += len(rest)
        if size:
            yield "".join(pending)

    def where(self, line: int) -> str:
        return f"{self.name}, line {line}"

    def _read(self) -> bytes:
        try:
            return self._stream.read(BLOCK_SIZE)
        except Exception as error:  # Each of xopen's back ends has error classes of its own.
            fix = "The file may be damaged or cut short; get it again."
            raise DataError(f"cannot be read ({error})", fix, self.name) from None

    def _decoded_head(self) -> str:
        return self.head.decode(self._encoding, "replace").removeprefix("\ufeff")

    def _undecodable(self, error: UnicodeError, line: int) -> DataError:
        what = "the text"
        if isinstance(error, UnicodeDecodeError):
            what = f"the byte {error.object[error.start]:#04x}"
            line += error.object[: error.start].decode(self._encoding, "replace").count("\n")
        fix = "Name the encoding with --encoding, or save the whole file as UTF-8."
        return DataError(f"{what} is not valid in {self._encoding}", fix, self.where(line))


@contextmanager
def open_input(path: PathLike) -> Iterator[Input]:
    """Open a file, or stdin for "-". gzip, bzip2, xz and zstd are known by content, not by name."""
    from xopen import xopen

    name = os.fspath(path)
    for watcher in _watchers.get():
        watcher(name)
    if name == "-" and sys.stdin.isatty():
        log.warning("Waiting for input: name a file, or type it and end with Ctrl-D.")
    try:
        opened = nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb")  # noqa: SIM115
    except OSError as error:
        raise DataError(f"cannot be opened ({error.strerror})", "Check the path.", name) from None
    with opened as raw, xopen(io.BufferedReader(_Rejoined(raw)), "rb", threads=0) as stream:
        yield Input("stdin" if name == "-" else name, stream, stated_encoding())


def open_inputs(paths: Paths) -> Iterator[Input]:
    """Open each path in turn. An empty one is an error, so a failure upstream stops the pipe."""
    for path in listed(paths):
        with open_input(path) as source:
            if len(source.head) < BLOCK_SIZE and source.preview().strip() in ("", "[]"):
                fix = "If it comes from a pipe, the command before this one failed."
                raise DataError("the input is empty", fix, source.name)
            yield source


def listed(paths: Paths) -> list[PathLike]:
    """`paths` as a list, with "-" for stdin. A file named twice, by any name, is in it once."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ()) or ["-"]
    first: dict[object, PathLike] = {}
    for path in given:
        if (identity := _identity(os.fspath(path))) in first:
            log.warning("%s is the same file as %s, so it is read once.", path, first[identity])
        first.setdefault(identity, path)
    return list(first.values())


@contextmanager
def watching_inputs(watcher: Callable[[str], None]) -> Iterator[None]:
    """Call `watcher` with the path of each input that is opened in the block, or "-"."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


def _identity(name: str) -> object:
    try:
        found = os.stat(sys.stdin.fileno() if name == "-" else name)
    except (OSError, ValueError, AttributeError):
        return name
    # Some network file systems give every file the number 0.
    return (found.st_dev, found.st_ino) if found.st_ino else os.path.realpath(name)


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, and no name, so that xopen goes by content alone."""

    def __init__(self, stream: Any) -> None:
        self._start, self._rest = io.BytesIO(stream.read(8)), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or int(self._rest.readinto(buffer))
