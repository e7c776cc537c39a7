"""Finding an idiom in a sentence: by rules, which need no downloaded data, or with NLTK.

By the rules, every word of the idiom must be there in some form, articles and possessives aside. Of
the ways to match them, the one nearest the dictionary form wins, and the first of equals.

`mask` is told that a sentence holds the idiom, so `locate` takes the best match at any cost. A
search of a corpus must leave out words that merely happen to stand near each other, by `cost_limit`
and `keeps_its_phrases`. The fewer content words an idiom has, the less it may vary.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

from clonetk.core import DataError, UsageError, excerpt
from clonetk.text.folding import same_word
from clonetk.text.function_words import (
    ARTICLES,
    ARTICLES_AND_POSSESSIVES,
    AUXILIARIES,
    COMMON_WORDS,
    CONJUNCTIONS,
    CONTRACTED,
    DETERMINERS,
    FUNCTION_WORDS,
    GRADED,
    GRAMMARS,
    POSSESSIVES,
    PREPOSITIONS,
    PRONOUNS,
    SUBJECTS,
    grammar_of,
)
from clonetk.text.languages import is_english
from clonetk.text.lemmas import readings, word_classes
from clonetk.text.patterns.terms import (
    VERB_LAST,
    Order,
    Pattern,
    PatternTerm,
    Word,
    pattern_of,
    wordings,
    words_of,
)
from clonetk.text.tokens import has_unspaced

_WIDEST_GAP = 10
"""Words that may stand between two words of the idiom."""

_LONGEST_COORDINATION = 5
_LONGEST_SENTENCE = 10_000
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
_DEGREE_WORD = 0.3
_IN_THE_MIDDLE_FIELD = 0.2
_IN_ANOTHER_CLAUSE = 4.0

# By the number of content words: none, one, two, more.
_VERBAL_LIMITS = (0.25, 1.5, 2.5, 3.9)
_OTHER_LIMITS = (0.25, 1.3, 1.5, 3.9)
_SLOT_WORDS = 4
_NEAR = 2
# "far too" costs less than one word does.
_DEGREE_WORDS = 2

# "What did you say" is a question, and no passive of "say what".
_PASSIVE_AUXILIARIES = AUXILIARIES - {"do", "does", "did"}
_CLAUSE_ADVERBS = frozenset(("not", "n't", "then", "there", "now", "again"))
_NEVER_OPEN_OBJECTS = (
    PREPOSITIONS | AUXILIARIES | SUBJECTS | _CLAUSE_ADVERBS | (CONJUNCTIONS - {"that", "so"})
)
_DEGREES = frozenset(["so", "too", "very", "much", "more", "most", "less", "least", "enough"])
_INTENSIFIERS = frozenset(["so", "too", "very", "far", "much", "way", "quite", "rather"])
_QUANTITIES = frozenset(["many", "much", "few", "little", "more", "fewer", "less"])
_COORDINATORS = frozenset(["und", "oder", "sondern", "en", "of"])
_BEFORE_NOUNS = ARTICLES | (POSSESSIVES - {"'s"})
_PREDETERMINERS = frozenset(("all", "both", "such", "quite", "half", "not", "n't"))
_BEFORE_DETERMINERS = (PRONOUNS - {"it"}) | _PREDETERMINERS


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
    words = words_of(sentence, language)
    if len(words) > _LONGEST_SENTENCE:
        cause = f"the sentence is longer than the locator's limit of {_LONGEST_SENTENCE:,} words"
        raise DataError(cause, "Split the text into sentences, or give a `span`.")
    for wording in reversed(wordings(idiom, language)):
        pattern = pattern_of(wording, language)
        if found := best_match(words, pattern):
            first, last = extent(words, pattern, *found)
            return words[first].start, words[last - 1].end
    # The words of an unspaced script may be cut differently in the idiom and in the sentence.
    start = sentence.find(idiom) if has_unspaced(idiom) else -1
    return (start, start + len(idiom)) if start >= 0 else None


def locator_named(
    name: str, language: str | None = None
) -> Callable[[str, str], tuple[int, int] | None]:
    """The function that `--locator` names, from a sentence and an idiom to a span."""
    locators = {"rules": locate, "nltk": locate_with_nltk}
    if name not in locators:
        raise UsageError(f"there is no locator {excerpt(name)}", f"Use {' or '.join(locators)}.")
    return partial(locators[name], language=language)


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
        least_per_word = 0 if term.optional or term.after_middle_field else _AUXILIARY
        for start, end, taken, cost in _candidates(words, terms, k, order.verb or 0, language):
            places += 1
            # One word says little alone: "they own a car" has no "one's own".
            if len(terms) == 1 and not _fills_edge_slots(words, order, start, end):
                continue
            best = Match(order.cost + cost, ()) if k == 0 else None
            for previous in range(start, max(start - _WIDEST_GAP, 0) - 1, -1) if k else ():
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


def _fills_edge_slots(words: Sequence[Word], order: Order, start: int, end: int) -> bool:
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


def can_open_object(form: str) -> bool:
    """Whether an English noun phrase that is an object can begin with this word."""
    if form in _NEVER_OPEN_OBJECTS:
        return False
    classes = word_classes(form)
    if form in FUNCTION_WORDS or form in _DEGREES or form in DETERMINERS:
        return True
    # What is left out can only be an adverb or a finite verb.
    return not classes or bool(classes & {"NOUN", "ADJ"}) or form.endswith(("ing", "ed", "en"))


def _candidates(
    words: Sequence[Word], terms: Sequence[PatternTerm], k: int, verb: int, language: str | None
) -> Iterator[tuple[int, int, int, float]]:
    """Where term k may stand: first word, word after, terms covered, and cost."""
    term = terms[k]
    if query := term.query:
        fitting = (at for at, word in enumerate(words) if query.accepts(word.form, language))
        yield from ((at, at + 1, 1, 0) for at in fitting)
        return
    solid = term.form + terms[k + 1].form if k + 1 < len(terms) else None
    for at, word in enumerate(words):
        is_ascii = word.form.isascii() and term.form.isascii()
        if word.form == term.form or (not is_ascii and same_word(word.form, term.form)):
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
    if term.after_middle_field:
        return _middle_field(words, start, end)
    if not (fronted or term.slot) and _leaves_the_phrase(order.terms[k - 1], forms):
        return None
    for at in range(start, end + 1):
        marks = words[at].before
        if _ends_sentence(words[at - 1], marks):
            return None
        if any(mark in marks for mark in ",;:—–()"):
            cost += _PUNCTUATION
    for at, form in enumerate(forms):
        if form in term.optional or (term.optional and form in ARTICLES_AND_POSSESSIVES):
            cost += 0 if form in term.optional else _OPTIONAL_WORD
        elif fronted and form in _PASSIVE_AUXILIARIES:
            cost += _AUXILIARY
        elif form in _INTENSIFIERS and not fronted and _is_graded(forms[at + 1 :]):
            cost += _DEGREE_WORD
        elif form in PREPOSITIONS or form in CONJUNCTIONS:
            cost += _CLAUSE_WORD
        else:
            cost += _IN_A_SLOT if term.slot else 1
    if fronted:
        passive = not _PASSIVE_AUXILIARIES.isdisjoint(forms) and not words[end].form.endswith("ing")
        return cost + (_PASSIVE if passive else _FRONTED)
    return cost + (_MISSING_ARTICLE if term.optional and not forms else 0)


def _middle_field(words: Sequence[Word], start: int, end: int) -> float | None:
    """The cost of words[start:end] in a German or Dutch clause, or None if they are not in one."""
    marked = [at for at in range(start, end + 1) if not set(words[at].before).isdisjoint(",;:—–()")]
    if any(_ends_sentence(words[at - 1], words[at].before) for at in range(start, end + 1)):
        return None
    # The clause may go on after an insertion: "ließ ihn, wie immer, im Stich".
    is_insertion = len(marked) == 2 and marked[1] == end
    breaks = 0 if is_insertion else len(marked)
    # "ließ Weib und Kind im Stich" is one clause, but a longer stretch with "und" is seldom so.
    inner = range(start + 1, end - 1) if end - start <= _LONGEST_COORDINATION else ()
    breaks += sum(words[at].form in _COORDINATORS and at not in inner for at in range(start, end))
    return _IN_THE_MIDDLE_FIELD * (end - start) + _IN_ANOTHER_CLAUSE * breaks


def _is_graded(forms: Sequence[str]) -> bool:
    """Whether the rest of a gap is a quantity, as after "far" in "cut far too many corners"."""
    return bool(forms) and forms[-1] in _QUANTITIES and _INTENSIFIERS.issuperset(forms[:-1])


def _leaves_the_phrase(previous: PatternTerm, gap: Sequence[str]) -> bool:
    """As in "in [the park at the] end" and "kicked [the dog and filled a] bucket"."""
    breaks = PREPOSITIONS | CONJUNCTIONS if previous.form in PREPOSITIONS else CONJUNCTIONS
    place = next((at for at, form in enumerate(gap) if at and form in breaks), len(gap))
    return not ARTICLES.isdisjoint(gap[place:])


def _ends_sentence(word: Word, marks: str) -> bool:
    stop = "." in marks and "..." not in marks and (len(word.form) > 3 or word.form in PRONOUNS)
    return (stop or "!" in marks or "?" in marks) and any(map(str.isspace, marks))


def inserted(words: Sequence[Word], order: Order, match: Match) -> list[int]:
    """The places of the words among a match's that are not the idiom's, as "all" in "spill all the
    beans". A possessive pronoun or an article that stands for the idiom's own is the idiom's.
    """
    found: list[int] = []
    for term, ((_, start), (end, _)) in zip(order.terms[1:], pairwise(match.places), strict=True):
        between, missing = list(range(start, end)), False
        for form in reversed(term.optional):
            own = [at for at in between if words[at].form == form != "'s"]
            between = [at for at in between if at not in own[-1:]]
            missing |= not own and form in ARTICLES_AND_POSSESSIVES
        others = [at for at in between if words[at].form in ARTICLES_AND_POSSESSIVES - {"'s"}]
        found += [at for at in between if not (missing and at in others[-1:])]
    return found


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
            if pattern.clitics:
                break
    return first, last


def cost_limit(pattern: Pattern) -> float:
    """The most that a match may cost where the idiom is not known to be."""
    return (_VERBAL_LIMITS if pattern.verbal else _OTHER_LIMITS)[min(_content_words(pattern), 3)]


def widest_gap(order: Order, k: int, limit: float) -> int:
    """The most words that may stand before term k."""
    term = order.terms[k]
    if k == order.verb:
        return _SLOT_WORDS
    if term.after_middle_field:
        return _WIDEST_GAP
    inserted_words = int(limit) + (_DEGREE_WORDS if limit > 2 else 0)
    return max(len(term.optional) + inserted_words, _SLOT_WORDS if term.slot else 0)


def keeps_its_phrases(words: Sequence[Word], pattern: Pattern, order: Order, match: Match) -> bool:
    """Whether an idiom has kept the shape of its phrases. A long English one need not."""
    if pattern.language in VERB_LAST:
        return _is_one_clause(words, pattern, order, match)
    content_words = _content_words(pattern)
    if not is_english(pattern.language) or content_words > 2:
        return True
    edges = match.places[0][0], match.places[-1][1]
    if content_words < 2 and order.verb is None and not _fills_edge_slots(words, order, *edges):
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
        if (term.form in GRADED and head != term.form) or _starts_a_clause(gap):
            return False
        if not pattern.verbal and not _stays_in_its_phrase(term, gap, head):
            return False
        if content_words < 2 and not _is_noun_phrase(term, gap, head, order.terms[k - 1]):
            return False
    return True


def _is_one_clause(words: Sequence[Word], pattern: Pattern, order: Order, match: Match) -> bool:
    """In German and Dutch, a verb's prefix, and the words far from a verb, must close its clause.

    So "gab den Ton an [ihn]" has no "angeben". Nor is "hat es [mit] Mut" a use of "Mut haben".
    """
    prepositions = grammar_of(pattern.language).prepositions
    must_close = len(order.terms) > len(pattern.orders[0].terms)
    for term, ((_, start), (end, _)) in zip(order.terms[1:], pairwise(match.places), strict=True):
        if term.after_middle_field and start < end:
            if words[end - 1].form in prepositions and term.form not in prepositions:
                return False
            must_close |= end - start > (_SLOT_WORDS if term.slot else _NEAR)
    end = match.places[-1][1]
    if not must_close or end == len(words):
        return True
    return bool(words[end].before.strip()) or words[end].form in _COORDINATORS


def _starts_a_clause(gap: list[str]) -> bool:
    """As in "for [I] kept" and "saw [that the] light"."""
    has_that = any(one == "that" and other in _BEFORE_NOUNS for one, other in pairwise(gap))
    return has_that or not SUBJECTS.isdisjoint(gap)


def _stays_in_its_phrase(term: PatternTerm, gap: list[str], head: str) -> bool:
    """Unlike "to [him a] letter", "in [her veins the] blood" and "for a time [was]"."""
    if term.form.endswith("ing") and head in AUXILIARIES and head != term.form:
        return False
    return not any(
        other in ARTICLES and one not in _PREDETERMINERS and one not in term.optional
        for one, other in pairwise(gap)
    )


def _is_noun_phrase(term: PatternTerm, gap: list[str], head: str, previous: PatternTerm) -> bool:
    """Unlike "to [be turned]", "to [write a letter]", "to [turn]" and "had [left word]"."""
    if term.slot:
        return True
    if term.optional and head != term.form and head.endswith(("ed", "ing")):
        return False
    determiner = next((at for at, form in enumerate(gap) if form in _BEFORE_NOUNS), None)
    if determiner is not None:
        return _BEFORE_DETERMINERS.issuperset(gap[:determiner])
    if not gap:
        return not term.optional or previous.form != "to"
    # These two are also followed by verbs.
    return previous.form not in ("to", "have") or "VERB" not in word_classes(gap[0])


def _content_words(pattern: Pattern) -> int:
    forms = [term.form for term in pattern.orders[0].terms]
    if is_english(pattern.language):
        return sum(form not in COMMON_WORDS for form in forms)
    if pattern.language in VERB_LAST and (own := GRAMMARS.get(pattern.language)):
        return sum(form not in own.nominals and form not in own.prepositions for form in forms)
    return sum(len(form) > 2 for form in forms)


def locate_with_nltk(
    sentence: str, idiom: str, language: str | None = None
) -> tuple[int, int] | None:
    """A verb-noun idiom as CLoNE finds it (section 3.2): with NLTK's tagger and WordNet.

    The span joins the nearest verb and noun. Words that are tagged as such come first.
    """
    if language not in (None, "en"):
        raise UsageError("--locator nltk knows only English", "Use --locator rules.")
    orders = pattern_of(idiom).orders
    if not orders or len(orders[0].terms) != 2 or any(term.query for term in orders[0].terms):
        cause = f"--locator nltk finds a verb and a noun, which {excerpt(idiom)} is not"
        raise DataError(cause, "Use --locator rules.")
    tagger, lemmatise = _nltk_tools()
    words = words_of(sentence)
    tags = [tag for _, tag in tagger.tag([sentence[word.start : word.end] for word in words])]

    def places(form: str, part: str) -> list[tuple[bool, int]]:
        wanted = {form, lemmatise(form, part)}
        return [
            (not tags[at].startswith(part.upper()), at)
            for at, word in enumerate(words)
            if word.form in wanted or lemmatise(word.form, part) in wanted
        ]

    verb, noun = orders[0].terms
    nouns = places(noun.form, "n")
    pairs = [
        (not_verb + not_noun, abs(v - n), min(v, n), max(v, n))
        for not_verb, v in places(verb.form, "v")
        for not_noun, n in nouns
        if v != n
    ]
    if not pairs:
        return None
    *_, first, last = min(pairs)
    return words[first].start, words[last].end


@cache
def _nltk_tools() -> tuple[Any, Any]:
    from nltk.stem import WordNetLemmatizer
    from nltk.tag import PerceptronTagger

    try:
        lemmatise = WordNetLemmatizer().lemmatize
        lemmatise("beans", "n")
        return PerceptronTagger(), lemmatise
    except LookupError as error:
        cause = "NLTK's WordNet or tagger is missing"
        fix = "Run `python -m nltk.downloader wordnet averaged_perceptron_tagger_eng`"
        if "writable by" in str(error):
            cause = "NLTK refuses its data because other accounts can write to it"
            fix = "Make the nltk_data folder private with `chmod -R go-w`"
        raise UsageError(cause, f"{fix}, or use --locator rules.") from None
