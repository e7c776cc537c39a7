"""Each word's nearest neighbours, and the counts of the leave-one-out substitutions they make."""

import numpy as np

from clonetk.corpus.arrays import Ids, Longs, Phrases, compiled, even_edges, in_parts
from clonetk.corpus.ngrams import Ngrams, count
from clonetk.nice.mining.vectors import Vectors, one_blas_thread, unit_length

NEIGHBOURS = 10
POOL = 15_000
"""Neighbours are drawn from this many of the commonest words, since rarer vectors are noise."""

_BLOCK = 512


@one_blas_thread()
def nearest_words(words: Ids, vectors: Vectors, rows: Ids, word_counts: Longs, k: int) -> Ids:
    """For each word, the `k` other words nearest by cosine, nearest first; -1 where there is none.

    `rows` gives each word's row in `vectors`, or -1 if it has none.
    """
    by_count = np.argsort(-word_counts, kind="stable")
    pool = by_count[rows[by_count] >= 0][:POOL].astype(np.int32)
    pool_vectors = unit_length(vectors[rows[pool]])
    distinct, places = np.unique(words, return_inverse=True)
    nearest = np.full((len(distinct), k), -1, dtype=np.int32)
    known = np.flatnonzero((distinct >= 0) & (rows[distinct] >= 0))
    for start in range(0, len(known), _BLOCK):
        block = known[start : start + _BLOCK]
        cosines = unit_length(vectors[rows[distinct[block]]]) @ pool_vectors.T
        nearest[block] = _best(cosines, pool, distinct[block], k)
    return nearest[places]


def substitution_counts(ngrams: Ngrams, phrases: Phrases, nearest: Ids, workers: int = 1) -> Longs:
    """The count of each phrase with its word i replaced by `nearest[i, j]`, for every i and j."""
    counts = np.zeros(nearest.shape, dtype=np.int64)

    def fill(low: int, high: int) -> None:
        _count_all(ngrams, phrases.words, phrases.edges[low : high + 1], nearest, counts)

    in_parts(fill, even_edges(len(phrases.edges) - 1, 16 * workers), workers)
    return counts


@compiled
def _best(cosines: Vectors, pool: Ids, words: Ids, k: int) -> Ids:
    best = np.full((len(words), k), -1, dtype=np.int32)
    for row in range(len(words)):
        top = np.full(k, -2, dtype=np.float32)
        floor = top[k - 1]
        for column in range(len(pool)):
            if cosines[row, column] > floor and pool[column] != words[row]:
                place = k - 1
                while place and top[place - 1] < cosines[row, column]:
                    top[place], best[row, place] = top[place - 1], best[row, place - 1]
                    place -= 1
                top[place], best[row, place] = cosines[row, column], pool[column]
                floor = top[k - 1]
    return best


@compiled
def _count_all(ngrams: Ngrams, words: Ids, edges: Longs, nearest: Ids, counts: Longs) -> None:
    for number in range(len(edges) - 1):
        start = edges[number]
        phrase = words[start : edges[number + 1]].copy()
        for at in range(len(phrase)):
            for rank in range(nearest.shape[1]):
                phrase[at] = nearest[start + at, rank]
                counts[start + at, rank] = count(ngrams, phrase)
            phrase[at] = words[start + at]
