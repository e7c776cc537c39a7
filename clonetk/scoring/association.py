"""An expression in a corpus: association between its words, its keyness, and its frequency."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.records.schemas.expressions import AssociationRecord
from clonetk.scoring.intervals import TAILS

ZERO_COUNT = 0.5
"""What Log Ratio takes in place of a count of 0."""


class Contingency(NamedTuple):
    """The table of 2^n cells for an expression of n words, which lists only those that matter.

    A cell is a number whose bit i says that word i is in its place. `joint` has the counts of
    the cells with two words or more. The rest follow from each word's count and the corpus's size.
    """

    joint: Mapping[int, int]
    word_counts: Sequence[int]
    total: int

    @property
    def full(self) -> int:
        """The cell in which every word is in its place."""
        return (1 << len(self.word_counts)) - 1

    @property
    def observed(self) -> int:
        return self.joint.get(self.full, 0)

    @property
    def log_expected(self) -> float:
        """The natural logarithm of the count that independent words would give."""
        shares = (math.log(count / self.total) for count in self.word_counts)
        return math.log(self.total) + math.fsum(shares)

    def together(self, words: int) -> int:
        """How often the words of a cell are in their places, whatever the others are."""
        if words.bit_count() == 1:
            return self.word_counts[words.bit_length() - 1]
        return sum(count for cell, count in self.joint.items() if cell & words == words)

    def cells(self) -> dict[int, int]:
        """The count of each cell that is not empty."""
        cells = dict(self.joint)
        for place, count in enumerate(self.word_counts):
            shared = sum(joint for cell, joint in self.joint.items() if cell >> place & 1)
            cells[1 << place] = count - shared
        # Windows may overhang a sentence, so those with a word in place can outnumber the words.
        cells[0] = max(self.total - sum(cells.values()), 0)
        return {cell: count for cell, count in cells.items() if count}


def measures(table: Contingency) -> AssociationRecord:
    """Every measure of a table whose words occur together."""
    return AssociationRecord(
        mi=mutual_information(table),
        t_score=t_score(table),
        log_likelihood=log_likelihood(table),
        log_dice=log_dice(table),
        delta_p_left=delta_p(table, 0),
        delta_p_right=delta_p(table, len(table.word_counts) - 1),
    )


def mutual_information(table: Contingency) -> float:
    """log2(O / E).

    >>> round(mutual_information(Contingency({0b11: 4}, [8, 16], 1024)), 9)
    5.0
    """
    return (math.log(table.observed) - table.log_expected) / math.log(2)


def t_score(table: Contingency) -> float:
    """(O - E) / sqrt(O)."""
    return (table.observed - math.exp(table.log_expected)) / math.sqrt(table.observed)


def log_likelihood(table: Contingency) -> float:
    """G² = 2 Σ O ln(O / E) over all cells, against words that are independent of each other.

    An empty cell adds nothing, so the cost does not grow as 2^n.
    """
    cells = table.cells()
    total = sum(cells.values())
    # Σ O ln E splits into a sum for each word, over the windows that have it and that lack it.
    margins = [side for count in table.word_counts for side in (count, total - count)]
    terms = [count * math.log(count / total) for count in cells.values()]
    terms += [-count * math.log(count / total) for count in margins if count]
    return max(2 * math.fsum(terms), 0.0)


def log_dice(table: Contingency) -> float:
    """14 + log2(n O / Σ f), which for two words is Rychlý's logDice."""
    return 14 + math.log2(len(table.word_counts) * table.observed / sum(table.word_counts))


def window_measures(
    together: int, count: int, other_count: int, words: int, span: int
) -> AssociationRecord:
    """The measures of an expression and a word in a window of `span` places.

    The table counts pairs, and each word of the corpus is in `span` of them on either side.
    Rychlý's logDice takes the plain counts.
    """
    pairs = Contingency({0b11: together}, [span * count, span * other_count], span * words)
    record = measures(pairs)
    record["log_dice"] = log_dice(pairs._replace(word_counts=[count, other_count]))
    return record


