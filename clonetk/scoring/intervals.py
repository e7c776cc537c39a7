"""95% intervals of scores. Each stays in range, and always has a width."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, stdev
from typing import Any

Interval = tuple[float, float]

TAILS = (0.025, 0.975)
_Z = NormalDist().inv_cdf(TAILS[1])
_DRAWS = 10_000


def wilson(share: float, n: float) -> Interval:
    """Wilson's (1927) interval of a share of `n` examples, such as one run's accuracy.

    >>> [round(end, 4) for end in wilson(1.0, 3)]
    [0.4385, 1.0]
    """
    return _in_range(_score_bound(share, n, -_Z), share, _score_bound(share, n, _Z))


def mean_interval(orders: Sequence[Sequence[float]], n: float) -> Interval:
    """The interval of a mean share, over both the `n` examples and the runs.

    `orders` holds, for each order of the tasks, the share of each of its seeds. Orders weigh the
    same, and the seeds of one count as one run. If there is only one order, each seed is a run.

    It is a parametric bootstrap. A draw takes the share on other examples from the distribution
    whose quantiles are Wilson's bounds, and adds the error of a mean of so few runs, which follows
    Student's t. Resampling the runs themselves could never go beyond the best and the worst of
    them, and two runs lie on the same side of the truth half of the time.

    All runs answer the same examples, so more runs never narrow it below Wilson's interval.
    """
    import numpy as np

    runs = run_means(orders)
    mean = fmean(runs)
    low, high = wilson(mean, n)
    if len(set(runs)) == 1:
        return low, high
    normal, student = _deviates(len(runs) - 1)
    draws = _score_bound(mean, n, normal) + student * stdev(runs) / math.sqrt(len(runs))
    lower, upper = np.quantile(draws, TAILS)
    return _in_range(min(low, float(lower)), mean, max(high, float(upper)))


def mean_interval_from_errors(
    orders: Sequence[Sequence[float]], errors: Sequence[float], freedom: float | None = None
) -> Interval:
    """As `mean_interval`, for a measure of which each run gives a standard error.

    The margin of that error and Student's margin over the runs add in quadrature. The first is
    normal, unless the errors were estimated with so many degrees of `freedom`.
    """
    runs = run_means(orders)
    margin = (_student(freedom) if freedom else _Z) * fmean(errors)
    if len(runs) > 1:
        margin = math.hypot(margin, _student(len(runs) - 1) * stdev(runs) / math.sqrt(len(runs)))
    return fmean(runs) - margin, fmean(runs) + margin


def _student(freedom: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, TAILS[1]))


def run_means(orders: Sequence[Sequence[float]]) -> Sequence[float]:
    """Each order's mean over its seeds. If there is only one order, each seed's own."""
    return [fmean(seeds) for seeds in orders] if len(orders) > 1 else orders[0]


def _score_bound(share: float, n: float, z: Any) -> Any:
    """The true share from which `share` lies `z` standard errors away; `z` may be an array."""
    spread = (share * (1 - share) / n + z**2 / (4 * n**2)) ** 0.5
    return (share + z**2 / (2 * n) + z * spread) / (1 + z**2 / n)


def _in_range(low: float, share: float, high: float) -> Interval:
    return max(0.0, low) if share > 0 else 0.0, min(1.0, high) if share < 1 else 1.0


@cache
def _deviates(freedom: int) -> tuple[Any, Any]:
    """Evenly spaced quantiles of the normal and of t, paired at random, so that tails are exact."""
    import numpy as np
    from scipy.special import ndtri, stdtrit

    places = (np.arange(_DRAWS) + 0.5) / _DRAWS
    return ndtri(places), np.random.default_rng(0).permutation(stdtrit(freedom, places))
