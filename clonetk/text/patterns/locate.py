"""Finding an idiom in a sentence, with no downloaded data.

Every word of the idiom must be there in some form, articles and possessives aside. Of the ways to
match them, the one that departs least from the dictionary form wins, and the first of equals.
"""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from clonetk.core import DataError
from clonetk.text.lemmas import word_classes
from clonetk.text.patterns.notation import Slot, Variant
from clonetk.text.patterns.terms import LONGEST_IDIOM, Order, Pattern, Term, pattern_of
from clonetk.text.patterns.words import (
    ARTICLES,
    AUXILIARIES,
    COMMON_WORDS,
    CONJUNCTIONS,
    CONTRACTED,
    POSSESSIVES,
    PREPOSITIONS,
    PRONOUNS,
    SUBJECTS,
    Word,
    can_open_object,
    is_english,
    readings,
    words_of,
)
from clonetk.text.tokens import has_unspaced

# MERGED locate:
# Finding an idiom in a sentence, with no downloaded data.
#
# Every word of the idiom must be there in some form, articles and possessives aside. Of the ways to
# match them, the one that departs least from the dictionary form wins, and the first of equals.

WIDEST_GAP = 10
"""Words that may stand between two words of the idiom."""

LONGEST_SENTENCE = 10_000
_MOST_PLACES = 50_000
_ROUNDING = 1e-6

# What each departure costs. One inserted word is the unit.
_OPTIONAL_WORD = 0.1
_IN_A_SLOT = 0.4
_INFLECTED = 0.2
_MISSING_ARTICLE = 0.3
_CLAUSE_WORD = 2.5
_PUNCTUATION = 3.0
_PASSIVE = 1.0
_FRONTED = 3.0
_AUXILIARY = 0.3

_DETERMINERS = ARTICLES | POSSESSIVES
_NEGATIONS = frozenset(("no", "not", "n't", "never"))


class Match(NamedTuple):
    """For each term, the [first, last) words that stand for it."""

    cost: float
    places: tuple[tuple[int, int], ...]


def locate(sentence: str, idiom: str, language: str | None = None) -> tuple[int, int] | None:
    """The span of an idiom in a sentence, gaps included, or None if it is not there.

    >>> locate("All the beans were spilt.", "spill_bean")
    (8, 24)
    >>> locate("Stop pulling my poor leg!", "pull someone's leg")
    (5, 24)
    """
    words, pattern = words_of(sentence, language), pattern_of(idiom, language)
    if len(words) > LONGEST_SENTENCE:
        cause = f"the sentence is longer than the locator's limit of {LONGEST_SENTENCE:,} words"
        raise DataError(cause, "Split the text into sentences, or give a `span`.")
    if not (found := best_match(words, pattern)):
        # The words of an unspaced script may be cut differently in the idiom and in the sentence.
        start = sentence.find(idiom) if has_unspaced(idiom) else -1
        return (start, start + len(idiom)) if start >= 0 else None
    first, last = extent(words, pattern, *found)
    return words[first].start, words[last - 1].end


@lru_cache(maxsize=2**15)
def is_form_of(phrase: str, idiom: str | None, example: str, language: str | None = None) -> bool:
    """Whether a phrase is some form of an idiom, and nothing more.

    `example` is a known form. It stands in for the idiom where that is missing or a mere label.
    """
    if max(len(words_of(text)) for text in (phrase, idiom or "", example)) > LONGEST_IDIOM:
        return False
    if idiom is None or locate(example, idiom, language) is None:
        idiom = example
    words, pattern = words_of(phrase, language), pattern_of(idiom, language)
    if not (found := best_match(words, pattern)):
        return False
    order, match = found
    first, last = extent(words, pattern, order, match)
    if any(word.form not in _DETERMINERS for word in (*words[:first], *words[last:])):
        return False
    known = {word.form for word in words_of(example, language)} | _DETERMINERS
    gaps = zip(order.terms[1:], match.places, match.places[1:], strict=False)
    for term, (_, start), (end, _) in gaps:
        added = {word.form for word in words[start:end]} - known - set(term.optional)
        # "Take it to heart" is not "take heart", nor "in the deep end" "in the end".
        if added & (PREPOSITIONS | CONJUNCTIONS | _NEGATIONS) or len(added) > 3:
            return False
        if added and not (term.slot or pattern.verbal):
            return False
    return True


