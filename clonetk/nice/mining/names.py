"""Which capitalised words are names, outside English, and how an expression is capitalised.

In most languages they all are. Where every noun has a capital, as in German and in older Danish,
a dictionary and the word's uses in the corpus tell the two apart.
"""

from collections.abc import Collection, Sequence
from functools import cache

import numpy as np
import regex

from clonetk.corpus.index import Index
from clonetk.text.function_words import CLOSED_CLASSES, GERMAN_DETERMINERS
from clonetk.text.lemmas import has_lemmas, infinitive, is_known, is_lower_case_word, respelled
from clonetk.text.tags import is_german_name, is_only_german_name

_GODS = {"dieu", "gott", "dios", "dio", "deus", "gud"}
_WORD = regex.compile(r"\w[\w-]+")
_CAPITALS_WITH_NOUNS = 0.14
"""With this share of capitals inside sentences, a corpus gives them to more than names."""
_SMALL_DOCUMENT, _SHARE_OF_ONE_DOCUMENT = 0.3, 0.8
_OFTEN_DETERMINED, _HARDLY_DETERMINED = 0.2, 0.05


def with_capitals(index: Index, text: str, words: Collection[str]) -> str:
    """A text in lower case, with a capital for these words in any spelling.

    A letter alone gets none, since "X" would be a slot.
    """
    spell = respelled if index.language == "de" else str
    wanted = set(map(spell, words))
    cased = _WORD.sub(lambda word: word[0].title() if spell(word[0]) in wanted else word[0], text)
    # The capital of the Turkish "i" is not "I".
    return cased if index.forms(cased) == index.forms(text) else text


class Names:
    def __init__(self, index: Index) -> None:
        self._index = index
        capitals = sum(int(shard["capitalised"][0]) for shard in index.shards.in_turn())
        sentences, words = index.sentence_count, int(index.word_counts.sum())
        has_many = capitals - sentences > _CAPITALS_WITH_NOUNS * (words - sentences)
        # Outside the Germanic languages, so many capitals can only mean many names.
        may_have = index.language in (None, "da", "no", "nb", "nn", "sv", "nl")
        self._nouns_have_capitals = index.language == "lb" or (may_have and has_many)
        self._determined = cache(self._share_determined)
        self._is_local = cache(self._is_of_one_document)

    def is_name(self, word: str, before: Sequence[str] = ()) -> bool:
        """Whether a word that has a capital is a name, when it follows these words."""
        language = self._index.language
        if word in _GODS:
            return False
        if language == "de":
            return word not in CLOSED_CLASSES["de"] and self._is_german_name(word, before)
        if not self._nouns_have_capitals:
            return True
        if language not in (None, "lb") and has_lemmas(language) and is_known(word, language):
            return not is_lower_case_word(word, language)
        return self._is_local(word)

    def _is_german_name(self, word: str, before: Sequence[str]) -> bool:
        """The tagger takes any word that it does not know for a name, so it cannot decide alone."""
        written = respelled(word).capitalize()
        if is_only_german_name(written):
            return True
        is_listed = is_known(written, "de")
        # "im Ernst", "in der That", "in vollem Ernst"
        if any(other in GERMAN_DETERMINERS or other.endswith("em") for other in before[-2:]):
            return not is_listed and self._is_local(word)
        if is_listed and not is_german_name(written):
            return self._determined(word) < _HARDLY_DETERMINED and self._is_local(word)
        # "sagte Ernst", but "Haus und Hof"
        if is_listed and before and infinitive(before[-1], "de"):
            return True
        return self._determined(word) < _OFTEN_DETERMINED or self._is_local(word)

    def _share_determined(self, word: str) -> float:
        """The share of a German word's uses that follow an article or the like."""
        index, own = self._index, self._index.ids[word]
        pairs = [(index.ids.get(other, -1), own) for other in GERMAN_DETERMINERS]
        return float(index.counts(pairs).sum() / index.word_counts[own])

    def _is_of_one_document(self, word: str) -> bool:
        """As a character's name is. A document that is much of the corpus tells nothing."""
        index, words = self._index, self._index.document_words
        uses = np.bincount(index.documents_of(index.ngrams.positions([index.ids[word]])))
        is_small = words[uses.argmax()] <= _SMALL_DOCUMENT * words.sum()
        return bool(is_small and uses.max() >= _SHARE_OF_ONE_DOCUMENT * uses.sum())
