"""What the uses of candidates show: the words beside them, their spread and their capitals.

`context_signals` and `examples_and_vectors` read all the word-for-word candidates at once, in scans
of the text. `signals_of_uses`, `example_among` and `ContextVectors.of_uses` give the same for one
pooled entry, whose uses are already known.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clonetk.corpus import tallies
from clonetk.corpus.arrays import (
    FIRST_WORD,
    Bytes,
    Floats,
    Ids,
    Longs,
    Mask,
    Phrases,
    compiled,
    in_parts,
    open_bundle,
    read_only,
)
from clonetk.corpus.index import Index
from clonetk.corpus.tallies import Tally
from clonetk.nice.mining.pairs import PhraseTable
from clonetk.nice.mining.text import ShardedText, TextShard
from clonetk.nice.mining.vectors import Vectors, unit_length

_USES_PER_VECTOR = 300
_SUBSAMPLING = 1e-3

PARTS = 100
"""Dispersion is taken over this many equal parts, so that a corpus in one file has it too."""

_SHARES = ("opening", "closure", "standalone", "as_noun")
_LEAST_USES_FOR_CAPITALS = 3

_EXAMPLE_LENGTH = 18
_EXAMPLES_TRIED = 12
# How far a sentence is from that length, and then a position, make one number.
_POSITIONS, _MOST_MISS = 2**42, 2**20


class ContextSignals(NamedTuple):
    """`columns` has the signals, and `as_noun`: the share of uses after a word `before_nouns`."""

    columns: dict[str, Floats]
    capitals: Floats
    """For each word of each phrase, the share of uses with a capital. They count only right after
    another word, where no sentence or quotation can have begun."""
    stored: list[Path]
    """For each shard, its `uses` of each phrase, and the `numbers` and `starts` of those."""


def context_signals(text: ShardedText, phrases: Phrases, before_nouns: Mask) -> ContextSignals:
    """The signals of distinct phrases, each of which occurs."""
    table, paths = PhraseTable(phrases), text.workers.new_paths(len(text.shards))
    task = partial(_count_uses, table, phrases, before_nouns, text.size)
    sums = np.zeros((phrases.size, 1 + len(_SHARES)), dtype=np.int64)
    cases = np.zeros((2, len(phrases.words), 2), dtype=np.int64)
    items = list(zip(text.shards, paths, strict=True))
    for own_sums, own_cases in text.workers.map(task, items, "reading contexts"):
        sums += own_sums
        cases += own_cases
    most, together = np.zeros((2, 3 * phrases.size), dtype=np.int64)
    for ids, *found in tallies.summed(text.workers, paths, _concentration, "reading contexts"):
        most[ids], together[ids] = found
    counts = sums[:, 0]
    columns = {
        "count": counts.astype(np.float64),
        **{name: sums[:, at] / counts for at, name in enumerate(_SHARES, 1)},
        "left_nesting": most.reshape(3, -1)[0] / counts,
        "right_nesting": most.reshape(3, -1)[1] / counts,
        "dispersion": _dispersion(counts, together.reshape(3, -1)[2]),
    }
    seen = cases.sum(axis=2)
    in_phrase, anywhere = cases[:, :, 1] / np.maximum(seen, 1)
    capitals = np.where(seen[0] >= _LEAST_USES_FOR_CAPITALS, in_phrase, anywhere)
    return ContextSignals(columns, capitals, paths)


def signals_of_uses(before: Ids, after: Ids, parts: Longs) -> dict[str, float]:
    """The same for one entry, from the token on each side of its uses and the part of each."""
    uses, in_parts = len(parts), np.bincount(parts)

    def nesting(tokens: Ids) -> float:
        return int(np.unique_counts(tokens[tokens >= FIRST_WORD]).counts.max(initial=0)) / uses

    opens, closes = before < FIRST_WORD, after < FIRST_WORD
    return {
        "count": uses,
        "opening": np.count_nonzero(opens) / uses,
        "closure": np.count_nonzero(closes) / uses,
        "standalone": np.count_nonzero(opens & closes) / uses,
        "left_nesting": nesting(before),
        "right_nesting": nesting(after),
        "dispersion": float(_dispersion(np.array(uses), in_parts @ (in_parts - 1))),
    }


def _dispersion(counts: Longs, together: Longs) -> Floats:
    """One less the root of the chance that two uses fall in the same part.

    `together` counts the ordered pairs of uses that do.
    """
    spread: Floats = 1 - np.sqrt(together / np.maximum(counts * (counts - 1), 1))
    return spread


def _count_uses(
    table: PhraseTable,
    phrases: Phrases,
    before_nouns: Mask,
    size: int,
    item: tuple[TextShard, Path],
) -> tuple[Ids, Ids]:
    """Give a shard's sums, and store each phrase's tallies: of each side's words, and of parts."""
    shard, path = item
    tokens, capitals = shard.tokens(), shard.read("capitals")
    numbers, starts = table.uses(tokens)
    sums = np.zeros((phrases.size, 1 + len(_SHARES)), dtype=np.int32)
    in_phrase = np.zeros((len(phrases.words), 2), dtype=np.int32)
    anywhere = np.zeros((len(before_nouns), 2), dtype=np.int32)
    sides = np.empty((3, len(starts)), dtype=np.int32)
    text = tokens, capitals.view(np.uint8), read_only(before_nouns)
    _add_uses(*text, read_only(phrases.edges), numbers, starts, sums, in_phrase, anywhere, sides)
    sides[2] = (starts + np.int64(shard.first)) * PARTS // size
    counted = [Tally.of(numbers, side) for side in sides]
    for kind, tally in enumerate(counted):
        tally.lefts[:] += kind * phrases.size
    Tally.joined(counted).save(path, uses=sums[:, 0], numbers=numbers, starts=starts)
    return sums, np.stack([in_phrase, anywhere[phrases.words]])


