"""Telling apart words that share a form, such as "Reden" and "reden", or "leaves" and "left".

The vocabulary says which tokens can be a form of a word. Whether one is, at a given position, is
told by the corpus's own lemma and tag there, or in German by its capital.
"""

import re
from functools import partial

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, SENTENCE_END, Longs, Mask
from clonetk.nice.matching.sequences import Check, Lexicon
from clonetk.text.folding import folded
from clonetk.text.function_words import (
    ARTICLES_AND_POSSESSIVES,
    FUNCTION_WORDS,
    OBJECTS,
    OWNERS,
    SELVES,
)
from clonetk.text.languages import is_english
from clonetk.text.lemmas import readings, spellings, word_classes
from clonetk.text.patterns.placeholders import PLACEHOLDERS
from clonetk.text.patterns.terms import words_of
from clonetk.text.tags import german_class, parts_of

_LOOK_BACK = 40
# In set phrases, one spelling or another gives these no capital: "recht haben", "heute abend".
_EITHER_CASE = re.compile(
    "abend|acht|angst|bange|bankrott|ernst|feind|freund|leid|mal|(?:vor|nach)?mittag|morgen|nacht"
    "|not|pleite|(?:un)?recht|schuld|weh"
)
_ENGLISH_FUNCTION_WORDS = FUNCTION_WORDS | OWNERS | OBJECTS | SELVES


class Senses:
    """Checks the tokens that were found for an expression's words."""

    def __init__(self, lexicon: Lexicon) -> None:
        self._lexicon, self._index = lexicon, lexicon.index
        own = PLACEHOLDERS.get(lexicon.language or "")
        self._function_words = own.function_words if own else _ENGLISH_FUNCTION_WORDS
        # Each is made once, so that a caller can keep what it has counted with it.
        self._checks: dict[tuple[str, str], Check] = {}
        self.can_tell = self._index.is_annotated or lexicon.language == "de"

    def classes(self, expression: str) -> dict[str, str]:
        """NOUN or VERB for those of an expression's words whose class its spelling shows."""
        if not self.can_tell:
            return {}
        if self._lexicon.language == "de":
            return self._german_classes(expression)
        first, second, *_ = [word.form for word in words_of(expression)] + ["", ""]
        has_object = second in ARTICLES_AND_POSSESSIVES and "VERB" in word_classes(first)
        return {first: "VERB"} if has_object and is_english(self._lexicon.language) else {}

    def _german_classes(self, expression: str) -> dict[str, str]:
        words = words_of(expression, "de")
        written = [expression[word.start : word.end] for word in words]
        # Capitals throughout say nothing, unless the one word is a noun.
        if len(words) > 1 and not any(word.islower() for word in written):
            return {}
        classes = {}
        for at, (word, spelling) in enumerate(zip(words, written, strict=True)):
            # A list may begin each entry with a capital, and an adjective may have one in a name.
            if _EITHER_CASE.fullmatch(word.form):
                continue
            if spelling.istitle() and german_class(spelling) == "NN":
                classes[folded(word.form)] = "NOUN"
            elif at == len(words) - 1 and spelling.islower() and german_class(spelling)[:2] == "VV":
                classes.setdefault(folded(word.form), "VERB")
        return classes

    def check(self, form: str, classes: dict[str, str]) -> Check | None:
        """The test for a word's tokens, or None if all of them pass."""
        wanted = classes.get(folded(form), "")
        if not self.can_tell or (form in self._function_words and not wanted):
            return None
        return self._checks.setdefault((form, wanted), partial(self._agree, form, wanted))

    def _agree(self, form: str, wanted: str, positions: Longs) -> Mask:
        """Whether each of these tokens, which can be a form of a word, is one where it stands.

        The word as the expression spells it always is, unless it must be a German noun.
        """
        fits = np.ones(len(positions), dtype=bool)
        is_same = np.isin(self._lexicon.at(positions), list(self._lexicon.ids([form])))
        untagged = fits.copy()
        if self._index.is_annotated:
            tags = self._index.classes_at(positions)
            untagged = np.asarray(tags == "")
            fits &= untagged | (tags == wanted) | (not wanted)
        if wanted and self._lexicon.language == "de":
            fits[untagged] = self._has_its_case(wanted, positions[untagged])
        if wanted == "VERB":
            fits |= is_same
        if self._index.is_lemmatised:
            fits &= is_same | self._has_its_lemma(form, positions)
        return fits

    def _has_its_lemma(self, form: str, positions: Longs) -> Mask:
        given = (own for token in self._lexicon.ids([form]) for own in self._index.lemmas_of(token))
        lemmas = readings(form, self._lexicon.language).union(*map(parts_of, given))
        wanted = {"", *(folded(spelling) for lemma in lemmas for spelling in spellings(lemma))}
        found = (parts_of(folded(lemma)) for lemma in self._index.lemmas_at(positions))
        return np.array([not wanted.isdisjoint(each) for each in found], dtype=bool)

    def _has_its_case(self, wanted: str, positions: Longs) -> Mask:
        """A sentence that is so far all in lower case, or all in capitals, says nothing."""
        before = np.maximum(positions[:, None] - np.arange(1, _LOOK_BACK), -1)
        tokens = self._lexicon.at(before)
        is_word = (tokens >= FIRST_WORD) & (np.cumsum(tokens == SENTENCE_END, axis=1) == 0)
        earlier, own = self._index.capitals[before], self._index.capitals[positions]
        if wanted == "NOUN":
            return np.asarray(own | ~(is_word & earlier).any(axis=1))
        return np.asarray(~own | ~is_word[:, 0] | ~(is_word & ~earlier).any(axis=1))
