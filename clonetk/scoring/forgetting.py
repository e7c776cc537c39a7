"""Forgetting: the standard measures, and the formula as CLoNE prints it (section 4.3)."""

import math
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from statistics import fmean, harmonic_mean
from typing import Any, Literal

from clonetk.core import DataError, counted, excerpt, log
from clonetk.core.settings import called_with, setting
from clonetk.records import Record, where, whole_field
from clonetk.records.grouping import subsets
from clonetk.records.runs import example_content, is_grouped, largest_group
from clonetk.records.schemas.results import ForgettingRecord
from clonetk.scoring.accuracy import MetricSettings
from clonetk.scoring.checkpoints import Run, group_fields, group_runs, task_fields


@dataclass(frozen=True)
class ForgetArguments(MetricSettings):
    predictions: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    by: Literal["task", "group"] | None = setting(None, "Measure each one apart.")


@called_with(ForgetArguments)
def forget(asked: ForgetArguments) -> list[Record]:
    """The forgetting of each run, or `by` each "task" or "group" of it.

    A grouped run's is the mean over its groups.
    """
    results: list[Record] = []
    for run in group_runs(asked.predictions, asked, needs=("task", "step")):
        curves = task_curves(run)
        if gap := missing_rows(run, curves):
            if not asked.partial:
                fix = "Give all of the run's predictions, or --partial to use what there is."
                raise DataError(gap, fix, where(run.final[0]))
            log.warning("%s. Using what there is.", gap[0].upper() + gap[1:])
        ended = sum(curve.ended_by(curve.last - 1) for curve in curves)
        log.info(
            f"In {run.name}, {ended:,} of {counted(len(curves), 'task')} ended before the last of "
            f"{counted(len(run.steps), 'checkpoint')}. The others have no forgetting or backward "
            "transfer."
        )
        results += measure_curves(run, curves, asked.by)
    return results


class Curve:
    """One task's or group's accuracy at each step where it was predicted, in rising order of step.

    `start` and `end` are the steps by which its first and its last training example had passed.
    `end` is None if it was never taught, and `start` if only the end is known. `correct` says
    whether each example was right, in the same order at every step.
    """

    def __init__(self, fields: Record, correct: dict[int, list[bool]]) -> None:
        self.fields, self.correct = fields, correct
        self.start, self.end = whole_field(fields, "task_start"), whole_field(fields, "task_end")

    @cached_property
    def accuracy(self) -> dict[int, float]:
        return {step: fmean(correct) for step, correct in self.correct.items()}

    @property
    def last(self) -> int:
        return next(reversed(self.accuracy))

    @property
    def step_at_end(self) -> int | None:
        """The first checkpoint from the task's end on, if there is one before the last."""
        since = (step for step in self.accuracy if self.ended_by(step) and step < self.last)
        return min(since, default=None)

    @property
    def best_step(self) -> int | None:
        """What was right before the task was taught cannot be forgotten, so does not count."""
        if (at_end := self.step_at_end) is None:
            return None
        since = at_end if self.start is None else min(self.start, at_end)
        steps = (step for step in self.accuracy if since <= step < self.last)
        return max(steps, key=self.accuracy.__getitem__)

    def ended_by(self, step: int) -> bool:
        return self.end is not None and self.end <= step

    def changes_since(self, step: int | None) -> list[int]:
        """For each example, 1 if it became right by the last step, -1 if wrong, and otherwise 0."""
        if step is None:
            return []
        return [
            now - then
            for then, now in zip(self.correct[step], self.correct[self.last], strict=True)
        ]


def forgetting(curve: Curve) -> float | None:
    """Best earlier accuracy minus final accuracy (Chaudhry et al. 2018)."""
    step = curve.best_step
    return None if step is None else curve.accuracy[step] - curve.accuracy[curve.last]


def forgetting_as_printed(curve: Curve) -> float:
    """Final accuracy minus the lowest: 1 for a task learned and kept, 0 if learned and lost."""
    return curve.accuracy[curve.last] - min(curve.accuracy.values())


def backward_transfer(curve: Curve) -> float | None:
    """Final accuracy minus that at the task's end."""
    step = curve.step_at_end
    return None if step is None else curve.accuracy[curve.last] - curve.accuracy[step]


def anytime_accuracy(curves: list[Curve], full: set[int]) -> float | None:
    """The mean, over full checkpoints, of the mean accuracy on the tasks ended by then."""
    accuracies = defaultdict(list)
    for curve in curves:
        for step, accuracy in curve.accuracy.items():
            if step in full and curve.ended_by(step):
                accuracies[step].append(accuracy)
    return _mean(map(fmean, accuracies.values()))


def standard_error(changes: Iterable[list[int]]) -> float | None:
    """That of the mean over tasks of each task's mean change, if other examples were drawn.

    As in Bonett and Price (2012), one gain and one loss are added, so that it is never 0.
    """
    tasks = list(filter(None, changes))
    if not tasks:
        return None
    mean = fmean(map(fmean, tasks))
    variance = sum(((one - mean) / (len(tasks) * len(own))) ** 2 for own in tasks for one in own)
    # Small tasks weigh as much as large ones, so the examples are worth fewer than their number.
    effective_examples = len(tasks) * harmonic_mean([len(own) for own in tasks])
    return math.sqrt(variance + 2 / effective_examples**2)


