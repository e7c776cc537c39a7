"""The comparison groups, drawn from the corpus: the paper's three, and a matched one."""

from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np

from clonetk.core import log
from clonetk.corpus.arrays import FIRST_WORD, Ids, Phrase, Phrases, word_count
from clonetk.corpus.index import Index
from clonetk.text.tags import tag
from clonetk.text.tokens import normalise, written_words

# In BNC tags. Runs of nouns are set aside first, so that "old dining room" gives no "old dining".
_GRAMMAR = """
    compound: {<NN.><NN.>+}
    an: {<AJ0><NN.>}
    vn: {<VV.><AT0|DT0|DPS><NN.>}
"""
_SENTENCES_PER_DRAW = 50
_LONGEST_TAGGED = 100
_POSITIONS = 200_000
_CLOSE = np.log(1.1)

Group = dict[Phrase, Phrase | None]
"""Each phrase of a comparison group, and in the matched group the expression that it matches."""


def draw_baselines(
    index: Index, targets: Sequence[Phrase], size: int, seed: int, english: bool
) -> dict[str, Group]:
    """`size` distinct phrases for each group, none of them a target. Targets must be attested."""
    groups = {"random": _random_trigrams(index, targets, size, seed)}
    groups["matched"] = _matched(index, targets, size, seed)
    if english:
        groups = _tagged(index, targets, size, seed) | groups
    else:
        log.warning(
            "The corpus is not taken for English, so the groups an and vn, which need an English "
            "tagger, are off. --english turns them on."
        )
    for group, drawn in groups.items():
        if len(drawn) < size:
            log.warning("The corpus gave only %d of %d for the group %s.", len(drawn), size, group)
    return groups


def _tagged(index: Index, targets: Sequence[Phrase], size: int, seed: int) -> dict[str, Group]:
    """Tag sentences in random order, and take the phrases that fit, until both groups are full."""
    from nltk.chunk import RegexpParser

    parser = RegexpParser(_GRAMMAR)
    found: dict[str, Group] = {"an": {}, "vn": {}}
    taken, total = set(targets), index.sentence_count
    rng = np.random.default_rng([seed, 0])
    for number in rng.choice(total, min(total, _SENTENCES_PER_DRAW * size), replace=False):
        if all(len(phrases) >= size for phrases in found.values()):
            break
        words = [word or "," for word in written_words(index.sentence(int(number)))]
        words = [*words[:_LONGEST_TAGGED], "."]
        for chunk in parser.parse(list(zip(words, tag(words), strict=True))).subtrees():
            if chunk.label() in found:
                phrase = index.encode(normalise(word) for word, _ in chunk.leaves())
                if phrase not in taken and min(phrase) >= FIRST_WORD:
                    found[chunk.label()][phrase] = None
    return {group: dict.fromkeys(islice(found[group], size)) for group in found}


def _random_ngrams(index: Index, length: int, draws: int, rng: np.random.Generator) -> Ids:
    """Runs of words from random places, a row each, so that common ones come up more often."""
    tokens = index.tokens
    places = max(0, len(tokens) - length)
    starts = rng.choice(places, min(draws, places), replace=False)
    rows: Ids = tokens[starts[:, None] + np.arange(length)]
    return rows[(rows >= FIRST_WORD).all(axis=1)]


def _random_trigrams(index: Index, targets: Sequence[Phrase], size: int, seed: int) -> Group:
    rows = _random_ngrams(index, 3, 20 * size + 1000, np.random.default_rng([seed, 1]))
    taken = set(targets)
    distinct = dict.fromkeys(map(tuple, rows.tolist()))
    return dict.fromkeys(islice((phrase for phrase in distinct if phrase not in taken), size))


def _matched(index: Index, targets: Sequence[Phrase], size: int, seed: int) -> Group:
    """For targets in random order, a phrase as long, within 10% of its count if there is one."""
    rng = np.random.default_rng([seed, 2])
    partners = list(islice(cycle(targets[at] for at in rng.permutation(len(targets))), size))
    taken = set(targets)
    drawn: Group = {}
    for length in sorted({word_count(partner) for partner in partners}):
        rows = rng.permutation(np.unique(_random_ngrams(index, length, _POSITIONS, rng), axis=0))
        edges = np.arange(len(rows) + 1) * length
        log_counts = np.log(index.ngrams.counts(Phrases(rows.ravel(), edges)))
        for partner in (partner for partner in partners if word_count(partner) == length):
            miss = np.abs(log_counts - np.log(index.counts([partner])[0]))
            order = np.argsort(np.maximum(miss, _CLOSE), kind="stable")
            nearest = (tuple(rows[at].tolist()) for at in order)
            if phrase := next((phrase for phrase in nearest if phrase not in taken), None):
                taken.add(phrase)
                drawn[phrase] = partner
    return drawn
