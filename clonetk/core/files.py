"""Opening input: a path or stdin, compressed or not, in whichever encoding it came."""

import codecs
import io
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

from clonetk.core.errors import DataError, UsageError
from clonetk.core.reporting import log

# MERGED limits:
# How large an input may be. Each limit is far above real use, and keeps memory bounded.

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


# MERGED encoding:
# Which encoding a file has: the one that the user states, or the one that chardet finds.

SAMPLE_SIZE = 2**14
"""Bytes that chardet is given. It scores no more than this."""

# Given DOS and other rare code pages too, chardet often picks one for a short Western file.
_CANDIDATES = """
    utf-8 utf-16 utf-16-le utf-16-be utf-32 cp874 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256
    cp1257 cp1258 iso8859-1 iso8859-2 iso8859-7 mac-roman koi8-r koi8-u cp866 cp932 euc-jp cp949
    gb18030 big5
"""


@dataclass
class _Stated:
    encoding: str | None
    used: bool = False


_stated: ContextVar[_Stated] = ContextVar("stated")


@contextmanager
def reading_as(encoding: str | None) -> Iterator[None]:
    """Read files in `encoding`, as `--encoding` does. JSON in Unicode is still read as Unicode.

    Readers are lazy, so take their records in the block. A block that reads nothing is an error.
    """
    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError):
        fix = "Give a name such as utf-8, cp1250 or shift_jis."
        raise UsageError(f"--encoding cannot be {encoding!r}", fix) from None
    stated = _Stated(None if encoding is None else codecs.lookup(encoding).name)
    token = _stated.set(stated)
    try:
        yield
    finally:
        _stated.reset(token)
    if encoding and not stated.used:
        fix = "In Python, take the records inside the `with` block: list(read_dataset(...))."
        raise UsageError(f"the encoding {encoding} was given, but no file was read", fix)


def stated_encoding() -> str | None:
    """The encoding that `reading_as` has set, if any."""
    stated = _stated.get(_Stated(None))
    stated.used = True
    return stated.encoding


def detect_encoding(data: bytes) -> str | None:
    """chardet's answer for the text around the first byte outside ASCII. None means binary."""
    import chardet

    found = re.search(rb"[\x80-\xff]", data)
    if found and found.start() > 0:
        # chardet takes data that starts with "BM" for a bitmap, so line breaks go first.
        # Adding and cutting four bytes at a time keeps UTF-16 and UTF-32 aligned.
        cut = max(found.start() // 4 * 4 - 256, 0)
        # XML and HTML may declare their encoding in their first 1,024 bytes, and chardet reads it.
        opening = data[: min(cut, 1024)] if data.lstrip().startswith(b"<") else b""
        data = b"\n" * 4 + opening + data[cut:]
    name = chardet.detect(
        data, max_bytes=SAMPLE_SIZE, include_encodings=_CANDIDATES.split(), compat_names=False
    )["encoding"]
    # As in browsers: Windows-1252 has all of Latin-1's letters, and curly quotes may come later.
    return "cp1252" if name == "iso8859-1" else name


# MERGED files:
# Opening input: a path or stdin, compressed or not, in whichever encoding it came.

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike] | None
"""One path or several. "-", None and an empty list all mean stdin."""

BLOCK_SIZE = 2**20
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Office file",
    b"\xd0\xcf\x11\xe0": "an old Office file (.xls, .doc)",
    b"%PDF-": "a PDF",
    b"PAR1": "a Parquet file",
}


class Command(NamedTuple):
    """The command that is running, and the files that it was given. Python calls have neither."""

    name: str = ""
    arguments: tuple[str, ...] = ()


_command: ContextVar[Command] = ContextVar("command")
_watchers: ContextVar[tuple[Callable[[str], None], ...]] = ContextVar("watchers", default=())


@contextmanager
def running(command: Command) -> Iterator[None]:
    token = _command.set(command)
    try:
        yield
    finally:
        _command.reset(token)


def current_command() -> Command:
    return _command.get(Command())


