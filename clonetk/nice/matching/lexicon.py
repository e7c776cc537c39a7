"""The tokens of an index that may stand for a word of an expression."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, Longs, Mask
from clonetk.corpus.index import Index
from clonetk.text.inflection import other_forms, possible_forms
from clonetk.text.lemmas import lemmas
from clonetk.text.patterns.words import CONTRACTED, POSSESSIVES, is_english, readings, words_of


class Lexicon:
    """Look-ups in an index's vocabulary. Each table is made when it is first needed."""

    def __init__(self, index: Index, language: str | None) -> None:
        self.index = index
        self.language = language
        self.tokens = index.tokens
        self.counts = index.ngrams.token_counts()
        self._inflections: dict[str, frozenset[int]] = {}
        self._holders: dict[str, frozenset[int]] = {}
        self._words: dict[int, tuple[str, ...]] = {}

    def ids(self, forms: Iterable[str]) -> frozenset[int]:
        return frozenset(self.index.encode(forms)) - {-1}

    def table(self, ids: Iterable[int]) -> Mask:
        """For each token id, whether it is one of these."""
        table = np.zeros(len(self.counts), dtype=bool)
        table[list(ids)] = True
        return table

    def count(self, ids: Iterable[int]) -> int:
        return int(self.counts[list(ids)].sum())

    def positions(self, ids: Iterable[int]) -> Longs:
        """Where any of these tokens stands, in corpus order."""
        found = [self.index.ngrams.positions((token,)) for token in ids]
        return np.sort(np.concatenate([np.empty(0, dtype=np.int64), *found]))

    def at(self, positions: Longs) -> Longs:
        """The tokens at positions. The last token ends a sentence, and stands for all outside."""
        found: Longs = self.tokens[np.clip(positions, -1, len(self.tokens) - 1)]
        return found

    def inflections(self, form: str) -> frozenset[int]:
        """The tokens that are a form of a word, by the language's lemmas or the corpus's own."""
        if form not in self._inflections:
            own = self.ids([form])
            wanted = {form}.union(*map(self.index.lemmas_of, own))
            if is_english(self.language):
                own |= self.ids(other_forms(form))
            else:
                wanted |= lemmas(form, self.language)
            self._inflections[form] = own.union(*(self._by_lemma.get(w, ()) for w in wanted))
        return self._inflections[form]

    def holders(self, reading: str) -> frozenset[int]:
        """The tokens in which the locator sees a word with this reading, as "ice" in "ice-cold"."""
        if reading not in self._holders:
            if is_english(self.language):
                known = [
                    f for f in possible_forms(reading) if f in self.index.ids or f in self._by_word
                ]
                forms = {reading, *(form for form in known if reading in readings(form))}
                found = self.ids(forms)
            else:
                forms, found = {reading}, frozenset(self._by_lemma.get(reading, ()))
            self._holders[reading] = found.union(*(self._by_word.get(form, ()) for form in forms))
        return self._holders[reading]

    def words(self, token: int) -> tuple[str, ...]:
        """A token's words, as the locator cuts them."""
        if token not in self._words:
            words = words_of(self.index.vocabulary[token], self.language)
            self._words[token] = tuple(word.form for word in words)
        return self._words[token]

    @cached_property
    def possessive_pronouns(self) -> Mask:
        return self.table(self.ids(POSSESSIVES))

    @cached_property
    def possessive_nouns(self) -> Mask:
        words = self.index.vocabulary
        return np.array([word.endswith("'s") and word[:-2] not in CONTRACTED for word in words])

    @cached_property
    def compounds(self) -> Mask:
        """Which tokens may hold several of the locator's words."""
        return self.table(token for tokens in self._by_word.values() for token in tokens)

    @cached_property
    def _by_lemma(self) -> dict[str, list[int]]:
        """English forms are generated from their lemma instead, which is far quicker."""
        tokens = defaultdict(list)
        for token, word in enumerate(self.index.vocabulary[FIRST_WORD:], FIRST_WORD):
            for lemma in self.index.lemmas_of(token):
                tokens[lemma].append(token)
            if not is_english(self.language):
                for lemma in lemmas(word, self.language):
                    tokens[lemma].append(token)
        return tokens

    @cached_property
    def _by_word(self) -> dict[str, list[int]]:
        """The tokens that the locator cuts up or spells differently, by each of their words."""
        tokens = defaultdict(list)
        for token, word in enumerate(self.index.vocabulary[FIRST_WORD:], FIRST_WORD):
            if not (word.isascii() and word.isalpha()):
                for form in self.words(token):
                    tokens[form].append(token)
        return tokens
