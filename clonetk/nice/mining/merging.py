"""Repeated merging of neighbouring units whose PMI passes θ (section 3 of the NICE paper).

`plain_merge` is the method in plain Python. `merge` gives the same units for a corpus of any size,
and is tested against it. Each of its passes counts the pairs in each shard, sums those counts,
chooses the pairs to merge, and applies that choice to each shard. One task applies a pass's choice
and counts for the next.
"""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy import log2

from clonetk.corpus import tallies
from clonetk.corpus.arrays import (
    FIRST_WORD,
    Floats,
    Ids,
    Longs,
    Mask,
    Phrases,
    compiled,
    count_ids,
    open_bundle,
    read_only,
    save_bundle,
)
from clonetk.corpus.tallies import Tally, pair_keys
from clonetk.corpus.workers import Workers
from clonetk.nice.mining.pairs import PairTable, take_ids
from clonetk.nice.mining.text import ShardedText, TextShard, sparse

Unit = tuple[str, ...]

PASSES = 5
_ROUNDING = 1e-9


def plain_merge(
    clauses: list[list[str]], theta: float, min_count: int, max_words: int, passes: int
) -> list[list[Unit]]:
    """Each clause (the words between two punctuation marks) as a list of units."""
    corpus: list[list[Unit]] = [[(word,) for word in clause] for clause in clauses]
    for _ in range(passes):
        count = Counter(unit for units in corpus for unit in units)
        total = count.total()
        pmi: dict[tuple[Unit, ...], float] = {}
        for (a, b), together in Counter(p for units in corpus for p in pairwise(units)).items():
            ratio = together / count[a] * total / count[b]  # P(ab) / (P(a) P(b))
            if ratio > theta and together >= min_count and len(a + b) <= max_words:
                pmi[a, b] = log2(ratio)
        for units in corpus:
            at = 0
            while at < len(units):
                # Where two pairs overlap, the left one is merged unless the right one is stronger.
                left, right = tuple(units[at : at + 2]), tuple(units[at + 1 : at + 3])
                if left in pmi and (right not in pmi or pmi[left] >= pmi[right]):
                    units[at : at + 2] = [units[at] + units[at + 1]]
                at += 1
    return corpus


@dataclass
class UnitLexicon:
    """The merged units. Ids below `types` are single tokens, and unit i has the id `types + i`.

    Each unit has its words, the two units that first formed it, and that merge's PMI in bits.
    """

    types: int
    words: list[tuple[int, ...]] = field(default_factory=list)
    parts: list[tuple[int, int]] = field(default_factory=list)
    pmi: list[float] = field(default_factory=list)
    _ids: dict[tuple[int, ...], int] = field(default_factory=dict)

    def __len__(self) -> int:
        return self.types + len(self.words)

    @cached_property
    def packed(self) -> Phrases:
        """`words`, laid end to end, for use once merging is over."""
        return Phrases.of(self.words)

    def spelling(self, unit: int) -> tuple[int, ...]:
        """The words of any unit."""
        return (unit,) if unit < self.types else self.words[unit - self.types]

    def join(self, left: int, right: int, pmi: float) -> int:
        """The id of two units joined. The same words get the same id by any path."""
        words = self.spelling(left) + self.spelling(right)
        new = self.types + len(self.words)
        unit = self._ids.setdefault(words, new)
        if unit == new:
            self.words.append(words)
            self.parts.append((left, right))
            self.pmi.append(pmi)
        elif math.isnan(self.pmi[unit - self.types]):
            self.pmi[unit - self.types] = pmi
        return unit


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
    lexicon: UnitLexicon
    counts: Longs


def merge(
    text: ShardedText, *, theta: float, min_count: int, max_words: int, triples: bool = False
) -> Merged:
    """Segment a corpus into units, which never cross punctuation.

    Each pass counts neighbouring units afresh, and merges a pair seen `min_count` times or more
    when P(ab) / (P(a) P(b)) > θ. Where two such pairs overlap, the stronger one is merged.
    Triples are merged wherever the first pass has left their words free.
    """
    lexicon, workers = UnitLexicon(text.types), text.workers
    shards: Sequence[TextShard | StoredUnits] = text.shards
    # A rare word is in no frequent pair, so leaving it out loses nothing.
    words = text.common_ids(min_count)
    rules: list[_Rule] = []
    count: Callable[[Ids], Tally] = _all_pairs
    uncounted = Tally.of(words[:0], words[:0])
    for number in range(1, PASSES + 1):
        description = f"merging, pass {number}"
        step = _MergingPass(rules, len(lexicon), words, count)
        stored, paths, counts = _run_pass(step, shards, workers, description)
        shards = stored or shards
        pairs = tallies.frequent(workers, paths, min_count, description)
        workers.discard(paths)
        chosen, pmi = _pairs_to_merge(pairs, counts, lexicon, theta, max_words)
        joined = map(lexicon.join, chosen.lefts.tolist(), chosen.rights.tolist(), pmi.tolist())
        formed = np.fromiter(joined, np.int32)
        rules = [_Rule(chosen[:2], pmi, formed)]
        if number == 1 and triples:
            rules.append(_triple_rule(*find_triples(text, pairs, theta, min_count), lexicon))
        elif 1 < number < PASSES:
            bounds = Tally.joined([pairs, uncounted])
            to_count, uncounted = _PairsToCount.after(bounds, chosen, formed, counts, theta)
            count = to_count.tally
    stored, _, counts = _run_pass(
        _MergingPass(rules, len(lexicon), words, None), shards, workers, "merging"
    )
    return Merged(stored, lexicon, counts)


