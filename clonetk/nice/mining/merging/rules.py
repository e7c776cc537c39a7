"""What a pass has chosen to merge, in a form that rewrites one shard."""

import math

import numpy as np

from clonetk.corpus.arrays import Floats, Ids, compiled, read_only
from clonetk.nice.mining.merging.lexicon import Lexicon
from clonetk.nice.mining.merging.triples import Triples
from clonetk.nice.mining.pairs import PairTable


class PairRule:
    """Merges from the left, unless the next pair is stronger."""

    def __init__(self, lefts: Ids, rights: Ids, strength: Floats, merged: Ids) -> None:
        self._pairs = PairTable(lefts, rights)
        self._strength, self._merged = self._pairs.by_slot(strength), self._pairs.by_slot(merged)

    def applied(self, units: Ids) -> Ids:
        slots, result = self._pairs.find(units[:-1], units[1:]), np.empty_like(units)
        return result[: _merge_pairs(read_only(units), slots, self._strength, self._merged, result)]


class TripleRule:
    """A triple's first two words get an id, so that it has two parts, but never stand as a unit."""

    def __init__(self, triples: Triples, lexicon: Lexicon) -> None:
        firsts, seconds, thirds = triples.words.T
        merged = [
            lexicon.join(lexicon.join(first, second, math.nan), third, pmi)
            for (first, second, third), pmi in zip(
                triples.words.tolist(), triples.pmi.tolist(), strict=True
            )
        ]
        self._pairs = PairTable(firsts, seconds)
        self._wholes = PairTable(self._pairs.slots, thirds)
        self._merged = self._wholes.by_slot(np.array(merged, dtype=np.int32))

    def applied(self, units: Ids) -> Ids:
        pairs = self._pairs.find(units[:-2], units[1:-1])
        starts = np.flatnonzero(pairs >= 0)
        merged, result = pairs, np.empty_like(units)
        merged[starts] = self._merged[self._wholes.find(pairs[starts], units[starts + 2])]
        return result[: _merge_triples(read_only(units), merged, result)]


Rule = PairRule | TripleRule


@compiled
def _merge_pairs(units: Ids, slots: Ids, strength: Floats, merged: Ids, result: Ids) -> int:
    """`slots` has the slot of the pair that starts at each place, or -1. Gives the new length."""
    size = at = 0
    while at < len(units):
        result[size] = units[at]
        here = slots[at] if at < len(slots) else -1
        if here >= 0:
            ahead = slots[at + 1] if at + 1 < len(slots) else -1
            if ahead < 0 or strength[here] >= strength[ahead]:
                result[size] = merged[here]
                at += 1
        size, at = size + 1, at + 1
    return size


@compiled
def _merge_triples(units: Ids, merged: Ids, result: Ids) -> int:
    """`merged` has the triple that starts at each place, or -1. Gives the new length."""
    size = at = 0
    while at < len(units):
        is_triple = at < len(merged) and merged[at] >= 0
        result[size] = merged[at] if is_triple else units[at]
        size += 1
        at += 3 if is_triple else 1
    return size
