"""Turn text into integers without making a Python string for each word.

A *chunk* is whatever stands between two spaces. A corpus has about thirty times fewer distinct
chunks than chunks, so the slow work of tokenising is done once for each distinct one.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import Bytes, Ids, Longs, compiled

Codes = NDArray[np.uint64]

PASSAGE_END = "\x1e"
"""Stands after each passage. Like a space, it is no part of a chunk."""

NEW_PASSAGE = 3
"""Stands for the line breaks before a passage's first chunk. Any others count as 2 at most."""

_SPACE, _NEWLINE, _PASSAGE_END = 32, 10, ord(PASSAGE_END)
_SPACES = np.uint64(sum(1 << byte for byte in (_SPACE, _PASSAGE_END, *range(9, 14))))
_BATCH = 256
_EXACT, _LONG = 7, 1 << 62
"""The code of a chunk of more than so many bytes has this bit set."""
_SPREAD, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


def packed(texts: Sequence[str]) -> Bytes:
    """Chunks or words, each followed by a space."""
    return np.frombuffer(" ".join([*texts, ""]).encode(), dtype=np.uint8)


def listed_chunks(text: Bytes, ids: Ids | None = None) -> list[str]:
    """What was `packed`: all of it, or those that have these ids."""
    if ids is None:
        return text.tobytes().decode().split(" ")[:-1]
    edges = np.append(0, np.flatnonzero(text == _SPACE) + 1)
    return [text[edges[at] : edges[at + 1] - 1].tobytes().decode() for at in ids.tolist()]


