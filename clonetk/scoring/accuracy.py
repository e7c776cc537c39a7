"""Accuracy (CLoNE, section 3.3): every word matches, whatever spaces a tokeniser has added."""

from functools import lru_cache

import regex

from clonetk.core.strings import normalize
from clonetk.text.tokens import segment

# Chinese and Japanese are scored by the character, as is usual. These others are segmented.
_BY_CHARACTER = r"\p{Han}\p{Hiragana}\p{Katakana}"
_BY_WORD = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_UNSPACED_STRETCH = regex.compile(rf"{_BY_WORD}(?: ?{_BY_WORD})*")
_ASCII_PUNCTUATION = str.maketrans("’‘´ʼ‐‑“”", "''''--\"\"", "\u00ad\u200b\ufeff")
_WORD = rf"[^\W_{_BY_CHARACTER}]+"
_PIECE = regex.compile(rf"{_WORD}|\S")
_TOKEN = regex.compile(rf"{_WORD}(?:(?:['\-]|(?<=\d)[.,](?=\d)){_WORD})*|\S")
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
    return target == prediction or (
        _pieces(target, case_sensitive) == _pieces(prediction, case_sensitive)
    )


def tokens(text: str, case_sensitive: bool = False) -> list[str]:
    """Words and punctuation marks, with "do n't" and "well - read" put together again."""
    found: list[str] = _TOKEN.findall(_normalised(text, case_sensitive))
    return found


@lru_cache(maxsize=2**14)
def _pieces(phrase: str, case_sensitive: bool) -> tuple[str, ...]:
    return tuple(_PIECE.findall(_normalised(phrase, case_sensitive)))


def _normalised(text: str, case_sensitive: bool) -> str:
    text = " ".join((text if case_sensitive else text.lower()).split())
    if not text.isascii():
        text = normalize("NFC", text.translate(_ASCII_PUNCTUATION))
        text = _UNSPACED_STRETCH.sub(lambda match: segment(match[0].replace(" ", "")), text)
    if "'" in text or " - " in text:
        text = _ADDED_SPACE.sub(lambda match: "".join(match.groups("")), text)
    joined: str = _SPLIT_WORD.sub(r"\1", text)
    return joined
