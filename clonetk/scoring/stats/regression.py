"""Ordinary least squares with an intercept."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TOLERANCE = 1e-9


class Coefficient(NamedTuple):
    """`standardised` is in standard deviations of both sides. `p_value` is two-sided, from t."""

    coefficient: float | None = None
    standard_error: float | None = None
    standardised: float | None = None
    standardised_error: float | None = None
    p_value: float | None = None


class Fit(NamedTuple):
    coefficients: dict[str, Coefficient]
    intercept: float
    r_squared: float | None
    adjusted_r_squared: float | None


def varies(values: Sequence[float]) -> bool:
    return max(values) - min(values) > _TOLERANCE * max(map(abs, values))


def independent(predictors: Mapping[str, Sequence[float]]) -> list[str]:
    """The predictors, all of which vary, that are no linear function of those before them."""
    kept: list[str] = []
    for name in predictors:
        columns = _standardised(np.array([predictors[key] for key in (*kept, name)], dtype=float).T)
        if np.linalg.matrix_rank(columns, tol=1e-7) > len(kept):
            kept.append(name)
    return kept


def confounded(predictors: Mapping[str, Sequence[float]]) -> list[str]:
    """The predictors that are a linear function of the others, so have no effect of their own."""
    rank = len(independent(predictors))
    return [
        name
        for name in predictors
        if len(independent({key: predictors[key] for key in predictors if key != name})) == rank
    ]


def least_squares(outcome: Sequence[float], predictors: Mapping[str, Sequence[float]]) -> Fit:
    """Needs independent predictors, and at least two more observations than predictors."""
    from scipy.special import stdtr

    if not varies(outcome):
        return Fit({name: Coefficient(0.0) for name in predictors}, outcome[0], None, None)
    x, y = np.array(list(predictors.values()), dtype=float).T, np.array(outcome, dtype=float)
    zx, zy = _standardised(x), _standardised(y)
    inverse = np.linalg.pinv(zx)
    betas = inverse @ zy
    unexplained = float(np.mean((zy - zx @ betas) ** 2))
    freedom = len(y) - len(predictors) - 1
    errors = np.sqrt(unexplained * len(y) / freedom * (inverse**2).sum(axis=1))
    scales = y.std() / x.std(axis=0)
    coefficients = {}
    for name, beta, error, scale in zip(
        predictors, betas.tolist(), errors.tolist(), scales.tolist(), strict=True
    ):
        if error > _TOLERANCE:
            p = float(2 * stdtr(freedom, -abs(beta / error)))
            coefficients[name] = Coefficient(beta * scale, error * scale, beta, error, p)
        else:
            # An exact fit leaves only rounding error to estimate an error from.
            coefficients[name] = Coefficient(beta * scale, standardised=beta)
    intercept = float(y.mean() - (betas * scales) @ x.mean(axis=0))
    return Fit(coefficients, intercept, 1 - unexplained, 1 - unexplained * (len(y) - 1) / freedom)


def _standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    scaled: NDArray[np.float64] = (values - values.mean(axis=0)) / values.std(axis=0)
    return scaled
