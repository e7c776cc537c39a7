"""The text that mining reads, shard by shard: an index's, without its repeated passages."""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import FIRST_WORD, SENTENCE_END, Ids, Longs, count_ids, read_only
from clonetk.corpus.index import Index
from clonetk.corpus.ngrams import NO_SPANS, spans_within
from clonetk.corpus.shards import ShardFile
from clonetk.corpus.tallies import Tally, pair_keys
from clonetk.corpus.workers import R, Workers


class TextShard(NamedTuple):
    """What a task is given. It opens the shard itself."""

    file: ShardFile
    start: int
    """Its first position in the index."""
    skipped: Longs
    """The start and end of each passage that is left out, within the shard."""
    first: int
    """Its first position in the text that is left."""

    def tokens(self) -> Ids:
        return self.read("tokens")

    def read(self, name: str) -> NDArray[Any]:
        """What is left of an array that has an item for each token."""
        values = self.file.open()[name]
        return read_only(values[~self._is_skipped()]) if len(self.skipped) else values

    def in_shard(self, positions: NDArray[Any]) -> Longs:
        """Where tokens of what is left stand in the whole shard."""
        removed = _removed(self.skipped)
        gaps = self.skipped[:, 0] - removed[:-1]
        whole: Longs = positions + removed[np.searchsorted(gaps, positions, side="right")]
        return whole

    def bigrams(self) -> Tally:
        """Each pair of tokens within a sentence, by both ids. A count may be 0."""
        ngrams = self.file.open().ngrams
        lefts, rights, counts = ngrams.bigrams()
        found = Tally(lefts, rights, counts.astype(np.int64))
        found = found.rows(slice(ngrams.bigrams_of(SENTENCE_END).stop, None))
        if len(self.skipped):
            tokens = ngrams.tokens[self._is_skipped()]
            lost = Tally.of(np.where(tokens == SENTENCE_END, -1, tokens)[:-1], tokens[1:])
            rows = pair_keys(found.lefts, found.rights).searchsorted(pair_keys(*lost[:2]))
            found.counts[rows] -= lost.counts
        return found

    def _is_skipped(self) -> NDArray[np.bool_]:
        runs = np.diff(self.skipped.ravel(), prepend=0, append=self.file.tokens)
        return np.repeat(np.arange(len(runs)) % 2 == 1, runs)


class ShardedText:
    """`skipped` has the start and end of each passage of the index that is left out."""

    def __init__(self, index: Index, workers: Workers, skipped: Longs = NO_SPANS) -> None:
        self.index, self.workers, self.skipped = index, workers, skipped
        self.types = len(index.vocabulary)
        self.shards: list[TextShard] = []
        self.size, self._removed, self._skipped_ends = 0, _removed(skipped), skipped[:, 1].copy()
        for file, start in zip(index.shards.files, index.shards.starts, strict=False):
            own = spans_within(skipped, start, start + file.tokens)
            self.shards.append(TextShard(file, start, own, self.size))
            self.size += file.tokens - int(_removed(own)[-1])

    @cached_property
    def word_counts(self) -> Longs:
        """How often each token id occurs, with 0 for punctuation."""
        if not len(self.skipped):
            return self.index.word_counts
        counts = self.sum_by_id(partial(_token_counts, self.types), "counting words")
        counts[:FIRST_WORD] = 0
        return counts

    def map(self, task: Callable[[TextShard], R], description: str) -> Iterator[R]:
        """The task's result for each shard, in order."""
        return self.workers.map(task, self.shards, description)

    def tallied(self, count: Callable[[TextShard], Tally], description: str) -> list[Path]:
        """Store each shard's tally, for `tallies.summed`."""
        paths = self.workers.new_paths(len(self.shards))
        items = list(zip(self.shards, paths, strict=True))
        self.workers.run(partial(_store, count), items, description)
        return paths

    def sum_by_id(self, count: Callable[[TextShard], NDArray[Any]], description: str) -> Longs:
        """The sum of counts by token id, which a shard may give for its lower ids only."""
        total = np.zeros(self.types, dtype=np.int64)
        for ids, counts in self.map(partial(_nonzero_counts, count), description):
            total[ids] += counts
        return total

    def common_ids(self, least: int) -> Ids:
        """For each token id: itself if it is a word with `least` uses, or else -1."""
        return np.where(self.word_counts >= least, np.arange(self.types), -1).astype(np.int32)

    def from_index(self, positions: Longs) -> Longs:
        """Where tokens of the index stand in the text that is left."""
        passed = np.searchsorted(self._skipped_ends, positions, side="right")
        return positions - self._removed[passed]


def sparse(counts: NDArray[Any]) -> tuple[Longs, Longs]:
    """The places that are not 0, and their counts."""
    ids = np.flatnonzero(counts)
    return ids, counts[ids].astype(np.int64)


def _nonzero_counts(
    count: Callable[[TextShard], NDArray[Any]], shard: TextShard
) -> tuple[Longs, Longs]:
    return sparse(count(shard))


def _store(count: Callable[[TextShard], Tally], item: tuple[TextShard, Path]) -> None:
    shard, path = item
    count(shard).save(path)


def _token_counts(types: int, shard: TextShard) -> Longs:
    return count_ids(shard.tokens(), types)


def _removed(spans: Longs) -> Longs:
    """How many tokens the first 0, 1, 2... spans hold."""
    return np.append(0, np.cumsum(spans[:, 1] - spans[:, 0]))
