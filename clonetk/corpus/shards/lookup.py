"""Exact counts and positions of phrases in a whole corpus, from those in each shard."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, Longs, Phrases
from clonetk.corpus.shards.ngrams import NO_SPANS, counts, occurrences, spans_within
from clonetk.corpus.shards.sequence import Shards


class Lookup:
    """Looks phrases up. Those that stand in `skipped`, rows of a start and an end, do not count."""

    def __init__(self, shards: Shards, types: int, skipped: Longs = NO_SPANS) -> None:
        self._shards, self._types = shards, types
        self._skipped = [spans_within(skipped, *part).ravel() for part in pairwise(shards.starts)]

    def without(self, spans: Longs) -> "Lookup":
        return Lookup(self._shards, self._types, spans)

    def token_counts(self) -> Longs:
        """How often each token id occurs, skipped or not."""
        total = np.zeros(self._types, dtype=np.int64)
        for shard in self._shards.in_turn():
            total[shard.ngrams.leaders] += shard.ngrams.leader_counts()
        return total

    def word_counts(self) -> Longs:
        """The same, with 0 for punctuation."""
        total = self.token_counts()
        total[:FIRST_WORD] = 0
        return total

    def counts(self, phrases: Phrases) -> Longs:
        """How often each phrase occurs, overlaps included. A negative id matches nothing."""
        total = np.zeros(len(phrases.edges) - 1, dtype=np.int64)
        # Copies are never read-only, so the loop is compiled only once.
        words, edges = np.array(phrases.words), np.array(phrases.edges)
        for shard, skipped in zip(self._shards, self._skipped, strict=True):
            total += counts(shard.ngrams, words, edges, skipped)
        return total

    def positions(self, phrase: Sequence[int]) -> Longs:
        """Where a phrase starts, in corpus order."""
        words = np.array(phrase, dtype=np.int32)
        found = []
        for number, shard in enumerate(self._shards):
            own = np.sort(occurrences(shard.ngrams, words, self._skipped[number]))
            found.append(own.astype(np.int64) + self._shards.starts[number])
        return np.concatenate(found)

    def spread_sample(self, word: int, most: int) -> Longs:
        """Up to `most` evenly spaced positions of a word, in the order of the tokens after it."""
        followers, firsts, sizes, owners = [], [], [], []
        for number, shard in enumerate(self._shards):
            bigrams = shard.ngrams.bigrams_of(word)
            edges = shard.ngrams.posting_edges[bigrams.start : bigrams.stop + 1]
            followers.append(shard.ngrams.followers[bigrams])
            firsts.append(edges[:-1])
            sizes.append(np.diff(edges))
            owners.append(np.full(len(edges) - 1, number))
        order = np.argsort(np.concatenate(followers), kind="stable")
        first, size, owner = (np.concatenate(column)[order] for column in (firsts, sizes, owners))
        before = np.append(0, np.cumsum(size))
        ranks = np.arange(0, before[-1], before[-1] // most + 1)
        rows = np.searchsorted(before, ranks, side="right") - 1
        places = zip(owner[rows].tolist(), first[rows] + ranks - before[rows], strict=True)
        shards = self._shards
        found = [int(shards[part]["postings"][at]) + shards.starts[part] for part, at in places]
        return np.array(found, dtype=np.int64)
