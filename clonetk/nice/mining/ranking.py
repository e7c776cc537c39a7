"""Ranking candidates (section 3.1 of the NICE paper).

A signal is a number for each candidate, which its record carries. A ranking is a function of the
signals. The paper ranks by one signal, its compositionality score, which records call `distance`.
The default ranking combines most of them. `score_ranking` measures any ranking against a lexicon.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clonetk.corpus.arrays import Arrays, Floats, Ids, Longs, Phrases
from clonetk.corpus.index import Index
from clonetk.nice.expressions import Expressions, lexicon_forms, same_slots
from clonetk.nice.mining.types import ADVERBIAL, BINOMIAL, FORMULA, LINKING, OTHER, VERBAL
from clonetk.nice.mining.vectors import UnitVectors, Vectors, one_blas_thread, unit_length
from clonetk.records import Record
from clonetk.records.upgrade import signed_settings
from clonetk.text.folding import folded
from clonetk.text.tokens import Forms, phrase_forms, segment, without_spaces

Signals = Mapping[str, Floats]

_STORED = None
_USUAL_OPACITY = 0.4
_RIDGE = 10
_PHRASES_PER_BLOCK = 2**11
_CUTOFFS = (10, 50, 100, 300, 1000, 3000)


def combined(signals: Signals) -> Floats:
    """A product, since a phrase must be established, opaque, hard to vary and whole at once.

    `signals` also has each candidate's `type`, which decides the last factor.
    """
    types = signals["type"]
    established = np.log(signals["count"]) ** 3 * signals["dispersion"]
    opaque = _opacity(signals)
    # A linking expression stands where a preposition does, however opaque it is.
    opaque = np.where(types == LINKING, np.sqrt(_USUAL_OPACITY * opaque), opaque)
    fixed = np.sqrt(signals["resistance"])
    # A fragment ("by way") has most of its uses beside one word. So may a whole verb, with "to".
    nesting = np.maximum(signals["left_nesting"], signals["right_nesting"])
    whole = 1 - np.where(types == VERBAL, nesting / 2, nesting)
    score: Floats = established * opaque * fixed * whole * _type_factor(signals)
    return score


def _opacity(signals: Signals) -> Floats:
    """The geometric mean of the three distances, or the one that every candidate has."""
    mean = np.cbrt(signals["distance"] * signals["residual"] * signals["context_residual"])
    measured = np.where(np.isnan(mean), signals["context_residual"], mean)
    # Words that occur nowhere else have no meaning apart, whatever their vectors say.
    opacity: Floats = np.maximum(measured, signals["boundness"] / 2)
    return opacity


def _type_factor(signals: Signals) -> Floats:
    # A phrase that cannot end a clause ("beginning to") keeps a fifth; one that can, nearly all.
    closes = (signals["closure"] + 0.01) / (signals["closure"] + 0.05)
    opens = 0.6 + 0.8 * signals["opening"]
    factors = {
        ADVERBIAL: opens * closes,
        LINKING: opens,
        VERBAL: 0.1 * signals["pmi"],
        FORMULA: 0.7 * closes,
        BINOMIAL: 1.5 * closes,
        OTHER: 0.3 * closes,
    }
    return np.select([signals["type"] == code for code in factors], list(factors.values()))


RANKINGS: dict[str, Callable[[Signals], Floats]] = {
    "combined": combined,
    "paper": lambda signals: signals["distance"],
    "frequency": lambda signals: signals["count"],
    "pmi": lambda signals: signals["pmi"],
    "mdl": lambda signals: signals["mdl_gain"],
}

SIGNALS: dict[str, Callable[[Index, Arrays], Floats] | None] = {
    "count": _STORED,  # Uses in the corpus.
    "segmented_count": _STORED,  # Uses as one unit, after merging and pruning.
    "pmi": _STORED,  # Of the merge that formed it, in bits.
    "mdl_gain": _STORED,  # The bits that it saves.
    "distance": _STORED,  # See `distances`.
    "residual": _STORED,  # See `residuals`.
    "resistance": _STORED,  # Its share of the uses that it and its substitutions have.
    "opening": _STORED,  # The share of uses that open a clause.
    "closure": _STORED,  # The share that close one.
    "left_nesting": _STORED,  # The share that follow the commonest word before it.
    "right_nesting": _STORED,  # The same for the word after it.
    "dispersion": _STORED,  # How evenly its uses are spread over the corpus.
    "standalone": _STORED,  # The share of uses that are a whole clause.
    "context_residual": _STORED,  # `residual`, with vectors made of the words beside each use.
    "boundness": _STORED,  # The share of its rarest word's uses that it takes.
}
"""Every signal, in the order of a record's fields.

Those that need a scan of the corpus are stored with the index. Any other is a function of the
index and of the arrays of its `Candidates`, so it also works with an index that is already made.
"""


def with_signals(index: Index, candidates: Arrays) -> Arrays:
    """The candidates' arrays, with a column for each signal that is not stored."""
    computed = {name: signal(index, candidates) for name, signal in SIGNALS.items() if signal}
    return candidates | computed


def unit_signals(vectors: UnitVectors, units: Longs, phrases: Phrases, uses: Longs) -> Signals:
    """`distance` and `residual` of all the merged units, given their ids, words and counts."""
    inputs, outputs, rows = vectors
    return {
        "distance": distances(inputs[rows[units]], phrases, inputs, rows),
        "residual": residuals(outputs[rows[units]], phrases, outputs, rows, uses),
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
    blocks = [
        slice(low, low + _PHRASES_PER_BLOCK) for low in range(0, len(own), _PHRASES_PER_BLOCK)
    ]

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


def score_ranking(ranked: Iterable[Mapping[str, Any]], gold: Expressions) -> list[Record]:
    """Precision at k and average precision: of the whole list, and of its longer expressions.

    An expression is right if its words are an entry's, in any spelling that `find` takes for the
    same. Average precision is the mean of the precision at each rank that holds an entry.
    """
    lexicon = set(map(_gold_key, lexicon_forms(gold)))
    every, longer = [], []
    for record in ranked:
        text = record["expression"]
        readings = lexicon_forms([text]) if "X" in text.split(" ") else [phrase_forms(text)]
        every.append(not lexicon.isdisjoint(map(_gold_key, readings)))
        # "tout d'abord" has three words, as for --min-words.
        language = None if signed_settings(record).get("english") == "no" else "en"
        if len(phrase_forms(segment(text), language)) >= 3:
            longer.append(every[-1])
    return [{"min_words": 2, **_precisions(every)}, {"min_words": 3, **_precisions(longer)}]


def _gold_key(forms: Forms) -> str:
    return without_spaces(list(map(folded, same_slots(forms))) or [""])


def _precisions(right: Sequence[bool]) -> Record:
    ranks = [rank for rank, hit in enumerate(right, 1) if hit]
    cuts = [*(k for k in _CUTOFFS if k < len(right)), len(right)] if right else []
    precisions = [found / rank for found, rank in enumerate(ranks, 1)]
    return {
        "n": len(right),
        "entries": len(ranks),
        "precision_at": {str(k): sum(right[:k]) / k for k in cuts},
        "average_precision": sum(precisions) / len(ranks) if ranks else None,
    }
