"""A sentence and an idiom as the locator sees them.

A sentence is a list of words. An idiom is the words to find, the room between them, and the orders
in which they may come.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple, TypeVar

from clonetk.core import DataError
from clonetk.core.strings import normalize
from clonetk.text.function_words import (
    ARTICLES,
    ARTICLES_AND_POSSESSIVES,
    COMMON_WORDS,
    CONJUNCTIONS,
    GRAMMARS,
    OBJECT_PRONOUNS,
    PARTICLES,
    POSSESSIVES,
    PREPOSITIONS,
    REFLEXIVES,
    grammar_of,
)
from clonetk.text.languages import UNDETERMINED, is_english
from clonetk.text.lemmas import other_persons, past_forms, readings, separated, word_classes
from clonetk.text.patterns.notation import Choice, Parts, Query, Slot, Text, parse
from clonetk.text.tokens import HAVE_DOTLESS_I, normalise, places, segment_by_character, split_parts

LONGEST_IDIOM = 40
_LONGEST_OBJECT = 4

# Languages whose dictionaries put the verb last: "das Eis brechen", but "brach das Eis".
VERB_LAST = ("de", "nl", "lb")
_PLACEHOLDERS = frozenset(["someone", "somebody", "something"])
_COMMON_VERBS = frozenset(["do", "go", "come", "get", "have"])
_OBJECT_LEFT_OUT = 2.0
_VERB_FIRST = 0.1

_Part = TypeVar("_Part", bound=Text | Slot | Choice)
_Form = str | Query | tuple[str, ...]
"""A word or a query for one, or "" for a slot, or the only words that can fill a slot."""


class Word(NamedTuple):
    """A normalised word and its place. `before` is what stands between it and the word before."""

    form: str
    start: int
    end: int
    before: str


class PatternTerm(NamedTuple):
    """A word that must be found, and what the idiom has before it.

    `optional` are words there that may be dropped or exchanged, such as articles. `slot` says
    that any phrase may stand there. `has_object` says that a noun phrase ends the idiom after it.
    `after_middle_field` says that the rest of a German or Dutch clause may stand there, as in
    "ließ [der Graf seine Diener plötzlich] im Stich".
    """

    form: str
    readings: frozenset[str]
    optional: tuple[str, ...] = ()
    slot: bool = False
    has_object: bool = False
    after_middle_field: bool = False
    query: Query | None = None


class Order(NamedTuple):
    """One order in which the terms may come. `verb` is the verb's place if its object precedes."""

    terms: tuple[PatternTerm, ...]
    cost: float = 0
    verb: int | None = None


class Pattern(NamedTuple):
    """`after` are the optional words that follow the last term.

    If there are `clitics`, `after` has the forms of a preposition that one of them may replace.
    """

    orders: tuple[Order, ...]
    after: tuple[str, ...]
    verbal: bool
    language: str | None = None
    clitics: frozenset[str] = frozenset()


def words_of(text: str, language: str | None = None) -> list[Word]:
    """Hyphens separate words, and clitics are words: "hair's-breadth" is hair, 's, breadth."""
    parts = split_parts(segment_by_character(text))
    words: list[Word] = []
    previous = 0
    for part, (start, end) in zip(parts, places(parts, text), strict=True):
        # Older German spelling has "in's" for "ins".
        is_clitic = language == "de" and start == previous > 0 and normalise(part) == "'s"
        if is_clitic and (joined := words[-1].form + "s") in GRAMMARS["de"].prepositions:
            words[-1], previous = words[-1]._replace(form=joined, end=end), end
        elif part[0].isalpha() or part[0].isdecimal() or part[-1].isalpha() or part == "&":
            words.append(Word(_folded(part, language), start, end, text[previous:start]))
            previous = end
    return words


def _folded(word: str, language: str | None) -> str:
    """The normal form, less the differences that should not hide an idiom."""
    form = normalise(word, language)
    if form.isascii():
        return form
    form = normalize("NFKC", form).replace("æ", "ae")
    # Unless the language is known to be Turkish, "I" may be the capital of either "i" or "ı".
    return form if language in HAVE_DOTLESS_I else form.replace("ı", "i")


