"""A corpus in plain text, with one document in each file.

Project Gutenberg's front and back matter is taken out as the text streams past. Markup and columns
are refused, though prose has commas, tabs and angle brackets of its own.
"""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Passage, Reading
from clonetk.corpus.formats.xml import root_name
from clonetk.records import reject
from clonetk.records.tables import columns_of

_REACH = 2**16
"""Characters that front or back matter may run to. The licence has about 19,000."""

_GUTENBERG_WORDS = ("GUTENBERG", "Gutenberg", "SMALL PRINT")
_START = r"""
    \*{3}\ ?START\ OF\ (?:THE\ |THIS\ )?(?:COPYRIGHTED\ )?PROJECT\ GUTENBERG(?:.*\n)??.*\*{3}.*
  | \*{3}\ ?START\ OF\ (?:THE\ |THIS\ )?(?:COPYRIGHTED\ )?PROJECT\ GUTENBERG.*
  | \*END[*\ ]THE\ SMALL\ PRINT.*
"""
_END = r"""
    \*{3}\ ?END\ OF\ (?:THE\ |THIS\ )?(?:COPYRIGHTED\ )?PROJECT\ GUTENBERG.*
  | End\ of\ (?:the\ |this\ )?Project\ Gutenberg(?:['’]s|\ E-?(?:book|text)).*
"""
_FLAGS = re.VERBOSE | re.MULTILINE | re.IGNORECASE
_MARKER = re.compile(rf"^[ \t\ufeff]*(?:(?P<start>{_START})|{_END})", _FLAGS)
_NEXT_START = re.compile(rf"^[ \t\ufeff]*(?:{_START})", _FLAGS)
_FIRST_LINE = re.compile(r"^.*(?:Project Gutenberg|Copyright laws are changing)", re.M)
_LICENCE_END = re.compile(r"newsletter\s+to\s+hear\s+about\s+new\s+eBooks\.", re.I)
_CREDIT = re.compile(
    r"\s*(?:Produced by|Transcribed from|(?:This )?e-?(?:text|book) (?:was )?(?:prepared|produced)"
    r" by)\b.*(?:\n.*\S.*){0,5}(?=\n[ \t]*\n)",
    re.I,
)
_MENTION = re.compile(r"Gutenberg.*(?:\n.*\S.*)*", re.I)

_SAMPLE = 2**14
_LINES = 50
_DECLARATION = re.compile(r"\s*(?:<\?xml|<!DOCTYPE|\{\\rtf|\\documentclass)", re.I)
# Emphasis is common in prose. So are tags such as <unk> and <Ann>, which are never closed.
_STRUCTURE = re.compile(r"""</(?!(?:i|b|u|em|strong)>)[\w:.-]+>|<[\w:.-]+ +[\w:.-]+=["'\w]""")
_TAGGED_WORD = re.compile(r"\S+[/_][A-Za-z.,:$][\w$*+.-]{0,9}")
# Columns with spaces between them: a word with its BIO tag, or CoNLL-U that has lost its tabs.
_TOKEN_LINE = re.compile(r"\S+(?: +\S+){0,3} +(?:O|[BI]-\w+)|[\d.-]+ (?=.* _(?: |$)).*")

_TO_SRT = "Save it as SRT or WebVTT, as `ffmpeg -i FILE out.srt` does."
_TO_TABLE = "Export its utterances as a table with the columns speaker and text."
_ROOT = r"(?:<[?!][^>]*>\s*)*<(?:\w+:)?"
_UNREAD_FORMATS = {
    "a CHAT transcript": (r"(?:@.*\n){0,20}?@(?:UTF8|Begin|Participants:)\s|\*\w+:\t", _TO_TABLE),
    "an ELAN file": (rf"{_ROOT}ANNOTATION_DOCUMENT\b", _TO_TABLE),
    "an EXMARaLDA file": (rf"{_ROOT}(?:basic|segmented)-transcription\b", _TO_TABLE),
    "a Transcriber file": (rf"{_ROOT}Trans[\s>]", _TO_TABLE),
    "a Praat TextGrid": (r'(?:File type = )?"ooTextFile', _TO_TABLE),
    "ASS or SSA subtitles": (r"(?i:\[Script Info\])", _TO_SRT),
    "TTML subtitles": (rf"{_ROOT}tt\s[^>]*xmlns", "Save it as SRT or WebVTT."),
    "SAMI subtitles": (r"(?i:<SAMI>)", _TO_SRT),
    "MicroDVD subtitles": (r"\{\d+\}\{\d+\}", _TO_SRT),
    "SubViewer (SBV) subtitles": (r"\d+:\d\d:\d\d\.\d+,\d+:\d\d:\d\d\.\d+\n", _TO_SRT),
    "Scenarist captions": (r"Scenarist_SCC", _TO_SRT),
}
"""How each opens, and what to do about it."""


