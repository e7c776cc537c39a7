"""Three words that belong together though no two of them do, such as "now and then".

Merging by pairs can never reach these: "and" is too common for "now and" or "and then" to pass θ.
But "now and" followed by "then" passes it easily, and so does "now" followed by "and then".
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import Floats, Ids
from clonetk.corpus.parallel import tallies
from clonetk.corpus.parallel.tallies import Tally, pair_keys
from clonetk.nice.mining.pairs import PairTable, looked_up
from clonetk.nice.mining.text import Text, TextShard


class Triples(NamedTuple):
    """A row of three word ids for each triple, and the PMI of its weaker cut, in bits."""

    words: Ids
    pmi: Floats


def find_triples(text: Text, pairs: Tally, theta: float, min_count: int) -> Triples:
    """The triples abc in which neither ab nor bc passes θ, but both ab|c and a|bc do.

    `pairs` are all the pairs of words that occur `min_count` times or more.
    """
    counts = text.word_counts.astype(np.float64)
    total, pairs = counts.sum(), pairs.in_order()
    weak = pairs.rows(pairs.counts <= theta / total * counts[pairs.lefts] * counts[pairs.rights])
    table = PairTable(weak.lefts, weak.rights)
    task = partial(_count_after_pairs, table, table.numbers(), text.common_ids(min_count))
    paths = text.tallied(task, "counting triples")
    numbers, thirds, abc = tallies.frequent(text.workers, paths, min_count, "counting triples")
    text.workers.discard(paths)
    firsts, seconds, ab = weak.rows(numbers)
    bc = pairs.counts[pair_keys(*pairs[:2]).searchsorted(pair_keys(seconds, thirds))]
    words = np.stack([firsts, seconds, thirds], axis=1)
    a, b, c = counts[words].T
    weaker = abc * total / np.maximum(ab * c, a * bc)
    chosen = (weaker > theta) & (bc * total / (b * c) <= theta)
    return Triples(words[chosen], np.log2(weaker[chosen]))


def _count_after_pairs(table: PairTable, numbers: Ids, counted: Ids, shard: TextShard) -> Tally:
    tokens = shard.tokens()
    pairs = looked_up(numbers, table.find(tokens[:-2], tokens[1:-1]))
    return Tally.of(pairs, looked_up(counted, tokens[2:]))
