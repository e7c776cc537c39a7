"""Vectors for any phrase, from the words beside it. word2vec has them only for merged units."""

from functools import partial

import numpy as np

from clonetk.corpus.arrays import (
    Ids,
    compiled,
    even_edges,
    in_parts,
    read_only,
)
from clonetk.corpus.parallel import tallies
from clonetk.corpus.parallel.tallies import Tally
from clonetk.nice.mining.text import Text, TextShard
from clonetk.nice.mining.vectors import Vectors, unit_length

MOST_USES = 300
_SUBSAMPLING = 1e-3


class Surroundings:
    """A phrase's vector here is the sum of the vectors of the words just before and after it.

    Very common words weigh less, as they do in word2vec.
    """

    def __init__(self, text: Text, vectors: Vectors, rows: Ids) -> None:
        self._text, counts = text, text.word_counts
        directions = np.nan_to_num(unit_length(vectors))
        weights = np.minimum(1, np.sqrt(_SUBSAMPLING * counts.sum() / counts[rows >= 0]))
        # In a tiny corpus, every word may be inside a merged unit and have no vector.
        centre = directions.sum(axis=0) / max(len(directions), 1)
        centred = (directions - centre) * weights[:, None]
        # A word with no vector has the row -1, which is this last one.
        self._vectors = np.vstack([centred, np.zeros(vectors.shape[1])]).astype(np.float32)
        self._rows = rows

    def zeros(self, phrases: int) -> Vectors:
        return np.zeros((phrases, self._vectors.shape[1]), dtype=np.float32)

    def add(self, totals: Vectors, numbers: Ids, before: Ids, after: Ids) -> None:
        """Add uses to their phrases' vectors. Rounding depends on order, so give corpus order."""
        uses = read_only(numbers), read_only(before), read_only(after)
        add = partial(_add, self._vectors, self._rows, *uses, totals)
        threads = self._text.workers.threads
        in_parts(add, even_edges(len(totals), threads), threads)

    def of_uses(self, before: Ids, after: Ids) -> Vectors:
        """The vector of one entry, from the tokens beside all its uses."""
        total, step = self.zeros(1), len(before) // MOST_USES + 1
        before, after = before[::step], after[::step]
        uses = read_only(np.zeros_like(before)), read_only(before), read_only(after)
        _add(self._vectors, self._rows, *uses, total, 0, 1)
        return total

    def of_words(self, words: Ids) -> tuple[Vectors, Ids]:
        """Words' vectors, made as the phrases' are, and each token id's row in them, or -1."""
        text, words, description = self._text, np.unique(words), "reading surroundings"
        rows = np.full(text.types, -1, dtype=np.int32)
        rows[words] = np.arange(len(words))
        paths = text.tallied(partial(_count_beside, rows, self._rows), description)
        of_words, finish = self.zeros(len(words)), partial(_sum_beside, self._vectors)
        for first, sums in tallies.summed(text.workers, paths, finish, description):
            of_words[first : first + len(sums)] = sums
        text.workers.discard(paths)
        return of_words, rows


def _count_beside(word_rows: Ids, vector_rows: Ids, shard: TextShard) -> Tally:
    """How often each word has each vector's word on either side."""
    firsts, seconds, counts = shard.bigrams().at_least(1)
    words = np.append(word_rows[firsts], word_rows[seconds])
    beside = np.append(vector_rows[seconds], vector_rows[firsts])
    return Tally.of(words, beside, np.append(counts, counts))


def _sum_beside(vectors: Vectors, tally: Tally) -> tuple[int, Vectors]:
    """The first word of a range, and the vectors from that one on."""
    from scipy.sparse import csr_array

    if not len(tally.lefts):
        return 0, vectors[:0]
    first = int(tally.lefts[0])
    cells = tally.counts.astype(np.float32), (tally.lefts - first, tally.rights)
    beside = csr_array(cells, shape=(tally.lefts[-1] - first + 1, len(vectors)))
    beside.sort_indices()
    return first, beside @ vectors


@compiled
def _add(
    vectors: Vectors,
    rows: Ids,
    numbers: Ids,
    before: Ids,
    after: Ids,
    totals: Vectors,
    low: int,
    high: int,
) -> None:
    for use in range(len(numbers)):
        if low <= numbers[use] < high:
            total = totals[numbers[use]]
            left, right = vectors[rows[before[use]]], vectors[rows[after[use]]]
            for at in range(len(total)):
                total[at] += left[at] + right[at]
