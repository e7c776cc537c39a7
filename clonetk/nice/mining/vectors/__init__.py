"""Vectors for words and merged units: by word2vec, or from counts of their neighbours.

Count vectors take four steps. `choose_axes` fixes the table's rows and columns for the whole
corpus, `count_contexts` fills it for one shard, `sum_tables` adds the shards' tables, and
`reduce_table` turns the sum into vectors.
"""

from clonetk.nice.mining.vectors.algebra import Vectors, one_blas_thread, unit_length
from clonetk.nice.mining.vectors.composition import UnitVectors, distances, residuals
from clonetk.nice.mining.vectors.counting import Axes, choose_axes, count_contexts, sum_tables
from clonetk.nice.mining.vectors.reduction import reduce_table
from clonetk.nice.mining.vectors.word2vec import WORD2VEC, train, write_segmented

__all__ = [
    "WORD2VEC",
    "Axes",
    "UnitVectors",
    "Vectors",
    "choose_axes",
    "count_contexts",
    "distances",
    "one_blas_thread",
    "reduce_table",
    "residuals",
    "sum_tables",
    "train",
    "unit_length",
    "write_segmented",
]
