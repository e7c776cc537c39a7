"""A run's predictions by checkpoint, checked to be complete and not repeated."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, groupby
from typing import Any, cast

from clonetk.core import DataError, counted, excerpt, fold, log, look_alikes
from clonetk.records import Record, checked, located, where, whole_field, wrong_kind
from clonetk.records.grouping import constant_fields, grouped
from clonetk.records.runs import (
    PREDICTION_LABELS,
    data_digest,
    example_content,
    is_grouped,
    largest_group,
    names_a_run,
    run_name,
    separate_runs,
    task_order,
)
from clonetk.records.schemas.examples import usage_of
from clonetk.records.schemas.results import (
    DATA_FIELDS,
    RUN_FIELDS,
    TASK_FIELDS,
    PredictionRecord,
    SummaryFields,
)
from clonetk.records.upgrade import upgraded
from clonetk.scoring.accuracy import AnswerChecker, ScoringSettings

Steps = dict[int | None, list[PredictionRecord]]

_EXAMPLE_FIELDS = ("id", "sentence", "span", "input", "target", "prediction", "cut_off")
_LISTS = ("other_targets", "references", "alternatives", "alternative_scores")
_NOT_PASSED_ON = {*PREDICTION_LABELS, *TASK_FIELDS, *_EXAMPLE_FIELDS, *_LISTS}
_NOT_PASSED_ON |= {"split", "step", "set_size", "set_id", "kept_leak"}
_TWICE = 'Was it concatenated twice? Keep one copy, or give each its own "run".'


@dataclass(eq=False)
class Run:
    """One run's predictions on one split, of literal or of figurative uses.

    `fields` are those that its scores repeat. `steps` is in rising order, with the one key None for
    predictions that have no step. `full` lists the steps at which every held-out example was
    predicted, and ends with the last step.
    """

    fields: SummaryFields
    steps: Steps
    full: list[int | None]
    scoring: ScoringSettings

    def __post_init__(self) -> None:
        self._by_task: dict[int | None, dict[str, list[PredictionRecord]]] = {}

    @property
    def name(self) -> str:
        uses = "the literal uses of " if self.fields.get("usage") == "literal" else ""
        return uses + run_name(self.fields)

    @property
    def last(self) -> int | None:
        return self.full[-1]

    @property
    def final(self) -> list[PredictionRecord]:
        return self.steps[self.last]

    @cached_property
    def checker(self) -> AnswerChecker:
        return self.scoring.checker(self.final)

    def by_task(self, step: int | None) -> dict[str, list[PredictionRecord]]:
        """A step's predictions by task, in the stream's order where that is known."""
        if step in self._by_task:
            return self._by_task[step]
        tasks: dict[str, list[PredictionRecord]] = defaultdict(list)
        for prediction in self.steps[step]:
            if (task := prediction.get("task")) is None:
                raise wrong_kind(prediction, PredictionRecord, "the record has no 'task'")
            tasks[task].append(prediction)
        places = {task: whole_field(rows[0], "task_position") for task, rows in tasks.items()}
        order = sorted(tasks, key=lambda task: (places[task] is None, places[task] or 0))
        return self._by_task.setdefault(step, {task: tasks[task] for task in order})


def group_runs(
    predictions: Iterable[Mapping[str, Any]], scoring: ScoringSettings, needs: Sequence[str] = ()
) -> list[Run]:
    """The predictions of each run, split and usage.

    A run that was cut short is refused, or with `partial` ends at its last full checkpoint.
    `needs` names the fields that every prediction must have besides `target` and `prediction`.
    """
    fields = ("target", "prediction", *needs)
    rows = [checked(_with_one_target(row), PredictionRecord, *fields) for row in predictions]
    if not rows:
        raise DataError("there are no predictions", "`clonetk train` writes them.")
    if empty := next((row for row in rows if not row["target"].strip()), None):
        raise DataError('"target" is empty', "Mend the record.", where(empty))
    if twins := look_alikes({task for row in rows if (task := row.get("task"))}):
        log.warning("%s count as two tasks. Spell them alike if they are one.", twins)
    if unanswered := sum(not row["prediction"].strip() for row in rows):
        log.info("Empty answers count as wrong: %s.", counted(unanswered, "prediction"))
    runs = []
    for own, file in separate_runs(rows, join_steps="step" in needs):
        splits = _by_split(own)
        for steps in splits:
            run = _whole_run(steps, splits, scoring)
            if file is not None:
                run.fields["file"] = file
            warn_of_missing_examples(run.fields)
            runs += _by_usage(run)
    return runs


def task_fields(row: Mapping[str, Any]) -> Record:
    """What a prediction says about its task."""
    return located({field: row[field] for field in TASK_FIELDS if field in row}, row)


def group_fields(tasks: Sequence[Mapping[str, Any]]) -> Record:
    """When a group began and ended, from what some records say about its tasks."""
    starts, ends = (
        [step for task in tasks if (step := whole_field(task, field)) is not None]
        for field in ("task_start", "task_end")
    )
    return {"task_start": min(starts, default=None), "task_end": max(ends, default=None)}


def warn_of_missing_examples(fields: Mapping[str, Any]) -> None:
    if isinstance(missing := fields.get("missing_examples"), int | float) and missing > 0:
        log.warning(
            "The data of %s lacked %s of its set; the scores are of the rest.",
            run_name(fields),
            counted(int(missing), "example"),
        )


def _with_one_target(row: Mapping[str, Any]) -> Mapping[str, Any]:
    """Where `target` is a list, move all but its first phrase to `other_targets`."""
    if not isinstance(targets := row.get("target"), list):
        return row
    if not targets or not all(isinstance(target, str) and target.strip() for target in targets):
        cause = f'"target" must be a phrase or a list of phrases, not {excerpt(targets)}'
        raise DataError(cause, "Mend the record.", where(row))
    return located({**row, "target": targets[0], "other_targets": targets[1:]}, row)


def _by_split(rows: list[PredictionRecord]) -> list[Steps]:
    splits: dict[str, Steps] = defaultdict(dict)
    for (split, step), stretch in groupby(rows, lambda row: (row.get("split"), row.get("step"))):
        splits[fold(str(split))].setdefault(step, []).extend(stretch)
    return list(splits.values())


def _by_usage(run: Run) -> list[Run]:
    """The figurative uses and then the literal ones. A use with no label counts as figurative."""
    parts: dict[str, Steps] = {"figurative": {}, "literal": {}}
    for step, rows in run.steps.items():
        for row in rows:
            parts[usage_of(row)].setdefault(step, []).append(row)
    if not parts["literal"]:
        return [run]
    runs = []
    for usage, steps in parts.items():
        if last := steps.get(run.last):
            fields = run.fields | {"usage": usage, "test_data": data_digest(last)}
            if fields["held_out"] is not None:
                fields["held_out"] = len(last)
            runs.append(
                Run(fields, steps, [step for step in run.full if step in steps], run.scoring)
            )
    return runs


def _whole_run(steps: Steps, splits: list[Steps], scoring: ScoringSettings) -> Run:
    first = next(iter(steps.values()))[0]
    if None in steps and len(steps) > 1:
        cause = f'only some predictions of {run_name(first)} have a "step"'
        raise DataError(cause, 'Give each system a "run" of its own.', where(steps[None][0]))
    steps = {step: steps[step] for step in sorted(steps, key=lambda step: step or 0)}
    last = next(reversed(steps))
    held_out = first.get("held_out")
    if held_out is None:
        tasks = {step: _task_sizes(rows) for step, rows in steps.items()}
        most: Counter[str | None] = Counter()
        for own in tasks.values():
            most |= own
        full = [step for step in steps if tasks[step] == most]
        size = most.total()
    else:
        # `predict` counts the examples of all the splits that it was given.
        sizes = {step: sum(len(split.get(step, ())) for split in splits) for step in steps}
        full = [step for step, rows in steps.items() if held_out in (len(rows), sizes[step])]
        size = held_out
    _refuse_repeats(steps, held_out, full)
    total = first.get("total_steps")
    early = last is not None and total is not None and last < total
    if early or last not in full:
        if early:
            cause = f"it ends at step {last:,} of {total:,}"
        else:
            cause = f"its last step has {len(steps[last]):,} of {counted(size, 'prediction')}"
        cause = f"{run_name(first)} was cut short: {cause}"
        if not full and early:
            fix = "It has no full checkpoint to score; run it again."
            raise DataError(cause, fix, where(steps[last][-1]))
        if not scoring.partial:
            fix = "Run it again, or give --partial to use what there is."
            raise DataError(cause, fix, where(steps[last][-1]))
        sizes_at_last = _task_sizes(steps[last])
        full = full or [step for step in steps if _task_sizes(steps[step]) == sizes_at_last]
        steps = {step: rows for step, rows in steps.items() if (step or 0) <= (full[-1] or 0)}
        upto = "" if last is None else f", up to step {full[-1]:,}"
        log.warning("%s. Using what there is%s.", cause[0].upper() + cause[1:], upto)
    if held_out is None:
        _refuse_copies(steps[full[-1]])
    return Run(_fields(steps), steps, full, scoring)


def _task_sizes(rows: list[PredictionRecord]) -> Counter[str | None]:
    return Counter(row.get("task") for row in rows)


def _refuse_repeats(steps: Steps, held_out: int | None, full: list[int | None]) -> None:
    def key(row: PredictionRecord) -> int:
        return hash(repr(list(map(row.get, ("id", "task", "sentence", "span")))))

    # A data set may itself repeat an example; a checkpoint of the right size shows how often.
    allowed = Counter(map(key, steps[full[-1]]) if full and held_out is not None else ())
    for step, rows in steps.items():
        has_distinct_ids = len({str(row.get("id")) for row in rows}) == len(rows)
        if has_distinct_ids and (held_out is None or len(rows) <= held_out):
            continue
        seen: Counter[int] = Counter()
        for number, row in enumerate(rows, 1):
            repeated = False
            if row.get("id") is not None:
                seen[example := key(row)] += 1
                repeated = seen[example] > max(allowed[example], 1)
            if repeated or (held_out is not None and number > held_out):
                at = "" if step is None else f" at step {step:,}"
                what = f"example {excerpt(row['id'])} twice" if repeated else 'more than "held_out"'
                raise DataError(f"{run_name(row)} predicts {what}{at}", _TWICE, where(row))


def _refuse_copies(rows: list[PredictionRecord]) -> None:
    """Without ids or `held_out`, only the rows themselves show that runs were concatenated."""
    examples = Counter((*example_content(row), str(row.get("usage"))) for row in rows)
    # A test set may itself hold an example twice.
    times = math.gcd(*examples.values())
    if times == 1 or len(examples) == 1 or rows[0].get("id") is not None:
        return
    if all(sentence for _, _, sentence, _ in examples):
        cause = f"in {run_name(rows[0])} every example comes {times} times"
        fix = f'{_TWICE} If they are meant to, give each an "id".'
        raise DataError(cause, fix, where(rows[-1]))
    targets = [row["target"] for row in rows]
    if targets == targets[: len(rows) // times] * times:
        message = "In %s every target comes %d times. With no other label, they are one run."
        log.warning(message, run_name(rows[0]), times)


def _shown_group_size(rows: list[PredictionRecord]) -> int:
    """`group` alone makes groups, where its tasks end together and no two groups do. Else 0."""
    taught = [row for row in rows if row.get("task_end") is not None]
    if (size := largest_group(taught)) < 2:
        return 0
    groups, ends = (len(grouped(taught, field)) for field in ("group", "task_end"))
    return size if 1 < groups == ends == len(grouped(taught, "group", "task_end")) else 0


def _fields(steps: Steps) -> SummaryFields:
    """The run's fields and settings, and any unknown fields on which all its predictions agree."""
    rows = list(chain.from_iterable(steps.values()))
    first, last = upgraded(rows[0]), next(reversed(steps.values()))
    fields: Record = {field: first.get(field) for field in (*RUN_FIELDS, "stream", "split")}
    fields["changed_settings"] = fields["changed_settings"] or ""
    fields |= {field: first[field] for field in DATA_FIELDS if field in first}
    fields["test_data"] = data_digest(last)
    places = {
        (place, str(row.get("task")))
        for row in last
        if isinstance(place := row.get("task_position"), int)
    }
    if places and not fields.get("task_order") and fields["stream"] != "offline":
        fields["task_order"] = task_order(task for _, task in sorted(places))
    if not is_grouped(first) and (size := _shown_group_size(last)):
        fields["tasks_per_group"] = size
    shared = constant_fields(rows)
    for field, value in upgraded(shared).items():
        # With a single prediction, only the name shows that a field describes the run.
        describes_run = names_a_run(field) or (field in shared and len(rows) > 1)
        if describes_run and field not in _NOT_PASSED_ON:
            fields[field] = value
    if "best_epoch" in last[0]:
        fields["best_epoch"] = last[0]["best_epoch"]
    if "signature" in first:
        fields["run_signature"] = first["signature"]
    return cast(SummaryFields, fields)
