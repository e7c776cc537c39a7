"""Turning bytes into text when nobody has said what the encoding is."""

import codecs
import logging
import re
from collections.abc import Iterable, Iterator

from clonetk.core.errors import DataError

log = logging.getLogger(__name__)

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_FIX = "Save the file as UTF-8, or convert it: iconv -f ENCODING -t UTF-8."
# What other code pages look like when read as Windows-1252: whole words of accented letters
# (Cyrillic, Greek), or a capital or a rare sign inside a word (Mac Roman's "cafŽ" and "itÕs").
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[a-z][À-ÖØ-ÞŽŠŒŸ]|[a-z][‚ƒ„†‡ˆ‰³¹][a-z]")
_UTF8_LETTER = re.compile(rb"[\xc2\xc3][\x80-\xbf]|\xe2\x80[\x80-\xbf]")


def declared_encoding(head: bytes) -> str | None:
    """The encoding that a file's first bytes show: a byte order mark, or UTF-16's zero bytes."""
    for mark, encoding in _MARKS:
        if head.startswith(mark):
            return encoding
    even, odd = head[0:512:2].count(0), head[1:512:2].count(0)
    if max(even, odd) > max(len(head[:512]) // 8, 8 * min(even, odd)):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def decode(blocks: Iterable[bytes], encoding: str | None, name: str) -> Iterator[str]:
    r"""Decode a file piece by piece, with every line ending turned into `\n`.

    With no declared encoding it is UTF-8, or Windows-1252 if its first byte outside ASCII rules
    UTF-8 out. Anything else is refused: a guess would change words without notice.
    """
    decoder = codecs.getincrementaldecoder(encoding or "utf-8")()
    undecided, guessed = encoding is None, False
    line, after_return = 1, False
    for block, final in _with_end(blocks):
        try:
            try:
                text = decoder.decode(block, final)
            except UnicodeDecodeError as error:
                if not undecided or _UTF8_LETTER.search(error.object):
                    raise
                decoder, guessed = codecs.getincrementaldecoder("cp1252")(), True
                text = decoder.decode(error.object, final)
                log.warning("%s is not UTF-8, and is read as Windows-1252.", name)
        except UnicodeDecodeError as error:
            line += error.object[: error.start].count(b"\n")
            cause = f"the byte {error.object[error.start]:#04x} does not fit the file's encoding"
            raise DataError(cause, _FIX, f"{name}, line {line}") from None
        undecided = undecided and text.isascii()
        if text:
            text, after_return = text.removeprefix("\n" * after_return), text.endswith("\r")
        if "\r" in text:
            text = text.replace("\r\n", "\n").replace("\r", "\n")
        if guessed and (odd := _NOT_WESTERN.search(text)):
            line += text.count("\n", 0, odd.start())
            cause = "the encoding is neither UTF-8, UTF-16 nor Windows-1252"
            raise DataError(cause, _FIX, f"{name}, line {line}")
        line += text.count("\n")
        if text:
            yield text


def _with_end(blocks: Iterable[bytes]) -> Iterator[tuple[bytes, bool]]:
    for block in blocks:
        yield block, False
    yield b"", True
