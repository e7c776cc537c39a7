"""How far a use may depart from an idiom when nothing says that the idiom is there.

`mask` is told that a sentence holds the idiom, and takes the best match at any cost. A search of a
corpus must leave out words that merely happen to stand near each other. The fewer telling words an
idiom has, the likelier that is, and so the less it may vary.
"""

from collections.abc import Sequence
from itertools import pairwise

from clonetk.text.lemmas import word_classes
from clonetk.text.patterns.locate import Match, fills_edge_slots
from clonetk.text.patterns.notation import Slot, Variant
from clonetk.text.patterns.terms import Order, Pattern, Term
from clonetk.text.patterns.words import (
    ARTICLES,
    AUXILIARIES,
    COMMON_WORDS,
    POSSESSIVES,
    PRONOUNS,
    SUBJECTS,
    Word,
    is_english,
)

# By the number of telling words: none, one, two, more. One inserted word costs 1.
_VERBAL_LIMITS = (0.25, 1.5, 2.5, 3.9)
_OTHER_LIMITS = (0.25, 1.3, 1.5, 3.9)
_SLOT_WORDS = 4
_DETERMINERS = ARTICLES | (POSSESSIVES - {"'s"})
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
    has_that = any(one == "that" and other in _DETERMINERS for one, other in pairwise(gap))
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
    determiner = next((at for at, form in enumerate(gap) if form in _DETERMINERS), None)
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
