"""Chunks: parting a text into them, numbering them, and tokenising each distinct one.

A *chunk* is whatever stands between two spaces. A corpus has about thirty times fewer distinct
chunks than chunks, so the slow work of tokenising is done once for each distinct one.
"""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from string import ascii_letters, digits, punctuation
from typing import NamedTuple

import numpy as np
import regex

from clonetk.core import DataError
from clonetk.corpus.arrays import (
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
from clonetk.corpus.formats.reading import Passage
from clonetk.text.tokens import (
    ELIDED,
    NO_SPACE,
    PUNCTUATION,
    Token,
    has_unspaced,
    mark_words,
    normalise,
    tokenise,
)

LONGEST_CHUNK = 1 << 20

_SPACES = "\u00a0\u2002\u2003\u2007\u2009\u200a\u202f\u3000"
_ZERO_WIDTH = "\u200b\ufeff"
_BESIDE_WORD = regex.compile(rf"[{_ZERO_WIDTH}](?:(?<![\w{_ZERO_WIDTH}].)|(?![\w{_ZERO_WIDTH}]))")
"""Such a sign is a space, but inside a word it only says where a line may break."""
_PLAIN = dict.fromkeys(_SPACES, " ") | {"\x85": "\v", "\u2028": "\v", "\u2029": "\v\v"}
"""A vertical tab stands for a line break that begins no new line of the file."""
_ASCII = bytes(range(128))
_BOUNDARIES = " \n\t"
_UNSPACED_STOPS = ("。", "，")

# No word takes these in at its edges, as it may an apostrophe.
_EDGE_MARKS = '.,;:!?"“”()-—'
_SPACE, _LINE_FEED, _VERTICAL_TAB, _APOSTROPHE = b" \n\v'"
# The kinds of bytes that the compiled tokeniser tells apart. The last two make words.
_OTHER, _MARK, _NUMBER_JOINER, _JOINER, _LETTER, _DIGIT = range(6)
_IS_SPACE = np.isin(np.arange(256), list(b" \t\n\v\f\r"))
_EXACT, _HASHED = 7, 1 << 62
_SPREAD = 0x4F1BBCDCBFA53E0B
"""Multiplying by this moves a code's differences into its high bits (Fibonacci hashing)."""


def blocks_of(passage: Passage, size: int, name: str) -> Iterator[bytes]:
    """The prepared text in blocks of about `size` characters, cut only between words.

    A passage that comes with its words is one block.
    """
    texts, rest = passage.text, ""
    if isinstance(texts, str) and (len(texts) <= size or passage.words):
        yield _prepared(texts, (form for form, _ in passage.words))
        return
    for text in [texts] if isinstance(texts, str) else texts:
        for start in range(0, len(text), size):
            block = rest + text[start : start + size]
            cut = max(map(block.rfind, _BOUNDARIES)) + 1
            if len(block) - cut > LONGEST_CHUNK:
                cut = _cut_unspaced(block, name)
            is_unspaced = block.endswith(_UNSPACED_STOPS, 0, cut)
            yield _prepared(block[:cut]) + (f"{NO_SPACE} ".encode() if is_unspaced else b"")
            rest = block[cut:]
    yield _prepared(rest)


def _cut_unspaced(block: str, name: str) -> int:
    """Where to cut a long text that has no plain space: after another kind of space, or a stop."""
    cut = max(map(block.rfind, [*_PLAIN, *_ZERO_WIDTH, *_UNSPACED_STOPS])) + 1
    if len(block) - cut > LONGEST_CHUNK:
        cause = f"more than the limit of {LONGEST_CHUNK:,} characters pass without a space"
        raise DataError(cause, "Give text with spaces between its words.", name)
    return cut


def _prepared(text: str, forms: Iterable[str] = ()) -> bytes:
    """UTF-8 with plain white space, in which the words of unspaced scripts stand apart too."""
    text = text.replace("\v", " ").replace("\x1e", " ").replace(NO_SPACE, " ")
    data = text.encode(errors="replace")
    if text.isascii():
        return data
    # English has few characters outside ASCII, so looking at those alone is much quicker.
    others = data.translate(None, _ASCII).decode()
    if has_unspaced(others):
        data = mark_words(text, forms).encode(errors="replace")
    if any(sign in others for sign in _ZERO_WIDTH):
        data = _BESIDE_WORD.sub(" ", data.decode()).encode()
    for odd, plain in _PLAIN.items():
        if odd in others:
            data = data.replace(odd.encode(), plain.encode())
    return data


def packed(texts: Sequence[str]) -> Bytes:
    """Chunks or words, each followed by a space."""
    return np.frombuffer(" ".join([*texts, ""]).encode(), dtype=np.uint8)


def unpacked(text: Bytes, ids: Ids | None = None) -> list[str]:
    """What was `packed`: all of it, or those that have these ids."""
    if ids is None:
        return text.tobytes().decode().split(" ")[:-1]
    edges = np.append(0, np.flatnonzero(text == _SPACE) + 1)
    return [text[edges[at] : edges[at + 1] - 1].tobytes().decode() for at in ids.tolist()]


class Numbered(NamedTuple):
    """A text's chunks as ids, which are given in order of first appearance."""

    distinct: Bytes
    """The chunks by id, `packed`."""
    ids: Ids
    breaks: Ids
    """The number of chunks before each line feed or vertical tab."""
    is_line_feed: Mask


def numbered(text: Bytes) -> Numbered:
    """Split UTF-8 text, which ends in white space, with no Python string for each chunk.

    Arrow's splitting and dictionary encoding take nearly twice the time.
    """
    distinct = np.empty_like(text)
    ids = np.empty(np.count_nonzero(text <= _SPACE), dtype=np.int32)
    breaks, is_feed = np.empty_like(ids), np.empty(len(ids), dtype=np.bool_)
    letters, chunks, lines = _number(read_only(text), distinct, ids, breaks, is_feed)
    return Numbered(distinct[:letters], ids[:chunks], breaks[:lines], is_feed[:lines])


@compiled
def _number(
    text: Bytes, distinct: Bytes, ids: Ids, breaks: Ids, is_feed: Mask
) -> tuple[int, int, int]:
    """A hash table with chains. Gives how much of each array is filled.

    A chunk's code is its bytes as digits in base 257: exact for a short one, and else a hash.
    Common chunks appear early, so they head their chains.
    """
    buckets = len(text) // 64 + 1
    # Link b is the first chunk in bucket b, and link `buckets + c` the chunk after chunk c.
    links = np.empty(buckets + len(ids), dtype=np.int32)
    links[:buckets] = -1
    codes, edges = np.empty(len(ids), dtype=np.int64), np.empty(len(ids) + 1, dtype=np.int32)
    edges[0] = 0
    known = chunks = lines = start = code = 0
    for at in range(len(text)):
        if not _IS_SPACE[text[at]]:
            code = code * 257 + text[at] + 1
            continue
        if start < at:
            length = at - start
            code = code if length <= _EXACT else code | _HASHED
            link = (code * _SPREAD >> 33 & 0x7FFFFFFF) * buckets >> 31
            chunk = links[link]
            while chunk >= 0:
                if codes[chunk] == code:
                    if length <= _EXACT:
                        break
                    first, same = edges[chunk], 0
                    while same < length and distinct[first + same] == text[start + same]:
                        same += 1
                    if same == length and distinct[first + same] == _SPACE:
                        break
                link = buckets + chunk
                chunk = links[link]
            if chunk < 0:
                chunk, first = known, edges[known]
                links[link], links[buckets + chunk], codes[chunk] = chunk, -1, code
                for step in range(length):
                    distinct[first + step] = text[start + step]
                distinct[first + length] = _SPACE
                known += 1
                edges[known] = first + length + 1
            ids[chunks] = chunk
            chunks += 1
        if _LINE_FEED <= text[at] <= _VERTICAL_TAB:
            breaks[lines], is_feed[lines] = chunks, text[at] == _LINE_FEED
            lines += 1
        start, code = at + 1, 0
    return edges[known], chunks, lines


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
        """As `add_chunks` on an empty table, but the plain chunks come first. Gives their ids."""
        text = packed(chunks)
        plain = _plain_chunks(text.tobytes(), self.language)
        forms = numbered(plain.forms)
        word_ids = [self.ids.setdefault(form, len(self.ids)) for form in unpacked(forms.distinct)]
        codes = np.full(len(plain.is_word), 2 * PAUSE, dtype=np.int32)
        codes[plain.is_word] = 2 * np.array(word_ids)[forms.ids] + plain.has_capital[plain.is_word]
        lengths = np.diff(np.flatnonzero(text == _SPACE), prepend=-1)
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
        """Tokenise chunks. Most are one word, perhaps with punctuation around it.

        Taking those without `tokenise` halves the time.
        """
        ids, codes, spans = self.ids, self.codes, self.spans
        for chunk in chunks:
            opened = chunk.rstrip(_EDGE_MARKS)
            word = opened.lstrip(_EDGE_MARKS)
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


class _PlainChunks(NamedTuple):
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


def _plain_chunks(text: bytes, language: str | None) -> _PlainChunks:
    """Tokenise, as `tokenise` would, the `packed` chunks of ASCII and English quotes and dashes.

    On 14 million words of English this compiled loop saves a second, or 5% of `mine-nice`.
    """
    kinds = np.full(256, _OTHER, dtype=np.uint8)
    for signs, kind in [
        (punctuation.replace("_", ""), _MARK),
        (".,:", _NUMBER_JOINER),
        ("-'", _JOINER),
        (ascii_letters, _LETTER),
        (digits, _DIGIT),
    ]:
        kinds[list(signs.encode())] = kind
    if language in ELIDED:
        kinds[_APOSTROPHE] = _OTHER
    if normalise("I", language) != "i":
        kinds[ord("I")] = _OTHER
    # A curly sign acts as its straight twin does, and is one character too.
    for curly, straight in zip("‘’“”—", "''\"\"!", strict=True):
        text = text.replace(curly.encode(), straight.encode())
    return _PlainChunks(*_tokenise(np.frombuffer(text, dtype=np.uint8), kinds))


@compiled
def _tokenise(text: Bytes, kinds: Bytes) -> tuple[Mask, Longs, Mask, Mask, Ids, Bytes]:
    is_plain = np.zeros(len(text), dtype=np.bool_)
    edges = np.zeros(len(text) // 2 + 1, dtype=np.int64)
    is_word, has_capital = np.zeros(len(text), np.bool_), np.zeros(len(text), np.bool_)
    spans, forms = np.empty(len(text) + 1, dtype=np.int32), np.empty(len(text), dtype=np.uint8)
    chunks = plain = tokens = words = size = start = 0
    while start < len(text):
        end, fits = start, True
        while text[end] != _SPACE:
            fits &= kinds[text[end]] != _OTHER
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
                spans[2 * words + 1], forms[size] = at - start, _SPACE
                words, size = words + 1, size + 1
            tokens += 1
        is_plain[chunks] = fits
        plain += fits
        edges[plain] = tokens
        chunks, start = chunks + 1, end + 1
    found = is_word[:tokens], has_capital[:tokens], spans[: 2 * words], forms[:size]
    return (is_plain[:chunks], edges[: plain + 1], *found)
