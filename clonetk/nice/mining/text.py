"""The text that mining reads, shard by shard: an index's, without its repeated passages.

Those repeat an earlier document, as a licence does. To find them, each shard's passages are hashed
and stored. Each range of hashes is then compared over all shards, and each shard gathers the
repeats that were found in it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus import tallies
from clonetk.corpus.arrays import (
    FIRST_WORD,
    SENTENCE_END,
    Ids,
    Joined,
    Longs,
    compiled,
    count_ids,
    open_bundle,
    read_only,
    save_bundle,
)
from clonetk.corpus.index import Index
from clonetk.corpus.ngrams import NO_SPANS, spans_within
from clonetk.corpus.shards import ShardFile, Shards
from clonetk.corpus.tallies import Tally, pair_keys
from clonetk.corpus.workers import R, Workers

SHORTEST_PASSAGE = 12
"""In words. Anything shorter may well recur by chance, as "He said nothing." does."""

Hashes = NDArray[np.uint64]
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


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

    def summed(
        self, count: Callable[[TextShard], Tally], finish: Callable[[Tally], R], description: str
    ) -> Iterator[R]:
        """`finish` of the sum of the shards' tallies, for one range of left ids after another."""
        paths = self.workers.new_paths(len(self.shards))
        items = list(zip(self.shards, paths, strict=True))
        self.workers.run(partial(_store, count), items, description)
        yield from tallies.summed(self.workers, paths, finish, description)
        self.workers.discard(paths)

    def frequent(self, count: Callable[[TextShard], Tally], least: int, description: str) -> Tally:
        """The pairs that the shards' tallies have `least` times or more in all."""
        finish = partial(Tally.at_least, count=least)
        return Tally.joined(list(self.summed(count, finish, description)))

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


