"""Opening input: a path or stdin, compressed or not, in whichever encoding it came."""

import bz2
import gzip
import io
import logging
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any

from clonetk.core.decoding import declared_encoding, decode
from clonetk.core.errors import DataError
from clonetk.core.limits import MAX_LINE

log = logging.getLogger(__name__)

PathLike = str | os.PathLike[str]
Paths = PathLike | Iterable[PathLike] | None
"""One path or several. "-", None and an empty list all mean stdin."""

_BLOCK = 2**20
_UNPACKERS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ\x00": lzma.open,
}
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Office file",
    b"\xd0\xcf\x11\xe0": "an old Office file (.xls, .doc)",
    b"%PDF-": "a PDF",
    b"PAR1": "a Parquet file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
}


class Input:
    """An open input. Look at `head` or `preview` freely, then read it once, in one way."""

    def __init__(self, name: str, stream: io.BufferedIOBase) -> None:
        self.name = name
        self._stream = stream
        self.head = self._read()
        """The first mebibyte, unpacked."""
        self._encoding = declared_encoding(self.head)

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
        text = self.head.decode(self._encoding or "utf-8", errors="replace")
        return text.replace("\r\n", "\n").replace("\r", "\n")

    def blocks(self) -> Iterator[bytes]:
        """The unpacked bytes."""
        return chain([self.head], iter(self._read, b""))

    def chunks(self) -> Iterator[str]:
        r"""The text, in pieces of about a mebibyte that may end anywhere. Lines end in `\n`."""
        kind = next((kind for mark, kind in _NOT_TEXT.items() if self.head.startswith(mark)), None)
        if kind or (self._encoding is None and 0 in self.head[:8192]):
            cause = f"this is {kind or 'a binary file'}, not text"
            raise DataError(cause, "Unpack it, or export it as UTF-8 text.", self.name)
        return decode(self.blocks(), self._encoding, self.name)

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
            return self._stream.read(_BLOCK)
        except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
            fix = "The file may be damaged or cut short; get it again."
            raise DataError(f"cannot be read ({error})", fix, self.name) from None


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, start: bytes, rest: Any) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._start.readinto(buffer) or int(self._rest.readinto(buffer))


@contextmanager
def open_input(path: PathLike) -> Iterator[Input]:
    """Open a file, or stdin for "-". gzip, bzip2 and xz are known by content, not by name."""
    name = os.fspath(path)
    with ExitStack() as stack:
        if name == "-":
            name, raw = "stdin", sys.stdin.buffer
            if sys.stdin.isatty():
                log.warning("Waiting for input: name a file, or type it and end with Ctrl-D.")
        else:
            try:
                raw = stack.enter_context(open(name, "rb"))
            except OSError as error:
                cause = f"cannot be opened ({error.strerror})"
                raise DataError(cause, "Check the path.", name) from None
        start = raw.read(8)
        stream = io.BufferedReader(_Rejoined(start, raw))
        for mark, unpack in _UNPACKERS.items():
            if start.startswith(mark):
                stream = stack.enter_context(unpack(stream))
        yield Input(name, stream)


def open_inputs(paths: Paths) -> Iterator[Input]:
    """Open each path in turn. An empty one is an error, so a failure upstream stops the pipe."""
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    for path in listed or ["-"]:
        with open_input(path) as source:
            if len(source.head) < _BLOCK and source.preview().strip() in ("", "[]"):
                fix = "If it comes from a pipe, the command before this one failed."
                raise DataError("the input is empty", fix, source.name)
            yield source
