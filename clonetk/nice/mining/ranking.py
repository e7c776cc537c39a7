"""The ways to rank candidates. Each is a function of the signals that their records carry."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clonetk.corpus.arrays import Floats
from clonetk.nice.expressions import Expressions, lexicon_forms
from clonetk.nice.mining.types import ADVERBIAL, BINOMIAL, FORMULA, LINKING, OTHER, VERBAL
from clonetk.records import Record
from clonetk.text.tokens import phrase_forms

# MERGED scores:
# The ways to rank candidates. Each is a function of the signals that their records carry.

Signals = Mapping[str, Floats]

SIGNALS = (
    "count",
    "segmented_count",
    "pmi",
    "mdl_gain",
    "distance",
    "residual",
    "resistance",
    "opening",
    "closure",
    "left_nesting",
    "right_nesting",
    "dispersion",
    "standalone",
    "context_residual",
    "boundness",
)
_USUAL_OPACITY = 0.4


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
    score: Floats = established * opaque * fixed * whole * _suited_to_type(signals)
    return score


def _opacity(signals: Signals) -> Floats:
    """The geometric mean of the three distances, or the one that every candidate has."""
    mean = np.cbrt(signals["distance"] * signals["residual"] * signals["context_residual"])
    measured = np.where(np.isnan(mean), signals["context_residual"], mean)
    # Words that occur nowhere else have no meaning apart, whatever their vectors say.
    opacity: Floats = np.maximum(measured, signals["boundness"] / 2)
    return opacity


def _suited_to_type(signals: Signals) -> Floats:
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


DEFAULT_RANKING = "combined"
RANKINGS: dict[str, Callable[[Signals], Floats]] = {
    "combined": combined,
    "paper": lambda signals: signals["distance"],
    "frequency": lambda signals: signals["count"],
    "pmi": lambda signals: signals["pmi"],
    "mdl": lambda signals: signals["mdl_gain"],
}


# MERGED ranking:
# Ordering and filtering candidates, by their signals or by examples.


# MERGED gold:
# Measuring a ranking against a lexicon. Nothing here feeds the ranking.

_CUTS = (10, 50, 100, 300, 1000, 3000)


def score_ranking(ranked: Iterable[Mapping[str, Any]], gold: Expressions) -> list[Record]:
    """Precision at k and average precision: of the whole list, and of its longer expressions.

    An expression is right if its words are exactly an entry's, apart from case. Average precision
    is the mean of the precision at each rank that holds an entry.
    """
    lexicon = lexicon_forms(gold)
    phrases = [phrase_forms(record["expression"]) for record in ranked]
    return [
        {"min_words": least, **_measures([p in lexicon for p in phrases if len(p) >= least])}
        for least in (2, 3)
    ]


def _measures(right: Sequence[bool]) -> Record:
    ranks = [rank for rank, hit in enumerate(right, 1) if hit]
    cuts = [*(k for k in _CUTS if k < len(right)), len(right)] if right else []
    precisions = [found / rank for found, rank in enumerate(ranks, 1)]
    return {
        "n": len(right),
        "entries": len(ranks),
        "precision_at": {str(k): sum(right[:k]) / k for k in cuts},
        "average_precision": sum(precisions) / len(ranks) if ranks else None,
    }
