"""Filtering (section 4 of the NICE paper).

The paper removes four categories from the ranked list. Named entities are known here by their
capitals, nominal compounds and compound verbs by their tags, and idioms by the user's list.
"""

import re
from collections.abc import Iterable, Sequence
from itertools import islice, product

from clonetk.corpus.arrays import FIRST_WORD, SENTENCE_END
from clonetk.corpus.index import Index
from clonetk.nice.expressions import Entry
from clonetk.nice.matching import Matcher
from clonetk.text.function_words import CLOSED_CLASSES, OBJECTS, OWNERS, SELVES, WordClass
from clonetk.text.lemmas import lemmas
from clonetk.text.patterns.notation import parse
from clonetk.text.tags import is_german_name, possible_tags, tag

CATEGORIES = ("named_entity", "idiom", "nominal_compound", "compound_verb")

# English words that take a capital by convention, without making a phrase a name.
_NEVER_NAMES = {"i", "i'm", "i'd", "i'll", "i've", "o", "god", "god's", "heaven", "heaven's"}
_GODS = {"dieu", "gott", "dios", "dio", "deus"}
# Luxembourgish gives every noun a capital, and an unknown language may. English has its own rule.
_CAPITALS_MAY_BE_NO_NAMES = (None, "lb", "en")
_USES_TAGGED = 3
_WINDOW = 3
_LIGHT_VERB = re.compile(
    "tak(es?|en|ing)|took|mak(es?|ing)|made|giv(es?|en|ing)|gave|ha(ve|s|d|ving)"
)
# A word's class is one letter: Noun, Adjective, Verb, Particle, Determiner, or Object pronoun.
_CLASSES = {"NN": "N", "AJ0": "A", "VV": "V", "AVP": "P", "AT0": "D", "PNP": "O"}
_PATTERNS = {
    "nominal_compound": re.compile("[AN]+N|DA*N+N"),
    "compound_verb": re.compile("[VL]O?P|LD?N"),  # L is a light verb, as in "take a bath".
}
_SLOTS = {
    **dict.fromkeys(OWNERS, ("one's",)),
    **dict.fromkeys(OBJECTS, ("someone",)),
    **dict.fromkeys(SELVES - {"itself"}, ("oneself",)),
    "her": ("one's", "someone"),
    "it": ("something",),
}
_SAME_SLOT = {"someone's": "one's", "somebody's": "one's", "somebody": "someone"}
WILDCARDS = frozenset("*XY")
_LEADING = frozenset(("a", "an", "the", "to", "be"))
_MOST_READINGS = 512


