"""The ways to rank candidates. Each is a function of the signals that their records carry."""

from collections.abc import Callable, Mapping

import numpy as np

from clonetk.corpus.arrays import Floats
from clonetk.nice.mining.candidates.types import (
    ADVERBIAL,
    BINOMIAL,
    FORMULA,
    LINKING,
    OTHER,
    VERBAL,
)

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
