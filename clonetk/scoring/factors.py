"""CLoNE's Table 4: each task's final accuracy, regressed on what might explain it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from statistics import fmean
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from clonetk.core import DataError, counted, log
from clonetk.core.settings import called_with, setting
from clonetk.records import Record, whole_field
from clonetk.records.runs import is_grouped
from clonetk.records.schemas.examples import LITERAL
from clonetk.records.schemas.results import FactorRecord, PredictionRecord
from clonetk.scoring.accuracy import AnswerChecker, MetricSettings, tokens
from clonetk.scoring.checkpoints import Run, group_runs

Factor = Callable[[Sequence[PredictionRecord]], float | None]
"""A task's value, from its predictions; None if they lack the fields."""

_TOLERANCE = 1e-9


class _Coefficient(NamedTuple):
    """`standardised` is in standard deviations of both sides. `p_value` is two-sided, from t."""

    coefficient: float | None = None
    standard_error: float | None = None
    standardised: float | None = None
    standardised_error: float | None = None
    p_value: float | None = None


class _Regression(NamedTuple):
    coefficients: dict[str, _Coefficient]
    intercept: float
    r_squared: float | None
    adjusted_r_squared: float | None


@dataclass(frozen=True)
class FactorsArguments(MetricSettings):
    predictions: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    length: Literal["target", "idiom"] = setting(
        "target", "Count length as a task's mean target, or as its idiom's name."
    )


@called_with(FactorsArguments)
def factors(asked: FactorsArguments) -> list[Record]:
    """One record for each run and factor: position, size, compositionality and length in words."""
    measures = {**FACTORS, "length": LENGTHS[asked.length]}
    checker = asked.checker(asked.metric)
    return [
        {**run.fields, "step": run.last, **result, **checker.fields(length=asked.length)}
        for run in group_runs(asked.predictions, asked.partial, needs=("task",))
        for result in _regress(run, measures, checker.of(run))
    ]


def compositionality(rows: Sequence[PredictionRecord]) -> float | None:
    """Figurative over literal uses, each plus one, since most idioms have no literal use."""
    figurative = whole_field(rows[0], "figurative_uses")
    literal = whole_field(rows[0], "literal_uses")
    return None if figurative is None or literal is None else (figurative + 1) / (literal + 1)


def _words(phrase: str) -> int:
    return sum(token[0].isalnum() for token in tokens(phrase.replace("-", " ").replace("_", " ")))


FACTORS: dict[str, Factor] = {
    "position": lambda rows: whole_field(
        rows[0], "group" if is_grouped(rows[0]) else "task_position"
    ),
    "size": lambda rows: whole_field(rows[0], "task_size"),
    "compositionality": compositionality,
}
LENGTHS: dict[str, Factor] = {
    "target": lambda rows: fmean(_words(row["target"]) for row in rows),
    "idiom": lambda rows: _words(rows[0]["task"] or ""),
}


def _regress(run: Run, measures: dict[str, Factor], checker: AnswerChecker) -> list[Record]:
    tested = run.by_task(run.last).values()
    # A task that the stream never taught has no place in it.
    tasks = [rows for rows in tested if FACTORS["size"](rows) != 0]
    if untaught := len(tested) - len(tasks):
        log.info(
            "Left out of %s: %s that it was never taught.", run.name, counted(untaught, "task")
        )
    varying, nulls = _factor_values(run, tasks, measures)
    if error := _fitting_error(run, len(tasks), len(varying)):
        # Few idioms have literal uses, and that must not cost the figurative ones their result.
        if run.fields.get("usage") != LITERAL:
            raise error
        log.warning("The factors of literal uses are null: %s.", error.cause)
        overall = FactorRecord(intercept=None, r_squared=None, adjusted_r_squared=None)
        return _records(measures, {}, overall | {"tasks": len(tasks)})
    accuracies = [checker.accuracy(rows) for rows in tasks]
    fit = _least_squares(accuracies, {name: varying[name] for name in _independent(varying)})
    collinear = _collinear(varying)
    nulls |= dict.fromkeys(collinear, "it follows exactly from other factors")
    for name, reason in nulls.items():
        log.warning("In %s, %s is null: %s.", run.name, name, reason)
    if fit.r_squared is None:
        log.warning("In %s all tasks score alike, so R² and the errors are null.", run.name)
    elif any(coefficient.p_value is None for coefficient in fit.coefficients.values()):
        log.warning("In %s the fit is exact, so the errors and p-values are null.", run.name)
    else:
        log.info("In %s, R² is %.2f over %d tasks.", run.name, fit.r_squared, len(tasks))
    overall = FactorRecord(
        intercept=None if collinear else fit.intercept,
        r_squared=fit.r_squared,
        adjusted_r_squared=fit.adjusted_r_squared,
        tasks=len(tasks),
    )
    known = {name: own for name, own in fit.coefficients.items() if name not in nulls}
    return _records(measures, known, overall)


