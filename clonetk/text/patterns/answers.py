"""Whether an answer is some form of the right idiom, which is what `idiom_accuracy` counts.

The locator matches the words. Its rules for what may stand among them are English, so other
languages have a small `Grammar`: inflecting a verb may add words, as "a posé" does to "poser",
or move it, as "bricht das Eis" does to "das Eis brechen".
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from clonetk.text.function_words import (
    ARTICLES_AND_POSSESSIVES,
    AUXILIARIES,
    CONJUNCTIONS,
    GRADED,
    PREPOSITIONS,
    Grammar,
    grammar_of,
)
from clonetk.text.lemmas import verb_readings
from clonetk.text.patterns.locate import best_match, extent, locate
from clonetk.text.patterns.terms import LONGEST_IDIOM, VERB_LAST, pattern_of, words_of

Readings = frozenset[str]

_NEGATIONS = frozenset(("no", "not", "n't", "never"))
_IRREGULAR_ADJECTIVES = frozenset(("good", "well", "bad", "badly", "ill", "little", "much", "many"))
_POSSESSIVE, _CLITIC, _NOUN = "<possessive>", "<clitic>", "<noun>"


@lru_cache(maxsize=2**15)
def is_form(answer: str, idiom: str | None, target: str, language: str) -> bool:
    """Whether the answer is a form of the idiom, or of the target, and nothing more.

    >>> is_form("ait posé un lapin", "poser un lapin", "pose un lapin", "fr")
    True
    >>> is_form("a mangé un lapin", "poser un lapin", "pose un lapin", "fr")
    False
    """
    if language == "en":
        return any(_is_whole_match(each, idiom, target) for each in _without_auxiliaries(answer))
    said, cited, known = (_readings(text, language) for text in (answer, idiom or "", target))
    if max(map(len, (said, cited, known))) > LONGEST_IDIOM:
        return False
    # A task that shares no word with its target is a mere label.
    models = (
        [known, cited]
        if any(word & other - {_NOUN} for word in cited for other in known)
        else [known]
    )
    grammar = grammar_of(language)
    if all(_is_negated(said, grammar) != _is_negated(model, grammar) for model in models):
        return False
    is_inflection = any(_inflects(said, model, language) for model in models)
    # The locator also reads an idiom's slots, brackets and choices.
    return is_inflection or _is_whole_match(answer, idiom, target, language)


@lru_cache(maxsize=2**15)
def _is_whole_match(
    phrase: str, idiom: str | None, example: str, language: str | None = None
) -> bool:
    """Whether the locator finds the idiom in a phrase, and the phrase holds nothing more.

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
    if any(word.form not in ARTICLES_AND_POSSESSIVES for word in (*words[:first], *words[last:])):
        return False
    known = {word.form for word in words_of(example, language)} | ARTICLES_AND_POSSESSIVES
    for term, (place, _) in zip(order.terms, match.places, strict=True):
        # "Closer to home" is "close to home", but "for better" is not "for good".
        pair = {term.form, words[place].form}
        if pair & GRADED and pair & _IRREGULAR_ADJECTIVES and words[place].form not in known:
            return False
    gaps = zip(order.terms[1:], match.places, match.places[1:], strict=False)
    for term, (_, start), (end, _) in gaps:
        added = {word.form for word in words[start:end]} - known - set(term.optional)
        # "Take it to heart" is not "take heart", nor "in the deep end" "in the end".
        if added & (PREPOSITIONS | CONJUNCTIONS | _NEGATIONS) or len(added) > 3:
            return False
        if added and not (term.slot or pattern.verbal):
            return False
    return True


def _without_auxiliaries(phrase: str) -> Iterator[str]:
    """The phrase, and then without each auxiliary before its verb: "has been breaking the ice"."""
    yield phrase
    for word, following in pairwise(words_of(phrase)[:LONGEST_IDIOM]):
        if word.form not in AUXILIARIES:
            return
        if pattern_of(rest := phrase[following.start :]).verbal:
            yield rest


def _readings(phrase: str, language: str) -> list[Readings]:
    return [
        _word_readings(word.form, language)
        | ({_NOUN} if language == "de" and word.start and phrase[word.start].isupper() else set())
        for word in words_of(phrase, language)
    ]


@lru_cache(maxsize=2**16)
def _word_readings(form: str, language: str) -> Readings:
    """A word's lemmas. All persons of a possessive share one, and so do those of a clitic."""
    grammar = grammar_of(language)
    found = set(verb_readings(form, language))
    if form in grammar.possessives:
        # The lemma of "seinen" is spelled as the verb "sein" is.
        found = {form, _POSSESSIVE}
    if form in grammar.clitics:
        found.add(_CLITIC)
    return frozenset(found)


def _inflects(said: list[Readings], model: list[Readings], language: str) -> bool:
    """Whether `said` has the model's words in order, and besides them only what its verb needs."""
    grammar = grammar_of(language)
    verbs = [word for word in model if _is_verb(word, grammar)]
    if verbs:
        model = _without_helpers(model, verbs, language)
    moving = [word for word in model if language in VERB_LAST and word in verbs]
    fixed = [word for word in model if word not in moving]
    for words in (said, *(_with_particle_joined(said) if moving else ())):
        rest = _left_over(words, fixed)
        for verb in moving:
            rest = None if rest is None else _left_over(rest, [verb])
        if model and rest is not None and all(verbs and _is_helper(w, grammar) for w in rest):
            return True
    return False


def _without_helpers(
    phrase: list[Readings], verbs: list[Readings], language: str
) -> list[Readings]:
    """The phrase less the auxiliaries and clitics at its start.

    An auxiliary that is the idiom's own verb stays, as in "avoir le cafard" and "a eu le cafard".
    """
    is_own = [not _is_helper(word, grammar_of(language)) or _POSSESSIVE in word for word in phrase]
    start = is_own.index(True) if True in is_own else 0
    own_verb = [word for word in phrase[:start] if word in verbs][-1:]
    # A participle follows its auxiliary at once, or else ends the phrase.
    following = phrase[-1] if language in VERB_LAST else phrase[start]
    has_participle = following in verbs
    return phrase[start:] if has_participle else own_verb + phrase[start:]


def _with_particle_joined(words: list[Readings]) -> list[list[Readings]]:
    """The readings of "gab den Löffel ab" in which the last word is the prefix of another."""
    *others, last = words or [frozenset()]
    return [
        [*others[:at], frozenset(p + lemma for p in last for lemma in word), *others[at + 1 :]]
        for at, word in enumerate(others)
    ]


def _left_over(words: Sequence[Readings], wanted: Sequence[Readings]) -> list[Readings] | None:
    """The other words, if the wanted ones are all among them in order."""
    rest, found = [], 0
    for word in words:
        if found < len(wanted) and word & wanted[found] - {_NOUN}:
            found += 1
        else:
            rest.append(word)
    return rest if found == len(wanted) else None


def _is_verb(word: Readings, grammar: Grammar) -> bool:
    """Whether a reading ends as an infinitive does. So do some nouns, which costs little."""
    if word & grammar.auxiliaries:
        return True
    if not word.isdisjoint((_CLITIC, _POSSESSIVE, _NOUN)):
        return False
    return any(re.search(rf"\w(?:{grammar.infinitive})$", reading) for reading in word)


def _is_helper(word: Readings, grammar: Grammar) -> bool:
    return _CLITIC in word or not word.isdisjoint(grammar.auxiliaries)


def _is_negated(phrase: list[Readings], grammar: Grammar) -> bool:
    return any(not word.isdisjoint(grammar.negations) for word in phrase)