@lru_cache(maxsize=2**13)
def pattern_of(idiom: str, language: str | None = None) -> Pattern:
    """Read "spill_bean", "pull someone's leg", "take [sb] for a ride" or "hit the hay/sack"."""
    parts = narrowed(parse(idiom), language)
    terms, after = _terms(parts, language)
    if len(terms) > LONGEST_IDIOM:
        cause = f"the idiom is longer than the limit of {LONGEST_IDIOM} words"
        raise DataError(cause, "Is that the right column?")
    if not is_english(language) and terms:
        ends_open = isinstance(parts[-1], Slot) and not parts[-1].wildcard and len(terms) > 2
        if ends_open and (clitics := grammar_of(language).replacing.get(ending := terms[-1].form)):
            after = (ending, *sorted(grammar_of(language).fused[ending]))
            return Pattern((Order(terms[:-1]),), after, False, language, clitics)
        if language in VERB_LAST and len(terms) > 1:
            return Pattern(_clause_orders(idiom, terms, language), after, True, language)
        return Pattern((Order(terms),), after, False, language)
    if not terms:
        # An idiom such as "a something" is nothing but its optional words.
        terms = tuple(PatternTerm(word.form, readings(word.form)) for word in words_of(idiom))
        terms = terms[:LONGEST_IDIOM]
        return Pattern((Order(terms),) if terms else (), (), False)
    if isinstance(last := parts[-1], Slot) and last.only:
        orders = [Order(terms)]
        if len(terms) == 2 and _is_lexical_verb(terms[0].form):
            # A sentence that is known to hold "know someone" may have a name there.
            orders.append(Order((terms[0]._replace(has_object=True),), _OBJECT_LEFT_OUT))
        return Pattern(tuple(orders), after, False)
    if isinstance(last, Slot) and last.pronouns:
        terms = (*terms[:-1], terms[-1]._replace(has_object=True))
    first = terms[0]
    verbal = (
        len(terms) > 1 and set(first.optional) <= {"to", "not"} and first.form not in PREPOSITIONS
    )
    verbal = verbal and ("VERB" in word_classes(first.form) or "_" in idiom)
    if not verbal and "_" not in idiom:
        return Pattern((Order(terms),), after, False)
    if "_" in idiom and len(terms) == 2:
        # verb_noun says nothing of a determiner or an owner between the two.
        terms = (first, terms[1]._replace(optional=("the", "a", "'s"), slot=False))
    return Pattern((Order(terms), *(_moved(terms) if verbal else ())), after, verbal)


def _clause_orders(idiom: str, terms: tuple[PatternTerm, ...], language: str) -> tuple[Order, ...]:
    """The verb last, the verb first, and the verb first with its prefix last: "gab es ab"."""
    *rest, verb = terms
    # "von Herzen" ends in a noun.
    if idiom.split()[-1].istitle() and not idiom.istitle():
        return (Order(terms),)
    if not verb.form.endswith("n"):
        return Order(terms), Order((verb, *rest), _VERB_FIRST)
    # A pronoun comes early in its clause: "machte sich [am Morgen] auf den Weg".
    early = int(rest[0].form in ("sich", "zich", "es") and len(rest) > 1)
    rest[early] = rest[early]._replace(after_middle_field=True)
    orders = [Order((*rest, verb)), Order((verb, *rest), _VERB_FIRST)]
    if parts := separated(verb.form, language):
        prefix, simple = parts
        forms = verb.readings | readings(simple, language)
        finite = verb._replace(form=simple, readings=forms, query=None)
        orders.append(Order((finite, *rest, PatternTerm(prefix, frozenset([prefix]))), _VERB_FIRST))
    return tuple(orders)


def narrowed(parts: Sequence[_Part], language: str | None) -> tuple[_Part | Text | Slot, ...]:
    """The parts, with each slot that is really a word of the expression limited to that word.

    Nothing bounds a slot at an edge, so the other words must identify the expression by
    themselves. "pull the plug on" does. "or" does not, so "or something" means just that.
    """
    found: list[_Part | Text | Slot] = []
    for at, part in enumerate(parts):
        if not isinstance(part, Slot) or part.wildcard:
            found.append(part)
            continue
        before, after = _forms(parts[:at]), _forms(parts[at + 1 :])
        if part.names and not _is_placeholder(part, before, after, language):
            found.append(Text(part.written))
        elif is_english(language):
            found.append(
                part._replace(only=_only_words(part, before, after) if part.pronouns else ())
            )
        else:
            follows = not grammar_of(language).prepositions.isdisjoint(before[-1:])
            found.append(part._replace(after_preposition=follows))
    return tuple(found)