def best_match(
    words: Sequence[Word], pattern: Pattern, limit: float = math.inf
) -> tuple[Order, Match] | None:
    """The cheapest match in any order, if there is one that costs no more than `limit`."""
    best = None
    for order in pattern.orders:
        least = order.cost if order.verb is None else _PASSIVE
        match = _match(words, order, pattern.language, limit) if least <= limit else None
        if match and (best is None or match < best[1]):
            best, limit = (order, match), match.cost
    return best


def _match(words: Sequence[Word], order: Order, language: str | None, limit: float) -> Match | None:
    """The cheapest way to find the terms in this order, term by term as in Viterbi's algorithm."""
    terms = order.terms
    # reached[k] maps the word after the k-th term to the cheapest match that ends there.
    reached: list[dict[int, Match]] = [{} for _ in range(len(terms) + 1)]
    places = 0
    for k, term in enumerate(terms):
        if k and not reached[k]:
            continue
        least_per_word = 0 if term.optional else _AUXILIARY
        for start, end, taken, cost in _candidates(words, terms, k, order.verb or 0, language):
            places += 1
            # One word says little alone: "they own a car" has no "one's own".
            if len(terms) == 1 and not fills_edge_slots(words, order, start, end):
                continue
            best = Match(order.cost + cost, ()) if k == 0 else None
            for previous in range(start, max(start - WIDEST_GAP, 0) - 1, -1) if k else ():
                if not (before := reached[k].get(previous)):
                    continue
                least = before.cost + cost + least_per_word * (start - previous)
                if least > (best.cost if best else limit) + _ROUNDING:
                    continue
                if (gap := _gap(words, previous, start, order, k)) is not None:
                    option = Match(before.cost + gap + cost, before.places)
                    best = min(best or option, option)
            if best and best.cost <= limit + _ROUNDING:
                match = Match(round(best.cost, 6), best.places + ((start, end),) * taken)
                reached[k + taken][end] = min(reached[k + taken].get(end, match), match)
        if places > _MOST_PLACES:
            cause = f"the idiom's words stand in more than {_MOST_PLACES:,} places in the sentence"
            raise DataError(cause, "Split the text into sentences, or give a `span`.")
    return min(reached[-1].values(), default=None)


def fills_edge_slots(words: Sequence[Word], order: Order, start: int, end: int) -> bool:
    """Whether words[start:end] has the owner before it, and the object after it, that it needs.

    The object may have come earlier if the clause ends here, as in "a friend to count on".
    """
    head = order.terms[0]
    if head.slot and "'s" in head.optional:
        before = [word.form for word in words[max(start - 2, 0) : start]]
        if POSSESSIVES.isdisjoint(before) or (before[-1] == "'s" and before[0] in CONTRACTED):
            return False
    if not order.terms[-1].has_object or end == len(words) or words[end].before.strip():
        return True
    return can_open_object(words[end].form)


def _candidates(
    words: Sequence[Word], terms: Sequence[Term], k: int, verb: int, language: str | None
) -> Iterator[tuple[int, int, int, float]]:
    """Where term k may stand: first word, word after, terms covered, and cost."""
    term = terms[k]
    solid = term.form + terms[k + 1].form if k + 1 < len(terms) else None
    for at, word in enumerate(words):
        if word.form == term.form:
            yield at, at + 1, 1, 0
            continue
        found = readings(word.form, language)
        if solid in found:
            yield at, at + 1, 2, _INFLECTED
        elif not term.readings.isdisjoint(found):
            yield at, at + 1, 1, 0 if k == verb else _INFLECTED
        # "goal posts" for "goalposts"
        if len(word.form) > 1 and term.form.startswith(word.form) and at + 1 < len(words):
            joined = word.form + words[at + 1].form
            if len(joined) > len(word.form) + 2 and term.readings & readings(joined, language):
                yield at, at + 2, 1, _INFLECTED


