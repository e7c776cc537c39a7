"""Counts of the units that stand near each unit. A corpus's table is the sum of its shards'."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import SENTENCE_END, Ids, Longs, Phrases, compiled

if TYPE_CHECKING:
    from scipy.sparse import csr_array

OFFSETS = (-2, -1, 1, 2)
CONTEXTS = 3000


class Axes(NamedTuple):
    """The rows and columns of the table. They are chosen once, for the whole corpus."""

    rows: Ids
    """Each unit's row, or -1 if it is too rare."""
    contexts: Ids
    """Each unit's place among the contexts, or -1. Each of `OFFSETS` has a column for each."""
    uses: Longs
    """The count of each row's unit in the whole corpus."""


def choose_axes(counts: Longs, merged: Phrases, min_count: int) -> Axes:
    """`counts` is by unit id, over the whole corpus. `merged` spells each unit that is no word."""
    known = np.flatnonzero(counts >= min_count)
    rows = np.full(len(counts), -1, dtype=np.int32)
    rows[known] = np.arange(len(known))
    commonest = known[np.argsort(-counts[known], kind="stable")[:CONTEXTS]]
    contexts = np.full(len(counts), -1, dtype=np.int32)
    contexts[commonest] = np.arange(len(commonest))
    return Axes(rows, contexts, counts[known])


def count_contexts(units: Ids, axes: Axes) -> "csr_array":
    """The table of one shard: a run of whole sentences of the segmented corpus."""
    from scipy.sparse import coo_array

    width = int(axes.contexts.max()) + 1
    rows, columns = _cells(units, axes.rows, axes.contexts, width)
    shape = len(axes.uses), len(OFFSETS) * width
    return coo_array((np.ones(len(rows), dtype=np.int32), (rows, columns)), shape=shape).tocsr()


def sum_tables(tables: Iterable["csr_array"]) -> "csr_array":
    """The sum of one table or more, taken one at a time. A sum may be summed again."""
    remaining = iter(tables)
    return sum(remaining, next(remaining))


@compiled
def _cells(units: Ids, rows: Ids, contexts: Ids, width: int) -> tuple[Ids, NDArray[np.int32]]:
    found = np.empty((2, len(OFFSETS) * len(units)), dtype=np.int32)
    size = 0
    for at in range(len(units)):
        if rows[units[at]] < 0:
            continue
        for slot, offset in enumerate(OFFSETS):
            near = at + offset
            if not 0 <= near < len(units) or units[at + np.sign(offset)] == SENTENCE_END:
                continue
            if contexts[units[near]] >= 0:
                found[0, size] = rows[units[at]]
                found[1, size] = slot * width + contexts[units[near]]
                size += 1
    return found[0, :size], found[1, :size]
