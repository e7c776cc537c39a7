"""95% intervals of an expression's frequency in the parts of a corpus, allowing for its clumping.

The documents are the sample, and not the words. As in Korn and Graubard's interval for surveys, the
count and the size are divided by a design effect before an exact interval is taken.
"""

import numpy as np
from numpy.typing import NDArray

from clonetk.scoring.intervals import TAILS

_Integers = NDArray[np.int64]


def frequency_intervals(
    uses: _Integers, words: _Integers, parts: _Integers, part_count: int
) -> NDArray[np.float64]:
    """The bounds of each part's uses per word, from each document's uses, words and part.

    A part of one document has NaN, since nothing shows how another document would differ.
    """
    from scipy.special import gammaincinv, ndtri, stdtrit

    bounds = np.full((part_count, 2), np.nan)
    has_several = np.bincount(parts, minlength=part_count) > 1
    if not has_several.any():
        return bounds
    uses, words, parts = (column[has_several[parts]] for column in (uses, words, parts))
    parts = np.unique(parts, return_inverse=True)[1]
    counts, sizes, documents = (np.bincount(parts, weights) for weights in (uses, words, None))
    # The jackknife: how far a part's count would move if it had the rate of its other documents.
    others = (counts[parts] - uses) / (sizes[parts] - words)
    shifts = others * sizes[parts] - counts[parts]
    variances = np.bincount(parts, shifts**2) * (documents - 1) / documents
    # A few documents often agree by chance, so no part is taken to clump less than all together.
    pooled = max(variances.sum() / max(counts.sum(), 1), 1)
    effects = np.maximum(variances / np.maximum(counts, 1), pooled)
    effects *= (stdtrit((documents - 1).sum(), TAILS[1]) / ndtri(TAILS[1])) ** 2
    low = np.where(counts > 0, gammaincinv(counts / effects, TAILS[0]), 0)
    high = gammaincinv(counts / effects + 1, TAILS[1])
    bounds[has_several] = np.minimum(np.stack([low, high]) * effects / sizes, 1).T
    return bounds
