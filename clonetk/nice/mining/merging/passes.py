"""Repeated merging of neighbouring units whose PMI passes θ (section 3 of the NICE paper).

A pass counts the pairs in each shard, sums those counts, chooses the pairs to merge, and applies
that choice to each shard. One task applies a pass's choice and counts for the next.
"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, Ids, Longs, count_ids
from clonetk.corpus.parallel import tallies
from clonetk.corpus.parallel.tallies import Tally
from clonetk.corpus.shards.bundles import open_bundle, save_bundle
from clonetk.nice.mining.merging.lexicon import Lexicon
from clonetk.nice.mining.merging.rules import PairRule, Rule, TripleRule
from clonetk.nice.mining.merging.triples import find_triples
from clonetk.nice.mining.pairs import looked_up
from clonetk.nice.mining.text import Text, TextShard, sparse

PASSES = 5


class StoredUnits(NamedTuple):
    """One shard, segmented."""

    path: Path

    def tokens(self) -> Ids:
        return open_bundle(self.path).arrays["units"]

    def save(self, units: Ids) -> None:
        save_bundle(self.path, {"units": units}, summed=False)


class Merged(NamedTuple):
    """A segmented corpus. `counts` is by unit id, with 0 for punctuation."""

    shards: list[StoredUnits]
    lexicon: Lexicon
    counts: Longs


def merge(
    text: Text, *, theta: float, min_count: int, max_words: int, triples: bool = False
) -> Merged:
    """Segment a corpus into units, which never cross punctuation.

    Each pass counts neighbouring units afresh, and merges a pair seen `min_count` times or more
    when P(ab) / (P(a) P(b)) > θ. Where two such pairs overlap, the stronger one is merged.
    Triples are merged wherever the first pass has left their words free.
    `reference.py` does the same, triples aside, in a form that is easier to read.
    """
    lexicon, workers = Lexicon(text.types), text.workers
    shards: Sequence[TextShard | StoredUnits] = text.shards
    stored: list[StoredUnits] = []
    rules: list[Rule] = []
    for done in range(PASSES + 1):
        is_last, description = done == PASSES, f"merging, pass {min(done + 1, PASSES)}"
        # A rare word is in no frequent pair, so leaving it out loses nothing.
        counted = np.arange(len(lexicon), dtype=np.int32)
        counted[: text.types] = text.common_ids(min_count)
        earlier, paths = stored, workers.new_paths(len(shards))
        stored = list(map(StoredUnits, workers.new_paths(len(shards))))
        task = partial(_apply_and_count, rules, counted, not is_last)
        counts = np.zeros(len(lexicon), dtype=np.int64)
        for ids, own in workers.map(
            task, list(zip(shards, stored, paths, strict=True)), description
        ):
            counts[ids] += own
        counts[:FIRST_WORD] = 0
        tallies.delete([shard.path for shard in earlier])
        shards, stored = (stored, stored) if rules else (shards, [])
        if not is_last:
            pairs = tallies.frequent(workers, paths, min_count, description)
            tallies.delete(paths)
            rules = [_pairs_to_merge(pairs, counts, lexicon, theta, max_words)]
            if triples and done == 0:
                rules.append(TripleRule(find_triples(text, pairs, theta, min_count), lexicon))
    return Merged(stored, lexicon, counts)


def _pairs_to_merge(
    pairs: Tally, counts: Longs, lexicon: Lexicon, theta: float, max_words: int
) -> PairRule:
    """Add the units that the chosen pairs make to the lexicon, in the order of `pairs`."""
    lengths = np.append(np.ones(lexicon.types), np.fromiter(map(len, lexicon.words), np.int64))
    left, right, together = pairs
    ratio = together / counts[left] * counts.sum() / counts[right]
    chosen = (ratio > theta) & (lengths[left] + lengths[right] <= max_words)
    left, right, pmi = left[chosen], right[chosen], np.log2(ratio[chosen])
    merged = np.fromiter(map(lexicon.join, left.tolist(), right.tolist(), pmi.tolist()), np.int32)
    return PairRule(left, right, pmi, merged)


def _apply_and_count(
    rules: Sequence[Rule],
    counted: Ids,
    with_pairs: bool,
    item: tuple[TextShard | StoredUnits, StoredUnits, Path],
) -> tuple[Longs, Longs]:
    """Store a shard's units and its tally of pairs, and give its counts of units."""
    source, result, tally = item
    units = source.tokens()
    for rule in rules:
        units = rule.applied(units)
    if rules:
        result.save(units)
    if with_pairs:
        ids = looked_up(counted, units)
        Tally.of(ids[:-1], ids[1:]).save(tally)
    return sparse(count_ids(units, len(counted)))
