"""Turn text into integers without making a Python string for each word.

A *chunk* is whatever stands between two spaces. A corpus has about thirty times fewer distinct
chunks than chunks, so the slow work of tokenising is done once for each distinct one.
"""

from array import array
from collections.abc import Iterable, Sequence
from itertools import compress, count
from string import ascii_letters, digits, punctuation
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import (
    FIRST_WORD,
    PAUSE,
    SENTENCE_END,
    Arrays,
    Bytes,
    Ids,
    Longs,
    Mask,
    compiled,
    read_only,
)
from clonetk.text.sentences import ENDS, LONGEST_ABBREVIATION, STARTS_LOWER, STARTS_UPPER, traits
from clonetk.text.tokens import ELIDED, NO_SPACE, PUNCTUATION, Token, normalise, tokenise

# MERGED table:
# Turn text into integers without making a Python string for each word.
#
# A *chunk* is whatever stands between two spaces. A corpus has about thirty times fewer distinct
# chunks than chunks, so the slow work of tokenising is done once for each distinct one.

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


# MERGED plain_traits:
# The traits and widths of many chunks. A compiled loop takes those that are plainly English.
#
# It gives what `traits` gives, which takes all other chunks.

Traits = NDArray[np.uint16]

_OTHER, _QUOTE, _PAUSE, _STOP, _FULL_STOP, _LOWER, _UPPER = range(7)
_SPACE_PLAIN_TRAITS, _WIDEST = ord(" "), 255
_KINDS = np.full(256, _OTHER, dtype=np.uint8)
_KINDS[list(b"\"'")], _KINDS[list(b",;:")], _KINDS[list(b"!?")] = _QUOTE, _PAUSE, _STOP
_KINDS[ord(".")] = _FULL_STOP
_KINDS[ord("a") : ord("z") + 1], _KINDS[ord("A") : ord("Z") + 1] = _LOWER, _UPPER


def traits_and_widths(text: Bytes) -> tuple[Traits, Bytes]:
    """`text` has a space after each chunk."""
    size = np.count_nonzero(text == _SPACE_PLAIN_TRAITS)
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
        while text[end] != _SPACE_PLAIN_TRAITS:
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


# MERGED plain_words:
# A compiled tokeniser for chunks of ASCII and English quotes and dashes, which most chunks are.
#
# It gives what `tokenise` gives, which takes all other chunks.

_OTHER_PLAIN_WORDS, _MARK, _NUMBER_JOINER, _JOINER, _LETTER, _DIGIT = range(6)
_APOSTROPHE, _SPACE_PLAIN_WORDS = ord("'"), ord(" ")


class PlainChunks(NamedTuple):
    """The tokens of the chunks that are plain, in order."""

    is_plain: Mask
    edges: Longs
    """Plain chunk c has the tokens from `edges[c]` up to `edges[c + 1]`."""
    is_word: Mask
    has_capital: Mask
    spans: Ids
    """The start and end of each word in its chunk."""
    forms: Bytes
    """Each word in lower case, with a space after it."""


def plain_chunks(text: bytes, language: str | None) -> PlainChunks:
    """`text` has a space after each chunk."""
    kinds = np.full(256, _OTHER_PLAIN_WORDS, dtype=np.uint8)
    for signs, kind in [
        (punctuation.replace("_", ""), _MARK),
        (".,:", _NUMBER_JOINER),
        ("-'", _JOINER),
        (ascii_letters, _LETTER),
        (digits, _DIGIT),
    ]:
        kinds[list(signs.encode())] = kind
    if language in ELIDED:
        kinds[_APOSTROPHE] = _OTHER_PLAIN_WORDS
    if normalise("I", language) != "i":
        kinds[ord("I")] = _OTHER_PLAIN_WORDS
    # A curly sign acts as its straight twin does, and is one character too.
    for curly, straight in zip("‘’“”—", "''\"\"!", strict=True):
        text = text.replace(curly.encode(), straight.encode())
    return PlainChunks(*_tokenise(np.frombuffer(text, dtype=np.uint8), kinds))


