"""Looking candidates up in an index, for their sentences and substitutions."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from clonetk.core import DataError
from clonetk.corpus.index import Index
from clonetk.nice.expressions import checked_entries
from clonetk.nice.matching import Matcher, Matches
from clonetk.nice.mining.neighbours import NEIGHBOURS
from clonetk.nice.substitution.naturalness import Phrase, commonest_phrase, substitutions
from clonetk.nice.substitution.word_kinds import WordKinds
from clonetk.records.schemas.expressions import ExpressionRecord

_IDEAL_WORDS = 18
_SAMPLE_SIZE = 60


def uses(index: Index, records: Iterable[ExpressionRecord]) -> Iterator[Matches]:
    """Where each occurs as `find` would find it or, if nowhere, as `find --inflect` would."""
    exact, inflected = Matcher(index), Matcher(index, "inflect")
    for record in records:
        try:
            [entry] = checked_entries([record])
        except DataError:
            # People can judge any text, even one that cannot be searched for.
            nowhere = np.empty(0, dtype=np.int64)
            yield Matches.unfilled(nowhere, nowhere)
        else:
            yield exact.matches(entry) or inflected.matches(entry)


def sentences(index: Index, matches: Matches, count: int) -> list[tuple[str, str, str]]:
    """A sentence of a readable length from each of `count` stretches, cut around the match."""
    if not count:
        return []
    chosen = []
    for stretch in np.array_split(np.arange(len(matches)), count):
        if sample := matches[stretch[:: len(stretch) // _SAMPLE_SIZE + 1]]:
            lengths = index.sentence_lengths(index.sentence_numbers(sample.first))
            best = np.abs(lengths - _IDEAL_WORDS).argmin()
            first, last = int(sample.first[best]), int(sample.last[best])
            if found := index.occurrence(first, last - first + 1):
                text, (start, end) = found.sentence, found.span
                chosen.append((text[:start], text[start:end], text[end:]))
    return chosen


def commonest_form(index: Index, record: ExpressionRecord, matches: Matches) -> Phrase:
    """The words in which to substitute. With no match, they are the expression's own."""
    if matches:
        return commonest_phrase(index, matches)
    return index.encode(index.forms(record["expression"]))


def alike(index: Index, phrases: Sequence[Phrase]) -> list[list[tuple[str, int]]]:
    """Each phrase with one word replaced by another of its kind, and its count; commonest first."""
    known = [phrase for phrase in phrases if phrase and min(phrase) >= 0]
    if not known:
        return [[] for _ in phrases]
    kinds = WordKinds(index, index.is_english)
    found = dict(zip(known, substitutions(index, known, NEIGHBOURS, kinds), strict=True))
    return [
        [
            (index.spell(other.phrase), other.uses)
            for other in found.get(phrase, [])
            if kinds.is_plausible(phrase, other.phrase, other.uses)
        ]
        for phrase in phrases
    ]
