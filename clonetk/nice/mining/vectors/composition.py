"""How far a phrase's vector lies from what its words would lead one to expect."""

from typing import NamedTuple

import numpy as np

from clonetk.corpus.arrays import Arrays, Floats, Ids, Longs, Phrases
from clonetk.nice.mining.vectors.algebra import Vectors, one_blas_thread, unit_length

_PHRASES = 2**11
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
    from scipy.sparse import csr_array

    directions = _directions(vectors)
    centre = directions.mean(axis=0)
    # A word with no vector has the row -1, which is this last one.
    table = np.vstack([_directions(directions - centre), np.zeros_like(centre)])
    word_rows = rows[phrases.words] % len(table)
    lengths = np.diff(phrases.edges)
    shares = np.repeat(1 / lengths, lengths).astype(np.float32)
    means = csr_array((shares, word_rows, phrases.edges), shape=(len(own), len(table)))
    firsts, lasts = word_rows[phrases.edges[:-1]], word_rows[phrases.edges[1:] - 1]
    target = _directions(_directions(own) - centre)
    root_weights = np.log1p(uses / 4).astype(np.float32)[:, None]
    blocks = [slice(low, low + _PHRASES) for low in range(0, len(own), _PHRASES)]

    def inputs(block: slice) -> Vectors:
        intercept = np.ones_like(root_weights[block])
        return np.hstack(
            [table[firsts[block]], table[lasts[block]], means[block] @ table, intercept]
        )

    width = 3 * len(centre) + 1
    gram, moments = _RIDGE * np.eye(width), np.zeros((width, len(centre)))
    for block in blocks:
        weighted = inputs(block) * root_weights[block]
        gram += weighted.T @ weighted
        moments += weighted.T @ (target[block] * root_weights[block])
    composition = np.linalg.solve(gram, moments).astype(np.float32)
    cosines = [
        np.einsum("ij,ij->i", _directions(inputs(block) @ composition), target[block])
        for block in blocks
    ]
    return _distance(np.concatenate(cosines))


def _directions(vectors: Vectors) -> Vectors:
    """A unit that always stands alone has no context to learn from, and its row stays zero."""
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
    lengths[lengths == 0] = 1
    directions: Vectors = vectors / lengths[:, None]
    return directions


def _distance(cosines: Vectors) -> Floats:
    """Rounding can carry a cosine past 1."""
    return 1 - np.minimum(cosines, 1).astype(np.float64)
