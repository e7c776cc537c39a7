"""Join two chunks that belong together: a word broken at a line's end, or a split contraction."""

from collections.abc import Callable

import numpy as np
import regex

from clonetk.corpus.arrays import Longs
from clonetk.corpus.building.cutting import CutText
from clonetk.text.contractions import SECOND_PART, close_contractions
from clonetk.text.elision import APOSTROPHES
from clonetk.text.sentences import HYPHEN, HYPHENS
from clonetk.text.tokens import Token, tokenise
from clonetk.text.unspaced import NO_SPACE, segment

# A hyphen before one of these stands for a word's second half: "pre- and post-war".
_CONJUNCTIONS = {"and", "or", "nor", "und", "oder", "et", "ou", "en", "och", "og", "eller"}
_NEVER_SPELLED = "\u00ad¬"
# Chinese and Japanese wrap a line after any character, with no hyphen.
_IDEOGRAPHIC = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}ー]")
_CONTRACTION_STARTS = f"nN{APOSTROPHES}"


def joinable_pairs(text: CutText, language: str | None) -> tuple[Longs, Longs, Longs]:
    """Where such a pair may stand, which distinct pair that is, and each one's two chunks."""
    places = _places(text, language)
    keys = text.chunks[places].astype(np.int64) << 32 | text.chunks[places + 1]
    distinct, numbers = np.unique(keys, return_inverse=True)
    return places, numbers, np.stack(np.divmod(distinct, 1 << 32), axis=1)


def joined_chunk(
    first: str, second: str, language: str | None, count: Callable[[str], int]
) -> tuple[str, list[Token]] | None:
    """Two chunks as they are shown and their tokens as one, or None if they stay apart.

    `count` tells how often the corpus has a word outside all such pairs.
    """
    second, space = (second[:-1], "") if second[-1] == NO_SPACE else (second, " ")
    if _IDEOGRAPHIC.match(first[-1]) and _IDEOGRAPHIC.match(second):
        return first + second + space, _recut(first + second)
    if (kept := _first_part(first, second, language, count)) is None:
        return None
    tokens = tokenise(kept + second, language)
    shifted = [_shifted(token, len(kept), len(first) + 1) for token in tokens]
    return f"{first} {second}{space}", shifted


def _places(text: CutText, language: str | None) -> Longs:
    """The chunks that may belong with the next one. No two of them are neighbours."""
    wrapped = np.flatnonzero(text.breaks == 1)
    is_second = np.zeros(len(text.chunks), dtype=np.bool_)
    is_second[wrapped] = text.traits[text.chunks[wrapped - 1]] & HYPHEN > 0
    if language in ("zh", "ja"):
        ends = np.array([bool(_IDEOGRAPHIC.match(chunk[-1])) for chunk in text.distinct], bool)
        starts = np.array([bool(_IDEOGRAPHIC.match(chunk)) for chunk in text.distinct], bool)
        is_second[wrapped] |= ends[text.chunks[wrapped - 1]] & starts[text.chunks[wrapped]]
    if language in ("en", None):
        is_second_part = np.array(
            [
                chunk[0] in _CONTRACTION_STARTS and SECOND_PART.match(chunk) is not None
                for chunk in text.distinct
            ],
            dtype=np.bool_,
        )
        is_second |= is_second_part[text.chunks]
    is_second[text.starts] = False
    seconds = np.flatnonzero(is_second)
    return seconds[np.diff(seconds, prepend=-2) > 1] - 1


def _first_part(
    first: str, second: str, language: str | None, count: Callable[[str], int]
) -> str | None:
    """What is kept of `first` in front of `second`, or None if the two are not one word.

    A hyphen is kept if the rest of the corpus has the word more often with it. For a word that it
    lacks, the hyphen is kept before a capital, and between two halves that are words themselves.
    """
    if first[-1] not in HYPHENS:
        return first if " " not in close_contractions(f"{first} {second}") else None
    before, after = tokenise(first[:-1], language), tokenise(second, language)
    if not (before and after and second[0].isalpha()):
        return None
    if first[-1] in _NEVER_SPELLED:
        return first[:-1]
    left, right = before[-1].form, after[0].form
    solid, hyphenated = count(left + right), count(f"{left}-{right}")
    if solid or hyphenated:
        return first if hyphenated > solid else first[:-1]
    if right in _CONJUNCTIONS:
        return None
    is_compound = (count(left) and count(right)) or (second[0].isupper() and not first.isupper())
    return first if is_compound else first[:-1]


def _recut(text: str) -> list[Token]:
    """The tokens of unspaced text, with their places in it."""
    tokens: list[Token] = []
    offset = 0
    for word in segment(text).split():
        tokens += [Token(form, offset + start, offset + end) for form, start, end in tokenise(word)]
        offset += len(word)
    return tokens


def _shifted(token: Token, kept: int, second_start: int) -> Token:
    """A token of the joined word, with its place in the two chunks as they are written."""
    gap = second_start - kept
    start = token.start + gap if token.start >= kept else token.start
    return Token(token.form, start, token.end + gap if token.end > kept else token.end)
