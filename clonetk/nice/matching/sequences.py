"""Matching words and slots that follow one another, outwards from the rarest word."""

from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, PAUSE, SENTENCE_END, Longs, Mask
from clonetk.nice.matching.lexicon import Lexicon
from clonetk.nice.matching.matches import Matches
from clonetk.text.patterns.notation import Slot
from clonetk.text.patterns.words import (
    ARTICLES,
    CONJUNCTIONS,
    POSSESSIVES,
    PREPOSITIONS,
    can_open_object,
    is_english,
)

LONGEST_FILLER = 4
_MOST_TOKENS = 2 * LONGEST_FILLER + 1

Step = frozenset[int] | Slot
"""The tokens that may stand in one place, or a slot."""


def match_sequence(lexicon: Lexicon, steps: Sequence[Step]) -> Matches:
    """The matches in corpus order. Slots take as few words as they can."""
    counts = {at: lexicon.count(s) for at, s in enumerate(steps) if not isinstance(s, Slot)}
    slots = {at: step for at, step in enumerate(steps) if isinstance(step, Slot)}
    rarest = min(counts, key=counts.__getitem__)
    anchors = lexicon.positions(_ids(steps[rarest]))
    # In each row, step k takes the tokens from edges[k] up to edges[k + 1].
    edges = np.zeros((len(anchors), len(steps) + 1), dtype=np.int64)
    edges[:, rarest], edges[:, rarest + 1] = anchors, anchors + 1
    for at in range(rarest + 1, len(steps)):
        edges = _extended(lexicon, edges, steps, at, 1)
    for at in reversed(range(rarest)):
        edges = _extended(lexicon, edges, steps, at, -1)
    for (one, slot), (other, second) in combinations(slots.items(), 2):
        if slot.letter and slot.letter == second.letter:
            edges = edges[
                _same_words(lexicon, edges[:, one : one + 2], edges[:, other : other + 2])
            ]
    if slots:
        edges = _shortest(edges, min(counts), max(counts))
    fillers = np.empty((len(edges), len(slots), 2), dtype=np.int64)
    for number, at in enumerate(slots):
        first, last = edges[:, at], edges[:, at + 1] - 1
        fillers[:, number, 0] = first + (lexicon.at(first) == PAUSE)
        fillers[:, number, 1] = last - (lexicon.at(last) == PAUSE)
    return Matches(edges[:, 0], edges[:, -1] - 1, fillers)


def _ids(step: Step) -> frozenset[int]:
    return frozenset() if isinstance(step, Slot) else step


def _extended(lexicon: Lexicon, edges: Longs, steps: Sequence[Step], at: int, way: int) -> Longs:
    """Partial matches with one more step: rightwards if `way` is 1, leftwards if it is -1."""
    step = steps[at]
    known, new = (at, at + 1) if way > 0 else (at + 1, at)
    nearest = edges[:, known] if way > 0 else edges[:, known] - 1
    if isinstance(step, Slot):
        tokens = lexicon.at(nearest[:, None] + way * np.arange(_MOST_TOKENS))
        fitting = list(_fits(lexicon, step, tokens, way, at in (0, len(steps) - 1)))
        if step.pronouns and not step.only and at == len(steps) - 1:
            opens = _opens_object(lexicon, nearest)
            fitting = [fits & opens for fits in fitting]
    else:
        fitting = [lexicon.table(step)[lexicon.at(nearest)]]
    grown = [edges[fits] for fits in fitting]
    for length, rows in enumerate(grown, 1):
        rows[:, new] = rows[:, known] + way * length
    edges = np.concatenate(grown)
    if isinstance(step, Slot) and not step.letter:
        # Ways of filling earlier slots that have come to the same place need not all go on.
        lettered = any(isinstance(other, Slot) and other.letter for other in steps)
        if not lettered and sum(isinstance(other, Slot) for other in steps) > 2:
            ends = np.where(edges > 0, edges, edges.max(axis=1, keepdims=True, initial=0))
            reached = np.stack([ends.min(axis=1), ends.max(axis=1)], axis=1)
            edges = edges[np.unique(reached, axis=0, return_index=True)[1]]
    return edges


def _fits(lexicon: Lexicon, slot: Slot, tokens: Longs, way: int, outer: bool) -> Iterator[Mask]:
    """For each length from 1 up, whether that many of each row's tokens can fill the slot."""
    if slot.only:
        yield lexicon.table(lexicon.ids(slot.only))[tokens[:, 0]]
        return
    english = is_english(lexicon.language)
    determiners = lexicon.table(lexicon.ids(ARTICLES | POSSESSIVES if english else ()))
    breaks = lexicon.table(lexicon.ids(PREPOSITIONS | CONJUNCTIONS))
    # Only a wildcard between words may hold punctuation, as in "the more [I read,] the more".
    punctuated = slot.wildcard and not outer and not slot.owner
    for length in range(1, (_MOST_TOKENS if punctuated else LONGEST_FILLER) + 1):
        filler = tokens[:, :length][:, ::way]
        words = (filler >= FIRST_WORD).sum(axis=1)
        fits = (filler != SENTENCE_END).all(axis=1) & (words >= 1) & (words <= LONGEST_FILLER)
        if not punctuated:
            fits &= words == length
        if slot.owner and english:
            noun = lexicon.possessive_nouns[filler[:, -1]] & ~breaks[filler].any(axis=1)
            fits &= noun | (lexicon.possessive_pronouns[filler[:, 0]] & (length == 1))
        elif outer and way > 0 and not slot.letter:
            # A last slot does not stop at "the", unless nothing follows, as after "her".
            fits &= ~determiners[filler[:, -1]] | (tokens[:, length] < FIRST_WORD)
        yield fits


def _opens_object(lexicon: Lexicon, positions: Longs) -> Mask:
    """Whether an object can begin at each position. Only English has a test of that."""
    if not is_english(lexicon.language):
        return np.ones(len(positions), dtype=bool)
    index, tokens = lexicon.index, lexicon.at(positions)
    openers = [t for t in np.unique(tokens).tolist() if can_open_object(index.vocabulary[t])]
    is_name = index.capitals[positions].astype(bool) & (tokens != index.ids.get("i"))
    return np.asarray(lexicon.table(openers)[tokens] | is_name)


def _same_words(lexicon: Lexicon, one: Longs, other: Longs) -> Mask:
    """Whether two stretches hold the same tokens, punctuation at their ends aside."""

    def trimmed(edges: Longs) -> Longs:
        start = edges[:, :1] + (lexicon.at(edges[:, :1]) == PAUSE)
        end = edges[:, 1:] - (lexicon.at(edges[:, 1:] - 1) == PAUSE)
        positions = start + np.arange(_MOST_TOKENS)
        return np.where(positions < end, lexicon.at(positions), -1)

    return np.asarray((trimmed(one) == trimmed(other)).all(axis=1))


def _shortest(edges: Longs, first_word: int, last_word: int) -> Longs:
    """Of matches that share their first or their last fixed word, the shortest."""
    for word in (first_word, last_word):
        edges = edges[np.argsort(edges[:, -1] - edges[:, 0], kind="stable")]
        edges = edges[np.unique(edges[:, word], return_index=True)[1]]
    return edges[np.argsort(edges[:, 0], kind="stable")]
