"""Evenly spaced uses of each candidate, for its example and for the vector of its surroundings.

They go by a use's rank in the whole corpus, so a shard is told how many uses came before it.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from clonetk.corpus.arrays import Floats, Ids, Longs, Mask, Phrases, compiled, read_only
from clonetk.corpus.index import Index
from clonetk.corpus.shards.bundles import open_bundle
from clonetk.nice.mining.signals.contexts import Contexts
from clonetk.nice.mining.signals.surroundings import MOST_USES, Surroundings
from clonetk.nice.mining.text import Text, TextShard
from clonetk.nice.mining.vectors import Vectors

_EXAMPLE_LENGTH = 18
_EXAMPLES_TRIED = 12
# How far a sentence is from that length, and then a position, make one number.
_POSITIONS, _MOST_MISS = 2**42, 2**20


def sampled(
    text: Text, phrases: Phrases, contexts: Contexts, surroundings: Surroundings
) -> tuple[Floats, Vectors]:
    """For each phrase, the position in the index of an example, and its vector."""
    counts = contexts.columns["count"].astype(np.int64)

    def items() -> Iterator[tuple[TextShard, Path, Longs]]:
        before = np.zeros(phrases.size, dtype=np.int64)
        for shard, path in zip(text.shards, contexts.stored, strict=True):
            yield shard, path, before
            before = before + open_bundle(path).arrays["uses"]

    best = np.full(phrases.size, _POSITIONS * _MOST_MISS)
    vectors = surroundings.zeros(phrases.size)
    task = partial(_sample, np.diff(phrases.edges), counts)
    for examples, *uses in text.workers.map(task, items(), "sampling uses", len(text.shards)):
        np.minimum(best, examples, out=best)
        surroundings.add(vectors, *uses)
    return (best % _POSITIONS).astype(np.float64), vectors


def example_among(index: Index, starts: Longs) -> int:
    """Of a few uses of one entry, that whose sentence is nearest a readable length."""
    tried = starts[:: len(starts) // _EXAMPLES_TRIED + 1]
    lengths = index.shards.sentence_lengths(index.sentence_numbers(tried), "sentence_tokens")
    return int(tried[np.abs(lengths - _EXAMPLE_LENGTH).argmin()])


def _sample(
    lengths: Longs, counts: Longs, item: tuple[TextShard, Path, Longs]
) -> tuple[Longs, Ids, Ids, Ids]:
    """A shard's best example of each phrase, and some uses: their phrases and neighbours."""
    shard, path, before = item
    tokens, opened = shard.tokens(), shard.file.open()
    stored = open_bundle(path).arrays
    numbers, starts = stored["numbers"], stored["starts"]

    def spaced(most: int) -> tuple[Ids, Ids]:
        steps = counts // most + 1
        chosen = np.flatnonzero(_every(read_only(numbers), steps, -before % steps))
        return numbers[chosen], starts[chosen]

    own, tried = spaced(_EXAMPLES_TRIED)
    positions = shard.in_shard(tried)
    sizes = np.diff(opened["sentence_tokens"])[opened.sentence_numbers(positions)]
    misses = np.minimum(np.abs(sizes - _EXAMPLE_LENGTH), _MOST_MISS - 1).astype(np.int64)
    best = np.full(len(counts), _POSITIONS * _MOST_MISS)
    np.minimum.at(best, own, misses * _POSITIONS + positions + shard.start)
    own, uses = spaced(MOST_USES)
    return best, own, tokens[uses - 1], tokens[uses + lengths[own]]


@compiled
def _every(numbers: Ids, steps: Longs, waits: Longs) -> Mask:
    """Choose one in `steps` of each phrase's uses, after passing over `waits` of them."""
    chosen = np.empty(len(numbers), dtype=np.bool_)
    for use, number in enumerate(numbers):
        chosen[use] = waits[number] == 0
        waits[number] += steps[number] * chosen[use] - 1
    return chosen