def _concentration(tally: Tally) -> tuple[Ids, Longs, Longs]:
    """Each left id, its highest count, and the ordered pairs of uses that share a right id."""
    firsts, counts = np.flatnonzero(np.diff(tally.lefts, prepend=-1)), tally.counts
    most = np.maximum.reduceat(counts, firsts)
    return tally.lefts[firsts], most, np.add.reduceat(counts * (counts - 1), firsts)


@compiled
def _add_uses(
    tokens: Ids,
    capitals: Bytes,
    before_nouns: Mask,
    edges: Longs,
    numbers: Ids,
    starts: Ids,
    sums: Ids,
    in_phrase: Ids,
    anywhere: Ids,
    sides: Ids,
) -> None:
    """`sides` gets the word before and after each use, or -1. Cases are counted lower first."""
    for use in range(len(starts)):
        number, start = numbers[use], starts[use]
        first, length = edges[number], edges[number + 1] - edges[number]
        before, after = tokens[start - 1], tokens[start + length]
        opens, closes = before < FIRST_WORD, after < FIRST_WORD
        sides[0, use], sides[1, use] = -1 if opens else before, -1 if closes else after
        sums[number, 0] += 1
        sums[number, 1] += opens
        sums[number, 2] += closes
        sums[number, 3] += opens & closes
        sums[number, 4] += before_nouns[before]
        in_phrase[first, capitals[start]] += not opens
        for at in range(1, length):
            in_phrase[first + at, capitals[start + at]] += 1
    for at in range(1, len(tokens)):
        anywhere[tokens[at], capitals[at]] += tokens[at - 1] >= FIRST_WORD


