"""Counting the contingency table of an expression's words, in each part of a corpus."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import FIRST_WORD, Ids, Longs, compiled
from clonetk.corpus.index import Index
from clonetk.nice.association.subcorpora import Subcorpora
from clonetk.scoring.association import Contingency

MOST_WORDS = 63
"""A cell has a bit for each word."""

Place = frozenset[int]
"""The tokens that may stand in one place of an expression: a word's forms, or a mark."""


def is_word(place: Place) -> bool:
    return all(token >= FIRST_WORD for token in place)


class TableCounter:
    """Makes contingency tables. Make one for a whole list, since it keeps each word's counts."""

    def __init__(self, index: Index, subcorpora: Subcorpora) -> None:
        self._index, self._subcorpora = index, subcorpora
        self._word_counts: dict[Place, list[int]] = {}
        # For each token id, the words that it may be, as a cell. It is all 0 between calls.
        self._bits = np.zeros(len(index.vocabulary), dtype=np.int64)

    def tables(self, places: Sequence[Place]) -> list[Contingency]:
        """The table in each part. One pass over the words' own positions serves all parts."""
        counts = [self._counts(place) for place in places if is_word(place)]
        starts, cells = self._joint_windows(places, [sum(each) for each in counts])
        distinct, numbers = np.unique(cells, return_inverse=True)
        keys = self._subcorpora.parts_of(starts) * len(distinct) + numbers
        joint: dict[int, dict[int, int]] = {}
        for key, count in np.transpose(np.unique(keys, return_counts=True)).tolist():
            part, number = divmod(key, len(distinct))
            joint.setdefault(part, {})[int(distinct[number])] = count
        return [
            Contingency(joint.get(part, {}), [each[part] for each in counts], words)
            for part, words in enumerate(self._subcorpora.words)
        ]

    def _joint_windows(self, places: Sequence[Place], counts: list[int]) -> tuple[Longs, Longs]:
        """A position in each window that has two words or more in place, and the window's cell."""
        offsets = [offset for offset, place in enumerate(places) if is_word(place)]
        marks = np.array([-1 if is_word(place) else min(place) for place in places])
        bits = np.zeros(len(places), dtype=np.int64)
        for number, offset in enumerate(offsets):
            bits[offset] = 1 << number
            self._bits[list(places[offset])] |= bits[offset]
        found, done = [], 0
        # Each such window has a word other than the commonest, whose positions are never read.
        for _, offset in sorted(zip(counts, offsets, strict=True))[:-1]:
            for tokens, start, anchors in self._positions(places[offset]):
                windows = _windows(tokens, anchors, offset, marks, bits, self._bits, done)
                windows[0] += start
                found.append(windows)
            done |= int(bits[offset])
        for place in places:
            self._bits[list(place)] = 0
        starts, cells = np.concatenate(found, axis=1)
        return starts, cells

    def _counts(self, word: Place) -> list[int]:
        if word not in self._word_counts:
            in_shards = (
                self._subcorpora.counts(positions.astype(np.int64) + start)
                for _, start, positions in self._positions(word)
            )
            self._word_counts[word] = list(map(sum, zip(*in_shards, strict=True)))
        return self._word_counts[word]

    def _positions(self, word: Place) -> Iterator[tuple[Ids, int, Ids]]:
        """Each shard's tokens, its first position, and where in it the word stands."""
        shards = self._index.shards
        for shard, start in zip(shards, shards.starts, strict=False):
            yield shard["tokens"], start, np.concatenate(list(map(shard.ngrams.postings_of, word)))


@compiled
def _windows(
    tokens: Ids, anchors: Ids, offset: int, marks: Longs, bits: Longs, token_bits: Longs, done: int
) -> NDArray[np.int64]:
    """The anchors whose window has another word in place and no word of `done`, over their cells.

    An anchor stands at `offset` in its window. `marks` has the punctuation that the expression
    has at each offset, or -1 for a word. A window stops where the text's punctuation differs.
    """
    found = np.empty((2, len(anchors)), dtype=np.int64)
    size = 0
    for anchor in anchors:
        cell = bits[offset]
        for step in (-1, 1):
            at, position = offset + step, anchor + step
            while 0 <= at < len(marks) and 0 <= position < len(tokens):
                token = tokens[position]
                if marks[at] != (token if token < FIRST_WORD else -1):
                    break
                cell |= token_bits[token] & bits[at]
                at, position = at + step, position + step
        if cell != bits[offset] and not cell & done:
            found[0, size], found[1, size] = anchor, cell
            size += 1
    return found[:, :size]
