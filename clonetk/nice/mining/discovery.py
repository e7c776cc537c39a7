"""The paper's part of mining, whose results the index keeps: units, and their vectors."""

from functools import partial
from itertools import accumulate
from typing import Any, cast

import numpy as np

from clonetk.core import DataError, progress
from clonetk.corpus.arrays import Arrays, Ids, Phrases
from clonetk.corpus.index import Index
from clonetk.corpus.parallel.workers import Workers
from clonetk.corpus.shards.joined import Joined
from clonetk.nice.mining import vectors
from clonetk.nice.mining.merging.mdl import Pruned, prune
from clonetk.nice.mining.merging.passes import Merged, StoredUnits, merge
from clonetk.nice.mining.repeats import repeated_spans
from clonetk.nice.mining.settings import MiningSettings
from clonetk.nice.mining.text import Text

_MOST_SHARDS_SUMMED = 4


def segment(text: Text, settings: MiningSettings) -> tuple[Merged, Pruned]:
    """Everything before the vectors: the merged corpus, and what pruning leaves of its units."""
    min_count = settings.min_count_for(int(text.word_counts.sum()))
    merged = merge(
        text,
        theta=settings.theta,
        min_count=min_count,
        max_words=settings.max_words,
        triples=settings.triples and settings.max_words >= 3,
    )
    return merged, prune(merged.counts, merged.lexicon, text.word_counts, min_count)


def discover(settings: MiningSettings, index: Index, workers: Workers) -> Arrays:
    """The arrays that mining adds to an index: words' vectors, the units, and their own signals.

    A passage that repeats an earlier document is left out first.
    """
    text = Text(index, workers, repeated_spans(index, workers))
    words = int(text.word_counts.sum())
    merged, pruned = segment(text, settings)
    if pruned.counts.max() < (min_count := settings.min_count_for(words)):
        cause = f"the corpus is too small: no word of it occurs {min_count} times"
        raise DataError(cause, "Give more text, or lower --min-count.")
    unit_vectors = _unit_vectors(merged, pruned, settings, words, workers)
    kept = np.flatnonzero(pruned.counts[text.types :])
    units, phrases = text.types + kept, Phrases.of([merged.lexicon.words[at] for at in kept])
    columns: Arrays = {
        "words": phrases.words,
        "edges": phrases.edges,
        "segmented_count": pruned.counts[units].astype(np.float64),
        "pmi": np.array(merged.lexicon.pmi)[kept],
        "mdl_gain": pruned.gains[units],
        **(unit_vectors.signals(units, phrases, pruned.counts[units]) if len(kept) else {}),
    }
    return {
        **unit_vectors.of_words(text.types),
        **{f"candidate_{name}": column for name, column in columns.items()},
        "repeated_spans": text.skipped,
        "mined_words": np.array([words]),
    }


def segmented_corpus(merged: Merged, pruned: Pruned, workers: Workers) -> Ids:
    """All units in order, to be read in slices. They stay on disk."""
    stored = list(map(StoredUnits, workers.new_paths(len(merged.shards))))
    items = list(zip(merged.shards, stored, strict=True))
    sizes = list(workers.map(partial(_store_pruned, pruned), items, "pruning"))
    workers.discard(shard.path for shard in merged.shards)
    edges = list(accumulate(sizes, initial=0))
    return cast("Ids", Joined(edges, lambda number: stored[number].tokens()))


def _unit_vectors(
    merged: Merged, pruned: Pruned, settings: MiningSettings, words: int, workers: Workers
) -> vectors.UnitVectors:
    min_count = settings.min_count_for(words)
    if settings.vectors == "word2vec":
        return vectors.train(
            segmented_corpus(merged, pruned, workers),
            pruned.counts,
            min_count=min_count,
            epochs=settings.epochs_for(words),
            seed=settings.seed,
            workers=workers.threads,
        )
    axes = vectors.choose_axes(pruned.counts, merged.lexicon.packed(), min_count)
    task = partial(_count_contexts, pruned, axes)
    # Each task sums a few shards' tables, which leaves this process fewer to add.
    size = min(len(merged.shards) // (2 * workers.slots) + 1, _MOST_SHARDS_SUMMED)
    groups = [merged.shards[at : at + size] for at in range(0, len(merged.shards), size)]
    table = vectors.sum_tables(workers.map(task, groups, "counting contexts"))
    workers.discard(shard.path for shard in merged.shards)
    with progress("vectors"):
        return vectors.reduce_table(table, axes, workers.threads)


def _store_pruned(pruned: Pruned, item: tuple[StoredUnits, StoredUnits]) -> int:
    source, result = item
    result.save(units := pruned.applied(source.tokens()))
    return len(units)


def _count_contexts(pruned: Pruned, axes: vectors.Axes, shards: list[StoredUnits]) -> Any:
    tables = (vectors.count_contexts(pruned.applied(shard.tokens()), axes) for shard in shards)
    return vectors.sum_tables(tables)