def unread_format(opening: str) -> tuple[str, str] | None:
    """The name of a format of speech that has no reader, and what to do, if the file is in one."""
    start = opening[:_SAMPLE].lstrip()
    formats = _UNREAD_FORMATS.items()
    return next(((name, fix) for name, (opens, fix) in formats if re.match(opens, start)), None)


def read(source: Input, reading: Reading) -> Iterator[Document]:
    sample = source.preview(_SAMPLE)
    try:
        source.require_text()
        if not reading.options.corpus_format and (unread := unread_format(sample)):
            name, fix = unread
            raise DataError(f"this is {name}, which clonetk does not read", fix, source.name)
        if not reading.options.corpus_format and (kind := _not_prose(sample)):
            fix = "Name its format with --corpus-format; --corpus-format text reads it as it is."
            raise DataError(f"this is {kind}, not prose, in no known format", fix, source.name)
    except DataError as error:
        reject(reading.bad, error, source.name)
        return
    yield Document([Passage(without_gutenberg(source.chunks(), reading), spans_lines=True)])


def _not_prose(sample: str) -> str | None:
    """What a text plainly is, if not prose: "markup", "columns" or "tagged words"."""
    lines = list(islice(filter(None, map(str.strip, sample.split("\n"))), _LINES))
    marked = [bool(_STRUCTURE.search(line)) for line in lines]
    root = root_name(sample)
    is_enclosed = root and root not in ("i", "b", "u", "em", "strong") and any(marked)
    if _DECLARATION.match(sample) or is_enclosed or _mostly(marked, 0.5):
        return "markup"
    tokens = [bool(_TOKEN_LINE.fullmatch(line)) for line in lines if not line.startswith("#")]
    if columns_of(sample) or _mostly(tokens, 0.9):
        return "columns"
    words = sample[:1000].split()
    if _mostly([("/" in w or "_" in w) and bool(_TAGGED_WORD.fullmatch(w)) for w in words], 0.9):
        return "tagged words"
    return None


def _mostly(tests: list[bool], share: float) -> bool:
    return sum(tests) >= max(3, share * len(tests))


def without_gutenberg(chunks: Iterable[str], reading: Reading) -> Iterator[str]:
    """The text with that matter blanked out, so every line keeps its number.

    A file may hold several books, and other text between them.
    """
    held = ""
    for chunk in chunks:
        held += chunk
        if len(held) > 4 * _REACH:
            # A marker is handled only when all that may belong to it is in view, on both sides.
            held, done = _blanked(held, len(held) - _REACH, reading)
            cut = max(done, len(held) - 2 * _REACH)
            yield held[:cut]
            held = held[cut:]
    yield _blanked(held, len(held), reading)[0]


def _blanked(text: str, limit: int, reading: Reading) -> tuple[str, int]:
    """Blank the matter of each marker that begins before `limit`, and say where the last ends."""
    if not any(word in text for word in _GUTENBERG_WORDS):
        return text, 0
    pieces, done = [], 0
    while (marker := _MARKER.search(text, done)) and marker.start() < limit:
        if marker["start"]:
            start, end = _front_start(text, done, marker.start()), marker.end()
            if credit := _CREDIT.match(text, end):
                end = credit.end()
        else:
            start, end = marker.start(), _back_end(text, marker.end())
        pieces += [text[done:start], "\n" * text.count("\n", start, end)]
        reading.gutenberg_words += len(text[start:end].split())
        done = end
    handled = "".join(pieces)
    return handled + text[done:], len(handled)


def _front_start(text: str, done: int, marker: int) -> int:
    if first := _FIRST_LINE.search(text, max(done, marker - _REACH), marker):
        return first.start()
    return done if marker - done < _REACH else marker


def _back_end(text: str, marker_end: int) -> int:
    """Where the licence ends; failing that the next book, the file, or the last word of it."""
    reach = marker_end + _REACH
    book = _NEXT_START.search(text, marker_end, reach)
    if licence := _LICENCE_END.search(text, marker_end, book.start() if book else reach):
        return licence.end()
    if book:
        return book.start()
    if len(text) - marker_end < _REACH // 2:
        return len(text)
    mentions = _MENTION.finditer(text, marker_end, reach)
    return max((mention.end() for mention in mentions), default=marker_end)
