"""Tests of whether two systems, or two groups of expressions, really differ."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats


class RankTest(NamedTuple):
    u: float
    """Pairs in which the first sample's value is the higher, with ties as halves."""
    p: float
    effect: float
    """Cliff's delta, or rank-biserial correlation: -1 if the first is always lower, 1 if higher."""


def paired_test(differences: Iterable[int]) -> float:
    """The exact two-sided p of a permutation test that flips the sign of each difference.

    With differences of -1, 0 and 1, as between two runs' answers, it is McNemar's exact test.

    >>> round(paired_test([1, 1, 1, 1, 1, 0]), 4)
    0.0625
    """
    nonzero = [difference for difference in differences if difference]
    # The distribution of the sum of the sizes that get a minus sign.
    chances = np.ones(1)
    for size, count in Counter(map(abs, nonzero)).items():
        flipped = np.zeros(size * count + 1)
        flipped[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, flipped)
    lesser = (sum(map(abs, nonzero)) - abs(sum(nonzero))) // 2
    return min(1.0, 2 * float(chances[: lesser + 1].sum()))


def mann_whitney(first: Sequence[float], second: Sequence[float]) -> RankTest:
    """The two-sided Mann-Whitney test, corrected for ties, with its effect size."""
    if len({*first, *second}) == 1:
        return RankTest(len(first) * len(second) / 2, 1.0, 0.0)
    u, p = stats.mannwhitneyu(first, second, alternative="two-sided")
    return RankTest(float(u), float(p), 2 * float(u) / (len(first) * len(second)) - 1)


def holm(ps: Sequence[float]) -> list[float]:
    """p-values adjusted for being several (Holm 1979), in the order given."""
    adjusted, floor = [0.0] * len(ps), 0.0
    for smaller, place in enumerate(sorted(range(len(ps)), key=ps.__getitem__)):
        floor = adjusted[place] = max(floor, min(1.0, (len(ps) - smaller) * ps[place]))
    return adjusted
