"""`mine-nice`: from a corpus to ranked, filtered candidate expressions.

1. `discover` is the paper's part: it merges words into units, prunes them, and learns vectors.
2. `candidate_table` lists the candidates with their signals.
3. `output.chosen_records` ranks and filters them.

The index keeps the results of the first two steps, so only the third is done on every run.
"""

from dataclasses import replace
from functools import partial, reduce
from itertools import accumulate
from operator import add
from pathlib import Path
from typing import Any, cast

import numpy as np

from clonetk.core import DataError, counted, log, progress
from clonetk.core.files import PathLike
from clonetk.core.settings import called_with
from clonetk.corpus.arrays import Arrays, Ids, Joined, Phrases
from clonetk.corpus.cluster import open_workers
from clonetk.corpus.index import Index
from clonetk.corpus.settings import CorpusOptions
from clonetk.corpus.sources import Corpus, open_corpus
from clonetk.corpus.store import has_index, index_of, mined_from, scratch_beside
from clonetk.corpus.workers import Workers
from clonetk.nice.expressions import lexicon_forms
from clonetk.nice.mining import vectors
from clonetk.nice.mining.candidates import Candidates, MinedText, plain_table
from clonetk.nice.mining.mdl import Pruned, prune
from clonetk.nice.mining.merging import Merged, StoredUnits, merge
from clonetk.nice.mining.output import check_arguments, chosen_records
from clonetk.nice.mining.pooling import pooled_table
from clonetk.nice.mining.ranking import unit_signals
from clonetk.nice.mining.repeats import repeated_spans
from clonetk.nice.mining.settings import MineNiceArguments, MiningSettings
from clonetk.nice.mining.text import ShardedText
from clonetk.records import BadRows, Row
from clonetk.records.schemas.expressions import ExpressionRecord
from clonetk.text.function_words import CLOSED_CLASSES
from clonetk.text.languages import UNDETERMINED
from clonetk.text.lemmas import INFINITIVE_ENDINGS

_ENOUGH_WORDS = 1_000_000
_MOST_SHARDS_SUMMED = 4


@called_with(MineNiceArguments)
def mine_nice(asked: MineNiceArguments) -> list[ExpressionRecord]:
    """The `top` candidates of a corpus (all of them for 0), best first.

    The index is reused while the corpus, the options of reading it and the settings of merging
    and vectors stay the same. `like` holds examples, or verdicts: the other candidates are then
    ranked by their likeness to those. `vectors` is "word2vec" or "counts"; the paper's ranking
    and `epochs` each imply word2vec. With `scheduler`, the address of a Dask scheduler, its
    workers read and count.
    """
    check_arguments(asked)
    idioms = None if asked.idioms is None else lexicon_forms(asked.idioms)
    listed = (*(asked.idioms or ()), *(asked.like or ()))
    lists = {row.source for row in listed if isinstance(row, Row)}
    settings = asked.only(MiningSettings)
    with open_workers(asked.workers, asked.scheduler) as workers:
        if asked.scheduler and asked.vectors == "word2vec":
            log.warning("word2vec runs on this machine alone; --vectors counts uses the cluster.")
        with open_corpus(asked.corpus, asked.only(CorpusOptions), asked.bad, lists) as corpus:
            index = mined_index(corpus, settings, workers, folder=asked.index, bad=asked.bad)
        has_counts = index.manifest["settings"]["vectors"] == "counts"
        if has_counts and (asked.epochs is not None or asked.seed):
            log.warning("--epochs and --seed affect only --vectors word2vec; counts never vary.")
        english = index.is_english if asked.english is None else asked.english
        language = _language_of_classes(index, english)
        table = candidate_table(index, asked, language, workers)
    return chosen_records(index, table, asked, english, language, idioms)


