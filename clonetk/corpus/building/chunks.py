"""Turn text into integers without making a Python string for each word.

A *chunk* is whatever stands between two spaces. A corpus has about thirty times fewer distinct
chunks than chunks, so the slow work of tokenising is done once for each distinct one.
"""

from collections.abc import Sequence

import numpy as np

from clonetk.corpus.arrays import Bytes, Ids, Longs, compiled

PASSAGE_END = "\x1e"
"""Stands after each passage. Like a space, it is no part of a chunk."""

NEW_PASSAGE = 3
"""Stands for the line breaks before a passage's first chunk. Any others count as 2 at most."""

_SPACE, _NEWLINE, _PASSAGE_END = 32, 10, ord(PASSAGE_END)
_SPACES = sum(1 << byte for byte in (_SPACE, _PASSAGE_END, *range(9, 14)))
_LONGEST_EXACT, _LONG = 7, 1 << 62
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
    found = begun = at = 0
    before, passage, line, breaks = place
    while at < len(data):
        if _is_space(data[at]):
            if data[at] == _NEWLINE:
                line, breaks = line + 1, breaks + (breaks < 2)
            elif data[at] == _PASSAGE_END:
                passage, line, breaks = passage + 1, 0, NEW_PASSAGE
            at += 1
            continue
        start = at
        # The bytes as digits in base 257. For a short chunk that is exact, and else a hash.
        digits = np.uint64(0)
        while at < len(data) and not _is_space(data[at]):
            digits = digits * np.uint64(257) + np.uint64(data[at]) + np.uint64(1)
            at += 1
        length = at - start
        code = np.int64(digits) | (_LONG if length > _LONGEST_EXACT else 0)
        slot = np.int64((digits * _SPREAD >> _HALF) * np.uint64(len(slots)) >> _HALF) + 0
        while slots[slot, 0]:
            if slots[slot, 0] == code:
                if length <= _LONGEST_EXACT:
                    break
                stored, same = edges[slots[slot, 1]], 0
                while same < length and text[stored + same] == data[start + same]:
                    same += 1
                if same == length and text[stored + same] == _SPACE:
                    break
            slot = slot + 1 if slot + 1 < len(slots) else np.int64(0)
        if not slots[slot, 0]:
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
    place[0], place[1], place[2], place[3] = before + found, passage, line, breaks
    return found, begun, size


@compiled
def _is_space(byte: int) -> bool:
    return byte <= _SPACE and (_SPACES >> byte) & 1 == 1
