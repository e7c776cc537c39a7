"""Counts of the words that stand near each unit. A corpus's table is the sum of its shards'."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.corpus.arrays import FIRST_WORD, SENTENCE_END, Ids, Longs, Phrases, compiled

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Contexts = NDArray[np.int16]

CONTEXTS = 1000
"""The end of a sentence, any other punctuation, and the commonest words."""
POSITIONS = 4
"""Two words before a unit and two after, in the order of the text."""
COLUMNS = POSITIONS * CONTEXTS
"""Context c at position p is column `p * CONTEXTS + c`."""

_NO_CONTEXT, _NO_WORD = -1, -2
_BLOCK = 2**16


class Axes(NamedTuple):
    """The rows and columns of the table. They are chosen once, for the whole corpus."""

    rows: Ids
    """Each unit's row, or -1 if it is too rare."""
    uses: Longs
    """The count of each row's unit in the whole corpus."""
    ends: Contexts
    """For each unit, its first two words and its last two, as contexts."""


def choose_axes(counts: Longs, merged: Phrases, min_count: int) -> Axes:
    """`counts` is by unit id, over the whole corpus. `merged` spells each unit that is no word.

    Of two words that are equally common, the one with the lower id is the earlier context.
    """
    known = np.flatnonzero(counts >= min_count)
    rows = np.full(len(counts), -1, dtype=np.int32)
    rows[known] = np.arange(len(known))
    types = len(counts) - (len(merged.edges) - 1)
    word_counts = counts[:types].copy()
    np.add.at(word_counts, merged.words, np.repeat(counts[types:], np.diff(merged.edges)))
    common = np.flatnonzero(word_counts >= min_count)
    commonest = common[np.argsort(-word_counts[common], kind="stable")]
    chosen = np.append(np.arange(FIRST_WORD), commonest)[:CONTEXTS]
    of_words = np.full(types, _NO_CONTEXT, dtype=np.int16)
    of_words[chosen] = np.arange(len(chosen))
    ends = np.full((len(counts), 4), _NO_WORD, dtype=np.int16)
    ends[:types, 0] = ends[:types, -1] = of_words
    starts, stops = merged.edges[:-1], merged.edges[1:]
    places = np.column_stack([starts, starts + 1, stops - 2, stops - 1])
    ends[types:] = of_words[merged.words[places]]
    return Axes(rows, counts[known], ends)


def count_contexts(units: Ids, axes: Axes) -> "csr_array":
    """The table of one shard: a run of whole sentences of the segmented corpus."""
    from scipy.sparse import csr_array

    counts, columns, edges = _tally(*_windows_by_row(units, axes))
    # scipy would widen the columns to the type of the edges.
    if edges[-1] < 2**31:
        edges = edges.astype(np.int32)
    table = csr_array((counts, columns, edges), shape=(len(axes.uses), COLUMNS))
    table.sort_indices()
    return table.astype(_count_type(axes), copy=False)


def sum_tables(tables: Iterable["csr_array"]) -> "csr_array":
    """The sum of one table or more, taken one at a time. A sum may be summed again."""
    remaining = iter(tables)
    total = next(remaining)
    for table in remaining:
        total = total + table
    return total


def _count_type(axes: Axes) -> type[np.unsignedinteger]:
    """No cell of the whole corpus's table exceeds its row's uses."""
    return np.uint32 if axes.uses.max(initial=0) < 2**32 else np.uint64


def _windows_by_row(units: Ids, axes: Axes) -> tuple[Contexts, Longs]:
    """The contexts around each use of a unit, grouped by its row, and where each group starts."""
    # Units with no row form a first group, which is never read.
    groups = (axes.rows + 1)[units]
    group_ends = np.bincount(groups, minlength=len(axes.uses) + 1).cumsum()
    free = np.append(0, group_ends[:-1])
    padded = np.pad(units, 2, constant_values=SENTENCE_END)
    # Each window is moved as one 64-bit number.
    grouped = np.empty(len(units), dtype=np.int64)
    for low in range(0, len(units), _BLOCK):
        windows = _windows(axes.ends.take(padded[low : low + _BLOCK + 4], axis=0))
        grouped[_places(groups[low : low + _BLOCK], free)] = windows.view(np.int64).ravel()
    return grouped.view(np.int16).reshape(-1, POSITIONS), group_ends


def _windows(ends: Contexts) -> Contexts:
    """From the `ends` of a run of units, the contexts of all but its first two and last two."""
    first, second, second_last, last = np.ascontiguousarray(ends.T)
    before, after = last[1:-3], first[3:-1]
    far_before = np.where(second_last[1:-3] == _NO_WORD, last[:-4], second_last[1:-3])
    far_after = np.where(second[3:-1] == _NO_WORD, first[4:], second[3:-1])
    far_before[before == SENTENCE_END] = _NO_CONTEXT
    far_after[after == SENTENCE_END] = _NO_CONTEXT
    return np.column_stack([far_before, before, after, far_after])


@compiled
def _places(groups: Ids, free: Longs) -> Longs:
    """Give each member of a group the group's next free place."""
    places = np.empty(len(groups), dtype=np.int64)
    for at in range(len(groups)):
        places[at] = free[groups[at]]
        free[groups[at]] += 1
    return places


@compiled
def _tally(windows: Contexts, first_windows: Longs) -> tuple[NDArray[np.uint32], Ids, Longs]:
    """Each row's cells that are not zero: their counts, their columns, and where the row starts."""
    rows = len(first_windows) - 1
    most = 0
    for row in range(rows):
        most += min(POSITIONS * (first_windows[row + 1] - first_windows[row]), COLUMNS)
    counts, columns = np.empty(most, dtype=np.uint32), np.empty(most, dtype=np.int32)
    edges = np.zeros(rows + 1, dtype=np.int64)
    tally = np.zeros(COLUMNS, dtype=np.uint32)
    size = 0
    for row in range(rows):
        for use in range(first_windows[row], first_windows[row + 1]):
            for position in range(POSITIONS):
                if windows[use, position] != _NO_CONTEXT:
                    column = position * CONTEXTS + windows[use, position]
                    if tally[column] == 0:
                        columns[size] = column
                        size += 1
                    tally[column] += 1
        edges[row + 1] = size
        for cell in range(edges[row], size):
            counts[cell] = tally[columns[cell]]
            tally[columns[cell]] = 0
    return counts[:size], columns[:size], edges
