"""A file's encoding: the one that the user states, that its markup declares, or chardet's guess."""

import codecs
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from clonetk.core.errors import UsageError

HEAD_SIZE = 2**20
"""Bytes at the start of a file that decide its encoding."""

# Given DOS and other rare code pages too, chardet often picks one for a short Western file.
_ENCODINGS = """
    utf-8 utf-16 utf-16-le utf-16-be utf-32 cp874 cp1250 cp1251 cp1252 cp1253 cp1254 cp1255 cp1256
    cp1257 cp1258 iso8859-1 iso8859-2 iso8859-7 iso8859-15 mac-roman koi8-r koi8-u cp866 cp932
    euc-jp cp949 gb18030 big5
"""
# The WHATWG Encoding Standard reads several names as a larger code page, and has some of its own.
_AS_IN_BROWSERS = {
    "ascii": "cp1252",
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "tis-620": "cp874",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "big5": "big5hkscs",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "windows-874": "cp874",
    "iso-8859-8-i": "iso8859-8",
    "x-mac-cyrillic": "mac-cyrillic",
}
_LONG_ASCII_STRETCH = re.compile(rb"([\0-\x7f]{24})[\0-\x7f]+([\0-\x7f]{24})")
_SAME_IN_WINDOWS_PAGES = bytes(range(128)) + "‘’“”–—…".encode("cp1252")
_XML_ENCODING = re.compile(rb"""\s*<\?xml\s[^>]*?encoding\s*=\s*["']([\w.:-]+)""")


@dataclass
class _StatedEncoding:
    name: str | None
    used: bool = False


_stated: ContextVar[_StatedEncoding] = ContextVar("stated")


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
    stated = _StatedEncoding(None if encoding is None else codecs.lookup(encoding).name)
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
    stated = _stated.get(_StatedEncoding(None))
    stated.used = True
    return stated.name


def declared_encoding(name: str, head: bytes) -> str | None:
    """The encoding that XML or HTML names, unless its bytes show that it was saved in another."""
    start = head.removeprefix(codecs.BOM_UTF8).lstrip()
    if not (start.startswith(b"<") or re.search(r"(?i)\.html?(\.\w+)?$", name)) or 0 in head[:8]:
        return None
    if not head.isascii() and _mostly_fits(head, "utf-8"):
        return "utf-8"
    labels = [found[1].decode()] if (found := _XML_ENCODING.match(start)) else []
    if b"<meta" in head.lower():
        import turbohtml

        if (page := turbohtml.parse(head)).encoding_confidence == "certain":
            labels.insert(len(labels) if ".xhtml" in name else 0, str(page.encoding))
    for label in labels:
        with suppress(LookupError, UnicodeError):
            codec = codecs.lookup(_AS_IN_BROWSERS.get(label.lower(), label)).name
            codec = _AS_IN_BROWSERS.get(codec, codec)
            if "<".encode(codec) == b"<" and _mostly_fits(head, codec):
                return codec
    return None


def _mostly_fits(head: bytes, encoding: str) -> bool:
    """Whether two in three of the characters beyond ASCII are valid. The last may be cut off."""
    text = codecs.getincrementaldecoder(encoding)("replace").decode(head, len(head) < HEAD_SIZE)
    if "\ufffd" not in text:
        return True
    invalid = text.count("\ufffd") - head.count("\ufffd".encode())
    return 3 * invalid <= len(text) - len(text.encode("ascii", "ignore"))


def detected_encoding(head: bytes) -> str:
    """UTF-8 if it is that, or else chardet's answer. What chardet takes for no text fails later.

    A few stray bytes do not make UTF-8 a code page: reading stops at them, and names their line.
    """
    # UTF-16 without a byte order mark may pass for UTF-8.
    if 0 not in head[:8192] and _mostly_fits(head, "utf-8"):
        return "utf-8"
    import chardet

    sample, candidates = head, _ENCODINGS.split()
    if 0 not in head:
        # English is the same in every code page, and in bulk it outvotes the letters that differ.
        sample = _LONG_ASCII_STRETCH.sub(rb"\1 \2", head)
        letters = sample.translate(None, _SAME_IN_WINDOWS_PAGES)
        if not letters:
            return "cp1252"
        # One or two rare accents in a longer text are loan words, and fit any alphabet by chance.
        if len(set(letters)) < 3 and len(head) > max(200, 100 * len(letters)):
            candidates = ["cp1252", "mac-roman"]
    name = chardet.detect(
        sample, max_bytes=2**14, include_encodings=candidates, compat_names=False
    )["encoding"]
    # As in browsers: Windows-1252 has all of Latin-1's letters, and curly quotes may come later.
    return "cp1252" if name == "iso8859-1" else name or "utf-8"
