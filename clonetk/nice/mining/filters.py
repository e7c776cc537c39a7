"""Filtering (section 4 of the NICE paper).

The paper removes four categories from the ranked list. Named entities are known here by their
capitals, nominal compounds and compound verbs by their tags, and idioms by the user's list.
Headings, which are no part of the prose, are removed too.
"""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from itertools import chain, islice, product

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, SENTENCE_END, Ids, Longs, Phrase
from clonetk.corpus.index import Index
from clonetk.nice.expressions import WILDCARDS
from clonetk.nice.matching import Matcher
from clonetk.text.function_words import (
    CLOSED_CLASSES,
    GERMAN_DETERMINERS,
    OBJECTS,
    OWNERS,
    SELVES,
    WordClass,
)
from clonetk.text.lemmas import has_lemmas, infinitive, is_known, lemmas, respelled, usual_lemma
from clonetk.text.patterns.notation import has_query
from clonetk.text.tags import is_german_name, is_only_german_name, possible_tags, tag

CATEGORIES = ("named_entity", "idiom", "nominal_compound", "compound_verb", "heading")

# English words that take a capital by convention, without making a phrase a name.
_NEVER_NAMES = {"i", "i'm", "i'd", "i'll", "i've", "o", "god", "god's", "heaven", "heaven's"}
_USES_SAMPLED, _SHARE_BEFORE_NAMES, _MOST_CLOSURE_OF_TITLE = 20, 0.75, 0.1
_LONGEST_HEADING, _LEAST_OPENING_OF_HEADING = 3, 0.7
_SHARE_IN_SERIES, _CHANCE_OF_SERIES = 0.6, 1e-3
_SHARE_ALONE, _SENTENCES_SAMPLED, _MOST_UNPUNCTUATED, _LEAST_SPEECH = 0.9, 500, 0.1, 0.05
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
_LEADING = frozenset(("a", "an", "the", "to", "be"))
_MOST_READINGS = 512

_GODS = {"dieu", "gott", "dios", "dio", "deus", "gud"}
_CAPITALS_WITH_NOUNS = 0.14
"""With this share of capitals inside sentences, a corpus gives them to more than names."""
_SMALL_DOCUMENT, _SHARE_OF_ONE_DOCUMENT = 0.3, 0.8
_OFTEN_AFTER_DETERMINER, _RARELY_AFTER_DETERMINER = 0.2, 0.05


