"""How far a phrase's vector lies from what its words would lead one to expect."""

from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import Arrays, Floats, Ids, Longs, Phrases
from clonetk.nice.mining.vectors.algebra import Vectors, one_blas_thread, unit_length

_PHRASES = 2**13
_RIDGE = 10


class UnitVectors(NamedTuple):
    """The vectors of a segmented corpus's words and merged units, however they were made."""

    inputs: Vectors
    """For neighbours and `distance`."""
    outputs: Vectors
    """For `residual`."""
    rows: Ids
    """Each unit's row in both, or -1 if it is too rare. Rows are in the order of the units' ids."""

    def of_words(self, types: int) -> Arrays:
        """What an index keeps: the vectors of the first `types` units, which are the words."""
        rows = self.rows[:types]
        return {"vectors": self.inputs[: rows.max() + 1], "vector_rows": rows}

    def signals(self, units: Longs, phrases: Phrases, uses: Longs) -> dict[str, Floats]:
        """`distance` and `residual` of all the merged units, given their ids, words and counts."""
        own = self.rows[units]
        return {
            "distance": distances(self.inputs[own], phrases, self.inputs, self.rows),
            "residual": residuals(self.outputs[own], phrases, self.outputs, self.rows, uses),
        }


def distances(own: Vectors, phrases: Phrases, vectors: Vectors, rows: Ids) -> Floats:
    """The paper's compositionality score: the cosine distance from the sum of the words' vectors.

    A word seen too seldom outside merged units to have a vector adds nothing to the sum. If no word
    has one, the distance is NaN.
    """
    from scipy.sparse import csr_array

    word_rows = rows[phrases.words]
    membership = csr_array(
        ((word_rows >= 0).astype(np.float32), np.maximum(word_rows, 0), phrases.edges),
        shape=(len(own), len(vectors)),
    )
    cosines = np.einsum("ij,ij->i", unit_length(own), unit_length(membership @ vectors))
    return _distance(cosines)


@one_blas_thread()
def residuals(own: Vectors, phrases: Phrases, vectors: Vectors, rows: Ids, uses: Longs) -> Floats:
    """The cosine distance from the vector that the corpus's other phrases would lead one to expect.

    A phrase lies far from the sum of its words for dull reasons too: "he said" stands where neither
    "he" nor "said" does, and so does every phrase like it. So the way that words combine is learned
    from the candidates themselves, by ridge regression from the first, last and mean word vector.
    """
    centre = _directions(vectors).mean(axis=0)
    table = np.vstack([_directions(_directions(vectors) - centre), np.zeros_like(centre)])
    word_rows, size = rows[phrases.words], len(own)
    lengths = np.diff(phrases.edges).astype(np.float32)
    target = _directions(_directions(own) - centre)
    weights = np.log1p(uses / 4).astype(np.float32)[:, None] ** 2

    def inputs(low: int) -> Vectors:
        edges = phrases.edges[low : low + _PHRASES + 1]
        words = table[word_rows[edges[0] : edges[-1]]]
        starts, length = edges[:-1] - edges[0], lengths[low : low + _PHRASES, None]
        mean = np.add.reduceat(words, starts) / length
        return np.hstack(
            [words[starts], words[edges[1:] - edges[0] - 1], mean, np.ones_like(length)]
        )

    width = 3 * len(centre) + 1
    gram, moments = _RIDGE * np.eye(width), np.zeros((width, len(centre)))
    for low in range(0, size, _PHRASES):
        block = inputs(low)
        weighted = (block * weights[low : low + _PHRASES]).T
        gram += weighted @ block
        moments += weighted @ target[low : low + _PHRASES]
    composition = np.linalg.solve(gram, moments).astype(np.float32)
    expected = np.vstack([inputs(low) @ composition for low in range(0, size, _PHRASES)])
    return _distance(np.einsum("ij,ij->i", _directions(expected), target))


def _directions(vectors: Vectors) -> Vectors:
    """A unit that always stands alone has no context to learn from, and its row stays zero."""
    return np.nan_to_num(unit_length(vectors), copy=False)


def _distance(cosines: Vectors) -> Floats:
    """Rounding can carry a cosine past 1."""
    return 1 - np.minimum(cosines, 1).astype(np.float64)
