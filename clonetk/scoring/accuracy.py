"""Accuracy (CLoNE, section 3.3): every word matches, whatever spaces a tokeniser has added.

Chinese and Japanese are scored by the character, as is usual.
"""

from functools import lru_cache

import regex

from clonetk.text.folding import folded, same_word, without_optional_marks
from clonetk.text.tokens import (
    SOUTHEAST_ASIAN,
    normalise_phrase,
    segment_by_character,
    split_parts,
    split_words,
)

_PLAIN_QUOTES = str.maketrans("“”", '""')
_SPACE_IN_THAI = regex.compile(rf"(?<={SOUTHEAST_ASIAN.pattern}) (?={SOUTHEAST_ASIAN.pattern})")
_ADDED_SPACE = regex.compile(
    r"(?<=\w)(?: ?(n) ?(') ?(t)\b| ?(') ?(s|re|ve|ll|d|m)\b| (-) (?=\w))", regex.IGNORECASE
)
_SPLIT_WORD = regex.compile(r"\b(can(?= not\b)|(?:gon|wan)(?= na\b)|got(?= ta\b)) ", regex.I)


def is_correct(target: str, prediction: str, case_sensitive: bool = False) -> bool:
    """Whether the words and punctuation are the same, in the same order.

    >>> is_correct("It 's a hair's - breadth", "it’s a hair's-breadth")
    True
    >>> is_correct("spilled the beans", "spill the beans")
    False
    """
    if target == prediction:
        return True
    wanted, given = _pieces(target, case_sensitive), _pieces(prediction, case_sensitive)
    if case_sensitive or not (_lacks_lower_case(target) or _lacks_lower_case(prediction)):
        return wanted == given
    return len(wanted) == len(given) and all(map(same_word, wanted, given))


def _lacks_lower_case(text: str) -> bool:
    """Only such a text may leave out what tells two words apart, as Greek capitals do accents."""
    return text == text.upper()


def tokens(text: str, case_sensitive: bool = False) -> list[str]:
    """Words and punctuation marks, with "do n't" and "well - read" put together again."""
    return _comparable(split_words(_normalised(text, case_sensitive)), case_sensitive)


@lru_cache(maxsize=2**14)
def _pieces(phrase: str, case_sensitive: bool) -> tuple[str, ...]:
    parts = _comparable(split_parts(_normalised(phrase, case_sensitive)), case_sensitive)
    return tuple(piece for part in parts for piece in part.partition("'") if piece)


def _comparable(words: list[str], case_sensitive: bool) -> list[str]:
    return list(map(without_optional_marks if case_sensitive else folded, words))


def _normalised(text: str, case_sensitive: bool) -> str:
    text = " ".join((text if case_sensitive else text.lower()).split())
    if not text.isascii():
        text = _SPACE_IN_THAI.sub("", normalise_phrase(text.translate(_PLAIN_QUOTES)))
    if "'" in text or " - " in text:
        text = _ADDED_SPACE.sub(lambda match: "".join(match.groups("")), text)
    return segment_by_character(_SPLIT_WORD.sub(r"\1", text))
