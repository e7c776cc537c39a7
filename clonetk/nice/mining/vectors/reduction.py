"""From the table of counts to vectors: positive PMI, then a truncated SVD."""

from typing import TYPE_CHECKING

import numpy as np

from clonetk.corpus.arrays import Floats, in_parts
from clonetk.nice.mining.vectors.algebra import Vectors, one_blas_thread
from clonetk.nice.mining.vectors.composition import UnitVectors
from clonetk.nice.mining.vectors.counting import Axes

if TYPE_CHECKING:
    from scipy.sparse import csr_array

DIMENSIONS = 100
SAMPLE = 8000
"""The SVD is of this many of the commonest units' rows. Every row is then projected."""

_SPARE_DIMENSIONS = 20
_ITERATIONS = 2
_NEGLIGIBLE = 1e-3
_BLOCK = 1024


@one_blas_thread()
def reduce_table(table: "csr_array", axes: Axes, workers: int) -> UnitVectors:
    """The vectors of a whole corpus's table, U √Σ. `workers` does not affect them."""
    edges = [*range(0, table.shape[0], _BLOCK), table.shape[0]]
    totals = sum(in_parts(lambda low, high: table[low:high].sum(axis=0), edges, workers))
    shares = totals / np.sum(totals)
    sample = np.argsort(-axes.uses, kind="stable")[:SAMPLE]
    basis, singular_values = truncated_svd(positive_pmi(table[sample], shares).toarray())
    # A small table has fewer dimensions than are asked for, and the rest hold only rounding error.
    is_real = singular_values > _NEGLIGIBLE * singular_values[0]
    projection = np.zeros(basis.shape, dtype=np.float32)
    projection[:, is_real] = basis[:, is_real] / np.sqrt(singular_values[is_real])
    vectors = np.empty((table.shape[0], DIMENSIONS), dtype=np.float32)

    def project(low: int, high: int) -> None:
        vectors[low:high] = positive_pmi(table[low:high], shares) @ projection

    in_parts(project, edges, workers)
    return UnitVectors(vectors, vectors, axes.rows)


def positive_pmi(counts: "csr_array", shares: Floats) -> "csr_array":
    """max(0, ln(P(context | unit) / P(context))), where `shares` gives P(context)."""
    from scipy.sparse import csr_array

    ratios = counts.data / shares[counts.indices]
    ratios /= np.repeat(counts.sum(axis=1), np.diff(counts.indptr))
    weights = np.log(np.maximum(ratios.astype(np.float32), 1))
    return csr_array((weights, counts.indices, counts.indptr), shape=counts.shape)


def truncated_svd(matrix: Vectors) -> tuple[Vectors, Floats]:
    """The leading right singular vectors, as columns, and their singular values.

    This is randomised subspace iteration (Halko, Martinsson and Tropp 2011), always from the same
    start.
    """
    size = matrix.shape[1], DIMENSIONS + _SPARE_DIMENSIONS
    basis = np.random.default_rng(0).standard_normal(size, dtype=np.float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis)).Q
    projected = (matrix @ basis).astype(np.float64)
    squares, rotation = np.linalg.eigh(projected.T @ projected)
    leading = np.argsort(-squares, kind="stable")[:DIMENSIONS]
    return basis @ rotation[:, leading].astype(np.float32), np.sqrt(np.maximum(squares[leading], 0))
