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
_SAMPLE = 10_000
_SPARE_DIMENSIONS = 20
_ITERATIONS = 2
_BLOCK = 4096


@one_blas_thread()
def reduce_table(table: "csr_array", axes: Axes, workers: int) -> UnitVectors:
    """The vectors of a whole corpus's table. `workers` does not affect them."""
    totals = table.sum(axis=0, dtype=np.int64)
    shares = totals / max(totals.sum(), 1)
    sample = np.sort(np.argsort(-axes.uses, kind="stable")[:_SAMPLE])
    basis = principal_axes(positive_pmi(table[sample], shares))
    vectors = np.empty((table.shape[0], basis.shape[1]), dtype=np.float32)

    def project(low: int, high: int) -> None:
        vectors[low:high] = positive_pmi(table[low:high], shares) @ basis

    in_parts(project, [*range(0, len(vectors), _BLOCK), len(vectors)], workers)
    return UnitVectors(vectors, vectors, axes.rows)


def positive_pmi(counts: "csr_array", shares: Floats) -> "csr_array":
    """max(0, ln(P(context | unit) / P(context))), where `shares` gives P(context)."""
    totals = np.repeat(counts.sum(axis=1, dtype=np.int64), np.diff(counts.indptr))
    weighted = counts.astype(np.float32)
    weighted.data[:] = np.maximum(np.log(counts.data / (totals * shares[counts.indices])), 0)
    weighted.eliminate_zeros()
    return weighted


def principal_axes(matrix: "csr_array") -> Vectors:
    """The leading right singular vectors, as columns, by subspace iteration from a fixed start."""
    size = matrix.shape[1], DIMENSIONS + _SPARE_DIMENSIONS
    basis = np.random.default_rng(0).standard_normal(size, dtype=np.float32)
    for _ in range(_ITERATIONS):
        basis = np.linalg.qr(matrix.T @ (matrix @ basis)).Q
    projected = (matrix @ basis).astype(np.float64)
    rotation = np.linalg.eigh(projected.T @ projected).eigenvectors[:, ::-1]
    axes: Vectors = (basis @ rotation[:, :DIMENSIONS]).astype(np.float32)
    return axes
