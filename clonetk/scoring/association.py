"""An expression in a corpus: association between its words, and its keyness."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from clonetk.records.schemas.expressions import AssociationRecord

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