def _gap(words: Sequence[Word], start: int, end: int, order: Order, k: int) -> float | None:
    """The cost of words[start:end] standing before term k, or None if they cannot."""
    term, fronted, cost = order.terms[k], k == order.verb, 0.0
    forms = [word.form for word in words[start:end]]
    if not (fronted or term.slot) and _leaves_the_phrase(order.terms[k - 1], forms):
        return None
    for at in range(start, end + 1):
        marks = words[at].before
        if _ends_sentence(words[at - 1], marks):
            return None
        if any(mark in marks for mark in ",;:—–()"):
            cost += _PUNCTUATION
    for form in forms:
        if form in term.optional or (term.optional and form in _DETERMINERS):
            cost += 0 if form in term.optional else _OPTIONAL_WORD
        elif fronted and form in AUXILIARIES:
            cost += _AUXILIARY
        elif form in PREPOSITIONS or form in CONJUNCTIONS:
            cost += _CLAUSE_WORD
        else:
            cost += _IN_A_SLOT if term.slot else 1
    if fronted:
        passive = not AUXILIARIES.isdisjoint(forms) and not words[end].form.endswith("ing")
        return cost + (_PASSIVE if passive else _FRONTED)
    return cost + (_MISSING_ARTICLE if term.optional and not forms else 0)


def _leaves_the_phrase(previous: Term, gap: Sequence[str]) -> bool:
    """As in "in [the park at the] end" and "kicked [the dog and filled a] bucket"."""
    breaks = PREPOSITIONS | CONJUNCTIONS if previous.form in PREPOSITIONS else CONJUNCTIONS
    place = next((at for at, form in enumerate(gap) if at and form in breaks), len(gap))
    return not ARTICLES.isdisjoint(gap[place:])


def _ends_sentence(word: Word, marks: str) -> bool:
    stop = "." in marks and "..." not in marks and (len(word.form) > 3 or word.form in PRONOUNS)
    return (stop or "!" in marks or "?" in marks) and any(map(str.isspace, marks))


def extent(words: Sequence[Word], pattern: Pattern, order: Order, match: Match) -> tuple[int, int]:
    """The matched words, widened to take in the idiom's optional words at its two ends."""
    first, last = match.places[0][0], match.places[-1][1]
    head = order.terms[0]

    def joins(at: int) -> bool:
        return 0 < at < len(words) and not words[at].before.strip(" \u00a0\n\t-")

    # Where the idiom has room for an owner, the owner is part of it: "their bluff was called".
    owned = not POSSESSIVES.isdisjoint(head.optional)
    if owned and joins(first) and words[first - 1].form in POSSESSIVES - {"whose"}:
        first -= 2 if words[first - 1].form == "'s" and first > 1 else 1
    if order.verb is None and not owned:
        for form in reversed(head.optional):
            before = words[first - 1].form if joins(first) else ""
            if before == form or {before, form} == {"a", "an"}:
                first -= 1
    for form in pattern.after:
        if joins(last) and words[last].form == form:
            last += 1
    return first, last


# MERGED limits:
# How far a use may depart from an idiom when nothing says that the idiom is there.
#
# `mask` is told that a sentence holds the idiom, and takes the best match at any cost. A search of
# a
# corpus must leave out words that merely happen to stand near each other. The fewer telling words
# an
# idiom has, the likelier that is, and so the less it may vary.

# By the number of telling words: none, one, two, more. One inserted word costs 1.
_VERBAL_LIMITS = (0.25, 1.5, 2.5, 3.9)
_OTHER_LIMITS = (0.25, 1.3, 1.5, 3.9)
_SLOT_WORDS = 4
_DETERMINERS_LIMITS = ARTICLES | (POSSESSIVES - {"'s"})
_PREDETERMINERS = frozenset(("all", "both", "such", "quite", "half", "not", "n't"))
_BEFORE_DETERMINERS = (PRONOUNS - {"it"}) | _PREDETERMINERS
_GRADED = frozenset(("better", "best", "worse", "worst", "more", "most", "less", "least"))