@contextmanager
def watching_inputs(watcher: Callable[[str], None]) -> Iterator[None]:
    """Call `watcher` with the path of each input that is opened in the block, or "-"."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


class Input:
    """An open input. Look at `head` or `preview` freely, then read it once, in one way."""

    def __init__(self, name: str, stream: BinaryIO, stated: str | None) -> None:
        self.name, self._stream, self._stated = name, stream, stated
        self._encoding = "ascii"
        self._previews: dict[str, str] = {}
        self.head = self._read()
        """The first mebibyte or so, unpacked."""
        if self._encoding == "ascii" and 0 in self.head[:8192]:  # UTF-16 may have no high byte.
            self._detect(self.head)
        # JSON in Unicode stays so, since it may come from another command in the pipe.
        if stated and not self.is_json:
            self._encoding = stated

    @property
    def is_zip(self) -> bool:
        return self.head.startswith(b"PK\x03\x04")

    @property
    def is_json(self) -> bool:
        """Whether it opens like a JSON object or an array of them, and not like "[sic] ...".

        Records under a comment or a code fence count too, so that they are never read as text.
        """
        opening = self.preview()[:4096]
        if any(line.startswith('{"') for line in opening.split("\n", 3)[1:3]):
            return True
        start = "".join(opening.split())
        return start.startswith(('{"', "{}", "{'", "[{")) or start == "[]"

    def preview(self) -> str:
        r"""`head` as text with `\n` endings, good enough to recognise a format by."""
        if self._encoding not in self._previews:
            text = self.head.decode(self._encoding, "replace").removeprefix("\ufeff")
            self._previews[self._encoding] = text.replace("\r\n", "\n").replace("\r", "\n")
        return self._previews[self._encoding]

    def blocks(self) -> Iterator[bytes]:
        """The unpacked bytes."""
        return chain([self.head], iter(self._read, b""))

    def require_text(self) -> None:
        """Refuse a binary file, by its kind where that is known."""
        kind = next((kind for mark, kind in _NOT_TEXT.items() if self.head.startswith(mark)), None)
        if kind or "\0" in self.preview()[:4096]:
            cause = f"this is {kind or 'a binary file'}, not text"
            raise DataError(cause, "Unpack it, or export it as UTF-8 text.", self.name)

    def chunks(self) -> Iterator[str]:
        r"""The text, in pieces of about a mebibyte that may end anywhere. Lines end in `\n`."""
        self.require_text()
        newlines, line, encoding = io.IncrementalNewlineDecoder(None, translate=True), 1, None
        for block in chain(self.blocks(), [b""]):
            if encoding != self._encoding:
                encoding = self._encoding
                decoder = codecs.getincrementaldecoder(encoding)()
                if not encoding.startswith(("utf", "ascii")):
                    log.warning("%s is read as %s; --encoding names another.", self.name, encoding)
            try:
                text = newlines.decode(decoder.decode(block, final=not block), final=not block)
            except UnicodeError as error:
                raise self._misfit(error, line) from None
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
        """The next block. While all is ASCII, any encoding could follow, so detection waits."""
        try:
            block = self._stream.read(BLOCK_SIZE)
            if self._encoding != "ascii" or block.isascii():
                return block
            block += self._stream.read(SAMPLE_SIZE)
        except Exception as error:  # Each of xopen's back ends has error classes of its own.
            fix = "The file may be damaged or cut short; get it again."
            raise DataError(f"cannot be read ({error})", fix, self.name) from None
        self._detect(block)
        return block

    def _detect(self, block: bytes) -> None:
        found = detect_encoding(block) or "utf-8"
        self._encoding = found if found.startswith("utf") else self._stated or found

    def _misfit(self, error: UnicodeError, line: int) -> DataError:
        what = "the text"
        if isinstance(error, UnicodeDecodeError):
            what = f"the byte {error.object[error.start]:#04x}"
            line += error.object[: error.start].decode(self._encoding, "replace").count("\n")
        fix = "Name the encoding with --encoding, or save the whole file as UTF-8."
        return DataError(f"{what} is not valid in {self._encoding}", fix, self.where(line))


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, and no name, so that xopen goes by content alone."""

    def __init__(self, stream: Any) -> None:
        self._start, self._rest = io.BytesIO(stream.read(8)), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or int(self._rest.readinto(buffer))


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


def listed(paths: Paths) -> list[PathLike]:
    """`paths` as a list, with "-" for stdin. A file named twice, by any name, is in it once."""
    given = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ()) or ["-"]
    first: dict[object, PathLike] = {}
    for path in given:
        if (identity := _identity(os.fspath(path))) in first:
            log.warning("%s is the same file as %s, so it is read once.", path, first[identity])
        first.setdefault(identity, path)
    return list(first.values())


def _identity(name: str) -> object:
    try:
        found = os.stat(sys.stdin.fileno() if name == "-" else name)
    except (OSError, ValueError, AttributeError):
        return name
    # Some network file systems give every file the number 0.
    return (found.st_dev, found.st_ino) if found.st_ino else os.path.realpath(name)


def open_inputs(paths: Paths) -> Iterator[Input]:
    """Open each path in turn. An empty one is an error, so a failure upstream stops the pipe."""
    for path in listed(paths):
        with open_input(path) as source:
            if len(source.head) < BLOCK_SIZE and source.preview().strip() in ("", "[]"):
                fix = "If it comes from a pipe, the command before this one failed."
                raise DataError("the input is empty", fix, source.name)
            yield source
