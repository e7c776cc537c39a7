"""Vectors for the words and merged units of the segmented corpus (NICE, section 3.1).

`train` makes them with word2vec, as the paper does. `from_counts` makes them from counts of each
unit's neighbours, in three steps. `choose_axes` fixes the table's rows and columns for the whole
corpus, `count_contexts` fills it for one shard, and `reduce_table` turns the sum of the shards'
tables into vectors, by positive PMI and a truncated SVD.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial, reduce
from itertools import accumulate
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from clonetk.core import progress
from clonetk.corpus.arrays import (
    FIRST_WORD,
    PAUSE,
    SENTENCE_END,
    Floats,
    Ids,
    Joined,
    Longs,
    Phrases,
    compiled,
    count_ids,
    in_parts,
)
from clonetk.corpus.sources import nameless_file
from clonetk.corpus.workers import Workers
from clonetk.nice.mining.mdl import Pruned
from clonetk.nice.mining.merging import Merged, StoredUnits

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Vectors = NDArray[np.float32]
Contexts = NDArray[np.int16]

WORD2VEC = {"sg": 0, "vector_size": 100, "window": 2, "negative": 5, "sample": 1e-3, "alpha": 0.05}
_UNITS_PER_WRITE = 2**20
_LONGEST_LINE = 5000
_DIGITS = 5

CONTEXTS = 1000
"""The end of a sentence, any other punctuation, and the commonest words."""
POSITIONS = 4
"""Two words before a unit and two after, in the order of the text."""
COLUMNS = POSITIONS * CONTEXTS
"""Context c at position p is column `p * CONTEXTS + c`."""
_NO_CONTEXT, _NO_WORD = -1, -2

DIMENSIONS = 100
SAMPLE = 8000
"""The SVD is of this many of the commonest units' rows. Every row is then projected."""
_SPARE_DIMENSIONS = 20
_ITERATIONS = 2
_NEGLIGIBLE = 1e-3
_ROWS_PER_BLOCK = 1024
_MOST_SHARDS_SUMMED = 4


class UnitVectors(NamedTuple):
    """The vectors of a segmented corpus's words and merged units, however they were made."""

    inputs: Vectors
    """For neighbours and `distance`."""
    outputs: Vectors
    """For `residual`."""
    rows: Ids
    """Each unit's row in both, or -1 if it is too rare. Rows are in the order of the units' ids."""


def unit_length(vectors: Vectors) -> Vectors:
    """Each row scaled to length 1. A row of zeros becomes NaN."""
    with np.errstate(invalid="ignore"):
        scaled: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make matrix products repeatable: BLAS rounds differently on each number of threads.

    The limit holds for the whole process, so enter this before starting threads, not inside them.
    """
    with threadpool_limits(1, "blas"):
        yield


def _units_with_vectors(counts: Longs, min_count: int) -> tuple[Longs, Ids]:
    """The units that are common enough, and each unit's row among them, or -1."""
    known = np.flatnonzero(counts >= min_count)
    rows = np.full(len(counts), -1, dtype=np.int32)
    rows[known] = np.arange(len(known))
    return known, rows


def segmented_corpus(merged: Merged, pruned: Pruned, workers: Workers) -> Ids:
    """All units in order, to be read in slices. They stay on disk."""
    stored = list(map(StoredUnits, workers.new_paths(len(merged.shards))))
    items = list(zip(merged.shards, stored, strict=True))
    sizes = list(workers.map(partial(_store_pruned, pruned), items, "pruning"))
    workers.discard(shard.path for shard in merged.shards)
    edges = list(accumulate(sizes, initial=0))
    return cast("Ids", Joined(edges, lambda number: stored[number].tokens()))


def _store_pruned(pruned: Pruned, item: tuple[StoredUnits, StoredUnits]) -> int:
    source, result = item
    result.save(units := pruned.applied(source.tokens()))
    return len(units)


