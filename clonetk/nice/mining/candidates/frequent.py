"""Frequent runs of words that merging passes over, such as "so that" and "and so on"."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from clonetk.corpus.arrays import Ids
from clonetk.corpus.parallel import tallies
from clonetk.corpus.parallel.tallies import Tally
from clonetk.corpus.shards.bundles import open_bundle
from clonetk.nice.mining.candidates.table import Phrase
from clonetk.nice.mining.pairs import PairTable, looked_up, where_found
from clonetk.nice.mining.text import Text, TextShard

LEAST_RATIO = 1.5
"""How many times as often as chance a run must occur, wherever it is cut in two."""

_WORDS_PER_USE = 350_000
_COUNTING = "counting runs"


def least_uses(words: int, min_count: int) -> int:
    """About three uses in a million words, and at least three times what a merged unit needs."""
    return max(3 * min_count, words // _WORDS_PER_USE)


def frequent_runs(text: Text, least: int, max_words: int) -> dict[Phrase, float]:
    """Each run with `least` uses that passes `LEAST_RATIO`, and the PMI of its weakest cut."""
    total = int(text.word_counts.sum())
    common = np.flatnonzero(text.word_counts >= least).tolist()
    counts: dict[Phrase, int] = {(word,): int(text.word_counts[word]) for word in common}
    found = {}
    for run, uses in _counted_runs(text, least, max_words):
        counts[run] = uses
        apart = max(counts[run[:cut]] * counts[run[cut:]] for cut in range(1, len(run)))
        if uses * total > LEAST_RATIO * apart:
            found[run] = float(np.log2(uses * total / apart))
    return found


def _counted_runs(text: Text, least: int, max_words: int) -> Iterator[tuple[Phrase, int]]:
    """The runs with `least` uses, shortest first. Only such a run can begin a longer one."""
    workers, common = text.workers, text.common_ids(least)
    paths = text.tallied(partial(_count_pairs, common), _COUNTING)
    longest = tallies.frequent(workers, paths, least, _COUNTING).in_order()
    runs = np.stack([longest.lefts, longest.rights], axis=1)
    while len(runs):
        yield from zip(map(tuple, runs.tolist()), longest.counts.tolist(), strict=True)
        if runs.shape[1] == max_words:
            break
        table = PairTable(longest.lefts, longest.rights)
        task = partial(_count_longer, table, table.numbers(), runs.shape[1], common)
        earlier, paths = paths, workers.new_paths(len(paths))
        workers.run(task, list(zip(text.shards, earlier, paths, strict=True)), _COUNTING)
        workers.discard(earlier)
        longest = tallies.frequent(workers, paths, least, _COUNTING)
        runs = np.column_stack([runs[longest.lefts], longest.rights])
    workers.discard(paths)


def _count_pairs(common: Ids, shard: TextShard) -> Tally:
    pairs = shard.bigrams()
    is_common = (common[pairs.lefts] >= 0) & (common[pairs.rights] >= 0)
    return pairs.rows(np.flatnonzero(is_common & (pairs.counts > 0)))


def _count_longer(
    table: PairTable, numbers: Ids, length: int, common: Ids, item: tuple[TextShard, Path, Path]
) -> None:
    """Store what follows each frequent run of `length`, and where those runs start."""
    shard, earlier, path = item
    tokens = shard.tokens()
    if length == 2:
        starts = np.arange(len(tokens[1:]), dtype=np.int32)
        slots = table.find(tokens[:-1], tokens[1:])
    else:
        shorter = open_bundle(earlier).arrays
        starts = shorter["starts"]
        slots = table.find(shorter["runs"], looked_up(tokens[length - 1 :], starts))
    starts, slots = where_found(starts, slots)
    runs, following = looked_up(numbers, slots), looked_up(tokens[length:], starts)
    Tally.of(runs, looked_up(common, following)).save(path, starts=starts, runs=runs)
