"""A candidate's type, from the classes of its words and from what stands beside its uses.

Each word of the corpus has one class, from the lists of function words or from the words that it
follows. Nothing is tagged.

In German a verb may open or close its phrase, a noun beside it may be its subject, and a comma sets
off every clause. So the rules say less there, and a type is reliable only in some shapes.
"""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import pairwise, repeat
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import FIRST_WORD, Floats, Longs, Mask, Phrases
from clonetk.nice.mining.text import ShardedText, TextShard
from clonetk.text.function_words import (
    CLOSED_CLASSES,
    GERMAN_DETERMINERS,
    INFINITIVE_MARKS,
    WordClass,
)
from clonetk.text.lemmas import infinitive, is_known, separated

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

_MAY_BE_NOUNS = (WordClass.OPEN, WordClass.VERB, WordClass.PARTICLE, WordClass.AUXILIARY)
"""With a capital, a word of these classes is a noun: "Wissen", "Weg", "Würde"."""

# Patterns for German, with N for a noun.
_NOUN_PHRASE = "[dwq]?[nv]?N"
_COMPLEMENT = re.compile(f"f?(p?{_NOUN_PHRASE}|n|v)?")
_RELIABLE_SHAPES = {
    "adverbial": f"p{_NOUN_PHRASE}|p[naq]|aa+|p?NpN",
    "linking": f"p{_NOUN_PHRASE}p|[apc]c",
    "formula": "(?![vx].*N|.*[stch]).*[^pdwk]",
    "binomial": r"p?([Nnv])k\1|[arp]k[arp]|pNkpN",
}
_LEAST_CLOSURE, _CLOSURE_OF_PARTICLE, _LEAST_CLOSURE_OF_PHRASE = 0.02, 0.3, 0.1
_OPENING_OF_SPEECH_TAG = 0.5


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


def shapes_of(
    phrases: Phrases, classes: Sequence[str], capitals: Floats, language: str | None
) -> list[str]:
    """The classes of each phrase's words. The share of capitals of each tells German nouns."""
    letters = np.array(classes)[phrases.words]
    if language == "de":
        letters[np.isin(letters, _MAY_BE_NOUNS) & (capitals > 0.5)] = WordClass.OPEN
    joined = "".join(letters.tolist())
    return [joined[start:end] for start, end in pairwise(phrases.edges.tolist())]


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


class VerbPhrase(NamedTuple):
    """The places of a German phrase's parts. A `particle` or `preposition` may follow its verb."""

    verb: int
    complement: range
    particle: bool
    preposition: bool
    has_object: bool
    """False if its noun may be the subject, as in "sagte die Mutter"."""


def german_shape(words: Sequence[str], capitals: Sequence[float]) -> str:
    def letter(word: str, share: float) -> str:
        closed = CLOSED_CLASSES["de"]
        if share > 0.5 and closed.get(word, WordClass.OPEN) in _MAY_BE_NOUNS:
            return "N"
        if word in closed:
            return closed[word]
        return closed.get(verb, "v") if (verb := infinitive(word, "de")) else "n"

    return "".join(map(letter, words, capitals))


def german_verb_phrase(
    words: Sequence[str], shape: str, opening: float, closure: float
) -> VerbPhrase | None:
    """The parts of a verb and what goes with it, or None if they cannot be told.

    >>> german_verb_phrase(["fing", "an"], "vp", opening=0.1, closure=0.6).particle
    True
    """
    last = len(words) - 1
    is_last = shape[-1] == "v" and (shape[0] != "v" or infinitive(words[0], "de") == words[0])
    particle = preposition = False
    is_infinitive = is_last and infinitive(words[-1], "de") == words[-1]
    # A clause goes on after "in diesem Augenblick trat", and a noun after "machte große".
    is_open = closure < _LEAST_CLOSURE_OF_PHRASE
    if is_open and (shape[-1] == "n" or (is_last and not is_infinitive)):
        return None
    if is_last:
        verb, complement = last, range(last - (words[-2] == "zu"))
    elif shape[0] == "v":
        whole = f"{words[-1]}{infinitive(words[0], 'de')}"
        may_be_particle = shape[-1] != "N" and is_known(whole, "de") and separated(whole, "de")
        particle = bool(may_be_particle)
        if particle and closure < _CLOSURE_OF_PARTICLE:  # "fing an zu", but "dachte an ihn"
            return None
        preposition = is_open and shape[-1] == "p" and words[-1] not in GERMAN_DETERMINERS
        verb, complement = 0, range(1, len(words) - (particle or preposition))
    else:
        return None
    own = shape[complement.start : complement.stop]
    if not _COMPLEMENT.fullmatch(own) or not (own or particle or preposition):
        return None
    # "mich" and "uns" may be plain objects, and a second verb must be an infinitive.
    for word, letter in zip(words[complement.start :], own, strict=False):
        if (letter == "f" and word != "sich") or (own == "v" and infinitive(word, "de") != word):
            return None
    has_object = True
    if noun := re.match(f"f?({_NOUN_PHRASE})", own):
        first = words[complement[noun.start(1)]]
        is_bare = noun[1] == "N" and not is_last and opening < _OPENING_OF_SPEECH_TAG
        is_oblique = noun[1][0] in "dwq" and first.endswith(("en", "em"))
        has_object = is_bare or is_oblique or (is_last and words[-2] == "zu")
        has_object |= noun[1] == "N" and is_infinitive
    return VerbPhrase(verb, complement, particle, preposition, has_object)


def is_reliable_in_german(
    name: str, words: Sequence[str], capitals: Sequence[float], opening: float, closure: float
) -> bool:
    """Whether a phrase has a shape in which the type of this name can be trusted."""
    shape = german_shape(words, capitals)
    if name == "verbal":
        parts = german_verb_phrase(words, shape, opening, closure)
        return parts is not None and parts.has_object
    is_whole = name == "linking" or shape[-1] == "N" or closure >= _LEAST_CLOSURE
    return (
        is_whole
        and name in _RELIABLE_SHAPES
        and re.fullmatch(_RELIABLE_SHAPES[name], shape) is not None
    )
