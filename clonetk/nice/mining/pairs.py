"""Finding many pairs of ids, or many phrases, in one scan of a shard."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import Bytes, Ids, Longs, Phrases, compiled, count_ids, read_only

_SPREAD = np.uint64(0x9E3779B97F4A7C15)
_BLOCK = 256
_MOST_FILTER_BYTES = 2**18
_ROOMY = 2**20
"""A table of up to this many slots is kept very sparse, so that few look-ups collide."""


class PairTable:
    """A hash table of pairs. `slots` has the slot of each pair that it was made from."""

    def __init__(self, lefts: Ids, rights: Ids) -> None:
        self.size = max(2 * len(lefts), min(8 * len(lefts), _ROOMY)) + 2
        self._keys = np.zeros(self.size, dtype=np.int64)
        self._filter = np.zeros(min(2 * len(lefts) + 1, _MOST_FILTER_BYTES), dtype=np.uint8)
        """A bit for each pair. It fits in the processor's cache, and rules most other pairs out."""
        self.slots = self._probe(lefts, rights, True)

    def find(self, lefts: Ids, rights: Ids) -> Ids:
        """The slot of each pair, or -1."""
        return self._probe(lefts, rights, False)

    def by_slot(self, values: NDArray[Any]) -> NDArray[Any]:
        """A value for each pair, to be indexed by what `find` gives. Any other pair has -1."""
        spread = np.full(self.size + 1, -1, dtype=values.dtype)
        spread[self.slots] = values
        return spread

    def numbers(self) -> Ids:
        """`by_slot` of each pair's place among those that the table was made from."""
        return self.by_slot(np.arange(len(self.slots), dtype=np.int32))

    def _probe(self, lefts: Ids, rights: Ids, adding: bool) -> Ids:
        slots = np.empty(len(lefts), dtype=np.int32)
        _probe(self._keys, self._filter, read_only(lefts), read_only(rights), adding, slots)
        return slots


class PhraseTable:
    """Phrases of two words or more, as a trie: a table for each length, of a prefix and a word."""

    def __init__(self, phrases: Phrases) -> None:
        self.size = phrases.size
        self._levels: list[tuple[PairTable, Ids, Ids]] = []
        """A length's table, the phrases of that length, and their slots."""
        numbers: Ids = np.arange(self.size, dtype=np.int32)
        prefixes = phrases.words[phrases.edges[:-1]]
        places, ends = phrases.edges[:-1] + 1, phrases.edges[1:]
        while len(numbers):
            table = PairTable(prefixes, phrases.words[places])
            places += 1
            whole, longer = np.flatnonzero(places == ends), np.flatnonzero(places < ends)
            self._levels.append((table, numbers[whole], table.slots[whole]))
            numbers, prefixes = numbers[longer], table.slots[longer]
            places, ends = places[longer], ends[longer]
            table.slots = table.slots[:0].copy()

    def counts(self, tokens: Ids) -> Ids:
        """How often each phrase occurs."""
        counts = np.zeros(self.size, dtype=np.int32)
        for (table, numbers, slots), (_, found) in zip(
            self._levels, self._walk(tokens), strict=True
        ):
            counts[numbers] = count_ids(found, table.size).take(slots)
        return counts

    def uses(self, tokens: Ids) -> tuple[Ids, Ids]:
        """The number and start of each use. One phrase's are in order. No phrase may be twice."""
        uses = []
        for (table, numbers, slots), (starts, found) in zip(
            self._levels, self._walk(tokens), strict=True
        ):
            number_at = np.full(table.size, -1, dtype=np.int32)
            number_at[slots] = numbers
            uses.append(found_rows(starts, take_ids(number_at, found)))
        starts, numbers = map(np.concatenate, zip(*uses, strict=True))
        return numbers, starts

    def _walk(self, tokens: Ids) -> Iterator[tuple[Ids, Ids]]:
        """For each length, where prefixes of that length start, and their slots."""
        starts, slots = np.arange(len(tokens[1:]), dtype=np.int32), tokens[:-1]
        for offset, (table, _, _) in enumerate(self._levels, 1):
            following = tokens[1:] if offset == 1 else take_ids(tokens[offset:], starts)
            starts, slots = found_rows(starts, table.find(slots, following))
            yield starts, slots


def take_ids(values: Ids, places: Ids) -> Ids:
    """As `values[places]`, which would first copy the places at twice their size."""
    found = np.empty(len(places), dtype=np.int32)
    _take_ids(read_only(values), read_only(places), found)
    return found


def found_rows(starts: Ids, found: Ids) -> tuple[Ids, Ids]:
    """Both arrays, less the rows in which `found` is negative."""
    kept = np.empty((2, len(starts) + 1), dtype=np.int32)
    size = _keep_found(read_only(starts), read_only(found), kept[0], kept[1])
    return kept[0, :size], kept[1, :size]


@compiled
def _take_ids(values: Ids, places: Ids, found: Ids) -> None:
    for at in range(len(places)):
        found[at] = values[places[at]]


@compiled
def _keep_found(starts: Ids, found: Ids, kept_starts: Ids, kept: Ids) -> int:
    size = 0
    for at in range(len(starts)):
        kept_starts[size], kept[size] = starts[at], found[at]
        size += found[at] >= 0
    return size


@compiled
def _probe(keys: Longs, bits: Bytes, lefts: Ids, rights: Ids, adding: bool, slots: Ids) -> None:
    """Linear probing. A block's first slots are read before any is judged, so reads overlap."""
    wanted, seen = np.empty(_BLOCK, dtype=np.int64), np.empty(_BLOCK, dtype=np.int64)
    half, last = np.uint64(32), len(keys) - 1
    for low in range(0, len(lefts), _BLOCK):
        own_lefts, own_rights = lefts[low : low + _BLOCK], rights[low : low + _BLOCK]
        own = slots[low : low + _BLOCK]
        for at in range(len(own)):
            # An empty slot holds 0, which no key is. The last slot stays empty.
            wanted[at] = (np.int64(own_lefts[at]) << 32) + own_rights[at] + 2
            code = np.uint64(wanted[at]) * _SPREAD >> half
            bit = code * np.uint64(8 * len(bits)) >> half
            byte, mask = bit >> np.uint64(3), np.uint8(np.uint64(1) << (bit & np.uint64(7)))
            if adding:
                bits[byte] |= mask
            absent = np.uint64(bits[byte] & mask == 0)
            own[at] = max(code * np.uint64(last) >> half, absent * np.uint64(last))
        for at in range(len(own)):
            seen[at] = keys[np.uint32(own[at])]
        for at in range(len(own)):
            slot, key = own[at] + 0, wanted[at]
            found = keys[slot] if adding else seen[at]
            while min(np.uint64(found), np.uint64(found ^ key)):
                slot = slot + 1 if slot + 1 < last else 0
                found = keys[slot]
            if adding:
                keys[slot] = found = key
            own[at] = slot | -np.int64(found == 0)
