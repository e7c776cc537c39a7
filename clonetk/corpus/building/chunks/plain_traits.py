"""The traits and widths of many chunks. A compiled loop takes those that are plainly English.

It gives what `traits` gives, which takes all other chunks.
"""

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import Bytes, Mask, compiled, read_only
from clonetk.corpus.building.chunks.table import listed_chunks
from clonetk.text.sentences import ENDS, LONGEST_ABBREVIATION, STARTS_LOWER, STARTS_UPPER, traits

Traits = NDArray[np.uint16]

_OTHER, _QUOTE, _PAUSE, _STOP, _FULL_STOP, _LOWER, _UPPER = range(7)
_SPACE, _WIDEST = ord(" "), 255
_KINDS = np.full(256, _OTHER, dtype=np.uint8)
_KINDS[list(b"\"'")], _KINDS[list(b",;:")], _KINDS[list(b"!?")] = _QUOTE, _PAUSE, _STOP
_KINDS[ord(".")] = _FULL_STOP
_KINDS[ord("a") : ord("z") + 1], _KINDS[ord("A") : ord("Z") + 1] = _LOWER, _UPPER


def traits_and_widths(text: Bytes) -> tuple[Traits, Bytes]:
    """`text` has a space after each chunk."""
    size = np.count_nonzero(text == _SPACE)
    flags, widths = np.zeros(size, dtype=np.uint16), np.zeros(size, dtype=np.uint8)
    is_left = np.zeros(len(text), dtype=np.bool_)
    _describe(read_only(text), flags, widths, is_left)
    flags[flags == 0] = list(map(traits, listed_chunks(text[is_left])))
    return flags, widths


@compiled
def _describe(text: Bytes, flags: Traits, widths: Bytes, is_left: Mask) -> None:
    """A chunk that is not plain keeps the flags 0, and its bytes are marked in `is_left`."""
    start = 0
    for chunk in range(len(flags)):
        end, width = start, 0
        while text[end] != _SPACE:
            width += text[end] & 0xC0 != 0x80
            end += 1
        widths[chunk] = min(width, _WIDEST)
        first, last = start, end - 1
        while first < last and _quote_at(text, first):
            first += _quote_at(text, first)
        while last - 2 > first and _quote_at(text, last - 2) == 3:
            last -= 3
        while last > first and _KINDS[text[last]] == _QUOTE:
            last -= 1
        letters = 0
        while first + letters < last and _KINDS[text[last - letters - 1]] >= _LOWER:
            letters += 1
        ending, opening = _KINDS[text[last]], _KINDS[text[min(first, last)]]
        may_be_abbreviation = last == end - 1 and letters <= LONGEST_ABBREVIATION
        may_be_abbreviation &= ending == _FULL_STOP
        if opening < _LOWER or ending <= _QUOTE or may_be_abbreviation:
            for at in range(start, end + 1):
                is_left[at] = True
        else:
            flags[chunk] = STARTS_LOWER if opening == _LOWER else STARTS_UPPER
            flags[chunk] |= ENDS if ending in (_STOP, _FULL_STOP) else 0
        start = end + 1


@compiled
def _quote_at(text: Bytes, at: int) -> int:
    """The bytes that a straight quote, or one of ’“”, takes at a place, or else 0."""
    if _KINDS[text[at]] == _QUOTE:
        return 1
    is_curly = text[at] == 0xE2 and text[at + 1] == 0x80 and text[at + 2] in (0x99, 0x9C, 0x9D)
    return 3 if is_curly else 0
