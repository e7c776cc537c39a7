"""CLoNE's Table 4: each task's final accuracy, regressed on what might explain it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, log
from clonetk.records import Record, whole_field
from clonetk.records.schemas.results import FactorRecord, PredictionRecord
from clonetk.scoring.accuracy import tokens
from clonetk.scoring.judge import Judge
from clonetk.scoring.runs import Run, group_runs
from clonetk.scoring.stats.regression import Coefficient, independent, least_squares, varies

Factor = Callable[[Sequence[PredictionRecord]], float | None]
"""A task's value, from its predictions; None if they lack the fields."""


def compositionality(rows: Sequence[PredictionRecord]) -> float | None:
    """Figurative over literal uses, each plus one, since most idioms have no literal use."""
    figurative = whole_field(rows[0], "figurative_uses")
    literal = whole_field(rows[0], "literal_uses")
    return None if figurative is None or literal is None else (figurative + 1) / (literal + 1)


def _words(phrase: str) -> int:
    return sum(token[0].isalnum() for token in tokens(phrase.replace("-", " ")))


FACTORS: dict[str, Factor] = {
    "position": lambda rows: whole_field(rows[0], "task_position"),
    "size": lambda rows: whole_field(rows[0], "task_size"),
    "compositionality": compositionality,
}
LENGTHS: dict[str, Factor] = {
    "target": lambda rows: fmean(_words(row["target"]) for row in rows),
    "idiom": lambda rows: _words(rows[0]["task"] or ""),
}


def factors(
    predictions: Iterable[Mapping[str, Any]],
    *,
    length: str = "target",
    metric: str = "accuracy",
    case_sensitive: bool = False,
    language: str | None = None,
    partial: bool = False,
) -> list[Record]:
    """One record for each run and factor: position, size, compositionality and length.

    `length` is the mean number of words in a task's "target"s, or those in its "idiom"'s name.
    `metric` is "accuracy" or "idiom_accuracy".
    """
    if length not in LENGTHS:
        raise UsageError(f"{excerpt(length)} is not one of {', '.join(LENGTHS)}")
    measures = {**FACTORS, "length": LENGTHS[length]}
    judge = Judge(metric, case_sensitive, language)
    return [
        {**run.fields, "step": run.last, **result, **judge.fields(length=length)}
        for run in group_runs(predictions, partial, needs=("task",))
        for result in _regress(run, measures, judge.of(run))
    ]


def _regress(run: Run, measures: dict[str, Factor], judge: Judge) -> list[Record]:
    tasks = list(run.by_task(run.last).values())
    if run.fields["stream"] == "offline":
        log.warning("In %s, an offline run, position is an accident of the shuffle.", run.name)
    given = [name for name in measures if any(measures[name](rows) is not None for rows in tasks)]
    complete = [rows for rows in tasks if all(measures[name](rows) is not None for name in given)]
    if len(complete) < len(tasks):
        lacking = counted(len(tasks) - len(complete), "task")
        log.warning("Left out of %s: %s with no position, size or counts.", run.name, lacking)
    values = {name: [measures[name](rows) or 0 for rows in complete] for name in given}
    varying = {name: column for name, column in values.items() if column and varies(column)}
    if len(complete) < (needed := max(len(varying), 1) + 2):
        cause = f"{run.name} has {counted(len(complete), 'task')}, too few for this regression"
        raise DataError(cause, f"It needs at least {needed}, and the paper has 19.")
    used = independent(varying)
    if not used:
        fix = "Use tasks of different sizes, from `clonetk train` on a stream."
        raise DataError(f"no factor varies among the tasks of {run.name}", fix)
    for name in measures:
        if name not in given:
            log.warning("In %s, %s is null: the predictions lack its fields.", run.name, name)
        elif name not in varying:
            log.warning("In %s, %s is null: it does not vary.", run.name, name)
        elif name not in used:
            log.warning(
                "In %s, %s is null: it follows exactly from earlier factors.", run.name, name
            )
    accuracies = [judge.accuracy(rows) for rows in complete]
    fit = least_squares(accuracies, {name: varying[name] for name in used})
    if fit.r_squared is None:
        log.warning("In %s all tasks score alike, so R² and what rests on it are null.", run.name)
    else:
        log.info("In %s, R² is %.2f over %d tasks.", run.name, fit.r_squared, len(complete))
    if any(c.standardised is not None and c.p_value is None for c in fit.coefficients.values()):
        log.warning("The fit is exact, so the p-values are null.")
    overall = FactorRecord(
        intercept=fit.intercept,
        r_squared=fit.r_squared,
        adjusted_r_squared=fit.adjusted_r_squared,
        tasks=len(complete),
    )
    return [
        {"factor": name, **fit.coefficients.get(name, Coefficient())._asdict(), **overall}
        for name in measures
    ]