class Filters:
    """Gives a candidate its category, or None."""

    def __init__(self, index: Index, idioms: Iterable[tuple[str, ...]], english: bool) -> None:
        self._index = index
        self._english = english
        listed = set(idioms)
        frames = {idiom for idiom in listed if not WILDCARDS.isdisjoint(idiom)}
        self._idioms = listed - frames
        if not english:
            self._idioms |= {index.forms(" ".join(idiom)) for idiom in self._idioms}
        self._frame_uses = _frame_uses(index, frames, english)
        if english:
            entries = [[_SAME_SLOT.get(word, word) for word in idiom] for idiom in self._idioms]
            self._idioms.update(map(_without_leading_word, entries))

    def category(self, phrase: tuple[int, ...], capitals: Sequence[float]) -> str | None:
        """The first of `CATEGORIES` that fits. `capitals` is each word's share of capitals."""
        words = [self._index.vocabulary[word] for word in phrase]
        if self._is_named_entity(words, capitals):
            return "named_entity"
        return self._idiom(phrase, words) or self._compound(phrase, words)

    def default_category(
        self, phrase: tuple[int, ...], capitals: Sequence[float], is_formula: bool
    ) -> str | None:
        """The same for the default ranking, which knows more names and spares formulas.

        A formula is no compound ("good night"), nor a name if it opens with a preposition, as an
        oath does ("by Jove").
        """
        words = [self._index.vocabulary[word] for word in phrase]
        closed = CLOSED_CLASSES.get("en" if self._english else self._index.language or "", {})
        if is_formula and closed.get(words[0]) == WordClass.PREPOSITION:
            capitals = [0] * len(words)
        if self._is_named_entity(words, capitals) or self._contains_name(words, capitals):
            return "named_entity"
        idiom = self._idiom(phrase, words)
        return idiom if idiom or is_formula else self._compound(phrase, words)

    def _is_named_entity(self, words: list[str], capitals: Sequence[float]) -> bool:
        """One capitalised word is enough in English. Elsewhere all must be, as nouns may be too."""
        if any(word[0].isdigit() for word in words):
            return True
        if self._english:
            capitals = [c for w, c in zip(words, capitals, strict=True) if w not in _NEVER_NAMES]
        share = max(capitals, default=0) if self._english else min(capitals)
        return self._index.is_cased and share > 0.5

    def _contains_name(self, words: list[str], capitals: Sequence[float]) -> bool:
        """Outside English, whether any one word is a name, as in "en France"."""
        language = self._index.language
        if self._english or language in _CAPITALS_MAY_BE_NO_NAMES or not self._index.is_cased:
            return False
        shares = zip(words, capitals, strict=True)
        capitalised = [word for word, share in shares if share > 0.5 and word not in _GODS]
        return any(map(is_german_name, capitalised)) if language == "de" else bool(capitalised)

    def _idiom(self, phrase: tuple[int, ...], words: list[str]) -> str | None:
        is_idiom = phrase in self._frame_uses or (self._idioms and self._is_listed_idiom(words))
        return "idiom" if is_idiom else None

    def _is_listed_idiom(self, words: list[str]) -> bool:
        """Whether it is an entry, in English also when inflected or with a slot filled."""
        if tuple(words) in self._idioms or not self._english:
            return tuple(words) in self._idioms
        readings = [sorted({word, *lemmas(word), *_SLOTS.get(word, ())}) for word in words]
        return any(
            _without_leading_word(reading) in self._idioms
            for reading in islice(product(*readings), _MOST_READINGS)
        )

    def _compound(self, phrase: tuple[int, ...], words: list[str]) -> str | None:
        """A nominal compound or a compound verb, if most of a few uses are tagged as one."""
        if not self._english or not _could_be_compound(words):
            return None
        votes = []
        for tags in self._tags_in_context(phrase):
            votes.append(_compound_by_tags(words, tags))
            if 2 * votes.count(votes[-1]) > _USES_TAGGED:
                return votes[-1]
        return None

    def _tags_in_context(self, phrase: tuple[int, ...]) -> Iterable[list[str]]:
        """The phrase's tags in a few of its occurrences, spread over the corpus."""
        tokens, vocabulary = self._index.tokens, self._index.vocabulary
        positions = self._index.ngrams.positions(phrase)
        for part in range(_USES_TAGGED):
            start = int(positions[len(positions) * (2 * part + 1) // (2 * _USES_TAGGED)])
            end = start + len(phrase)
            before = _in_sentence(tokens[max(0, start - _WINDOW) : start].tolist()[::-1])[::-1]
            after = _in_sentence(tokens[end : end + _WINDOW].tolist())
            window = [*before, *phrase, *after]
            words = [vocabulary[token] if token >= FIRST_WORD else "," for token in window]
            yield tag([*words, "."])[len(before) : len(before) + len(phrase)]


def _frame_uses(
    index: Index, frames: Iterable[tuple[str, ...]], english: bool
) -> set[tuple[int, ...]]:
    """The tokens of every use of the idioms that have slots."""
    matcher = Matcher(index, "inflect", "en" if english else None)
    uses: set[tuple[int, ...]] = set()
    for forms in frames:
        text = " ".join(forms)
        found = matcher.matches(Entry({"expression": text}, forms, "", parse(text)))
        for first, last in zip(found.first.tolist(), found.last.tolist(), strict=True):
            uses.add(tuple(index.tokens[first : last + 1].tolist()))
    return uses


def _tag_letter(word: str, word_tag: str) -> str:
    """The letter by which `_PATTERNS` know a tagged word."""
    if _LIGHT_VERB.fullmatch(word) and word_tag.startswith("V"):
        return "L"
    return _CLASSES.get(word_tag) or _CLASSES.get(word_tag[:2], "-")


def _compound_by_tags(words: Sequence[str], tags: Sequence[str]) -> str | None:
    classes = "".join(map(_tag_letter, words, tags))
    return next((name for name, pattern in _PATTERNS.items() if pattern.fullmatch(classes)), None)


def _could_be_compound(words: Sequence[str]) -> bool:
    """Tagging is slow, so first ask whether any reading of the words could match."""
    readings = (
        sorted({_tag_letter(word, name) for name in possible_tags(word)} - {"-"}) for word in words
    )
    return any(
        pattern.fullmatch("".join(classes))
        for classes in islice(product(*readings), _MOST_READINGS)
        for pattern in _PATTERNS.values()
    )


def _in_sentence(tokens: list[int]) -> list[int]:
    return tokens[: tokens.index(SENTENCE_END)] if SENTENCE_END in tokens else tokens


def _without_leading_word(words: Sequence[str]) -> tuple[str, ...]:
    """Dictionaries differ over a leading "a", "the", "to" or "be", so it does not count."""
    return tuple(words[1:] if len(words) > 2 and words[0] in _LEADING else words)
