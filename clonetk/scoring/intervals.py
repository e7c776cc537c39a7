"""95% intervals of scores and frequencies. Each stays in range, and always has a width."""

import math
from collections.abc import Sequence
from functools import cache
from statistics import NormalDist, fmean, stdev
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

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
    orders: Sequence[Sequence[float]], errors: Sequence[float]
) -> Interval:
    """As `mean_interval`, for a measure of which each run gives a standard error over examples.

    The normal margin of that error and Student's margin over the runs add in quadrature.
    """
    runs = run_means(orders)
    margin = _Z * fmean(errors)
    if len(runs) > 1:
        from scipy.special import stdtrit

        student = float(stdtrit(len(runs) - 1, TAILS[1]))
        margin = math.hypot(margin, student * stdev(runs) / math.sqrt(len(runs)))
    return fmean(runs) - margin, fmean(runs) + margin


def run_means(orders: Sequence[Sequence[float]]) -> Sequence[float]:
    """Each order's mean over its seeds. If there is only one order, each seed's own."""
    return [fmean(seeds) for seeds in orders] if len(orders) > 1 else orders[0]


class FrequencyIntervals:
    """95% intervals of a frequency, for documents with so many `words` in `part_count` parts.

    Uses clump, so the documents are the sample, and not the words. As in Korn and Graubard's
    interval for surveys, the count and the size are divided by a design effect before an exact
    interval is taken.
    """

    def __init__(
        self, words: "NDArray[np.int64]", parts: "NDArray[np.int64]", part_count: int
    ) -> None:
        import numpy as np

        self._parts, self._part_count = parts, part_count
        self._sizes = np.bincount(parts, words, part_count)
        self.documents = np.bincount(parts[words > 0], minlength=part_count)
        # Without a document, the others' count must be raised by this share to fill the part.
        self._raises = words / np.maximum(self._sizes[parts] - words, 1)
        self._squared_raises = np.bincount(parts, self._raises**2, part_count)

    def bounds(
        self, documents: "NDArray[np.int64]", uses: "NDArray[np.int64]"
    ) -> "NDArray[np.float64]":
        """Each part's least and most uses per word, from those of the documents that have any.

        A part of one document has NaN, since nothing shows how another document would differ.
        """
        import numpy as np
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
        self, documents: "NDArray[np.int64]", uses: "NDArray[np.int64]", counts: "NDArray[Any]"
    ) -> "NDArray[np.float64]":
        """From how far each count moves if a document is left out, and the others fill its place.

        All documents are first taken to have no use, so that only those with uses are visited.
        """
        import numpy as np

        parts, raises = self._parts[documents], self._raises[documents]
        if_unused = counts[parts] * raises
        corrections = (if_unused - uses * (1 + raises)) ** 2 - if_unused**2
        squares = counts**2 * self._squared_raises + np.bincount(parts, corrections, len(counts))
        return np.asarray(squares * (1 - 1 / np.maximum(self.documents, 1)))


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
