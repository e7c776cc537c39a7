"""Tests of whether two systems, or two groups of expressions, really differ."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean, variance
from typing import NamedTuple

import numpy as np

from clonetk.core import counted
from clonetk.scoring.intervals import TAILS, Interval, run_means, wilson

Correctness = dict[tuple[object, ...], bool]
"""Whether one run got each example right. An example's key starts with its task."""
Orders = dict[str, list[Correctness]]
"""For each order of the stream, each seed's answers."""

_HALVES = 20_000


class Comparison(NamedTuple):
    gain: float
    p: float
    matching: str
    """How the runs were matched, if not all could be paired by order."""
    interval: Interval | None
    """The gain's 95% interval, which holds 0 if p is 0.05 or more; None for one run against one."""


class RankTest(NamedTuple):
    u: float
    """Pairs in which the first sample's value is the higher, with ties as halves."""
    p: float
    effect: float
    """Cliff's delta, or rank-biserial correlation: -1 if the first is always lower, 1 if higher."""


def compare(ours: Orders, theirs: Orders, by_task: bool) -> Comparison:
    """One setup's gain in accuracy over another, and a p that holds over examples and orders.

    Runs share their examples, so a test of examples alone would count one lucky order as many
    pieces of evidence. The p is the larger of that test's and a t test's over the orders, or
    over the seeds where there is one order.
    """
    shared = [order for order in ours if order in theirs]
    keys = next(iter(ours.values()))[0]
    examples = len(keys)
    # What one answer adds to an order's accuracy.
    step = 1 / (examples * max(map(len, (*ours.values(), *theirs.values()))))
    matching = ""
    samples: tuple[Sequence[float], Sequence[float]]
    if len(shared) > 1:
        if len(shared) < max(len(ours), len(theirs)):
            matching = f"on the {counted(len(shared), 'order')} that they share"
        ours, theirs = ({order: side[order] for order in shared} for side in (ours, theirs))
        pairs = zip(_accuracies(ours), _accuracies(theirs), strict=True)
        samples = [own - other for own, other in pairs], [0.0]
    elif len(ours) > 1 or len(theirs) > 1:
        matching = "without pairing by order, since they do not share two orders"
        samples = _accuracies(ours), _accuracies(theirs)
    else:
        samples, step = (_accuracies(ours), _accuracies(theirs)), 1 / examples
    # Each order weighs the same. Scaled so, a difference of means is a whole number.
    scale = math.lcm(
        *(len(side) * len(seeds) for side in (ours, theirs) for seeds in side.values())
    )
    differences: Counter[object] = Counter()
    for sign, side in ((1, ours), (-1, theirs)):
        for seeds in side.values():
            weight = sign * scale // (len(side) * len(seeds))
            for correct in seeds:
                for example, is_right in correct.items():
                    if is_right:
                        differences[example[0] if by_task else example] += weight
    gain, p = differences.total() / (scale * examples), paired_test(differences.values())
    if max(map(len, samples)) == 1:
        return Comparison(gain, p, matching, None)
    p_over_runs, margin = _welch(*samples, step)
    p = max(p, p_over_runs)
    sizes = Counter(example[0] if by_task else example for example in keys)
    units = Counter((differences[unit] / scale, size) for unit, size in sizes.items())
    # The larger p of two tests goes with the farther ends of their intervals.
    ends = [gain - margin, gain + margin, *_permutation_interval(units)]
    if p >= 2 * TAILS[0]:
        # Answers that all agree on so few examples do not show that there is no difference.
        _, unseen = wilson(0, examples)
        ends += [0.0, gain - unseen, gain + unseen]
    return Comparison(gain, p, matching, (max(min(ends), -1.0), min(max(ends), 1.0)))


def _permutation_interval(units: Counter[tuple[float, int]]) -> Interval:
    """The gains that `paired_test` would not reject: the middle 95% of those of random halves.

    `units` counts the examples or tasks that have each summed gain and size (Hartigan 1969).
    """
    halves = np.random.default_rng(0).binomial(list(units.values()), 0.5, (_HALVES, len(units)))
    gains, sizes = (halves @ np.array(list(units))).T
    # An empty half rules out no gain.
    lows, highs = (np.where(sizes > 0, gains / np.maximum(sizes, 1), end) for end in (-1, 1))
    return float(np.quantile(lows, TAILS[0])), float(np.quantile(highs, TAILS[1]))


def _accuracies(orders: Orders) -> Sequence[float]:
    return run_means([[fmean(own.values()) for own in seeds] for seeds in orders.values()])


def paired_test(differences: Iterable[int]) -> float:
    """The exact two-sided p of a permutation test that flips the sign of each difference.

    With differences of -1, 0 and 1, as between two runs' answers, it is McNemar's exact test.

    >>> round(paired_test([1, 1, 1, 1, 1, 0]), 4)
    0.0625
    """
    from scipy import stats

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


def _welch(first: Sequence[float], second: Sequence[float], step: float) -> tuple[float, float]:
    """The p of Welch's two-sided test, and the margin of its 95% interval.

    A sample of one value is taken as a constant. Values that are multiples of `step` can tie by
    chance, which would give a p of 0. So a sample's variance is taken as at least that of rounding
    to `step`, which is step² / 12.
    """
    from scipy import stats

    samples = [sample for sample in (first, second) if len(sample) > 1]
    errors = [(max(variance(own), step**2 / 12) / len(own), len(own) - 1) for own in samples]
    total = sum(error for error, _ in errors)
    freedom = total**2 / sum(error**2 / own for error, own in errors)
    gap, error = abs(fmean(first) - fmean(second)), math.sqrt(total)
    p = float(2 * stats.t.sf(gap / error, freedom))
    return p, error * float(stats.t.ppf(TAILS[1], freedom))


def mann_whitney(first: Sequence[float], second: Sequence[float]) -> RankTest:
    """The two-sided Mann-Whitney test, corrected for ties, with its effect size."""
    from scipy import stats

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
