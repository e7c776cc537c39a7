"""Tests of whether two systems, or two groups of expressions, really differ."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean, variance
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
    unit = math.gcd(*nonzero)
    nonzero = [difference // unit for difference in nonzero]
    # The distribution of the sum of the sizes that get a minus sign.
    chances = np.ones(1)
    for size, count in Counter(map(abs, nonzero)).items():
        flipped = np.zeros(size * count + 1)
        flipped[::size] = stats.binom.pmf(np.arange(count + 1), count, 0.5)
        chances = np.convolve(chances, flipped)
    lesser = (sum(map(abs, nonzero)) - abs(sum(nonzero))) // 2
    return min(1.0, 2 * float(chances[: lesser + 1].sum()))


def t_margin(deviation: float, count: int) -> float:
    """Half the width of the 95% interval of a mean of `count` values, by Student's t."""
    return _t_quantile(count - 1) * deviation / math.sqrt(count)


@cache
def _t_quantile(freedom: int) -> float:
    return float(stats.t.ppf(0.975, freedom))


def t_test(first: Sequence[float], second: Sequence[float], step: float = 0.0) -> float:
    """The two-sided p of Welch's test. A sample of one value is taken as a constant.

    Values that are multiples of `step` can tie by chance, which would give a p of 0. So a sample's
    variance is taken as at least that of rounding to `step`, which is step² / 12.
    """
    gap = abs(fmean(first) - fmean(second))
    samples = [sample for sample in (first, second) if len(sample) > 1]
    errors = [(max(variance(own), step**2 / 12) / len(own), len(own) - 1) for own in samples]
    total = sum(error for error, _ in errors)
    if total == 0:
        return 0.0 if gap else 1.0
    freedom = total**2 / sum(error**2 / own for error, own in errors)
    return float(2 * stats.t.sf(gap / math.sqrt(total), freedom))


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
