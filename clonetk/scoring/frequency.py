"""95% intervals of an expression's frequency in the parts of a corpus, allowing for its clumping.

The documents are the sample, and not the words. As in Korn and Graubard's interval for surveys, the
count and the size are divided by a design effect before an exact interval is taken.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from clonetk.scoring.intervals import TAILS

_Integers = NDArray[np.int64]


class FrequencyIntervals:
    """For documents with so many `words`, each in one of `part_count` parts."""

    def __init__(self, words: _Integers, parts: _Integers, part_count: int) -> None:
        self._parts, self._part_count = parts, part_count
        self._sizes = np.bincount(parts, words, part_count)
        self.documents = np.bincount(parts[words > 0], minlength=part_count)
        # Without a document, the others' count must be raised by this share to fill the part.
        self._raises = words / np.maximum(self._sizes[parts] - words, 1)
        self._squared_raises = np.bincount(parts, self._raises**2, part_count)

    def bounds(self, documents: _Integers, uses: _Integers) -> NDArray[np.float64]:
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
        self, documents: _Integers, uses: _Integers, counts: NDArray[Any]
    ) -> NDArray[np.float64]:
        """From how far each count moves if a document is left out, and the others fill its place.

        All documents are first taken to have no use, so that only those with uses are visited.
        """
        parts, raises = self._parts[documents], self._raises[documents]
        if_unused = counts[parts] * raises
        corrections = (if_unused - uses * (1 + raises)) ** 2 - if_unused**2
        squares = counts**2 * self._squared_raises + np.bincount(parts, corrections, len(counts))
        return np.asarray(squares * (1 - 1 / np.maximum(self.documents, 1)))