def repeated_spans(index: Index, workers: Workers) -> Longs:
    """The start and end of each run of tokens that repeats an earlier document.

    A passage is a run of whole sentences with SHORTEST_PASSAGE words or more. The shortest one that
    begins at each sentence is compared, and the shortest that ends there.
    """
    if index.document_count == 1:
        return NO_SPANS
    shards, description = index.shards, "finding repeats"
    hashed = workers.new_paths(len(shards))
    rows = sum(workers.map(partial(_hash, shards.files), list(enumerate(hashed)), description))
    found = workers.new_paths(tallies.range_count(2 * rows, workers.slots))
    ranges = pairwise(2**63 * part // len(found) for part in range(len(found) + 1))
    workers.run(partial(_compare, hashed), list(zip(ranges, found, strict=True)), description)
    spans = list(workers.map(partial(_gather, found), list(pairwise(shards.starts)), description))
    workers.discard([*hashed, *found])
    return _union(np.concatenate(spans))


def _hash(files: Sequence[ShardFile], item: tuple[int, Path]) -> int:
    """Store the passages that begin or end in a shard, by their hash, and give their number."""
    number, path = item
    shards = Shards(files)
    start, end = shards.starts[number : number + 2]
    low, tokens = _with_margins(shards.joined("tokens"), start, end)
    edges = np.append(0, np.flatnonzero(tokens == SENTENCE_END) + 1)
    hashes, lengths = _sentence_hashes(read_only(tokens), edges)
    edges += low
    documents = shards.documents_of(edges[:-1])
    own = np.arange(*edges.searchsorted([start, end]))
    parts = []
    for step in (1, -1):
        passages, others = _passage_hashes(hashes, lengths, documents, step)
        # A passage of one sentence is the same both ways.
        kept = own[(others[own] >= 0) & ((others[own] != own) | (step == 1))]
        parts.append((passages[kept], kept, others[kept]))
    passages, kept, others = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(passages)
    kept, others = kept[order], others[order]
    spans = np.stack([edges[np.minimum(kept, others)], edges[np.maximum(kept, others) + 1]], axis=1)
    arrays = {"hashes": passages[order], "documents": documents[kept], "spans": spans}
    save_bundle(path, arrays, summed=False)
    return len(order)


def _with_margins(tokens: Joined, start: int, end: int) -> tuple[int, Ids]:
    """A stretch with more than a passage on each side, and where that starts."""
    low, high, step = start, end, 1024
    while low and np.count_nonzero(tokens[low:start] == SENTENCE_END) <= SHORTEST_PASSAGE:
        low, step = max(low - step, 0), 2 * step
    while high < len(tokens) and (tokens[end:high] == SENTENCE_END).sum() < SHORTEST_PASSAGE:
        high, step = min(high + step, len(tokens)), 2 * step
    return low, tokens[low:high]


def _compare(hashed: Sequence[Path], item: tuple[tuple[int, int], Path]) -> None:
    """Store the passages in a range of hashes that an earlier document has too."""
    edges, path = item
    parts = []
    for arrays in (open_bundle(each).arrays for each in hashed):
        own = slice(*arrays["hashes"].searchsorted(np.array(edges, dtype=np.uint64)))
        parts.append([arrays[name][own].copy() for name in ("hashes", "documents", "spans")])
    hashes, documents, spans = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(hashes, kind="stable")
    hashes, documents = hashes[order], documents[order]
    is_new = np.ones(len(hashes), dtype=np.bool_)
    is_new[1:] = hashes[1:] != hashes[:-1]
    earliest = np.minimum.reduceat(documents, np.flatnonzero(is_new))[np.cumsum(is_new) - 1]
    save_bundle(path, {"spans": _union(spans[order[documents > earliest]])}, summed=False)


def _gather(found: Sequence[Path], edges: tuple[int, int]) -> Longs:
    parts = [spans_within(open_bundle(path).arrays["spans"], *edges) for path in found]
    return _union(np.concatenate(parts)) + edges[0]


def _union(spans: Longs) -> Longs:
    """Spans in order, with those that touch made one."""
    starts, ends = np.sort(spans[:, 0]), np.sort(spans[:, 1])
    gaps = np.flatnonzero(starts[1:] > ends[:-1])
    columns = np.append(starts[:1], starts[gaps + 1]), np.append(ends[gaps], ends[-1:])
    return np.stack(columns, axis=1)


@compiled
def _mixed(code: np.uint64, value: np.uint64) -> np.uint64:
    code = (code ^ value) * _MULTIPLIER
    return code ^ (code >> np.uint64(29))


@compiled
def _sentence_hashes(tokens: Ids, edges: Longs) -> tuple[Hashes, Longs]:
    """A hash of each sentence's words, and their number."""
    hashes = np.full(len(edges) - 1, _MULTIPLIER, dtype=np.uint64)
    lengths = np.zeros(len(hashes), dtype=np.int64)
    for sentence in range(len(hashes)):
        for token in tokens[edges[sentence] : edges[sentence + 1]]:
            if token >= FIRST_WORD:
                hashes[sentence] = _mixed(hashes[sentence], np.uint64(token))
                lengths[sentence] += 1
    return hashes, lengths


@compiled
def _passage_hashes(
    hashes: Hashes, lengths: Longs, documents: Longs, step: int
) -> tuple[Hashes, Longs]:
    """For each sentence, the shortest passage from it: a 63-bit hash, and its other end or -1."""
    passages = np.full(len(hashes), step + 1, dtype=np.uint64)
    others = np.full(len(hashes), -1, dtype=np.int64)
    for sentence in range(len(hashes)):
        other, words = sentence, 0
        while 0 <= other < len(hashes) and documents[other] == documents[sentence]:
            passages[sentence] = _mixed(passages[sentence], hashes[other])
            words += lengths[other]
            if words >= SHORTEST_PASSAGE:
                others[sentence] = other
                break
            other += step
        passages[sentence] >>= np.uint64(1)
    return passages, others
