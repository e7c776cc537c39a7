"""The ways to rank candidates. Each is a function of the signals that their records carry."""

from collections.abc import Callable, Mapping

import numpy as np

from clonetk.nice.arrays import Floats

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
)

# "in spite of" never ends a clause, and should not score 0 for that.
_SOME_CLOSURE = 0.02


def combined(signals: Signals) -> Floats:
    """Frequent, not predictable from its words, and hard to vary: all at once, so a product.

    Being a whole phrase and widely spread are checks on those three, and count for less.
    """
    opacity = np.sqrt(signals["distance"] * signals["residual"])
    nesting = np.maximum(signals["left_nesting"], signals["right_nesting"])
    wholeness = np.sqrt(signals["closure"] + _SOME_CLOSURE) * (1 - nesting**2)
    checks = np.sqrt(wholeness * signals["dispersion"])
    score: Floats = np.log(signals["count"]) * opacity * signals["resistance"] * checks
    return score


RANKINGS: dict[str, Callable[[Signals], Floats]] = {
    "combined": combined,
    "paper": lambda signals: signals["distance"],
    "frequency": lambda signals: signals["count"],
    "pmi": lambda signals: signals["pmi"],
    "mdl": lambda signals: signals["mdl_gain"],
}
