"""What a tagger reads beside the encoder's states: spelling, syntax and word lists."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from math import log1p
from typing import NamedTuple, Self
from zlib import crc32

import numpy as np
import regex
from numpy.typing import NDArray

from clonetk.idioms.formats.tagged import Sentence, TaggedWord
from clonetk.text.function_words import OWNERS, SELVES
from clonetk.text.lemmas import infinitive, lemmas
from clonetk.text.tokens import normalise

REACH = 8
"""A word of an expression stands at most so many places after the one before it."""
TRAITS, TRAIT_VALUES = 3, 512
"""A word's shape, part of speech and relation are each hashed to one of so many values."""
LINK_FEATURES = 12
SYNTAX = slice(0, 4)
"""The features of a link that only a parsed sentence has."""
OWNER = "one's"
"""The lemma of every possessive."""

_PUNCTUATED, _LISTED, _LEARNT, _PAIRED = 4, 5, 7, 11
_MOST_WORDS, _MOST_GAPS = 12, 2
_SHAPES = ((r"\p{Lu}+", "A"), (r"[\p{Ll}\p{Lo}\p{M}]+", "a"), (r"\p{N}+", "0"))

Chain = tuple[int, ...]
"""The places of an expression's words in their sentence, in order."""


class HashedLexicon:
    """Sequences of lemmas, each known by a hash, with how often it is an expression and is seen.

    Every beginning of a sequence has an entry too, with counts of 0, so that a search can stop.
    """

    def __init__(self, rows: Iterable[Sequence[int]] = ()) -> None:
        self.counts = {code: (marked, seen) for code, marked, seen in rows}

    @classmethod
    def of_phrases(cls, phrases: Iterable[Sequence[str]]) -> Self:
        """The lexicon of a word list, whose phrases are given as `lemma_key`s."""
        lexicon = cls()
        for keys in phrases:
            lexicon._add(keys)
        return lexicon

    @classmethod
    def of_sentences(cls, sentences: Iterable[tuple[Sentence, str]]) -> Self:
        """The expressions in sentences, each with its language, and each pair of linked words."""
        lexicon, keyed = cls(), []
        for sentence, language in sentences:
            keyed.append(keys := [lemma_key(word.form, language) for word in sentence.words])
            for expression in sentence.expressions:
                own = [keys[place] for place in expression.words]
                lexicon._add(own)
                lexicon.counts.update((_pair_code(*pair), (1, 1)) for pair in pairwise(own))
        seen = Counter(code for keys in keyed for _, code in lexicon.matches(keys))
        for code, count in seen.items():
            marked, _ = lexicon.counts[code]
            lexicon.counts[code] = marked, max(marked, count)
        return lexicon

    def rows(self) -> NDArray[np.uint32]:
        rows = sorted((code, *counts) for code, counts in self.counts.items())
        return np.array(rows, dtype=np.uint32).reshape(-1, 3)

    def matches(self, keys: Sequence[str]) -> Iterator[tuple[Chain, int]]:
        """Where the sequences stand in a sentence, with up to two gaps, and the hash of each."""
        pending: list[tuple[Chain, int, int]] = [((at,), 0, 0) for at in range(len(keys))]
        while pending:
            chain, code, gaps = pending.pop()
            code = _extended(code, keys[chain[-1]])
            if code not in self.counts:
                continue
            if self.counts[code][0]:
                yield chain, code
            after, reach = chain[-1] + 1, REACH if gaps < _MOST_GAPS else 1
            for at in range(after, min(after + reach, len(keys))):
                pending.append(((*chain, at), code, gaps + (at > after)))

    def _add(self, keys: Sequence[str]) -> None:
        if 0 < len(keys) <= _MOST_WORDS:
            code = 0
            for key in keys:
                code = _extended(code, key)
                marked, _ = self.counts.setdefault(code, (0, 0))
            self.counts[code] = marked + 1, marked + 1