def train(
    units: Ids, counts: Longs, *, min_count: int, epochs: int, seed: int, workers: int
) -> UnitVectors:
    """Train word2vec. Its output vectors are those by which a context predicts a unit."""
    from gensim.models import Word2Vec
    from gensim.models.callbacks import CallbackAny2Vec

    known, rows = _units_with_vectors(counts, min_count)
    names = [name.tobytes().decode() for name in _row_names(rows[known])]
    model = Word2Vec(**WORD2VEC, min_count=1, epochs=epochs, seed=seed, workers=workers)
    model.build_vocab_from_freq(dict(zip(names, counts[known].tolist(), strict=True)))
    with nameless_file() as path, progress("word2vec", epochs) as advance:

        class Report(CallbackAny2Vec):  # type: ignore[misc]
            def on_epoch_end(self, model: Any) -> None:
                advance(1)

        write_segmented(units, rows, path)
        total = int(counts[known].sum())
        model.train(
            corpus_file=os.fspath(path), total_words=total, epochs=epochs, callbacks=[Report()]
        )
    order = [model.wv.key_to_index[name] for name in names]
    return UnitVectors(model.wv.vectors[order], model.syn1neg[order], rows)


def write_segmented(units: Ids, rows: Ids, path: Path) -> None:
    """Write the corpus for gensim: a sentence a line, each unit as the name of its row.

    Units are never spelled as words joined by underscores, which a word may itself contain.
    """
    names = np.full((len(rows), _DIGITS + 1), ord(" "), dtype=np.uint8)
    names[rows >= 0, :_DIGITS] = _row_names(rows[rows >= 0])
    names[SENTENCE_END, -1] = ord("\n")
    spelled = names.view(f"V{_DIGITS + 1}").ravel()
    written = rows >= 0
    written[SENTENCE_END], written[PAUSE] = True, False
    with open(path, "wb") as file:
        for start in range(0, len(units), _UNITS_PER_WRITE):
            block = units[start : start + _UNITS_PER_WRITE]
            text = spelled[block[written[block]]].view(np.uint8).reshape(-1, _DIGITS + 1)
            # gensim leaves whatever comes after a line's 10,000th token untrained.
            text[_LONGEST_LINE::_LONGEST_LINE, -1] = ord("\n")
            file.write(text.data)


def _row_names(rows: Ids) -> NDArray[np.uint8]:
    """Each row number in base 64, as printable characters."""
    digits = (rows[:, None] >> 6 * np.arange(_DIGITS, dtype=np.int32)) & 63
    return (digits + ord("0")).astype(np.uint8)


class Axes(NamedTuple):
    """The rows and columns of the table. They are chosen once, for the whole corpus."""

    rows: Ids
    """Each unit's row, or -1 if it is too rare."""
    uses: Longs
    """The count of each row's unit in the whole corpus."""
    ends: Contexts
    """For each unit, its first two words and its last two, as contexts."""