def mined_index(
    corpus: Corpus,
    settings: MiningSettings,
    workers: Workers,
    *,
    folder: PathLike | None = None,
    preferred: PathLike | None = None,
    bad: BadRows | None = None,
) -> Index:
    """A corpus's index with its candidates and vectors, made now unless it is stored.

    The folder `preferred` serves if it was mined from this corpus, whatever its settings. Unless
    the settings name their vectors, an index in `folder` may keep word2vec's.
    """
    if not (index := mined_from(corpus, preferred, bad)):
        if folder and settings.vectors is None:
            word2vec = replace(settings, vectors="word2vec")
            if has_index(folder, corpus, word2vec.recorded(workers.threads)):
                log.info("The index has word2vec's vectors; --vectors counts replaces them.")
                settings = word2vec
        index = index_of(
            corpus,
            folder=folder,
            settings=settings.recorded(workers.threads),
            mine=partial(discover, settings),
            workers=workers,
            bad=bad,
        )
    if (words := index.word_count) < _ENOUGH_WORDS:
        log.warning(
            "The corpus has %s, too small for word vectors to mean much: distances and "
            "neighbours need a million or more.",
            counted(words, "word"),
        )
    return index


def discover(settings: MiningSettings, index: Index, workers: Workers) -> Arrays:
    """The arrays that mining adds to an index: words' vectors, the units, and their own signals.

    A passage that repeats an earlier document is left out first.
    """
    text = ShardedText(index, workers, repeated_spans(index, workers))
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
        **(unit_signals(unit_vectors, units, phrases, pruned.counts[units]) if len(kept) else {}),
    }
    return {
        **unit_vectors.of_words(text.types),
        **{f"candidate_{name}": column for name, column in columns.items()},
        "repeated_spans": text.skipped,
        "mined_words": np.array([words]),
    }


def segment(text: ShardedText, settings: MiningSettings) -> tuple[Merged, Pruned]:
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
    table = reduce(add, workers.map(task, groups, "counting contexts"))
    workers.discard(shard.path for shard in merged.shards)
    with progress("vectors"):
        return vectors.reduce_table(table, axes, workers.threads)


def _store_pruned(pruned: Pruned, item: tuple[StoredUnits, StoredUnits]) -> int:
    source, result = item
    result.save(units := pruned.applied(source.tokens()))
    return len(units)


def _count_contexts(pruned: Pruned, axes: vectors.Axes, shards: list[StoredUnits]) -> Any:
    tables = (vectors.count_contexts(pruned.applied(shard.tokens()), axes) for shard in shards)
    return reduce(add, tables)


def _language_of_classes(index: Index, english: bool) -> str | None:
    """The corpus's language, if it has lists of function words."""
    if english or index.language == "en":
        return "en" if english else None
    return index.language if index.language in CLOSED_CLASSES else None


def candidate_table(
    index: Index, asked: MineNiceArguments, language: str | None, workers: Workers
) -> Candidates:
    """The word-for-word candidates, or with `lemmas` the pooled ones."""
    if language is None:
        known = "word classes are known for English, French and German only"
        fix = "Leave it out, or name one of those with --language."
        if asked.lemmas and index.language not in INFINITIVE_ENDINGS:
            verbs = "verbs are known for English, French, German, Italian, Portuguese and Spanish"
            raise DataError(f"--lemmas cannot pool this corpus's forms: {verbs} only", fix)
        if asked.type:
            raise DataError(f"--type cannot choose among this corpus's candidates: {known}", fix)
        log.info("`type` is null: %s.", known)

    min_count = asked.min_count_for(int(index["mined_words"][0]))

    def word_for_word(folder: Path | None) -> Arrays:
        with scratch_beside(folder, workers):
            text = MinedText(index, workers, language, min_count, rarest=min_count)
            return plain_table(text, asked.max_words)

    def pooled(folder: Path | None) -> Arrays:
        log.info("Pooling the candidates' forms. The index will keep them.")
        with scratch_beside(folder, workers):
            return pooled_table(MinedText(index, workers, language, min_count, rarest=1), plain)

    suffix = language or UNDETERMINED
    plain = Candidates(index.layer(f"plain_{suffix}", word_for_word))
    return Candidates(index.layer(f"pooled_{suffix}", pooled)) if asked.lemmas else plain