def _is_placeholder(slot: Slot, before: list[str], after: list[str], language: str | None) -> bool:
    """Whether "jdn.", "algo" or the like stands for a noun phrase in this language and place.

    A word in full does so only as an owner, or as the object of a verb or a preposition that has
    enough words with it. "so etwas", "etwas später" and "quelque chose comme" are fixed phrases.
    """
    if language is None or language == UNDETERMINED:
        return not slot.is_spelled
    if not (own := GRAMMARS.get(language)):
        return False
    if not slot.is_spelled:
        return True
    if slot.names.isdisjoint(own.placeholders):
        return False
    # A German noun has a capital: "das gewisse Etwas".
    if before and slot.written[0].isupper():
        return False
    content_words = sum(form not in own.function_words for form in before + after if form)
    if slot.owner or not own.prepositions.isdisjoint(before[-1:]):
        return content_words > 0
    cited = (after[-1:] if language in VERB_LAST else before[:2]) or [""]
    infinitive = re.compile(rf"\w*(?:{own.infinitive})")
    if not any(map(infinitive.fullmatch, cited)):
        # "jemandem zuliebe" has no verb, but its case shows that it is an object.
        return content_words > 0 and slot.written.lower() in ("jemandem", "jemanden")
    has_complement = "" in before + after or not own.prepositions.isdisjoint(after)
    return content_words > (0 if has_complement or slot.names & own.persons else 1)


def _only_words(slot: Slot, before: list[str], after: list[str]) -> tuple[str, ...]:
    """The words that alone can fill a slot between these, or none if any noun phrase can."""
    if before[-1:] == ["or"]:
        return slot.pronouns
    if bool(before) == bool(after):
        return ()
    neighbour = before[-1] if before else after[0]
    if neighbour in CONJUNCTIONS or (before and neighbour in ARTICLES):
        return slot.pronouns
    content_words = sum(form not in COMMON_WORDS for form in before + after if form)
    if content_words > 1:
        return ()
    if after:
        return () if "" in after and not slot.is_spelled else slot.pronouns
    if neighbour in PREPOSITIONS and (content_words or not _COMMON_VERBS.isdisjoint(before)):
        return ()
    # "sb" and "sth" are seldom written for the word itself, so they need less support.
    if not slot.is_spelled and (neighbour in PREPOSITIONS or content_words):
        return ()
    takes_persons = "someone" in slot.pronouns and _is_lexical_verb(neighbour)
    return slot.pronouns + (tuple(sorted(OBJECT_PRONOUNS)) if takes_persons else ())


def _forms(parts: Sequence[Text | Slot | Choice]) -> list[str]:
    """The words that must be there, by the first of each choice, and "" for each slot."""
    forms: list[str] = []
    for part in parts:
        if isinstance(part, Choice):
            forms += _forms(part.variants[0]) if part.variants[-1] else ()
        elif isinstance(part, Slot) and part.query:
            forms.append(part.query.headword or part.query.canonical)
        else:
            forms += [""] if isinstance(part, Slot) else [w.form for w in words_of(part.written)]
    return forms


def _is_lexical_verb(form: str) -> bool:
    return form not in COMMON_WORDS and "VERB" in word_classes(form)


def wordings(idiom: str, language: str | None) -> list[str]:
    """The idiom, and also with its reflexive pronoun before the verb if it is written onto it.

    >>> wordings("darse cuenta", "es"), wordings("rendersi conto", "it")[1]
    (['darse cuenta', 'se dar cuenta'], 'si rendere conto')
    """
    if language in ("es", "pt") and (verb := re.match(r"(\w*[aeiíô]r)-?se\b", idiom)):
        return [idiom, f"se {verb[1]}{idiom[verb.end() :]}"]
    if language == "it" and (verb := re.match(r"(\w+[aei]r)si\b", idiom)):
        return [idiom, f"si {verb[1]}e{idiom[verb.end() :]}"]
    return [idiom]


