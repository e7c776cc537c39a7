"""A class for each word of a corpus, without tagging it."""

from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import FIRST_WORD, Longs, Mask
from clonetk.nice.mining.text import Text, TextShard
from clonetk.text.closed_classes import CLOSED_CLASSES, INFINITIVE_MARKS, WordClass
from clonetk.text.lemmas import infinitive

_BEFORE_VERBS = (
    WordClass.SPEAKER,
    WordClass.SUBJECT,
    WordClass.IMPERSONAL,
    WordClass.REFLEXIVE,
    WordClass.AUXILIARY,
)
_BEFORE_NOUNS = (WordClass.ARTICLE, WordClass.POSSESSIVE)
_LEAST_VERB_SHARE = 0.05
_COMMONEST = 50
_MOST_CLOSURE = 0.03


def word_classes(text: Text, language: str | None, least: int = 1) -> list[str]:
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


def _uses_after(text: Text, is_cue: Mask) -> Longs:
    """How often each token follows one of the cues."""
    return text.sum_by_id(partial(_count_after, is_cue), "classing words")


def _guessed_classes(text: Text) -> list[str]:
    """With no lists, the commonest words that hardly ever end a clause count as prepositions."""
    counts, closing = text.word_counts, text.sum_by_id(_count_closing, "classing words")
    classes = [WordClass.OPEN.value] * len(counts)
    for word in np.argsort(-counts, kind="stable")[:_COMMONEST].tolist():
        if closing[word] < _MOST_CLOSURE * counts[word]:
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
