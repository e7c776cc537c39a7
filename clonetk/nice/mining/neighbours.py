"""Each word's nearest neighbours, and the counts of the leave-one-out substitutions they make."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from clonetk.corpus.arrays import Floats, Ids, Longs, Phrases, compiled, in_parts, read_only
from clonetk.corpus.index import Index, Lookup
from clonetk.nice.mining.pairs import PhraseTable
from clonetk.nice.mining.text import ShardedText, TextShard
from clonetk.nice.mining.vectors import Vectors, one_blas_thread, unit_length

NEIGHBOURS_TRIED = 20
"""For `resistance`."""
_POOL = 15_000
"""Neighbours are drawn from this many of the commonest words, since rarer vectors are noise."""

MOST_WORDS = 2**25
"""Of substitutions that are counted in one scan of the text. It bounds their table."""

_BLOCK = 256


@one_blas_thread()
def nearest_words(index: Index, words: Ids, word_counts: Longs, k: int, threads: int = 1) -> Ids:
    """For each word, the `k` others nearest by cosine, nearest first; -1 where there is none."""
    vectors, rows = index["vectors"], index["vector_rows"]
    by_count = np.argsort(-word_counts, kind="stable")
    pool = by_count[rows[by_count] >= 0][:_POOL].astype(np.int32)
    pool_vectors = unit_length(vectors[rows[pool]])
    distinct, places = np.unique(words, return_inverse=True)
    nearest = np.full((len(distinct), k), -1, dtype=np.int32)
    known = np.flatnonzero((distinct >= 0) & (rows[distinct] >= 0))

    def fill(low: int, high: int) -> None:
        block = known[low:high]
        cosines = unit_length(vectors[rows[distinct[block]]]) @ pool_vectors.T
        nearest[block] = _best(cosines, pool, distinct[block], k)

    in_parts(fill, [*range(0, len(known), _BLOCK), len(known)], threads)
    return nearest[places]


def substitution_counts(ngrams: Lookup, phrases: Phrases, nearest: Ids) -> Longs:
    """The count of each phrase with its word i replaced by `nearest[i, j]`, for every i and j."""
    return ngrams.counts(_substituted(phrases, nearest)).reshape(nearest.shape)


class Substitutions:
    """The substitutions of many phrases, to be counted in batches, each in one scan of the text."""

    def __init__(self, phrases: Phrases, nearest: Ids) -> None:
        self._phrases, self._nearest = phrases, nearest
        words = np.cumsum(np.diff(phrases.edges) ** 2) * nearest.shape[1]
        batches = words[-1] // MOST_WORDS + 1
        cuts = np.unique(words.searchsorted(words[-1] * np.arange(batches) // batches))
        self._batches = list(pairwise([*cuts.tolist(), phrases.size]))
        self._ready = [self._counter(*self._batches[0])]

    def resistance(self, text: ShardedText, counts: Floats) -> Floats:
        """Each phrase's share of the uses that it and its substitutions have."""
        others = np.zeros(len(counts), dtype=np.int64)
        for low, high in self._batches:
            count = self._ready.pop() if self._ready else self._counter(low, high)
            others[low:high] = sum(text.map(count, "counting substitutions"))
            del count
        return counts / (counts + others)

    def _counter(self, low: int, high: int) -> Callable[[TextShard], Longs]:
        edges = self._phrases.edges[low : high + 1]
        own = slice(edges[0], edges[-1])
        batch = Phrases(self._phrases.words[own], edges - edges[0])
        table = PhraseTable(_substituted(batch, self._nearest[own]))
        return partial(_count_substitutions, table, batch.edges[:-1] * self._nearest.shape[1])


def _substituted(phrases: Phrases, nearest: Ids) -> Phrases:
    """Each phrase with its word i replaced by `nearest[i, j]`, in the order of i and then j."""
    lengths = np.diff(phrases.edges)
    edges = np.append(0, np.cumsum(np.repeat(lengths, lengths * nearest.shape[1])))
    words = np.empty(edges[-1], dtype=np.int32)
    _substitute(read_only(phrases.words), read_only(phrases.edges), read_only(nearest), words)
    return Phrases(words, edges)


def _count_substitutions(table: PhraseTable, firsts: Longs, shard: TextShard) -> Longs:
    return np.add.reduceat(table.counts(shard.tokens()), firsts, dtype=np.int64)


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
def _substitute(words: Ids, edges: Longs, nearest: Ids, result: Ids) -> None:
    size = 0
    for number in range(len(edges) - 1):
        for changed in range(edges[number], edges[number + 1]):
            for other in nearest[changed]:
                for at in range(edges[number], edges[number + 1]):
                    result[size] = other if at == changed else words[at]
                    size += 1