def _terms(parts: Parts, language: str | None) -> tuple[tuple[PatternTerm, ...], tuple[str, ...]]:
    terms: list[PatternTerm] = []
    optional: list[str] = []
    slot = False
    pieces = list(_pieces(parts, language))
    english = is_english(language)
    for place, (form, bracketed, is_choice) in enumerate(pieces):
        following = pieces[place + 1][0] if place + 1 < len(pieces) else ""
        owner = form == "one" and following == "'s"
        citing = english and place == 0 and len(pieces) > 2 and _is_citation_word(form, following)
        if is_choice and terms and (isinstance(form, Query) or terms[-1].query):
            terms[-1] = terms[-1]._replace(query=_either(terms[-1].query or terms[-1].form, form))
        elif isinstance(form, Query):
            if not bracketed:
                name = form.headword or form.canonical
                term = PatternTerm(name, frozenset([name]), tuple(optional), slot, query=form)
                terms.append(term)
                optional, slot = [], False
        elif isinstance(form, tuple):
            terms.append(PatternTerm(form[0], frozenset(form), tuple(optional), slot))
            optional, slot = [], False
        elif is_choice and terms and not (optional or slot):
            terms[-1] = terms[-1]._replace(readings=terms[-1].readings | readings(form, language))
        elif not form:
            slot = True
        elif owner or form in _PLACEHOLDERS:
            slot = True
            optional.append(form)
        elif bracketed or citing or (english and form in ARTICLES_AND_POSSESSIVES):
            optional.append(form)
            slot = slot or (form in POSSESSIVES and form != "'s")
        else:
            forms = REFLEXIVES if form in REFLEXIVES else readings(form, language)
            forms |= past_forms(form, language)
            if place + 1 < len(pieces):
                forms |= other_persons(form, language)
                forms = forms.union(() if following else grammar_of(language).fused.get(form, ()))
            terms.append(PatternTerm(form, forms, tuple(optional), slot))
            optional, slot = [], False
    return tuple(terms), tuple(optional)


def _either(*choices: _Form) -> Query:
    """The query for a choice such as "hand*/feet"."""
    words = (choice.word if isinstance(choice, Query) else [str(choice)] for choice in choices)
    return Query(word=tuple(word for own in words for word in own))


def _pieces(parts: Parts, language: str | None) -> Iterator[tuple[_Form, bool, bool]]:
    """Each word, whether it is optional, and whether it is another choice."""
    for part in parts:
        if isinstance(part, Choice):
            optional = not part.variants[-1]
            for number, variant in enumerate(part.variants):
                for at, (form, _, _) in enumerate(_pieces(variant, language)):
                    yield form, optional, bool(number and form and not at and not optional)
        elif isinstance(part, Slot) and part.query:
            yield part.query, False, False
        elif isinstance(part, Slot) and part.only:
            yield part.only, False, False
        elif isinstance(part, Text) or (part.is_spelled and not part.names):
            for word in words_of(part.written, language):
                yield word.form, False, "/" in word.before
        else:
            yield "", True, False
            if part.owner:
                yield "'s", True, False


def _is_citation_word(first: _Form, second: _Form) -> bool:
    """The first word of "to kick the bucket", "be in hot water" and "not give a fig"."""
    is_verb = isinstance(second, str) and "VERB" in word_classes(second)
    return first == "be" or (first in ("to", "not") and is_verb)


def _moved(terms: tuple[PatternTerm, ...]) -> Iterator[Order]:
    """The orders with a particle shifted, and with the object before the verb."""
    verb, *rest = terms
    verb = verb._replace(optional=())
    particle: list[PatternTerm] = []
    if len(rest) > 1 and rest[0].form in PARTICLES and not rest[0].slot:
        particle, rest = rest[:1], rest[1:]
    end = next(
        (at for at, term in enumerate(rest) if term.form in PREPOSITIONS | CONJUNCTIONS), len(rest)
    )
    if particle and end:
        yield Order((verb, *rest[:end], *particle, *rest[end:]), 1)
    elif 0 < end < len(rest) and rest[end].form in PARTICLES:
        yield Order((verb, rest[end], *rest[:end], *rest[end + 1 :]), 1)
    # The object may stop short of the preposition: "the slate was wiped clean".
    for size in range(1, min(end, _LONGEST_OBJECT) + 1):
        yield Order((*rest[:size], verb, *particle, *rest[size:]), 0, size)