def from_counts(merged: Merged, pruned: Pruned, min_count: int, workers: Workers) -> UnitVectors:
    axes = choose_axes(pruned.counts, merged.lexicon.packed, min_count)
    # Each task sums a few shards' tables, which leaves this process fewer to add.
    size = min(len(merged.shards) // (2 * workers.slots) + 1, _MOST_SHARDS_SUMMED)
    groups = [merged.shards[at : at + size] for at in range(0, len(merged.shards), size)]
    tables = workers.map(partial(_count_in_shards, pruned, axes), groups, "counting contexts")
    table = reduce(add, tables)
    workers.discard(shard.path for shard in merged.shards)
    with progress("vectors"):
        return reduce_table(table, axes, workers.threads)


def _count_in_shards(pruned: Pruned, axes: Axes, shards: list[StoredUnits]) -> "csr_array":
    return reduce(add, (count_contexts(pruned.applied(shard.tokens()), axes) for shard in shards))


def choose_axes(counts: Longs, merged: Phrases, min_count: int) -> Axes:
    """`counts` is by unit id, over the whole corpus. `merged` spells each unit that is no word.

    Of two words that are equally common, the one with the lower id is the earlier context.
    """
    known, rows = _units_with_vectors(counts, min_count)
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

    firsts = np.append(0, count_ids(units, len(axes.rows))[axes.rows >= 0].cumsum())
    windows = np.empty((firsts[-1], POSITIONS), dtype=np.int16)
    padded = np.pad(units, 2, constant_values=SENTENCE_END)
    _fill_windows(padded, axes.rows, axes.ends, firsts.copy(), windows)
    counts, columns, edges = _tally(windows, firsts)
    # scipy would widen the columns to the type of the edges.
    if edges[-1] < 2**31:
        edges = edges.astype(np.int32)
    table = csr_array((counts, columns, edges), shape=(len(axes.uses), COLUMNS))
    table.sort_indices()
    # No cell of the whole corpus's table exceeds its row's uses.
    return table.astype(np.uint32 if axes.uses.max(initial=0) < 2**32 else np.uint64, copy=False)


@one_blas_thread()
def reduce_table(table: "csr_array", axes: Axes, workers: int) -> UnitVectors:
    """The vectors of a whole corpus's table, U √Σ. `workers` does not affect them."""
    edges = [*range(0, table.shape[0], _ROWS_PER_BLOCK), table.shape[0]]
    totals = sum(in_parts(lambda low, high: table[low:high].sum(axis=0), edges, workers))
    shares = totals / np.sum(totals)
    sample = np.argsort(-axes.uses, kind="stable")[:SAMPLE]
    basis, singular_values = truncated_svd(positive_pmi(table[sample], shares).toarray())
    # A small table has fewer dimensions than are asked for, and the rest hold only rounding error.
    is_real = singular_values > _NEGLIGIBLE * singular_values[0]
    projection = np.zeros(basis.shape, dtype=np.float32)
    projection[:, is_real] = basis[:, is_real] / np.sqrt(singular_values[is_real])
    vectors = np.empty((table.shape[0], DIMENSIONS), dtype=np.float32)

    def project(low: int, high: int) -> None:
        vectors[low:high] = positive_pmi(table[low:high], shares) @ projection

    in_parts(project, edges, workers)
    return UnitVectors(vectors, vectors, axes.rows)


def positive_pmi(counts: "csr_array", shares: Floats) -> "csr_array":
    """max(0, ln(P(context | unit) / P(context))), where `shares` gives P(context)."""
    from scipy.sparse import csr_array

    ratios = counts.data / shares[counts.indices]
    ratios /= np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    weights = np.log(np.maximum(ratios.astype(np.float32), 1))
    return csr_array((weights, counts.indices, counts.indptr), shape=counts.shape)


def truncated_svd(matrix: Vectors) -> tuple[Vectors, Floats]:
    """The leading right singular vectors, as columns, and their singular values.

    This is randomised subspace iteration (Halko, Martinsson and Tropp 2011), always from the same
    start.
    """
    size = matrix.shape[1], DIMENSIONS + _SPARE_DIMENSIONS
    basis = np.random.default_rng(0).standard_normal(size, dtype=np.float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis)).Q
    projected = (matrix @ basis).astype(np.float64)
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    leading = np.argsort(-squares, kind="stable")[:DIMENSIONS]
    return basis @ rotation[:, leading].astype(np.float32), np.sqrt(np.maximum(squares[leading], 0))


@compiled
def _fill_windows(units: Ids, rows: Ids, ends: Contexts, free: Longs, windows: Contexts) -> None:
    """Write the contexts around each use of a unit at its row's next free place.

    `units` has two more ends of sentences on each side.
    """
    for at in range(2, len(units) - 2):
        row, left, right = rows[units[at]], units[at - 1], units[at + 1]
        if row >= 0:
            far_before = ends[units[at - 2], 3] if ends[left, 2] == _NO_WORD else ends[left, 2]
            far_after = ends[units[at + 2], 0] if ends[right, 1] == _NO_WORD else ends[right, 1]
            place = free[row]
            windows[place, 0] = _NO_CONTEXT if left == SENTENCE_END else far_before
            windows[place, 1], windows[place, 2] = ends[left, 3], ends[right, 0]
            windows[place, 3] = _NO_CONTEXT if right == SENTENCE_END else far_after
            free[row] += 1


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