def _pairs_to_merge(
    pairs: Tally, counts: Longs, lexicon: UnitLexicon, theta: float, max_words: int
) -> tuple[Tally, Floats]:
    """The pairs that pass θ, and their PMI."""
    lengths = np.append(np.ones(lexicon.types), np.fromiter(map(len, lexicon.words), np.int64))
    left, right, together = pairs
    ratio = together / counts[left] * counts.sum() / counts[right]
    chosen = (ratio > theta) & (lengths[left] + lengths[right] <= max_words)
    return pairs.rows(chosen), np.log2(ratio[chosen])


def find_triples(
    text: ShardedText, pairs: Tally, theta: float, min_count: int
) -> tuple[Ids, Floats]:
    """The triples abc in which neither ab nor bc passes θ, but both ab|c and a|bc do.

    Merging by pairs can never reach "now and then": "and" is too common for "now and" or "and then"
    to pass θ. But "now and" followed by "then" passes it easily, and so does "now" followed by
    "and then".

    `pairs` are all the pairs of words that occur `min_count` times or more. The result is a row of
    three words for each triple, and the PMI of its weaker cut.
    """
    counts = text.word_counts.astype(np.float64)
    total, pairs = counts.sum(), pairs.in_order()
    weak = pairs.rows(pairs.counts <= theta / total * counts[pairs.lefts] * counts[pairs.rights])
    table = PairTable(weak.lefts, weak.rights)
    count = partial(_count_after_pairs, table, table.numbers(), text.common_ids(min_count))
    numbers, thirds, abc = text.frequent(count, min_count, "counting triples")
    firsts, seconds, ab = weak.rows(numbers)
    bc = pairs.counts[pair_keys(*pairs[:2]).searchsorted(pair_keys(seconds, thirds))]
    words = np.stack([firsts, seconds, thirds], axis=1)
    a, b, c = counts[words].T
    weaker = abc * total / np.maximum(ab * c, a * bc)
    chosen = (weaker > theta) & (bc * total / (b * c) <= theta)
    return words[chosen], np.log2(weaker[chosen])


def _count_after_pairs(table: PairTable, numbers: Ids, counted: Ids, shard: TextShard) -> Tally:
    tokens = shard.tokens()
    pairs = take_ids(numbers, table.find(tokens[:-2], tokens[1:-1]))
    return Tally.of(pairs, take_ids(counted, tokens[2:]))


def _triple_rule(triples: Ids, pmi: Floats, lexicon: UnitLexicon) -> "_Rule":
    """A triple's first two words get an id, so that it has two parts, but never stand as a unit."""
    merged = [
        lexicon.join(lexicon.join(first, second, math.nan), third, bits)
        for (first, second, third), bits in zip(triples.tolist(), pmi.tolist(), strict=True)
    ]
    return _Rule(list(triples.T), np.zeros(len(merged)), np.array(merged, dtype=np.int32))


class _Rule:
    """Merges pairs or triples from the left, unless the next one is stronger.

    `columns` has their first units, their second, and perhaps their third.
    """

    def __init__(self, columns: Sequence[Ids], strength: Floats, merged: Ids) -> None:
        self._tables = [table := PairTable(columns[0], columns[1])]
        if len(columns) == 3:
            self._tables.append(table := PairTable(table.slots, columns[2]))
        self._strength, self._merged = table.by_slot(strength), table.by_slot(merged)

    def applied(self, units: Ids) -> Ids:
        slots, result, length = units, np.empty_like(units), len(self._tables) + 1
        for offset, table in enumerate(self._tables, 1):
            slots = table.find(slots[:-1], units[offset:])
        size = _merge(read_only(units), slots, self._strength, self._merged, length, result)
        return result[:size]


@compiled
def _merge(units: Ids, slots: Ids, strength: Floats, merged: Ids, length: int, result: Ids) -> int:
    """`slots` has the slot of what starts at each place, or -1. Gives the size of the result."""
    size = at = 0
    while at < len(units):
        result[size] = units[at]
        here = slots[at] if at < len(slots) else -1
        if here >= 0:
            ahead = slots[at + 1] if at + 1 < len(slots) else -1
            if ahead < 0 or strength[here] >= strength[ahead]:
                result[size] = merged[here]
                at += length - 1
        size, at = size + 1, at + 1
    return size


@dataclass(frozen=True)
class _MergingPass:
    """The task that applies one pass's rules to a shard, and counts for the next pass."""

    rules: Sequence[_Rule]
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
            self.count_pairs(take_ids(np.append(self.words, merged), units)).save(tally)
        return sparse(count_ids(units, self.unit_ids))


def _run_pass(
    step: _MergingPass,
    shards: Sequence[TextShard | StoredUnits],
    workers: Workers,
    description: str,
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


class _PairsToCount(NamedTuple):
    """What a later pass must count: the pairs in `table`, and any with a unit just formed.

    Most pairs cannot pass θ, whatever their count. Merging never makes two units neighbours, unless
    it has just formed one of them. So for any other pair the last count is an upper bound. A unit
    loses at most the uses of the pairs that are merged, which gives a lower bound on its count.
    A pair that fails θ even by these bounds is left out.
    """

    table: PairTable
    is_formed: Mask

    @classmethod
    def after(
        cls, bounds: Tally, merged: Tally, formed: Ids, counts: Longs, theta: float
    ) -> tuple["_PairsToCount", Tally]:
        """The pairs to count once `merged` have become `formed`, and the others' `bounds`.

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
