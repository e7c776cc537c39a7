"""Repeated merging of neighbouring units whose PMI passes θ (section 3 of the NICE paper).

A pass counts the pairs in each shard, sums those counts, chooses the pairs to merge, and applies
that choice to each shard. One task applies a pass's choice and counts for the next.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import FIRST_WORD, Floats, Ids, Longs, count_ids
from clonetk.corpus.parallel import tallies
from clonetk.corpus.parallel.tallies import Tally
from clonetk.corpus.parallel.workers import Workers
from clonetk.corpus.shards.bundles import open_bundle, save_bundle
from clonetk.nice.mining.merging.bounds import Doubtful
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
    # A rare word is in no frequent pair, so leaving it out loses nothing.
    words = text.common_ids(min_count)
    rules: list[Rule] = []
    count: Callable[[Ids], Tally] = _all_pairs
    uncounted = Tally.of(words[:0], words[:0])
    for number in range(1, PASSES + 1):
        description = f"merging, pass {number}"
        step = _Step(rules, len(lexicon), words, count)
        stored, paths, counts = _run(step, shards, workers, description)
        shards = stored or shards
        pairs = tallies.frequent(workers, paths, min_count, description)
        workers.discard(paths)
        chosen, pmi = _pairs_to_merge(pairs, counts, lexicon, theta, max_words)
        joined = map(lexicon.join, chosen.lefts.tolist(), chosen.rights.tolist(), pmi.tolist())
        formed = np.fromiter(joined, np.int32)
        rules = [PairRule(chosen.lefts, chosen.rights, pmi, formed)]
        if number == 1 and triples:
            rules.append(TripleRule(find_triples(text, pairs, theta, min_count), lexicon))
        elif 1 < number < PASSES:
            bounds = Tally.joined([pairs, uncounted])
            doubtful, uncounted = Doubtful.after(bounds, chosen, formed, counts, theta)
            count = doubtful.tally
    stored, _, counts = _run(_Step(rules, len(lexicon), words, None), shards, workers, "merging")
    return Merged(stored, lexicon, counts)


def _pairs_to_merge(
    pairs: Tally, counts: Longs, lexicon: Lexicon, theta: float, max_words: int
) -> tuple[Tally, Floats]:
    """The pairs that pass θ, and their PMI."""
    lengths = np.append(np.ones(lexicon.types), np.fromiter(map(len, lexicon.words), np.int64))
    left, right, together = pairs
    ratio = together / counts[left] * counts.sum() / counts[right]
    chosen = (ratio > theta) & (lengths[left] + lengths[right] <= max_words)
    return pairs.rows(chosen), np.log2(ratio[chosen])


@dataclass(frozen=True)
class _Step:
    """The task that applies one pass's rules to a shard, and counts for the next pass."""

    rules: Sequence[Rule]
    unit_ids: int
    words: Ids
    """Each word's id, or -1 if its pairs do not count."""
    count_pairs: Callable[[Ids], Tally] | None

    def __call__(
        self, item: tuple[TextShard | StoredUnits, StoredUnits, Path]
    ) -> tuple[Longs, Longs]:
        """Store the shard's units and its tally of pairs, and give its counts of units."""
        source, result, tally = item
        units = source.tokens()
        for rule in self.rules:
            units = rule.applied(units)
        if self.rules:
            result.save(units)
        if self.count_pairs:
            merged = np.arange(len(self.words), self.unit_ids, dtype=np.int32)
            self.count_pairs(looked_up(np.append(self.words, merged), units)).save(tally)
        return sparse(count_ids(units, self.unit_ids))


def _run(
    step: _Step, shards: Sequence[TextShard | StoredUnits], workers: Workers, description: str
) -> tuple[list[StoredUnits], list[Path], Longs]:
    """Give the rewritten shards, if there are rules, the stored tallies, and the units' counts."""
    stored = list(map(StoredUnits, workers.new_paths(len(shards))))
    paths, counts = workers.new_paths(len(shards)), np.zeros(step.unit_ids, dtype=np.int64)
    for ids, own in workers.map(step, list(zip(shards, stored, paths, strict=True)), description):
        counts[ids] += own
    counts[:FIRST_WORD] = 0
    replaced = [shard.path for shard in shards if isinstance(shard, StoredUnits)]
    workers.discard(replaced)
    return stored if step.rules else [], paths, counts


def _all_pairs(ids: Ids) -> Tally:
    return Tally.of(ids[:-1], ids[1:])
