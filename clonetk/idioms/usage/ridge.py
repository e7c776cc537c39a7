"""Ridge regression of usage (1 figurative, 0 literal) on features, from sums alone."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Array = NDArray[np.float64]

GRID = 1024
PENALTY = 2.0
"""The ridge penalty, as a multiple of the features' total variance."""
_LEAST_GAP = 0.05
_PRIOR_USES, _PRIOR_VARIANCE = 2, 0.25


@dataclass
class Sums:
    """For literal and figurative uses a count and a sum of vectors, and one sum of outer products.

    Features are rounded to multiples of 1/1024, so float64 adds them and their products without
    any rounding: the sums are the same to the last bit in any order.
    """

    counts: Array
    totals: Array
    scatter: Array

    @classmethod
    def empty(cls, width: int) -> Self:
        return cls(np.zeros(2), np.zeros((2, width)), np.zeros((width, width)))

    def add(self, vectors: NDArray[np.float32], is_figurative: NDArray[np.bool_]) -> None:
        rounded = np.round(vectors.astype(np.float64) * GRID) / GRID
        classes = np.stack([~is_figurative, is_figurative]).astype(np.float64)
        self.counts += classes.sum(1)
        self.totals += classes @ rounded
        self.scatter += rounded.T @ rounded


class Fit(NamedTuple):
    """The log odds that a use is figurative are `slope * (vector @ weights - middle) + prior`."""

    weights: Array
    middle: float
    slope: float
    prior: float

    def probabilities(self, vectors: NDArray[np.float32]) -> Array:
        odds = self.slope * (vectors @ self.weights - self.middle) + self.prior
        return np.asarray(np.exp(-np.logaddexp(0, -odds)))


def fit(sums: Sums, start: Array) -> Fit:
    """Solve the regression, with its weights drawn towards `start`, and calibrate its scores.

    Scores on the uses that were fitted are too good. Generalised cross-validation says by how
    much: had a use been left out, its residual would be larger by 1 / (1 - the mean leverage).
    With such scores taken as normal in each class, with one variance, the log odds are linear.
    """
    size = sums.counts.sum()
    share, mean = sums.counts[1] / size, sums.totals.sum(0) / size
    scatter = sums.scatter - size * np.outer(mean, mean)
    with_usage = sums.totals[1] - sums.counts[1] * mean
    penalty = PENALTY * max(np.trace(scatter) / size, 1 / GRID)
    inverse = linalg.inv(scatter + penalty * np.eye(len(mean)))
    weights = start + inverse @ (with_usage - scatter @ start)

    leverage = (1 + len(mean) - penalty * np.trace(inverse)) / size
    inflation = 1 / (1 - leverage)
    fitted = (sums.totals / sums.counts[:, None] - mean) @ weights
    within = weights @ scatter @ weights - sums.counts @ fitted**2
    targets = np.array([0.0, 1.0]) - share
    literal, figurative = targets - inflation * (targets - fitted)
    # The prior keeps a head of very few uses from being sure.
    variance = (inflation**2 * within + _PRIOR_USES * _PRIOR_VARIANCE) / (size + _PRIOR_USES)
    return Fit(
        weights,
        middle=float(mean @ weights + (literal + figurative) / 2),
        slope=float(max(figurative - literal, _LEAST_GAP) / variance),
        prior=float(np.log(sums.counts[1] / sums.counts[0])),
    )