class ContextVectors:
    """Vectors for any phrase: the sum of the vectors of the words just before and after its uses.

    Only merged units have a vector of their own. Very common words weigh less, as in word2vec.
    """

    def __init__(self, text: ShardedText) -> None:
        self._text, counts = text, text.word_counts
        vectors, rows = text.index["vectors"], text.index["vector_rows"]
        directions = np.nan_to_num(unit_length(vectors))
        weights = np.minimum(1, np.sqrt(_SUBSAMPLING * counts.sum() / counts[rows >= 0]))
        # In a tiny corpus, every word may be inside a merged unit and have no vector.
        centre = directions.sum(axis=0) / max(len(directions), 1)
        centred = (directions - centre) * weights[:, None]
        # A word with no vector has the row -1, which is this last one.
        self._vectors = np.vstack([centred, np.zeros(vectors.shape[1])]).astype(np.float32)
        self._rows = rows

    def zeros(self, phrases: int) -> Vectors:
        return np.zeros((phrases, self._vectors.shape[1]), dtype=np.float32)

    def add(self, totals: Vectors, numbers: Ids, before: Ids, after: Ids) -> None:
        """Add uses to their phrases' vectors. Rounding depends on order, so give corpus order."""
        uses = read_only(numbers), read_only(before), read_only(after)
        add = partial(_add_vectors, self._vectors, self._rows, *uses, totals)
        threads = self._text.workers.threads
        in_parts(add, [len(totals) * part // threads for part in range(threads + 1)], threads)

    def of_uses(self, before: Ids, after: Ids) -> Vectors:
        """The vector of one entry, from the tokens beside all its uses."""
        total, step = self.zeros(1), len(before) // _USES_PER_VECTOR + 1
        before, after = before[::step], after[::step]
        uses = read_only(np.zeros_like(before)), read_only(before), read_only(after)
        _add_vectors(self._vectors, self._rows, *uses, total, 0, 1)
        return total

    def of_words(self, words: Ids) -> tuple[Vectors, Ids]:
        """Words' vectors, made as the phrases' are, and each token id's row in them, or -1."""
        words, rows = np.unique(words), np.full(self._text.types, -1, dtype=np.int32)
        rows[words] = np.arange(len(words))
        of_words, count = self.zeros(len(words)), partial(_count_beside, rows, self._rows)
        finish = partial(_sum_beside, self._vectors)
        for first, sums in self._text.summed(count, finish, "reading surroundings"):
            of_words[first : first + len(sums)] = sums
        return of_words, rows


def _count_beside(word_rows: Ids, vector_rows: Ids, shard: TextShard) -> Tally:
    """How often each word has each vector's word on either side."""
    firsts, seconds, counts = shard.bigrams().at_least(1)
    words = np.append(word_rows[firsts], word_rows[seconds])
    beside = np.append(vector_rows[seconds], vector_rows[firsts])
    return Tally.of(words, beside, np.append(counts, counts))


def _sum_beside(vectors: Vectors, tally: Tally) -> tuple[int, Vectors]:
    """The first word of a range, and the vectors from that one on."""
    from scipy.sparse import csr_array

    if not len(tally.lefts):
        return 0, vectors[:0]
    first = int(tally.lefts[0])
    cells = tally.counts.astype(np.float32), (tally.lefts - first, tally.rights)
    beside = csr_array(cells, shape=(tally.lefts[-1] - first + 1, len(vectors)))
    beside.sort_indices()
    return first, beside @ vectors


@compiled
def _add_vectors(
    vectors: Vectors,
    rows: Ids,
    numbers: Ids,
    before: Ids,
    after: Ids,
    totals: Vectors,
    low: int,
    high: int,
) -> None:
    for use in range(len(numbers)):
        if low <= numbers[use] < high:
            total = totals[numbers[use]]
            left, right = vectors[rows[before[use]]], vectors[rows[after[use]]]
            for at in range(len(total)):
                total[at] += left[at] + right[at]


def examples_and_vectors(
    text: ShardedText, phrases: Phrases, contexts: ContextSignals, context_vectors: ContextVectors
) -> tuple[Floats, Vectors]:
    """For each phrase, the position in the index of an example, and its vector.

    Both come from evenly spaced uses. Those go by a use's rank in the whole corpus, so a shard is
    told how many uses came before it.
    """
    counts = contexts.columns["count"].astype(np.int64)

    def items() -> Iterator[tuple[TextShard, Path, Longs]]:
        before = np.zeros(phrases.size, dtype=np.int64)
        for shard, path in zip(text.shards, contexts.stored, strict=True):
            yield shard, path, before
            before = before + open_bundle(path).arrays["uses"]

    best = np.full(phrases.size, _POSITIONS * _MOST_MISS)
    vectors = context_vectors.zeros(phrases.size)
    task = partial(_sample, np.diff(phrases.edges), counts)
    for examples, *uses in text.workers.map(task, items(), "sampling uses", len(text.shards)):
        np.minimum(best, examples, out=best)
        context_vectors.add(vectors, *uses)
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
        chosen = np.flatnonzero(_every_nth(read_only(numbers), steps, -before % steps))
        return numbers[chosen], starts[chosen]

    own, tried = spaced(_EXAMPLES_TRIED)
    positions = shard.in_shard(tried)
    sizes = np.diff(opened["sentence_tokens"])[opened.sentence_numbers(positions)]
    misses = np.minimum(np.abs(sizes - _EXAMPLE_LENGTH), _MOST_MISS - 1).astype(np.int64)
    best = np.full(len(counts), _POSITIONS * _MOST_MISS)
    np.minimum.at(best, own, misses * _POSITIONS + positions + shard.start)
    own, uses = spaced(_USES_PER_VECTOR)
    return best, own, tokens[uses - 1], tokens[uses + lengths[own]]


@compiled
def _every_nth(numbers: Ids, steps: Longs, waits: Longs) -> Mask:
    """Choose one in `steps` of each phrase's uses, after passing over `waits` of them."""
    chosen = np.empty(len(numbers), dtype=np.bool_)
    for use, number in enumerate(numbers):
        chosen[use] = waits[number] == 0
        waits[number] += steps[number] * chosen[use] - 1
    return chosen