class Filters:
    """Gives a candidate its category, or None."""

    def __init__(self, index: Index, idioms: Iterable[tuple[str, ...]], english: bool) -> None:
        self._index = index
        self._english = english
        self._names = Names(index)
        self._openings = cache(self._sentence_openings)
        listed = set(idioms)
        frames = {i for i in listed if not WILDCARDS.isdisjoint(i) or has_query(" ".join(i))}
        self._idioms = listed - frames
        if not english:
            self._idioms |= {index.forms(" ".join(idiom)) for idiom in self._idioms}
        matcher = Matcher(index, "inflect", "en" if english else None)
        uses = (matcher.matches_of(" ".join(frame)).phrases(index) for frame in frames)
        self._frame_uses = set(chain.from_iterable(uses))
        if english:
            entries = [[_SAME_SLOT.get(word, word) for word in idiom] for idiom in self._idioms]
            self._idioms.update(map(_without_leading_word, entries))

    def category(
        self, phrase: Phrase, capitals: Sequence[float], is_formula: bool = False, cited: str = ""
    ) -> str | None:
        """The first of `CATEGORIES` that fits. `capitals` is each word's share of capitals.

        A formula is no compound ("good night"), nor a name if it opens with a preposition, as an
        oath does ("by Jove"). A list of idioms may have a pooled entry as it is `cited`.
        """
        words = [self._index.vocabulary[word] for word in phrase]
        closed = CLOSED_CLASSES.get("en" if self._english else self._index.language or "", {})
        if is_formula and closed.get(words[0]) == WordClass.PREPOSITION:
            capitals = [0] * len(words)
        if self._is_named_entity(words, capitals):
            return "named_entity"
        is_cited = bool(cited) and self._index.forms(cited) in self._idioms
        if is_cited or phrase in self._frame_uses or self._is_listed_idiom(words):
            return "idiom"
        return None if is_formula else self._compound(phrase, words)

    def category_by_uses(self, phrase: Phrase, opening: float, closure: float) -> str | None:
        """The category of a phrase whose own words give it none, from what surrounds its uses."""
        if not self._english and closure < _MOST_CLOSURE_OF_TITLE and self._opens_names(phrase):
            return "named_entity"
        if opening < _LEAST_OPENING_OF_HEADING or not self._looks_like_heading(phrase):
            return None
        is_numbered = len(phrase) <= _LONGEST_HEADING and self._is_numbered(phrase)
        return "heading" if is_numbered or self._stands_alone(phrase) else None

    def _is_named_entity(self, words: list[str], capitals: Sequence[float]) -> bool:
        """One name is enough. So are capitals throughout, as in "Herr Müller"."""
        if any(word[0].isdigit() for word in words):
            return True
        capitalised = [at for at, share in enumerate(capitals) if share > 0.5]
        if not (capitalised and self._index.is_cased):
            return False
        if self._english:
            return any(words[at] not in _NEVER_NAMES for at in capitalised)
        is_name = (self._names.is_name(words[at], words[:at]) for at in capitalised)
        return len(capitalised) == len(words) or any(is_name)

    def _opens_names(self, phrase: Phrase) -> bool:
        """Whether a name nearly always follows, as after "madame de"."""
        index, after = self._index, self._sample_after(phrase)
        capitalised = index.tokens[after[index.capitals[after].astype(bool)]].tolist()
        least, words = _SHARE_BEFORE_NAMES * len(after), [index.vocabulary[w] for w in phrase]
        if len(capitalised) < least or not index.is_cased:
            return False
        return sum(self._names.is_name(index.vocabulary[w], words) for w in capitalised) >= least

    def _looks_like_heading(self, phrase: Phrase) -> bool:
        """Whether it mostly has a capital, and after it punctuation or the next line's capital."""
        index, after = self._index, self._sample_after(phrase)
        opens = index.capitals[after - len(phrase)].astype(bool) | (not index.is_cased)
        ends = (index.tokens[after] < FIRST_WORD) | index.capitals[after].astype(bool)
        return bool((opens & ends).mean() >= _LEAST_OPENING_OF_HEADING)

    def _stands_alone(self, phrase: Phrase) -> bool:
        """Whether it is nearly always a whole sentence, unpunctuated as a heading is."""
        starts = (self._sample_after(phrase) - len(phrase)).tolist()
        uses = filter(None, (self._index.occurrence(start, len(phrase)) for start in starts))
        rests = (use.sentence[: use.span[0]] + use.sentence[use.span[1] :] for use in uses)
        return sum(rest in self._heading_marks for rest in rests) >= _SHARE_ALONE * len(starts)

    @cached_property
    def _heading_marks(self) -> tuple[str, ...]:
        """What may end a heading. A full stop tells one only where speech has quotes or dashes."""
        sample = self._index.sampled_sentences(_SENTENCES_SAMPLED)
        if sum(text[-1:].isalnum() for text in sample) > _MOST_UNPUNCTUATED * len(sample):
            return ()
        speech = sum(text.startswith(tuple("\"'“‘„«»—–―-")) for text in sample)
        return ("", ".") if speech >= _LEAST_SPEECH * len(sample) else ("",)

    def _sample_after(self, phrase: Phrase) -> Longs:
        starts = self._index.ngrams.positions(phrase)
        return starts[:: len(starts) // _USES_SAMPLED + 1] + len(phrase)

    def _is_numbered(self, phrase: Phrase) -> bool:
        """Whether it has its place in a series, as "Zweites Kapitel" and "chapitre II" have.

        Of the sentences that open with one of its words in that place, the one before it or the one
        after it is mostly the same, and far more often than by chance. That needs no list of words.
        """
        from scipy.special import bdtrc

        for at, word in enumerate(phrase):
            openings = self._openings(word, at)[:, : len(phrase)]
            changes = (openings != phrase).sum(axis=1)
            own = np.flatnonzero(changes == 0)
            if len(own) < _LEAST_OPENING_OF_HEADING * self._index.counts([phrase])[0]:
                return False
            for beside in (own[own > 0] - 1, own[own < len(openings) - 1] + 1):
                others = Counter(map(tuple, openings[beside[changes[beside] == 1]].tolist()))
                for other, uses in others.most_common(1):
                    if uses >= _SHARE_IN_SERIES * len(own):
                        chance = (openings == other).all(axis=1).mean()
                        if bdtrc(uses - 1, len(own), chance) < _CHANCE_OF_SERIES:
                            return True
        return False

    def _sentence_openings(self, word: int, place: int) -> Ids:
        """The first tokens of each sentence that has a word in this place, in corpus order."""
        tokens, starts = self._index.tokens, self._index.ngrams.positions([word]) - place
        starts = starts[starts >= 0]
        starts = starts[tokens[starts - 1] == SENTENCE_END]
        places = np.minimum(starts[:, None] + np.arange(_LONGEST_HEADING), len(tokens) - 1)
        openings: Ids = tokens[places]
        return openings

    def _is_listed_idiom(self, words: list[str]) -> bool:
        """Whether it is an entry, in English also when inflected or with a slot filled."""
        if tuple(words) in self._idioms or not (self._english and self._idioms):
            return tuple(words) in self._idioms
        readings = [sorted({word, *lemmas(word), *_SLOTS.get(word, ())}) for word in words]
        return any(
            _without_leading_word(reading) in self._idioms
            for reading in islice(product(*readings), _MOST_READINGS)
        )

    def _compound(self, phrase: Phrase, words: list[str]) -> str | None:
        """A nominal compound or a compound verb, if most of a few uses are tagged as one."""
        if not self._english or not _could_be_compound(words):
            return None
        votes = []
        for tags in self._tags_in_context(phrase):
            votes.append(_compound_by_tags(words, tags))
            if 2 * votes.count(votes[-1]) > _USES_TAGGED:
                return votes[-1]
        return None

    def _tags_in_context(self, phrase: Phrase) -> Iterable[list[str]]:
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


class Names:
    """Which capitalised words are names, outside English.

    In most languages they all are. Where every noun has a capital, as in German and in older
    Danish, a dictionary and the word's uses in the corpus tell the two apart.
    """

    def __init__(self, index: Index) -> None:
        self._index = index
        capitals, sentences, words = index.capitalised_words, index.sentence_count, index.word_count
        has_many = capitals - sentences > _CAPITALS_WITH_NOUNS * (words - sentences)
        # Outside the Germanic languages, so many capitals can only mean many names.
        may_have = index.language in (None, "da", "no", "nb", "nn", "sv", "nl")
        self._nouns_have_capitals = index.language == "lb" or (may_have and has_many)
        self._determiner_share = cache(self._share_after_determiner)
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
            return not usual_lemma(word, language).islower()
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
            return self._determiner_share(word) < _RARELY_AFTER_DETERMINER and self._is_local(word)
        # "sagte Ernst", but "Haus und Hof"
        if is_listed and before and infinitive(before[-1], "de"):
            return True
        return self._determiner_share(word) < _OFTEN_AFTER_DETERMINER or self._is_local(word)

    def _share_after_determiner(self, word: str) -> float:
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
