"""Pruning the merged units by minimum description length (section 3 of the NICE paper).

The description has two parts: the corpus under a unigram model of its units, and the lexicon, in
which each unit is spelled as its words followed by an end mark.
"""

import math
from itertools import chain
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import Floats, Ids, Longs, Mask, compiled, count_ids, read_only
from clonetk.nice.mining.merging import UnitLexicon


class Pruned(NamedTuple):
    """What is left of a lexicon. Each array is by unit id."""

    counts: Longs
    gains: Floats
    """The bits that each surviving unit saves."""
    kept: Mask
    parts: Ids
    lengths: Ids
    """In words."""

    def applied(self, units: Ids) -> Ids:
        """A shard segmented anew."""
        room = count_ids(units, len(self.kept)) @ self.lengths
        result, stack = np.empty(room, np.int32), np.empty(self.lengths.max() + 1, np.int32)
        return result[: _resegment(read_only(units), self.kept, self.parts, stack, result)]


def prune(counts: Longs, lexicon: UnitLexicon, word_counts: Longs, min_count: int) -> Pruned:
    """Drop each unit whose removal shortens the description, until none does.

    A dropped unit falls back into the units it was made from. Units left with under `min_count`
    uses go too.
    """
    counts = counts.copy()
    kept = counts > 0
    kept[: lexicon.types] = True
    parts = np.zeros((len(lexicon), 2), dtype=np.int32)
    parts[lexicon.types :] = np.fromiter(chain.from_iterable(lexicon.parts), int).reshape(-1, 2)
    lengths = np.ones(len(lexicon), dtype=np.int32)
    lengths[lexicon.types :] = np.diff(lexicon.packed.edges)
    spelling, longest = spelling_bits(lexicon, word_counts), int(lengths.max())
    gains = _drop_units(counts, kept, parts, spelling, lexicon.types, min_count, longest)
    return Pruned(counts, gains, kept, parts, lengths)


def spelling_bits(lexicon: UnitLexicon, word_counts: Longs) -> Floats:
    """The cost of each unit's entry: -log2 P(word) for its words, and a bit each for "more?"."""
    bits = np.zeros(len(lexicon))
    if lexicon.words:
        words, edges = lexicon.packed
        per_word = 1 - np.log2(word_counts[words] / word_counts.sum())
        bits[lexicon.types :] = np.add.reduceat(per_word, edges[:-1])
    return bits


@compiled
def _drop_units(
    counts: Longs, kept: Mask, parts: Ids, spelling: Floats, types: int, least: int, longest: int
) -> Floats:
    """The corpus costs N log N - Σ c log c bits, so a removal changes only a few terms."""
    gains = np.zeros(len(counts))
    stack = np.empty(longest + 1, dtype=np.int32)
    pieces = np.empty(longest, dtype=np.int32)
    total = counts.sum()
    dropped = True
    while dropped:
        dropped = False
        for unit in range(len(counts) - 1, types - 1, -1):
            if not kept[unit]:
                continue
            uses = counts[unit]
            size = _split(unit, kept, parts, stack, pieces, 0)
            grown = total + uses * (size - 1)
            gain = _n_log_n(grown) - _n_log_n(total) + _n_log_n(uses) - spelling[unit]
            for piece in pieces[:size]:
                gain -= _n_log_n(counts[piece] + uses) - _n_log_n(counts[piece])
                counts[piece] += uses
            if gain < 0 or uses < least:
                kept[unit], counts[unit], gains[unit] = False, 0, 0.0
                total, dropped = grown, True
            else:
                gains[unit] = gain
                for piece in pieces[:size]:
                    counts[piece] -= uses
    return gains


@compiled
def _n_log_n(n: int) -> float:
    return n * math.log2(n) if n else 0.0


@compiled
def _split(unit: int, kept: Mask, parts: Ids, stack: Ids, out: Ids, size: int) -> int:
    """Write at `out[size:]` the kept units that a unit falls into. Gives the new size."""
    stack[0], stack[1] = parts[unit, 1], parts[unit, 0]
    depth = 2
    while depth:
        depth -= 1
        top = stack[depth]
        if kept[top]:
            out[size] = top
            size += 1
        else:
            stack[depth], stack[depth + 1] = parts[top, 1], parts[top, 0]
            depth += 2
    return size


@compiled
def _resegment(units: Ids, kept: Mask, parts: Ids, stack: Ids, out: Ids) -> int:
    size = 0
    for unit in units:
        if kept[unit]:
            out[size] = unit
            size += 1
        else:
            size = _split(unit, kept, parts, stack, out, size)
    return size
