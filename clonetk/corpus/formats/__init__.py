"""The formats that a corpus may come in. To add one, write its reader and list it in `FORMATS`."""

from collections.abc import Callable, Iterable
from pathlib import PurePath
from typing import NamedTuple

from clonetk.core import UsageError
from clonetk.core.files import COMPRESSED_SUFFIXES, Input
from clonetk.corpus.formats import bnc, conllu, docx, html, rows, subtitles, tei, text, vertical
from clonetk.corpus.formats.reading import Document, Reading
from clonetk.records.tables import is_parquet

_OPENING = 2**16


class CorpusFormat(NamedTuple):
    title: str
    """What messages call it."""

    read: Callable[[Input, Reading], Iterable[Document]]

    recognises: Callable[[Input, str], bool] = lambda source, opening: False
    """Whether a file, whose start is also given as text, can be nothing else."""

    suffixes: str = ""
    """The file endings that mean this format, in lower case, with spaces between them."""


# Where two formats recognise a file, the earlier reads it.
FORMATS = {
    "parquet": CorpusFormat("Parquet", rows.from_parquet, lambda f, _: is_parquet(f), ".parquet"),
    "docx": CorpusFormat("Word", docx.read, docx.recognises, ".docx"),
    "bnc": CorpusFormat("BNC XML", bnc.read, bnc.recognises),
    "tei": CorpusFormat("TEI", tei.read, tei.recognises, ".tei"),
    "html": CorpusFormat("HTML", html.read, html.recognises, ".html .htm .xhtml"),
    "subtitles": CorpusFormat("subtitles", subtitles.read, subtitles.recognises, ".srt .vtt"),
    "jsonl": CorpusFormat("JSON Lines", rows.from_jsonl, rows.is_jsonl, ".jsonl .ndjson"),
    "conllu": CorpusFormat("CoNLL-U", conllu.read, conllu.recognises, ".conllu .conllup .cupt"),
    "vertical": CorpusFormat(
        "vertical text", vertical.read, vertical.recognises, ".vert .vrt .vertical"
    ),
    "transcript": CorpusFormat("a transcript", subtitles.read_transcript, subtitles.is_transcript),
    "table": CorpusFormat("a table", rows.from_table, rows.is_table, ".csv .tsv .tab .xlsx"),
    "text": CorpusFormat("plain text", text.read),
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
    suffix = PurePath(path.stem).suffix if path.suffix in COMPRESSED_SUFFIXES else path.suffix
    return next((key for key, form in FORMATS.items() if suffix in form.suffixes.split()), None)


def format_of(source: Input) -> str:
    """The format that a file's opening shows, or else its suffix, or else plain text."""
    opening = source.preview(_OPENING)
    if text.unread_format(opening):
        return "text"  # Its reader refuses the file.
    by_suffix = format_by_suffix(source.name)
    for name, form in FORMATS.items():
        # Several formats have columns or labels, so those alone do not overrule a suffix.
        if (name, by_suffix) == ("table", "vertical") or (name == "transcript" and by_suffix):
            continue
        if form.recognises(source, opening):
            return name
    return by_suffix or "text"
