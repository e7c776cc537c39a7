"""What candidates' uses show: their neighbours, their spread and their capitals."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import (
    FIRST_WORD,
    Bytes,
    Floats,
    Ids,
    Longs,
    Mask,
    Phrases,
    compiled,
    read_only,
)
from clonetk.corpus.parallel import tallies
from clonetk.corpus.parallel.tallies import Tally
from clonetk.nice.mining.pairs import PhraseTable
from clonetk.nice.mining.text import Text, TextShard

PARTS = 100
"""Dispersion is taken over this many equal parts, so that a corpus in one file has it too."""

_SHARES = ("opening", "closure", "standalone", "as_noun")
_LEAST_USES_FOR_CAPITALS = 3


class Contexts(NamedTuple):
    """`columns` has a value for each phrase. `as_noun` is the share of uses after a noun's mark."""

    columns: dict[str, Floats]
    capitals: Floats
    """For each word of each phrase, the share of uses with a capital. They count only right after
    another word, where no sentence or quotation can have begun."""
    stored: list[Path]
    """For each shard, its `uses` of each phrase, and the `numbers` and `starts` of those."""


def context_signals(text: Text, phrases: Phrases, marks_noun: Mask) -> Contexts:
    """The signals of distinct phrases, each of which occurs."""
    table, paths = PhraseTable(phrases), text.workers.new_paths(len(text.shards))
    task = partial(_count, table, phrases, marks_noun, text.size)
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
        "dispersion": dispersion(counts, together.reshape(3, -1)[2]),
    }
    seen = cases.sum(axis=2)
    in_phrase, anywhere = cases[:, :, 1] / np.maximum(seen, 1)
    capitals = np.where(seen[0] >= _LEAST_USES_FOR_CAPITALS, in_phrase, anywhere)
    return Contexts(columns, capitals, paths)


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
        "dispersion": float(dispersion(np.array(uses), in_parts @ (in_parts - 1))),
    }


def dispersion(counts: Longs, together: Longs) -> Floats:
    """One less the root of the chance that two uses fall in the same part.

    `together` counts the ordered pairs of uses that do.
    """
    spread: Floats = 1 - np.sqrt(together / np.maximum(counts * (counts - 1), 1))
    return spread


def _count(
    table: PhraseTable, phrases: Phrases, marks_noun: Mask, size: int, item: tuple[TextShard, Path]
) -> tuple[Ids, Ids]:
    """Give a shard's sums, and store each phrase's tallies: of each side's words, and of parts."""
    shard, path = item
    tokens, capitals = shard.tokens(), shard.read("capitals")
    numbers, starts = table.uses(tokens)
    sums = np.zeros((phrases.size, 1 + len(_SHARES)), dtype=np.int32)
    in_phrase = np.zeros((len(phrases.words), 2), dtype=np.int32)
    anywhere = np.zeros((len(marks_noun), 2), dtype=np.int32)
    sides = np.empty((3, len(starts)), dtype=np.int32)
    text = tokens, capitals.view(np.uint8), read_only(marks_noun)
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
    marks_noun: Mask,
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
        sums[number, 4] += marks_noun[before]
        in_phrase[first, capitals[start]] += not opens
        for at in range(1, length):
            in_phrase[first + at, capitals[start + at]] += 1
    for at in range(1, len(tokens)):
        anywhere[tokens[at], capitals[at]] += tokens[at - 1] >= FIRST_WORD
