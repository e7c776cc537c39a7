"""Exact counts of pairs of ids, over more text than fits in memory.

Each shard's pairs are counted and stored. The left ids are then cut into ranges, and each range is
summed over all shards by a task of its own. Only what that task makes of its sums is returned, so
a table of all pairs, most of which occur once, is never held.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import Arrays, Ids, Longs, compiled, open_bundle, read_only, save_bundle
from clonetk.corpus.workers import R, Workers

MOST_ROWS = 2**23
"""Of the shards' tables, a task that sums them holds about this many rows at once."""

_FEWEST_ROWS = 2**17
_NO_WEIGHTS = read_only(np.empty(0, dtype=np.int64))


class Tally(NamedTuple):
    """Distinct pairs and their counts, by left id and then in order of first occurrence."""

    lefts: Ids
    rights: Ids
    counts: Longs

    @classmethod
    def of(cls, lefts: Ids, rights: Ids, weights: NDArray[Any] = _NO_WEIGHTS) -> "Tally":
        """Count pairs, or sum their weights, which are above 0. A negative id counts nothing."""
        if not len(lefts):
            return cls(lefts, rights, np.zeros(0, dtype=np.int64))
        sizes = max(int(lefts.max()), 0) + 1, max(int(rights.max()), 0) + 1
        columns = read_only(lefts), read_only(rights), read_only(np.asarray(weights, np.int64))
        # numpy's large arrays come in huge pages, which numba's own do not.
        scratch = np.empty(len(lefts) + 1, dtype=np.int32), np.empty(len(weights) + 1, np.int64)
        ids = np.empty((2, len(lefts) + 1), dtype=np.int32)
        counts = np.empty(len(lefts) + 1, dtype=np.int64)
        size = _tally(*columns, *sizes, *scratch, ids[0], ids[1], counts)
        return cls(ids[0, :size], ids[1, :size], counts[:size])

    @classmethod
    def joined(cls, tallies: Sequence["Tally"]) -> "Tally":
        """Their rows one after another."""
        return cls(*map(np.concatenate, zip(*tallies, strict=True)))

    def rows(self, chosen: NDArray[Any] | slice) -> "Tally":
        return Tally(self.lefts[chosen], self.rights[chosen], self.counts[chosen])

    def at_least(self, count: int) -> "Tally":
        return self.rows(np.flatnonzero(self.counts >= count))

    def in_order(self) -> "Tally":
        """By right id too."""
        return self.rows(np.argsort(pair_keys(self.lefts, self.rights)))

    def save(self, path: Path, **others: NDArray[Any]) -> None:
        """Store one shard's tally for `summed`, and perhaps other arrays with it."""
        arrays: Arrays = {**self._asdict(), "counts": self.counts.astype(np.uint32), **others}
        save_bundle(path, arrays, summed=False)


def pair_keys(lefts: NDArray[Any], rights: NDArray[Any]) -> Longs:
    """One number for each pair."""
    keys: Longs = lefts.astype(np.int64) << 32 | rights
    return keys


def summed(
    workers: Workers, paths: Sequence[Path], finish: Callable[[Tally], R], description: str
) -> Iterator[R]:
    """`finish` of the sum of stored tallies, range by range. No left id is in two ranges."""
    ranges = list(pairwise(_range_edges(paths, workers.slots)))
    return workers.map(partial(_sum_range, paths, finish), ranges, description)


def frequent(workers: Workers, paths: Sequence[Path], least: int, description: str) -> Tally:
    """The pairs that stored tallies have `least` times or more in all."""
    finish = partial(Tally.at_least, count=least)
    return Tally.joined(list(summed(workers, paths, finish, description)))


def range_count(rows: int, slots: int) -> int:
    """Into how many ranges to cut so many stored rows."""
    return max(-(-rows // MOST_ROWS), min(slots, rows // _FEWEST_ROWS), 1)


def _range_edges(paths: Sequence[Path], slots: int) -> list[int]:
    """Ranges with about as many rows each, judged by a sample of each tally's."""
    step, rows, samples = max(len(paths) * 16, 1024), 0, []
    for path in paths:
        lefts = open_bundle(path).arrays["lefts"]
        rows += len(lefts)
        samples.append(lefts[:: min(step, MOST_ROWS // 4 + 1)].copy())
    sample = np.sort(np.concatenate(samples))
    ranges = range_count(rows, slots)
    cuts = sample[np.arange(1, ranges) * len(sample) // ranges]
    return sorted({0, *cuts.tolist(), np.iinfo(np.int32).max})


def _sum_range(paths: Sequence[Path], finish: Callable[[Tally], R], ids: tuple[int, int]) -> R:
    parts: list[Tally] = []
    for path in paths:
        arrays = open_bundle(path).arrays
        own = slice(*arrays["lefts"].searchsorted(np.array(ids, dtype=np.int32)))
        lefts, rights, counts = (arrays[name][own] for name in Tally._fields)
        # Copies let the file close.
        parts.append(Tally(lefts.copy(), rights.copy(), counts.astype(np.int64)))
        if sum(len(part.lefts) for part in parts[1:]) > 2 * MOST_ROWS:
            parts = [Tally.of(*Tally.joined(parts))]
    return finish(parts[0] if len(parts) == 1 else Tally.of(*Tally.joined(parts)))


@compiled
def _tally(
    lefts: Ids,
    rights: Ids,
    weights: Longs,
    left_ids: int,
    right_ids: int,
    grouped: Ids,
    grouped_weights: Longs,
    found_lefts: Ids,
    found_rights: Ids,
    found_counts: Longs,
) -> int:
    """Gather what goes with each left id, then tally one left id at a time."""
    # Pairs that do not count go to a spare last place, which is cheaper than a branch.
    free = np.zeros(left_ids + 1, dtype=np.int32)
    for at in range(len(lefts)):
        free[lefts[at] if (lefts[at] | rights[at]) >= 0 else left_ids] += 1
    place = 0
    for left in range(left_ids + 1):
        free[left], place = place, place + free[left]
    for at in range(len(lefts)):
        counts = (lefts[at] | rights[at]) >= 0
        left = lefts[at] if counts else left_ids
        grouped[free[left]] = rights[at]
        if len(weights):
            grouped_weights[free[left]] = weights[at]
        free[left] += counts
    sums = np.zeros(right_ids, dtype=np.int64)
    size = start = 0
    for left in range(left_ids):
        first = size
        for at in range(start, free[left]):
            found_rights[size] = right = grouped[at]
            size += sums[right] == 0
            sums[right] += grouped_weights[at] if len(weights) else 1
        for row in range(first, size):
            found_lefts[row], found_counts[row] = left, sums[found_rights[row]]
            sums[found_rights[row]] = 0
        start = free[left]
    return size