class ChunkTable:
    """Numbers the distinct chunks of UTF-8 text in order of appearance."""

    def __init__(self) -> None:
        self.size = 0
        self._slots: Longs = np.zeros((1, 2), dtype=np.int64)
        """A hash table, whose rows are a chunk's code, which is never 0, and its id."""
        self._text: Bytes = np.empty(0, dtype=np.uint8)
        self._edges: Longs = np.zeros(1, dtype=np.int64)
        # The chunks so far, the passage, the line within it, and the breaks since the last chunk.
        self._place = np.array([0, 0, 0, NEW_PASSAGE], dtype=np.int64)

    def successor(self) -> "ChunkTable":
        """An empty table that goes on in the same line, and takes this passage as its first."""
        table = ChunkTable()
        table._place[2:] = self._place[2:]
        return table

    @property
    def text(self) -> Bytes:
        """Every distinct chunk, each followed by a space."""
        return self._text[: self._edges[self.size]]

    def distinct(self) -> list[str]:
        """Every distinct chunk, by its id."""
        return listed_chunks(self.text)

    def add(self, data: bytes) -> tuple[Ids, Longs]:
        """Number the chunks of the next block, which must end where a chunk ends.

        Gives their ids, and a row for the table's first and for each that begins a line: its place
        among all chunks, its passage, its line within that, and the line breaks before it.
        """
        self._make_room(len(data))
        return self._number(data, self._place)

    def _number(self, data: bytes, place: Longs) -> tuple[Ids, Longs]:
        ids = np.empty(len(data) // 2 + 1, dtype=np.int32)
        lines = np.empty((len(ids), 4), dtype=np.int64)
        source = np.frombuffer(data, dtype=np.uint8)
        found, begun, self.size = _number(
            source, self._slots, self._text, self._edges, self.size, place, ids, lines
        )
        return ids[:found].copy(), lines[:begun].copy()

    def _make_room(self, incoming: int) -> None:
        chunks = self.size + incoming // 2 + 2
        letters = len(self.text) + incoming + 1
        if letters > len(self._text):
            self._text = np.resize(self._text, 2 * letters)
        if chunks > len(self._edges):
            known = self.text.tobytes()
            self._edges = np.zeros(1 << chunks.bit_length(), dtype=np.int64)
            self._slots = np.zeros((len(self._edges) * 5 // 4 + 1, 2), dtype=np.int64)
            self.size = 0
            self._number(known, np.zeros_like(self._place))


@compiled
def _number(
    data: Bytes,
    slots: Longs,
    text: Bytes,
    edges: Longs,
    size: int,
    place: Longs,
    ids: Ids,
    lines: Longs,
) -> tuple[int, int, int]:
    """Each batch of chunks is found, then their slots are read, and then they are numbered.

    The first two steps have no branch that is hard to predict, so their reads of memory overlap.
    """
    found = begun = at = gap = 0
    before, passage, line, breaks = place
    ends, lengths = np.empty(_BATCH, dtype=np.int64), np.empty(_BATCH, dtype=np.int64)
    codes, firsts = np.empty(_BATCH, dtype=np.uint64), np.empty(_BATCH, dtype=np.int64)
    seen = np.empty(_BATCH, dtype=np.int64)
    while at <= len(data):
        batch, at = _find_chunks(data, at, ends, lengths, codes)
        for each in range(batch):
            firsts[each] = (codes[each] * _SPREAD >> _HALF) * np.uint64(len(slots)) >> _HALF
            seen[each] = slots[firsts[each], 0]
        for each in range(batch):
            length, slot = lengths[each], firsts[each]
            start, code = ends[each] - length, np.int64(codes[each])
            code |= _LONG if length > _EXACT else 0
            if start - gap != 1 or data[gap] != _SPACE:
                passage, line, breaks = _passed(data, gap, start, passage, line, breaks)
            gap = ends[each]
            stored = code if seen[each] == code else slots[slot, 0]
            while stored:
                if stored == code:
                    if length <= _EXACT:
                        break
                    first, same = edges[slots[slot, 1]], 0
                    while same < length and text[first + same] == data[start + same]:
                        same += 1
                    if same == length and text[first + same] == _SPACE:
                        break
                slot = slot + 1 if slot + 1 < len(slots) else 0
                stored = slots[slot, 0]
            if not stored:
                for step in range(length):
                    text[edges[size] + step] = data[start + step]
                text[edges[size] + length] = _SPACE
                edges[size + 1] = edges[size] + length + 1
                slots[slot, 0], slots[slot, 1] = code, size
                size += 1
            ids[found] = slots[slot, 1]
            if breaks or before + found == 0:
                lines[begun, 0], lines[begun, 1] = before + found, passage
                lines[begun, 2], lines[begun, 3] = line, breaks
                begun, breaks = begun + 1, 0
            found += 1
    passage, line, breaks = _passed(data, gap, len(data), passage, line, breaks)
    place[0], place[1], place[2], place[3] = before + found, passage, line, breaks
    return found, begun, size


@compiled
def _find_chunks(
    data: Bytes, at: int, ends: Longs, lengths: Longs, codes: Codes
) -> tuple[int, int]:
    """Note the next batch of chunks. Gives their number, and where to go on.

    A chunk's code is its bytes as digits in base 257: exact for a short one, and else a hash.
    """
    one, code, length, batch = np.uint64(1), np.uint64(0), np.uint64(0), np.uint64(0)
    while batch < len(ends) and at <= len(data):
        byte = np.uint64(data[np.uint64(at)] if at < len(data) else _SPACE)
        is_space = _SPACES >> min(byte, np.uint64(63)) & one
        ends[batch], lengths[batch], codes[batch] = at, length, code
        batch += is_space & np.uint64(length > 0)
        # These are all ones within a chunk, and all zeros at a space.
        kept = is_space - one
        code, length = (code * np.uint64(257) + byte + one) & kept, (length + one) & kept
        at += 1
    return np.int64(batch).item(), at


@compiled
def _passed(
    data: Bytes, start: int, end: int, passage: int, line: int, breaks: int
) -> tuple[int, int, int]:
    """The passage, the line and the breaks after some white space."""
    for at in range(start, end):
        if data[at] == _NEWLINE:
            line, breaks = line + 1, breaks + (breaks < 2)
        elif data[at] == _PASSAGE_END:
            passage, line, breaks = passage + 1, 0, NEW_PASSAGE
    return passage, line, breaks