@compiled
def _tokenise(text: Bytes, kinds: Bytes) -> tuple[Mask, Longs, Mask, Mask, Ids, Bytes]:
    is_plain = np.zeros(len(text), dtype=np.bool_)
    edges = np.zeros(len(text) // 2 + 1, dtype=np.int64)
    is_word, has_capital = np.zeros(len(text), np.bool_), np.zeros(len(text), np.bool_)
    spans, forms = np.empty(len(text) + 1, dtype=np.int32), np.empty(len(text), dtype=np.uint8)
    chunks = plain = tokens = words = size = start = 0
    while start < len(text):
        end, fits = start, True
        while text[end] != _SPACE_PLAIN_WORDS:
            fits &= kinds[text[end]] != _OTHER_PLAIN_WORDS
            end += 1
        at = start if fits else end
        while at < end:
            if kinds[text[at]] < _LETTER:
                while at < end and kinds[text[at]] < _LETTER:
                    at += 1
            else:
                is_word[tokens], has_capital[tokens] = True, 65 <= text[at] <= 90
                spans[2 * words] = at - start
                while at < end:
                    kind, following = kinds[text[at]], kinds[text[at + 1]]
                    joins = kind == _JOINER and following >= _LETTER
                    if kind == _NUMBER_JOINER:
                        joins = following == _DIGIT and kinds[text[at - 1]] == _DIGIT
                    if kind < _LETTER and not joins:
                        break
                    forms[size] = text[at] | 32 if kind == _LETTER else text[at]
                    size, at = size + 1, at + 1
                spans[2 * words + 1], forms[size] = at - start, _SPACE_PLAIN_WORDS
                words, size = words + 1, size + 1
            tokens += 1
        is_plain[chunks] = fits
        plain += fits
        edges[plain] = tokens
        chunks, start = chunks + 1, end + 1
    found = is_word[:tokens], has_capital[:tokens], spans[: 2 * words], forms[:size]
    return (is_plain[:chunks], edges[: plain + 1], *found)


# MERGED words:
# The tokens of each distinct chunk.

# No word takes these in at its edges, as it may an apostrophe.
_MARKS = '.,;:!?"“”()-—'


class ChunkWords:
    """Chunk c has the tokens from `edges[c]` up to `edges[c + 1]`."""

    def __init__(self, language: str | None) -> None:
        self.language = language
        self.ids = {"": SENTENCE_END, PUNCTUATION: PAUSE}
        self.written, self.written_edges = bytearray(), array("q", [0])
        """Each chunk in UTF-8 as it is shown, with the space after it if it has one."""
        self.edges = array("q", [0])
        self.codes = array("i")
        """Twice each token's id, plus one if it is written with a capital."""
        self.spans = array("i")
        """The start and end of each word in its chunk."""

    def __len__(self) -> int:
        return len(self.edges) - 1

    def add_many(self, chunks: Sequence[str]) -> Ids:
        """As `add_chunks` on an empty table, but quicker, and in another order. Gives their ids."""
        text = packed(chunks)
        plain = plain_chunks(text.tobytes(), self.language)
        forms = ChunkTable()
        numbers, _ = forms.add(plain.forms.tobytes())
        self.ids.update(zip(forms.distinct(), count(FIRST_WORD)))
        codes = np.full(len(plain.is_word), 2 * PAUSE, dtype=np.int32)
        codes[plain.is_word] = 2 * (numbers + FIRST_WORD) + plain.has_capital[plain.is_word]
        lengths = np.diff(np.flatnonzero(text == ord(" ")), prepend=-1)
        self.written += text[np.repeat(plain.is_plain, lengths)].tobytes()
        self.written_edges.frombytes(np.cumsum(lengths[plain.is_plain]).tobytes())
        self.edges.frombytes(plain.edges[1:].tobytes())
        self.codes.frombytes(codes.tobytes())
        self.spans.frombytes(plain.spans.tobytes())
        self.add_chunks(compress(chunks, (~plain.is_plain).tolist()))
        ids = np.empty(len(chunks), dtype=np.int32)
        ids[np.argsort(~plain.is_plain, kind="stable")] = np.arange(len(chunks))
        return ids

    def add_chunks(self, chunks: Iterable[str]) -> None:
        """Tokenise chunks. Most are one plain word, perhaps with punctuation around it."""
        ids, codes, spans = self.ids, self.codes, self.spans
        for chunk in chunks:
            opened = chunk.rstrip(_MARKS)
            word = opened.lstrip(_MARKS)
            if word.isalpha() and "ʼ" not in word:
                start, end = len(opened) - len(word), len(opened)
                if start:
                    codes.append(2 * PAUSE)
                word_id = ids.setdefault(normalise(word, self.language), len(ids))
                codes.append(2 * word_id + word[0].isupper())
                spans.append(start)
                spans.append(end)
                if end < len(chunk):
                    codes.append(2 * PAUSE)
                self.edges.append(len(codes))
                self.written += f"{chunk} ".encode()
                self.written_edges.append(len(self.written))
            elif chunk[-1] == NO_SPACE:
                self.add(chunk[:-1], tokenise(chunk[:-1], self.language))
            else:
                self.add(chunk + " ", tokenise(chunk, self.language))

    def add(self, written: str, tokens: Iterable[Token]) -> int:
        """Add a chunk with these tokens, and give its id."""
        for form, start, end in tokens:
            token_id = self.ids.setdefault(form, len(self.ids))
            if token_id == PAUSE:
                self.codes.append(2 * PAUSE)
            else:
                self.codes.append(2 * token_id + written[start].isupper())
                self.spans.extend((start, end))
        self.edges.append(len(self.codes))
        self.written += written.encode()
        self.written_edges.append(len(self.written))
        return len(self) - 1

    def token_counts(self, chunk_counts: Longs) -> Longs:
        """How often each token id occurs, given how often each chunk does."""
        weights = np.repeat(chunk_counts, np.diff(self.edges))
        return np.bincount(np.array(self.codes) >> 1, weights, len(self.ids)).astype(np.int64)

    def arrays(self) -> Arrays:
        return {
            "chunk_text": np.array(self.written, dtype=np.uint8),
            "chunk_edges": np.array(self.written_edges),
            "code_edges": np.array(self.edges),
            "codes": np.array(self.codes),
            "word_spans": np.array(self.spans).reshape(-1, 2),
        }
