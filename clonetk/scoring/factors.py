"""CLoNE's Table 4: each task's final accuracy, regressed on what might explain it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from statistics import fmean
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from clonetk.core import DataError, counted, log
from clonetk.core.settings import called_with, setting
from clonetk.records import Record, whole_field
from clonetk.records.runs import is_grouped
from clonetk.records.schemas.examples import LITERAL
from clonetk.records.schemas.results import PredictionRecord
from clonetk.scoring.accuracy import MetricSettings, tokens
from clonetk.scoring.checkpoints import Run, group_runs

Factor = Callable[[Sequence[PredictionRecord]], float | None]
"""A task's value, from its predictions; None if they lack the fields."""
Predictors = dict[str, list[float]]
"""Each factor's value for each task."""

_TOLERANCE = 1e-9
_EFFECT = ("coefficient", "standard_error", "standardised", "standardised_error", "p_value")
_FIT = ("intercept", "r_squared", "adjusted_r_squared")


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
    return [
        {**run.fields, "step": run.last, **result, **run.checker.fields(length=asked.length)}
        for run in group_runs(asked.predictions, asked, needs=("task",))
        for result in _regress(run, measures)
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


def _regress(run: Run, measures: dict[str, Factor]) -> Iterator[Record]:
    tested = run.by_task(run.last).values()
    # A task that the stream never taught has no place in it.
    tasks = [rows for rows in tested if FACTORS["size"](rows) != 0]
    if untaught := len(tested) - len(tasks):
        log.info(
            "Left out of %s: %s that it was never taught.", run.name, counted(untaught, "task")
        )
    varying, nulls = _factor_values(run, tasks, measures)
    effects: dict[str, Record] = {}
    fit: Record = {}
    if error := _fitting_error(run, len(tasks), len(varying)):
        # Few idioms have literal uses, and that must not cost the figurative ones their result.
        if run.fields.get("usage") != LITERAL:
            raise error
        log.warning("The factors of literal uses are null: %s.", error.cause)
    else:
        accuracies = [fmean(map(run.checker.is_right, rows)) for rows in tasks]
        effects, fit = _least_squares(accuracies, _independent(varying))
        for name in _collinear(varying):
            nulls[name], fit["intercept"] = "it follows exactly from other factors", None
        for name, reason in nulls.items():
            log.warning("In %s, %s is null: %s.", run.name, name, reason)
        if "r_squared" not in fit:
            log.warning("In %s all tasks score alike, so R² and the errors are null.", run.name)
        elif any("p_value" not in effect for effect in effects.values()):
            log.warning("In %s the fit is exact, so the errors and p-values are null.", run.name)
        else:
            log.info("In %s, R² is %.2f over %d tasks.", run.name, fit["r_squared"], len(tasks))
    for name in measures:
        effect = {} if name in nulls else effects.get(name, {})
        yield {
            "factor": name,
            **dict.fromkeys(_EFFECT + _FIT),
            **effect,
            **fit,
            "tasks": len(tasks),
        }


def _factor_values(
    run: Run, tasks: list[list[PredictionRecord]], measures: dict[str, Factor]
) -> tuple[Predictors, dict[str, str]]:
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


def _least_squares(
    outcome: list[float], predictors: Predictors
) -> tuple[dict[str, Record], Record]:
    """Each predictor's `_EFFECT`, and the `_FIT`, as far as they are defined.

    It needs independent predictors, and at least two more observations than predictors.
    `standardised` is in standard deviations of both sides. `p_value` is two-sided, from t.
    """
    from scipy.special import stdtr

    if not _varies(outcome):
        return {name: {"coefficient": 0.0} for name in predictors}, {"intercept": outcome[0]}
    x, y = np.array(list(predictors.values()), dtype=float).T, np.array(outcome, dtype=float)
    zx, zy = _standardised(x), _standardised(y)
    inverse = np.linalg.pinv(zx)
    betas = inverse @ zy
    unexplained = float(np.mean((zy - zx @ betas) ** 2))
    freedom = len(y) - len(predictors) - 1
    errors = np.sqrt(unexplained * len(y) / freedom * (inverse**2).sum(axis=1))
    scales = y.std() / x.std(axis=0)
    effects = {}
    for name, beta, error, scale in zip(
        predictors, betas.tolist(), errors.tolist(), scales.tolist(), strict=True
    ):
        effect = effects[name] = {"coefficient": beta * scale, "standardised": beta}
        if error > _TOLERANCE:  # An exact fit leaves only rounding error to estimate it from.
            p = float(2 * stdtr(freedom, -abs(beta / error)))
            effect.update(standard_error=error * scale, standardised_error=error, p_value=p)
    return effects, {
        "intercept": float(y.mean() - (betas * scales) @ x.mean(axis=0)),
        "r_squared": 1 - unexplained,
        "adjusted_r_squared": 1 - unexplained * (len(y) - 1) / freedom,
    }


def _varies(values: Sequence[float]) -> bool:
    return max(values) - min(values) > _TOLERANCE * max(map(abs, values))


def _independent(predictors: Predictors) -> Predictors:
    """The predictors, all of which vary, that are no linear function of those before them."""
    kept: Predictors = {}
    for name, values in predictors.items():
        columns = _standardised(np.array([*kept.values(), values], dtype=float).T)
        if np.linalg.matrix_rank(columns, tol=1e-7) > len(kept):
            kept[name] = values
    return kept


def _collinear(predictors: Predictors) -> list[str]:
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
