"""A candidate's type, from the classes of its words and from what stands beside its uses.

Each word of the corpus has one class, from the lists of function words or from the words that it
follows. Nothing is tagged.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import FIRST_WORD, Floats, Longs, Mask
from clonetk.nice.mining.text import ShardedText, TextShard
from clonetk.text.function_words import CLOSED_CLASSES, INFINITIVE_MARKS, WordClass
from clonetk.text.lemmas import infinitive

TYPES = ("adverbial", "linking", "verbal", "formula", "binomial", "other")
ADVERBIAL, LINKING, VERBAL, FORMULA, BINOMIAL, OTHER = range(len(TYPES))

# Patterns over the letters of `WordClass`.
_NO_CLAUSE = "[^istxbhof]*"
_BINOMIAL = "[nvarp]k[nvar]|[pdq][nva]k[nva]|p[nv]kp[nv]"  # now and then; a day or two
_NARRATION = ".*s.*"  # he said at last
_NO_EXPRESSION = ".*([dwk]|[pck][ist])|fv|pp"  # in the; so that he; se leva
_LINKING = f"[prca]{_NO_CLAUSE}[pc]|[qkd]{_NO_CLAUSE}[nvaq]c|qc"  # in spite of; as soon as
_LINKING_IF_OPENING = "[nv][pc]"  # according to, but not "fond of"
_VERBAL = "(f?v|f?x[rdwfn])[^isxb]*"  # get rid of; have a look
_VERB_LAST = "[pdnf][^istxbhck]*v"  # zur Verfügung stellen
_NO_GERMAN_EXPRESSION = "[aqc]p|c[dwq].*|pv"  # nicht mit; daß der Mensch; zu sehen
_ADVERBIAL = (
    f"[pr]{_NO_CLAUSE}[nvarq]"  # at any rate
    "|[aqc][^istxbhv]*[nar]|qv|k[aq]*[arp]"  # all the same; no doubt; or so
    "|[nvq]p[nvq]"  # side by side
)
_PREPOSITIONAL = "p.*"

_LEAST_OPENING = 0.2
_MOST_CLOSURE = 0.3
_MOST_AS_NOUN = 0.4
_LEAST_STANDALONE, _LEAST_STANDALONE_OF_PREPOSITIONAL = 0.45, 0.8

_BEFORE_VERBS = (
    WordClass.SPEAKER,
    WordClass.SUBJECT,
    WordClass.IMPERSONAL,
    WordClass.REFLEXIVE,
    WordClass.AUXILIARY,
)
_BEFORE_NOUNS = (WordClass.ARTICLE, WordClass.POSSESSIVE)
_INVERTED = ("-il", "-elle", "-ils", "-elles")  # "dit-il" is one token, which holds a subject.
_LEAST_VERB_SHARE = 0.05
_COMMONEST = 50
_MOST_CLOSURE_CLASSES = 0.03


def types_of(
    shapes: Sequence[str], signals: Mapping[str, Floats], as_noun: Floats, language: str | None
) -> NDArray[np.int8]:
    """Each candidate's place in `TYPES`, by the first rule that fits.

    `shapes` are the classes of its words, and `as_noun` is the share of its uses that follow an
    article, a possessive or a preposition.
    """
    number_of = {shape: number for number, shape in enumerate(dict.fromkeys(shapes))}
    numbers = np.array([number_of[shape] for shape in shapes])

    def has(pattern: str) -> Mask:
        fits = re.compile(pattern).fullmatch
        fitting: Mask = np.array([fits(shape) is not None for shape in number_of])[numbers]
        return fitting

    least = np.where(has(_PREPOSITIONAL), _LEAST_STANDALONE_OF_PREPOSITIONAL, _LEAST_STANDALONE)
    is_linking = has(_LINKING)
    opens = signals["opening"] > _LEAST_OPENING
    needs_more = signals["closure"] < _MOST_CLOSURE
    is_verbal = has(_VERBAL) & (as_noun < _MOST_AS_NOUN)
    is_binomial, is_none = has(_BINOMIAL), has(_NO_EXPRESSION)
    if language == "de":
        is_verbal |= has(_VERB_LAST) & ((as_noun < _MOST_AS_NOUN) | has(_PREPOSITIONAL))
        is_binomial |= has("[pr]kp") & (signals["closure"] > 0)  # nach und nach
        is_none |= has(_NO_GERMAN_EXPRESSION)
    elif language == "fr":
        is_none |= has(".*f")  # commença à se
    rules = [
        (BINOMIAL, is_binomial),
        (FORMULA, (signals["standalone"] >= least) & ~has(_NARRATION)),
        (OTHER, is_none),
        (LINKING, is_linking & needs_more),
        (VERBAL, is_verbal),
        (LINKING, has(_LINKING_IF_OPENING) & opens & needs_more),
        (ADVERBIAL, is_linking | has(_ADVERBIAL)),
    ]
    codes, conditions = zip(*rules, strict=True)
    return np.asarray(np.select(conditions, codes, OTHER), dtype=np.int8)


def word_classes(text: ShardedText, language: str | None, least: int = 1) -> list[str]:
    """The `WordClass` of each token id.

    A word is a verb if the dictionary allows it, and it follows a subject, an auxiliary or the mark
    of the infinitive more often than an article or a possessive. Words with under `least` uses are
    not looked up, and are no verbs.
    """
    if language not in CLOSED_CLASSES:
        return _guessed_classes(text)
    vocabulary, counts = text.index.vocabulary, text.word_counts
    closed = {word: own.value for word, own in CLOSED_CLASSES[language].items()}
    classes = np.array(list(map(closed.get, vocabulary, repeat(WordClass.OPEN.value))))
    if language == "fr":
        classes[[word.endswith(_INVERTED) for word in vocabulary]] = WordClass.SUBJECT
    is_mark = np.array([word == INFINITIVE_MARKS[language] for word in vocabulary])
    # What follows "you're" or "that's" is as often an adjective.
    has_copula = np.array([word.endswith(("'s", "'re", "'m")) for word in vocabulary])
    as_verb = _uses_after(text, (np.isin(classes, _BEFORE_VERBS) & ~has_copula) | is_mark)
    as_noun = _uses_after(text, np.isin(classes, _BEFORE_NOUNS))
    likely = (as_verb > as_noun) & (as_verb >= _LEAST_VERB_SHARE * counts)
    if language == "de":
        # A verb that ends its clause follows anything, but a noun has a capital.
        likely = counts > 2 * text.sum_by_id(_count_capitalised, "classing words")
    for word in np.flatnonzero(likely & (counts >= least) & (classes == WordClass.OPEN)).tolist():
        if word >= FIRST_WORD and infinitive(vocabulary[word], language):
            classes[word] = WordClass.VERB
    return list(classes.tolist())


def _uses_after(text: ShardedText, is_cue: Mask) -> Longs:
    """How often each token follows one of the cues."""
    return text.sum_by_id(partial(_count_after, is_cue), "classing words")


def _guessed_classes(text: ShardedText) -> list[str]:
    """With no lists, the commonest words that hardly ever end a clause count as prepositions."""
    counts, closing = text.word_counts, text.sum_by_id(_count_closing, "classing words")
    classes = [WordClass.OPEN.value] * len(counts)
    for word in np.argsort(-counts, kind="stable")[:_COMMONEST].tolist():
        if closing[word] < _MOST_CLOSURE_CLASSES * counts[word]:
            classes[word] = WordClass.PREPOSITION.value
    return classes


def _count_after(is_cue: Mask, shard: TextShard) -> NDArray[Any]:
    bigrams = shard.bigrams()
    cued = bigrams.rows(is_cue[bigrams.lefts])
    return np.bincount(cued.rights, cued.counts)


def _count_closing(shard: TextShard) -> NDArray[Any]:
    bigrams = shard.bigrams()
    closing = bigrams.rows(bigrams.rights < FIRST_WORD)
    return np.bincount(closing.lefts, closing.counts)


def _count_capitalised(shard: TextShard) -> NDArray[Any]:
    return np.bincount(shard.tokens()[shard.read("capitals")])
