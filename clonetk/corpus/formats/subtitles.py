"""Subtitles in SRT or WebVTT: what is said, in sentences that may run over several cues."""

import html
import re
from collections.abc import Iterator

from clonetk.core import DataError
from clonetk.core.files import Input
from clonetk.corpus.formats.reading import Document, Passage, Reading
from clonetk.records import reject

_TIME = r"(?:(\d+):)?(\d\d?):(\d\d?)(?:[.,:]\d+)?"
_TIMING = re.compile(rf"\s*{_TIME}\s*-->\s*{_TIME}")
_SRT_OPENING = re.compile(rf"\s*(?:\d+\s*\n)?{_TIMING.pattern}")
_WORD_TIME = re.compile(rf"<{_TIME}>")
_NOT_SAID = re.compile(
    r"<rt>.*?</rt>|</?[A-Za-z][^<>]*>|<\d[\d:.]+>|\{\\[^{}]*\}|\[[^\[\]]*\]|\([A-Z][A-Z ,-]+\)|[♪♫]"
)
_ESCAPED_SPACE = re.compile(r"\\[Nh]|(?i:<br ?/?>)")
_NEW_SPEAKER = re.compile(r"(?:[-–—‐](?![-\d])|>>+)\s*(?:[A-Z][A-Z .]+:\s)?|[A-Z][A-Z .]+:(?:\s|$)")
_DASH_IN_LINE = re.compile(r"(?<=[.!?])\s+[-–—]\s*(?=\w)")
_SENTENCE_END = re.compile(r"(?<!\bMr)(?<!\bMs)(?<!\bDr)(?<!\bSt)(?<!\bMrs)[.!?…。！？][\"'”’»)]*$")
_DOTS = ("...", "…")
_LONGEST_PAUSE = 5
"""Seconds between two cues that a sentence may run over."""

_Cue = tuple[int, int, list[tuple[int, str]]]
"""The seconds at which it starts and ends, and its lines with their numbers."""


def recognises(source: Input, opening: str) -> bool:
    return opening.lstrip().startswith("WEBVTT") or bool(_SRT_OPENING.match(opening[:200]))


def read(source: Input, reading: Reading) -> Iterator[Document]:
    yield Document(_passages(source, reading))


def _passages(source: Input, reading: Reading) -> Iterator[Passage]:
    # Captions made by speech recognition time each word, and show each line again as they scroll.
    scrolls = bool(_WORD_TIME.search(source.preview()))
    said: list[str] = []
    first_line, last_end, last_text = 1, 0, ""
    for start, end, lines in _cues(source, reading):
        is_break = start - last_end > _LONGEST_PAUSE
        last_end = end
        for number, line in lines:
            plain = _NOT_SAID.sub("", _ESCAPED_SPACE.sub(" ", line))
            text = " ".join(html.unescape(plain).split())
            if not text or (scrolls and text == last_text and not _WORD_TIME.search(line)):
                continue
            last_text = text
            if speaker := _NEW_SPEAKER.match(text):
                text, is_break = text[speaker.end() :], True
            if said and said[-1].endswith(_DOTS) and text.startswith(_DOTS):
                said[-1], text = said[-1].rstrip(".… "), text.lstrip(".… ")
            if said and (is_break or (_SENTENCE_END.search(said[-1]) and not text[:1].islower())):
                yield Passage(" ".join(said), first_line)
                said = []
            if text:
                if not said:
                    first_line = number
                said.append(_DASH_IN_LINE.sub(" ", text))
            is_break = False
    if said:
        yield Passage(" ".join(said), first_line)


def _cues(source: Input, reading: Reading) -> Iterator[_Cue]:
    # In WebVTT a blank line ends a cue, and notes, styles and cues' names stand between cues.
    is_vtt = source.preview().lstrip().startswith("WEBVTT")
    lines: list[tuple[int, str]] = []
    start, end, in_cue = 0, 0, False
    for number, line in enumerate(source.lines(), 1):
        line = line.lstrip("\ufeff")
        timing = _TIMING.match(line)
        if timing or re.match(r"\s*\d+:\d.*->", line):
            if lines and lines[-1][1].strip().isdigit() and (in_cue or not is_vtt):
                lines.pop()  # It is this cue's number.
            yield start, end, lines
            lines, in_cue = [], True
            if timing:
                start, end = _seconds(*timing.groups()[:3]), _seconds(*timing.groups()[3:])
            else:
                fix = "Write it as 00:01:02,000 --> 00:01:04,500."
                error = DataError("the time code cannot be read", fix, source.where(number))
                reject(reading.bad, error, line)
        elif is_vtt and not line.strip() and (lines or not line):
            in_cue = False
        elif in_cue and line.strip():
            lines.append((number, line))
        elif not is_vtt and line.strip() and not line.strip().isdigit():
            cause = "this text comes before any time code, so it is no subtitle"
            fix = "If the file is prose, give --corpus-format text."
            reject(reading.bad, DataError(cause, fix, source.where(number)), line)
    yield start, end, lines


def _seconds(hours: str | None, minutes: str, seconds: str) -> int:
    return 3600 * int(hours or 0) + 60 * int(minutes) + int(seconds)
