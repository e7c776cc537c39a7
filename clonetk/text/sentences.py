"""Sentence boundaries, decided for a long stretch of text at once.

A *chunk* is whatever stands between two spaces, such as `(Mr.` or `done!"`. As in Punkt, a boundary
depends only on the chunks on its two sides, so each distinct chunk is examined once and the
document is then an array of their traits.
"""

from functools import cache
from typing import Literal

import numpy as np
import regex
from numpy.typing import NDArray

from clonetk.text.tokens import NO_SPACE

Lines = Literal["auto", "wrapped", "sentences"]
"""What a line break means: a space (`wrapped`), a sentence's end, or whichever the text shows."""

ENDS, STARTS_LOWER, STARTS_UPPER, STARTS_DIGIT, CLOSER = 1, 2, 4, 8, 16
BEFORE_NUMBER, HYPHEN, UNSPACED, THAI = 32, 64, 128, 256
"""A CLOSER belongs to the sentence before it. UNSPACED means that no space follows as written."""

HYPHENS = "-‐\u00ad¬"

LONGEST_SENTENCE = 1000
PIECE = 40
"""Text that runs on for more than LONGEST_SENTENCE chunks is shown in pieces of this many."""

_WINDOW = 20_000
_WIDTHS = (30, 200)
_ABBREVIATIONS = """
    mr mrs ms messrs dr prof rev st sr jr hon capt col gen lt lieut sgt maj gov sen mt vs cf viz
    vol pp fig mme mlle mm hr fr nr bzw ca vgl
"""
# These may end a sentence, but not if a number follows.
_BEFORE_NUMBER = """
    no nos al p art ch chap sec sect eq eqs figs tab vols op para ref approx c ed
    jan feb mar apr jun jul aug sep sept oct nov dec
"""
_BEFORE_FULL_STOP = dict.fromkeys(_ABBREVIATIONS.split(), 0)
_BEFORE_FULL_STOP |= dict.fromkeys(_BEFORE_NUMBER.split(), ENDS | BEFORE_NUMBER)
_CLOSERS = "\"'’”»«›)]}_*“」』）》】"
_STOPS = ".!?…।॥؟۔。！？｡។။"
_CITATION_ENDS = "]⁰¹²³⁴⁵⁶⁷⁸⁹"
_CITATIONS = regex.compile(r"(?r)(?:\[(?:[\d,–-]+|[a-z])\]|[⁰¹²³⁴-⁹])+")  # Matched from the end.
_THAI_CLAUSE = 4
_FIRST_LETTER = regex.compile(r"[\p{L}\p{N}]")
_INITIALS = regex.compile(r"(?:\p{L}\p{M}*\.)+\p{L}\p{M}*|(?!I)\p{Lu}\p{M}*")


def traits(chunk: str) -> int:
    """The flags (ENDS and so on) that say how a chunk bears on sentence boundaries."""
    if chunk[0].isalpha() and (chunk[-1].isalpha() or chunk[-1] in ",;:"):
        return _opening(chunk[0])
    if chunk[-1] == NO_SPACE and len(chunk) > 1:
        return UNSPACED | traits(chunk[:-1])
    start = 0
    if not chunk[0].isalnum():
        first = _FIRST_LETTER.search(chunk)
        start = first.start() if first else 0
    return _opening(chunk[start]) | _ending(chunk, start)


@cache
def _opening(letter: str) -> int:
    if letter.islower():
        return STARTS_LOWER
    if letter.isupper():
        return STARTS_UPPER
    if letter.isdigit():
        return STARTS_DIGIT
    return THAI if "ก" <= letter <= "ไ" else 0


def _ending(chunk: str, start: int) -> int:
    """The flags that a chunk's end gives. Its first letter or digit is at `start`."""
    if chunk[-1] in HYPHENS:
        return HYPHEN if chunk[-2:-1].isalpha() else 0
    if chunk[-1] in _CITATION_ENDS and (cited := _CITATIONS.match(chunk)):
        chunk = chunk[: cited.start()]
        if not chunk:
            return CLOSER
    bare = chunk.rstrip(_CLOSERS)
    if not bare:
        return CLOSER if chunk[0] in "’”»›)]" else 0
    if bare[-1] not in _STOPS:
        return 0
    if not bare.strip(_STOPS):
        return ENDS | CLOSER
    if chunk[-1] != ".":
        return ENDS
    stem = bare[start:-1]
    return 0 if _INITIALS.fullmatch(stem) else _BEFORE_FULL_STOP.get(stem.lower(), ENDS)


