"""What all code that handles vectors shares."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

Vectors = NDArray[np.float32]


def unit_length(vectors: Vectors) -> Vectors:
    """Each row scaled to length 1. A row of zeros becomes NaN."""
    with np.errstate(invalid="ignore"):
        scaled: Vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    return scaled


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Make matrix products repeatable: BLAS rounds differently on each number of threads.

    The limit holds for the whole process, so enter this before starting threads, not inside them.
    """
    with threadpool_limits(1, "blas"):
        yield
