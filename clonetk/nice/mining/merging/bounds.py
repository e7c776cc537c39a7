"""Which pairs a later pass of merging must count. Most cannot pass θ, whatever their count.

Merging never makes two units neighbours, unless it has just formed one of them. So for any other
pair the last count is an upper bound. A unit loses at most the uses of the pairs that are merged,
which gives a lower bound on its count. A pair that fails θ even by these bounds is left out.
"""

from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import Ids, Longs, Mask, compiled, read_only
from clonetk.corpus.parallel.tallies import Tally
from clonetk.nice.mining.pairs import PairTable

_ROUNDING = 1e-9


class Doubtful(NamedTuple):
    """The pairs to count: those in `table`, and any that has a unit that `is_formed` just now."""

    table: PairTable
    is_formed: Mask

    @classmethod
    def after(
        cls, bounds: Tally, merged: Tally, formed: Ids, counts: Longs, theta: float
    ) -> tuple["Doubtful", Tally]:
        """The doubtful pairs once `merged` have become `formed`, and the others' `bounds`.

        `bounds` has all pairs that may be frequent, each with its count or more. `counts` are the
        units' before merging.
        """
        size = max(len(counts), int(formed.max(initial=0)) + 1)
        is_formed = np.zeros(size, dtype=np.bool_)
        is_formed[formed] = True
        lost = sum(np.bincount(side, merged.counts, len(counts)) for side in merged[:2])
        least = np.maximum(counts - lost, 1)
        bounds = bounds.rows(~(is_formed[bounds.lefts] | is_formed[bounds.rights]))
        most = bounds.counts / least[bounds.lefts] * counts.sum() / least[bounds.rights]
        may_pass = most > theta * (1 - _ROUNDING)
        table = PairTable(bounds.lefts[may_pass], bounds.rights[may_pass])
        return cls(table, is_formed), bounds.rows(~may_pass)

    def tally(self, ids: Ids) -> Tally:
        """Of one shard's units. A negative id counts nothing."""
        slots, pairs = self.table.find(ids[:-1], ids[1:]), np.empty((2, len(ids)), dtype=np.int32)
        size = _gather(read_only(ids), slots, self.is_formed, pairs[0], pairs[1])
        return Tally.of(pairs[0, :size], pairs[1, :size])


@compiled
def _gather(ids: Ids, slots: Ids, is_formed: Mask, lefts: Ids, rights: Ids) -> int:
    size = 0
    for at in range(len(slots)):
        left, right = ids[at], ids[at + 1]
        lefts[size], rights[size] = left, right
        size += (slots[at] >= 0) | is_formed[max(left, 0)] | is_formed[max(right, 0)]
    return size