def window_edges(chunks: int) -> NDArray[np.int64]:
    """A file's layout is judged window by window, because it may be many texts joined together."""
    windows = max(1, chunks // _WINDOW)
    return chunks * np.arange(windows + 1) // windows


def window_starts(
    flags: NDArray[np.uint16], breaks: NDArray[np.uint8], widths: NDArray[np.uint8], lines: Lines
) -> NDArray[np.bool_]:
    """Mark the chunks of a window that begin a sentence. The first two serve only as context.

    For each chunk, `flags` holds its traits, `breaks` the number of line breaks before it and
    `widths` its length.
    """
    ends = flags & ENDS > 0
    closers = flags & CLOSER > 0
    ends[:-1] &= (flags[:-1] & BEFORE_NUMBER == 0) | (flags[1:] & STARTS_DIGIT == 0)
    ends[1:] |= ends[:-1] & closers[1:]
    starts = np.zeros(len(flags), dtype=np.bool_)
    starts[1:] = ends[:-1] & ~closers[1:]
    # A lower-cased corpus may still hold a few capitals.
    capitalised = flags[starts] & STARTS_UPPER > 0
    is_cased = int(capitalised.sum()) > len(capitalised) / 4
    if is_cased:
        starts &= flags & STARTS_LOWER == 0
    hard = breaks > 0
    if lines == "wrapped":
        hard = breaks > 1
    elif lines == "auto":
        hard[_wrapping_breaks(flags, breaks, widths, ends, is_cased)] = False
        if (flags & STARTS_UPPER).any():
            broken = (flags[:-1] & HYPHEN > 0) & (flags[1:] & STARTS_LOWER > 0)
            hard[1:] &= ~broken | (breaks[1:] > 1)
    if (flags & THAI).any():
        starts |= _thai_starts(flags) & (breaks == 0)
    return starts | hard


def _thai_starts(flags: NDArray[np.uint16]) -> NDArray[np.bool_]:
    """Thai ends a sentence with a space, so take each one that follows several unspaced words."""
    is_thai, unspaced = flags & THAI > 0, flags & UNSPACED > 0
    last_words = np.flatnonzero(~unspaced[:-1])
    long = last_words[np.diff(last_words, prepend=-1) >= _THAI_CLAUSE]
    starts = np.zeros(len(flags), dtype=np.bool_)
    starts[long + 1] = is_thai[long] & is_thai[long + 1] & unspaced[long + 1]
    return starts


def _wrapping_breaks(
    flags: NDArray[np.uint16],
    breaks: NDArray[np.uint8],
    widths: NDArray[np.uint8],
    ends: NDArray[np.bool_],
    is_cased: bool,
) -> NDArray[np.intp]:
    """The chunks whose line break is there only because the line before was full."""
    firsts = np.flatnonzero(breaks[1:] > 0) + 1
    single = breaks[firsts] == 1
    unfinished = single & ~ends[firsts - 1]
    if unfinished.sum() <= 0.3 * single.sum():
        return firsts[:0]
    spaced_widths = np.add(widths, flags & UNSPACED == 0, dtype=np.int32)
    lengths = np.add.reduceat(spaced_widths, np.append(0, firsts))[:-1]
    margin = np.quantile(lengths[single], 0.9)
    fill = (lengths + widths[firsts]) / margin
    lower = flags[firsts] & STARTS_LOWER > 0
    if is_cased:
        wrapped = lower[unfinished].mean() > 0.5
    else:
        wrapped = _WIDTHS[0] <= margin <= _WIDTHS[1] and (fill[unfinished] > 0.95).mean() > 0.8
    if not wrapped:
        return firsts[:0]
    soft: NDArray[np.intp] = firsts[single & (lower | (fill > 0.5))]
    return soft


def cut_run_ons(starts: NDArray[np.intp], total: int) -> NDArray[np.intp]:
    """Add starts inside sentences too long to show, as in a corpus without punctuation."""
    ends = np.append(starts[1:], total)
    long = ends - starts > LONGEST_SENTENCE
    cuts = [
        np.arange(start + PIECE, end, PIECE)
        for start, end in zip(starts[long], ends[long], strict=True)
    ]
    return np.sort(np.concatenate([starts, *cuts])) if cuts else starts