def _factor_values(
    run: Run, tasks: list[list[PredictionRecord]], measures: dict[str, Factor]
) -> tuple[dict[str, list[float]], dict[str, str]]:
    """Each task's value of the factors that can be fitted, and why each other one cannot."""
    varying, nulls = {}, {}
    for name, measure in measures.items():
        values = [value for rows in tasks if (value := measure(rows)) is not None]
        if name == "position" and run.fields["stream"] == "offline":
            nulls[name] = "an offline run has no order of tasks"
        elif lacking := len(tasks) - len(values):
            nulls[name] = f"the predictions lack its fields for {counted(lacking, 'task')}"
        elif not values or not _varies(values):
            nulls[name] = "it does not vary"
        else:
            varying[name] = values
    return varying, nulls


def _fitting_error(run: Run, tasks: int, varying: int) -> DataError | None:
    if tasks < (needed := max(varying, 1) + 2):
        cause = f"{run.name} has {counted(tasks, 'task')}, too few for this regression"
        return DataError(cause, f"It needs at least {needed}, and the paper has 19.")
    if not varying:
        fix = "Use tasks of different sizes, from `clonetk train` on a stream."
        return DataError(f"no factor varies among the tasks of {run.name}", fix)
    return None


def _records(
    names: Iterable[str], coefficients: Mapping[str, _Coefficient], overall: FactorRecord
) -> list[Record]:
    return [
        {"factor": name, **coefficients.get(name, _Coefficient())._asdict(), **overall}
        for name in names
    ]


# Ordinary least squares with an intercept.


def _least_squares(
    outcome: Sequence[float], predictors: Mapping[str, Sequence[float]]
) -> _Regression:
    """Needs independent predictors, and at least two more observations than predictors."""
    from scipy.special import stdtr

    if not _varies(outcome):
        return _Regression({name: _Coefficient(0.0) for name in predictors}, outcome[0], None, None)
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
            coefficients[name] = _Coefficient(beta * scale, error * scale, beta, error, p)
        else:
            # An exact fit leaves only rounding error to estimate an error from.
            coefficients[name] = _Coefficient(beta * scale, standardised=beta)
    intercept = float(y.mean() - (betas * scales) @ x.mean(axis=0))
    return _Regression(
        coefficients, intercept, 1 - unexplained, 1 - unexplained * (len(y) - 1) / freedom
    )


def _varies(values: Sequence[float]) -> bool:
    return max(values) - min(values) > _TOLERANCE * max(map(abs, values))


def _independent(predictors: Mapping[str, Sequence[float]]) -> list[str]:
    """The predictors, all of which vary, that are no linear function of those before them."""
    kept: list[str] = []
    for name in predictors:
        columns = _standardised(np.array([predictors[key] for key in (*kept, name)], dtype=float).T)
        if np.linalg.matrix_rank(columns, tol=1e-7) > len(kept):
            kept.append(name)
    return kept


def _collinear(predictors: Mapping[str, Sequence[float]]) -> list[str]:
    """The predictors that are a linear function of the others, so have no effect of their own."""
    rank = len(_independent(predictors))
    return [
        name
        for name in predictors
        if len(_independent({key: predictors[key] for key in predictors if key != name})) == rank
    ]


def _standardised(values: NDArray[np.float64]) -> NDArray[np.float64]:
    scaled: NDArray[np.float64] = (values - values.mean(axis=0)) / values.std(axis=0)
    return scaled