def delta_p(table: Contingency, place: int) -> float | None:
    """P(word | the other words) - P(word | not the other words), for the word in `place`."""
    cue = table.together(table.full ^ (1 << place))
    if cue == table.total:
        return None
    without_cue = table.word_counts[place] - table.observed
    return table.observed / cue - without_cue / (table.total - cue)


def keyness(count: int, words: int, other_count: int, other_words: int) -> float:
    """G² of the two-by-two table of this expression or not, in this part or the others."""
    margins = [count + other_count, words]
    return log_likelihood(Contingency({0b11: count}, margins, words + other_words))


def log_ratio(count: int, words: int, other_count: int, other_words: int) -> float:
    """Hardie's Log Ratio: the binary logarithm of the ratio of the relative frequencies.

    A count of 0 is never taken as a higher frequency than the other side's.

    >>> log_ratio(8, 1000, 0, 500), log_ratio(0, 10, 8, 1000)
    (3.0, 0.0)
    """
    ratio = math.log2((count or ZERO_COUNT) * other_words / ((other_count or ZERO_COUNT) * words))
    if not count:
        ratio = min(0.0, ratio)
    return ratio if other_count else max(0.0, ratio)


class FrequencyIntervals:
    """95% intervals of a frequency, for documents with so many `words` in `part_count` parts.

    Uses clump, so the documents are the sample, and not the words. As in Korn and Graubard's
    interval for surveys, the count and the size are divided by a design effect before an exact
    interval is taken.
    """

    def __init__(self, words: NDArray[np.int64], parts: NDArray[np.int64], part_count: int) -> None:
        self._parts, self._part_count = parts, part_count
        self._sizes = np.bincount(parts, words, part_count)
        self.documents = np.bincount(parts[words > 0], minlength=part_count)
        # Without a document, the others' count must be raised by this share to fill the part.
        self._raises = words / np.maximum(self._sizes[parts] - words, 1)
        self._squared_raises = np.bincount(parts, self._raises**2, part_count)

    def bounds(self, documents: NDArray[np.int64], uses: NDArray[np.int64]) -> NDArray[np.float64]:
        """Each part's least and most uses per word, from those of the documents that have any.

        A part of one document has NaN, since nothing shows how another document would differ.
        """
        from scipy.special import gammaincinv, ndtri, stdtrit

        counts = np.bincount(self._parts[documents], uses, self._part_count)
        variances = self._jackknife_variances(documents, uses, counts)
        several = self.documents > 1
        counts, variances = counts[several], variances[several]
        # A few documents often agree by chance, so no part is taken to clump less than all do.
        pooled = max(variances.sum() / max(counts.sum(), 1), 1)
        effects = np.maximum(variances / np.maximum(counts, 1), pooled)
        freedom = (self.documents[several] - 1).sum()
        effects *= (stdtrit(freedom, TAILS[1]) / ndtri(TAILS[1])) ** 2
        low = np.where(counts > 0, gammaincinv(counts / effects, TAILS[0]), 0)
        high = gammaincinv(counts / effects + 1, TAILS[1])
        bounds = np.full((self._part_count, 2), np.nan)
        bounds[several] = np.minimum(np.stack([low, high]) * effects / self._sizes[several], 1).T
        return bounds

    def _jackknife_variances(
        self, documents: NDArray[np.int64], uses: NDArray[np.int64], counts: NDArray[Any]
    ) -> NDArray[np.float64]:
        """From how far each count moves if a document is left out, and the others fill its place.

        All documents are first taken to have no use, so that only those with uses are visited.
        """
        parts, raises = self._parts[documents], self._raises[documents]
        if_unused = counts[parts] * raises
        corrections = (if_unused - uses * (1 + raises)) ** 2 - if_unused**2
        squares = counts**2 * self._squared_raises + np.bincount(parts, corrections, len(counts))
        return np.asarray(squares * (1 - 1 / np.maximum(self.documents, 1)))
