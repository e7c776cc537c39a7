"""The formats that a corpus may come in. To add one, write its module and list it in `FORMATS`."""

from collections.abc import Iterable
from pathlib import PurePath
from typing import Protocol

from clonetk.core import UsageError
from clonetk.core.files import Input
from clonetk.corpus.formats import bnc, conllu, docx, html, subtitles, tei, text, vertical
from clonetk.corpus.formats.reading import Document, Reading
from clonetk.corpus.formats.rows import jsonl, parquet, table

_OPENING = 2**16
_PACKED = (".gz", ".bz2", ".xz", ".zst")


class Format(Protocol):
    """What a format's module defines."""

    @property
    def TITLE(self) -> str:
        """What messages call it."""

    @property
    def SUFFIXES(self) -> tuple[str, ...]:
        """The file endings that mean this format, in lower case."""

    def recognises(self, source: Input, opening: str) -> bool:
        """Whether the file's start, given as text in `opening`, can be nothing else."""

    def read(self, source: Input, reading: Reading) -> Iterable[Document]: ...


# Where two formats recognise a file, the earlier reads it.
FORMATS: dict[str, Format] = {
    "parquet": parquet,
    "docx": docx,
    "bnc": bnc,
    "tei": tei,
    "html": html,
    "subtitles": subtitles,
    "jsonl": jsonl,
    "conllu": conllu,
    "vertical": vertical,
    "table": table,
    "text": text,
}


def format_named(name: str) -> str:
    """The format that `--corpus-format` means. A suffix, such as "csv", names its format too."""
    name = name.lower().lstrip(".")
    if found := name if name in FORMATS else format_by_suffix(f"corpus.{name}"):
        return found
    raise UsageError(f"--corpus-format cannot be {name!r}", f"Give one of {', '.join(FORMATS)}.")


def format_by_suffix(name: str) -> str | None:
    """The format that a file's name suggests. "a.srt.gz" counts as "a.srt"."""
    path = PurePath(name.lower())
    suffix = PurePath(path.stem).suffix if path.suffix in _PACKED else path.suffix
    return next((key for key, form in FORMATS.items() if suffix in form.SUFFIXES), None)


def format_of(source: Input) -> str:
    """The format that a file's opening shows, or else its suffix, or else plain text."""
    opening = source.preview()[:_OPENING]
    by_suffix = format_by_suffix(source.name)
    for name, form in FORMATS.items():
        # Several formats have columns, so those alone do not overrule a suffix.
        if form.recognises(source, opening) and not (name == "table" and by_suffix == "vertical"):
            return name
    return by_suffix or "text"