def can_vary(pattern: Pattern, variants: Sequence[Variant]) -> bool:
    """Whether an idiom may be interrupted or reordered. A frame such as "from X to Y" may not."""
    slots = [part for variant in variants for part in variant if isinstance(part, Slot)]
    letters = [slot.letter for slot in slots if slot.letter]
    if len(letters) > len(set(letters)) * len(variants) or any(slot.only for slot in slots):
        return False
    if not pattern.orders or len(pattern.orders[0].terms) < 2:
        return False
    return pattern.verbal or not any(slot.wildcard for slot in slots)


def cost_limit(pattern: Pattern) -> float:
    telling = _telling_words(pattern)
    return (_VERBAL_LIMITS if pattern.verbal else _OTHER_LIMITS)[min(telling, 3)]


def widest_gap(order: Order, k: int, limit: float) -> int:
    """The most words that may stand before term k."""
    term = order.terms[k]
    if k == order.verb:
        return _SLOT_WORDS
    return max(len(term.optional) + int(limit), _SLOT_WORDS if term.slot else 0)


def is_credible(words: Sequence[Word], pattern: Pattern, order: Order, match: Match) -> bool:
    """Whether an English idiom with one or two telling words has kept the shape of its phrases."""
    telling = _telling_words(pattern)
    if not is_english(pattern.language) or telling > 2:
        return True
    edges = match.places[0][0], match.places[-1][1]
    if telling < 2 and order.verb is None and not fills_edge_slots(words, order, *edges):
        return False
    for k in range(1, len(order.terms)):
        if k == order.verb:
            continue
        term, start = order.terms[k], match.places[k][0]
        gap = [word.form for word in words[match.places[k - 1][1] : start]]
        owned = not POSSESSIVES.isdisjoint(gap)
        # "made a day" is not "make someone's day".
        if term.slot and not POSSESSIVES.isdisjoint(term.optional) and not owned:
            return False
        # "turned his head" is not "turn heads".
        if owned and words[start].form != term.form and not term.optional and not term.slot:
            return False
        head = words[start].form
        # "get a good view of" is not "get the better of".
        if (term.form in _GRADED and head != term.form) or _starts_a_clause(gap):
            return False
        if not pattern.verbal and not _stays_in_its_phrase(term, gap, head):
            return False
        if telling < 2 and not _is_noun_phrase(term, gap, head, order.terms[k - 1]):
            return False
    return True


def _starts_a_clause(gap: list[str]) -> bool:
    """As in "for [I] kept" and "saw [that the] light"."""
    has_that = any(one == "that" and other in _DETERMINERS_LIMITS for one, other in pairwise(gap))
    return has_that or not SUBJECTS.isdisjoint(gap)


def _stays_in_its_phrase(term: Term, gap: list[str], head: str) -> bool:
    """Unlike "to [him a] letter", "in [her veins the] blood" and "for a time [was]"."""
    if term.form.endswith("ing") and head in AUXILIARIES and head != term.form:
        return False
    return not any(
        other in ARTICLES and one not in _PREDETERMINERS and one not in term.optional
        for one, other in pairwise(gap)
    )


def _is_noun_phrase(term: Term, gap: list[str], head: str, previous: Term) -> bool:
    """Unlike "to [be turned]", "to [write a letter]", "to [turn]" and "had [left word]"."""
    if term.slot:
        return True
    if term.optional and head != term.form and head.endswith(("ed", "ing")):
        return False
    determiner = next((at for at, form in enumerate(gap) if form in _DETERMINERS_LIMITS), None)
    if determiner is not None:
        return _BEFORE_DETERMINERS.issuperset(gap[:determiner])
    if not gap:
        return not term.optional or previous.form != "to"
    # These two are also followed by verbs.
    return previous.form not in ("to", "have") or "VERB" not in word_classes(gap[0])


def _telling_words(pattern: Pattern) -> int:
    return sum(_is_telling(term, pattern.language) for term in pattern.orders[0].terms)


def _is_telling(term: Term, language: str | None) -> bool:
    return term.form not in COMMON_WORDS if is_english(language) else len(term.form) > 2