def measure_curves(run: Run, curves: list[Curve], by: str | None) -> Iterator[Record]:
    """The measures of a run's `task_curves`, `by` each task or group, or else their mean."""
    if run.fields["stream"] == "offline":
        log.warning("In an offline stream all tasks end near the last step: little can be lost.")
    full, counts = _checkpoints(run, curves), {"tasks": len(curves)}
    if by == "group" or (is_grouped(run.fields) and not by):
        curves = _group_curves(run, curves)
        counts["groups"] = sum(curve.end is not None for curve in curves)
    for group in [[curve] for curve in curves] if by else [curves]:
        measures = ForgettingRecord(
            full_checkpoints=len(run.full),
            forgetting=_mean(map(forgetting, group)),
            forgetting_se=standard_error(c.changes_since(c.best_step) for c in group),
            forgetting_as_printed=_mean(map(forgetting_as_printed, group)),
            backward_transfer=_mean(map(backward_transfer, group)),
            backward_transfer_se=standard_error(c.changes_since(c.step_at_end) for c in group),
            anytime_accuracy=anytime_accuracy(group, full),
        )
        tasks = group[0].fields if by else counts
        yield {**run.fields, "step": run.last, **tasks, **measures, **run.checker.fields()}


def task_curves(run: Run) -> list[Curve]:
    """A curve for each task of the run's last step, at the steps that have all its examples."""
    # Literal uses may be so few that only the last step has any.
    if len(run.steps) < 2 and run.fields.get("usage") != "literal":
        raise DataError(
            f"{run.name} has one checkpoint, and forgetting compares several",
            "Run `clonetk train` with --checkpoints 2 or more; `clonetk evaluate` scores this one.",
            where(run.final[0]),
        )
    final = run.by_task(run.last)
    curves = {task: Curve(task_fields(rows[0]), {}) for task, rows in final.items()}
    if all(curve.end is None for curve in curves.values()) and run.fields.get("usage") != "literal":
        fix = "Add the step by which each task's training examples had passed."
        raise DataError(f'{run.name} gives no "task_end"', fix, where(run.final[0]))
    for step in run.steps:
        for task, rows in run.by_task(step).items():
            if task not in curves or step is None:
                continue
            for row in rows:
                if row.get("task_end") != curves[task].end:
                    cause = f'{excerpt(task)} has more than one "task_end" in {run.name}'
                    raise DataError(cause, 'Give each run a "run" of its own.', where(row))
            if len(rows) == len(final[task]):
                in_order = sorted(rows, key=lambda row: (example_content(row), str(row.get("id"))))
                curves[task].correct[step] = list(map(run.checker.is_right, in_order))
    return list(curves.values())


def _group_curves(run: Run, curves: list[Curve]) -> list[Curve]:
    """A curve of each group's examples together, at the steps that have all its tasks."""
    if not largest_group(row for row in run.final if row.get("task_end") is not None):
        cause = f'{run.name} does not give each task one "group"'
        raise DataError(cause, "See `clonetk stream --tasks-per-group`.", where(run.final[0]))
    by_task = {curve.fields["task"]: curve for curve in curves}
    groups = []
    for name, rows in subsets(run.final, ["group"]):
        tasks = [by_task[task] for task in dict.fromkeys(row["task"] for row in rows)]
        steps = [step for step in tasks[0].correct if all(step in task.correct for task in tasks)]
        correct = {step: [one for task in tasks for one in task.correct[step]] for step in steps}
        groups.append(Curve(name | group_fields(rows) | {"tasks": len(tasks)}, correct))
    return groups


def missing_rows(run: Run, curves: list[Curve]) -> str | None:
    """In words, the first sign that predictions which the measures need are missing."""
    sizes = {step: Counter(row.get("task") for row in rows) for step, rows in run.steps.items()}
    for step, own in sizes.items():
        present = [curve for curve in curves if curve.fields["task"] in own]
        # A step may hold the tasks that end there, or all that have ended, or every task.
        holds_earlier = any(curve.ended_by((step or 0) - 1) for curve in present)
        holds_later = run.fields["held_out"] and any(not c.ended_by(step or 0) for c in present)
        for curve in curves:
            task = curve.fields["task"]
            is_due = task in own or holds_later or (holds_earlier and curve.ended_by(step or 0))
            if is_due and own[task] != (size := sizes[run.last][task]):
                found = f"{own[task]:,} of the {counted(size, 'prediction')} of {excerpt(task)}"
                return f"rows are missing from {run.name}: step {step:,} has {found}"
    for curve in curves:
        if curve.ended_by(curve.last - 1) and curve.step_at_end != curve.end:
            task = excerpt(curve.fields["task"])
            return (
                f"rows are missing from {run.name}: {task} has none at its end, step {curve.end:,}"
            )
    return None


def _checkpoints(run: Run, curves: list[Curve]) -> set[int]:
    """The steps at which every task that had ended was predicted, as other systems often do."""
    steps = run.steps if run.fields["held_out"] is None and len(run.full) == 1 else run.full
    ends = sorted(curve.end for curve in curves if curve.end is not None)
    predicted = Counter(step for curve in curves for step in curve.accuracy if curve.ended_by(step))
    return {
        step for step in steps if step is not None and predicted[step] == bisect_right(ends, step)
    }


def _mean(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fmean(known) if known else None