class SentenceFeatures(NamedTuple):
    """`links[j, d]` describes the link from word j back to word j - d. d = 0 is a word alone."""

    traits: NDArray[np.int64]
    links: NDArray[np.float16]
    phrases: dict[Chain, int]
    """Where a listed phrase stands unbroken, and its number of words."""


def features_of(
    words: Sequence[TaggedWord], language: str, listed: HashedLexicon, learnt: HashedLexicon
) -> SentenceFeatures:
    keys = [lemma_key(word.form, language) for word in words]
    is_mark = [not any(map(str.isalnum, word.form)) for word in words]
    links = np.zeros((len(words), REACH + 1, LINK_FEATURES), dtype=np.float16)
    for later in range(len(words)):
        for earlier in range(max(later - REACH, 0), later):
            link = links[later, later - earlier]
            if words[later].relation:
                link[SYNTAX] = _arcs(words, earlier, later)
            link[_PUNCTUATED] = any(is_mark[earlier + 1 : later])
            link[_PAIRED] = _pair_code(keys[earlier], keys[later]) in learnt.counts
    phrases: dict[Chain, int] = {}
    for match, _ in listed.matches(keys):
        # The owner in "pull my leg" belongs to the list's phrase, but is tagged as a gap.
        chain = tuple(at for at in match if keys[at] != OWNER)
        if len(chain) > 1 and all(distance <= REACH for _, distance in links_of(chain)):
            _raise_to(links, chain, _LISTED, [not _has_gap(match), _has_gap(match)])
            if not _has_gap(match):
                phrases[chain] = len(match)
    for chain, code in learnt.matches(keys):
        marked, seen = learnt.counts[code]
        values = [not _has_gap(chain), _has_gap(chain), marked / (seen + 1), log1p(marked) / 2]
        _raise_to(links, chain, _LEARNT, values)
    traits = [(_shape(word.form), word.tag, word.relation) for word in words]
    hashed = [crc32(t.encode()) % (TRAIT_VALUES - 1) + 1 if t else 0 for own in traits for t in own]
    return SentenceFeatures(np.array(hashed, dtype=np.int64).reshape(-1, TRAITS), links, phrases)


def links_of(chain: Sequence[int]) -> list[tuple[int, int]]:
    """Each word that links back, and how far. An expression of one word links to itself."""
    return [(later, later - earlier) for earlier, later in pairwise(chain)] or [(chain[0], 0)]


@lru_cache(maxsize=2**16)
def lemma_key(form: str, language: str) -> str:
    """One lemma for a word whatever its context, so that lists, files and raw text agree."""
    word = normalise(form, language)
    if language != "en":
        return min(lemmas(word, language) - {word}, default=word)
    if word in OWNERS or word in SELVES:
        return OWNER if word in OWNERS else "oneself"
    return "a" if word == "an" else infinitive(word, "en") or min(lemmas(word))


def _has_gap(chain: Chain) -> bool:
    return chain[-1] - chain[0] >= len(chain)


def _raise_to(links: NDArray[np.float16], chain: Chain, column: int, values: list[float]) -> None:
    for later, distance in links_of(chain):
        features = links[later, distance, column : column + len(values)]
        np.maximum(features, values, out=features)


def _arcs(words: Sequence[TaggedWord], earlier: int, later: int) -> list[bool]:
    """Whether either word depends on the other, both on a third, or one on the other's child."""
    up, down = words[later].head, words[earlier].head
    above = [words[at].head if at is not None and at < len(words) else None for at in (up, down)]
    return [up == earlier, down == later, up == down, above[0] == earlier or above[1] == later]


@lru_cache(maxsize=2**16)
def _shape(form: str) -> str:
    for letters, sign in _SHAPES:
        form = regex.sub(letters, sign, form)
    return form[:3]


def _extended(code: int, key: str) -> int:
    return crc32(f"{key} ".encode(), code)


def _pair_code(one: str, other: str) -> int:
    """The same in either order, as in "make a decision" and "a decision was made"."""
    return crc32("\n".join(sorted((one, other))).encode())
