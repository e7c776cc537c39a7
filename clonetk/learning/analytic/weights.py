"""The analytic learner's fitted numbers, which the tune_analytic*.py benchmarks fit again."""

from dataclasses import dataclass

FEW_IDIOMS = 150
"""Up to this many idioms, a run uses `WEIGHTS` and is exact at every checkpoint."""

WEIGHTS = {
    "idiom": 0.42,
    "shape": 0.52,
    "form": 0.2,
    "idiom_prior": 1.0,
    "form_prior": 0.75,
    "first_token": 0.13,
    "last_token": 0.12,
    "all_tokens": 0.22,
    "rival_token": 0.24,
}
"""Fitted on sets of 19 to 80 idioms."""

MANY_WEIGHTS = {
    "idiom": 0.003,
    "shape": 0.327,
    "form": 0.113,
    "idiom_prior": 0.863,
    "form_prior": 0.453,
    "first_token": 0.125,
    "last_token": 0.022,
    "all_tokens": 0.149,
    "rival_token": -0.012,
    "direction": 1.45,
    "direction_squared": -0.052,
    "rare_last_token": 0.216,
    "usual_tokens": 0.215,
}
"""Fitted on dev examples of MAGPIE, where most idioms have few examples."""


def weights_for(idioms: int) -> dict[str, float]:
    return WEIGHTS if idioms <= FEW_IDIOMS else MANY_WEIGHTS


@dataclass(frozen=True)
class Smoothing:
    ridge: float = 3.5
    """How many times its own variance is added to each feature's."""
    between: float = 0.3
    """How much of the covariance between idioms stays in: 0 is plain LDA, 1 is least squares."""
    idiom: float = 16.0
    """An idiom's mean, measured on this many examples, moves halfway to the mean of all."""
    offset: float = 25.0
    """An offset measured on this many examples is halved."""
    discount: float = 0.9
    """What each form's count loses, since a wording seen once seldom comes again."""
    unseen: float = 3.0
    """The count that an idiom spreads over its inflections, seen or not."""
    rare: float = 8.0
    """An idiom with this many examples gets half of the term `rare_last_token`."""


SMOOTHING = Smoothing()
