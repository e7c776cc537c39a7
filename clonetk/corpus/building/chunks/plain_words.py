"""A compiled tokeniser for chunks of ASCII and English quotes and dashes, which most chunks are.

It gives what `tokenise` gives, which takes all other chunks.
"""

from string import ascii_letters, digits, punctuation
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import Bytes, Ids, Longs, Mask, compiled
from clonetk.text.elision import ELIDED
from clonetk.text.tokens import normalise

_OTHER, _MARK, _NUMBER_JOINER, _JOINER, _LETTER, _DIGIT = range(6)
_APOSTROPHE, _SPACE = ord("'"), ord(" ")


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
