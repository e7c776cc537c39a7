"""Testing each cell of a table of runs against a baseline, by example and by order."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from clonetk.core import DataError, UsageError, excerpt, log
from clonetk.records import require
from clonetk.records.grouping import differ_in, group_by, key_of
from clonetk.records.runs import Result, order_field
from clonetk.records.schemas.results import PredictionRecord
from clonetk.report.settings import TableArguments
from clonetk.report.setups import label_of
from clonetk.scoring.significance import Comparison, Correctness, Orders, compare

_METHOD = ("model", "strategy", "settings", "stream", "step", "train_data", "_own_fields")


class _CellAnswers(NamedTuple):
    """One cell's runs, all on the same `examples`. `first` is the first run's result."""

    first: Result
    examples: frozenset[tuple[object, ...]]
    orders: Orders


def against_baseline(
    cells: dict[int, list[Result]], labels: Sequence[str], name: str, asked: TableArguments
) -> tuple[dict[int, Comparison], list[str]]:
    """The test of each cell that can be paired with runs called `name`, and notes on the tests.

    `labels` are the fields that name the table's rows.
    """
    if not asked.results.runs:
        fix = "Give what `clonetk train` or `clonetk predict` wrote, without `clonetk evaluate`."
        raise DataError("a paired test needs predictions, and the input has none", fix)
    if (unit := asked.pair_by) == "task":
        for prediction in asked.results.of_kinds(PredictionRecord):
            require(prediction, ["task"], PredictionRecord)
    baselines = _runs_called(list(cells.values()), name)
    in_baseline = {id(run) for base in baselines for run in base}
    by_examples = group_by(filter(None, map(_answers, baselines)), lambda base: base.examples)
    tests, untested = {}, []
    notes = [
        f"Δ and p are against {name}, by an exact two-sided permutation test paired by {unit}."
    ]
    for cell, runs in cells.items():
        if any(id(run) in in_baseline for run in runs):
            continue
        ours, shown = _answers(runs), excerpt(runs[0].get("run") or runs[0].get("file"))
        if not ours:
            untested.append(f"{shown} is not tested: it has no predictions that can be paired.")
        elif not (theirs := _matching_baseline(ours, by_examples.get(ours.examples, []), labels)):
            untested.append(f"{shown} is not tested: it has no baseline on the same examples.")
        elif other := _confounder(ours, theirs):
            untested.append(f"{shown} is not tested: the baseline had another {other}.")
        else:
            test = tests[cell] = compare(ours.orders, theirs.orders, unit == "task")
            if test.matching:
                notes.append(f"{shown} is compared with the baseline {test.matching}.")
            if test.interval and asked.intervals:
                notes.append(f"Δ's 95% interval is the wider of those over {unit}s and runs.")
            if len(ours.orders) > 1 or len(theirs.orders) > 1:
                notes.append("With several orders, p is that of a t test by order if larger.")
            elif test.interval:
                notes.append("With one order, p is that of a t test over its runs if larger.")
    for reason in dict.fromkeys(untested):
        log.warning("%s", reason)
    return tests, list(dict.fromkeys(notes))


def _confounder(ours: _CellAnswers, theirs: _CellAnswers) -> str | None:
    """What else two continual cells differ in, if it could explain their difference by itself."""
    own, other = ours.first, theirs.first
    if own["training"] or other["training"]:
        return None
    if own["stream"] != other["stream"]:
        return "stream"
    if own.get("tasks_per_group") != other.get("tasks_per_group"):
        return "size of group"
    orders = {*ours.orders, *theirs.orders}
    has_one_each = len(ours.orders) == len(theirs.orders) == 1
    if has_one_each and len(orders) == 2 and "None" not in orders:
        # Runs that were taught other tasks cannot have had the same order.
        is_comparable = own.get("train_data") == other.get("train_data")
        return "order" if is_comparable and order_field([own]) == order_field([other]) else None
    return None


def _runs_called(cells: list[list[Result]], name: str) -> list[list[Result]]:
    """The runs with this `run`, `setup`, `strategy`, `model` or `file`, or with it in `run`.

    Only whole words count, so "er" is not in "roberta-base der++", nor "memory=1" in "memory=10".
    """

    def is_in_label(run: Result) -> bool:
        label = str(run.get("run") or "")
        # clonetk joins a label's words with spaces. A user may join them with any punctuation.
        letter = r"\S" if label.startswith(str(run.get("setup"))) else r"[^\W_]"
        return bool(re.search(rf"(?<!{letter}){re.escape(name)}(?!{letter}|\.\d)", label))

    for matches in (
        lambda run: run.get("run") == name,
        lambda run: name in (run.get("setup"), run.get("strategy"), run.get("model")),
        lambda run: name == label_of(run, "model") or is_in_label(run),
        lambda run: name == run.get("file"),
    ):
        if found := [chosen for runs in cells if (chosen := list(filter(matches, runs)))]:
            # An offline run shares its strategy's name with the continual ones.
            return sorted(found, key=lambda runs: bool(runs[0]["training"]))
    names = (runs[0].get("run") or runs[0].get("file") for runs in cells)
    known = ", ".join(dict.fromkeys(excerpt(each, 90) for each in names))
    raise UsageError(f"--baseline: no run is called {excerpt(name)}", f"There are: {known}.")


def _matching_baseline(
    ours: _CellAnswers, usable: list[_CellAnswers], labels: Sequence[str]
) -> _CellAnswers | None:
    """Of the baselines on the same examples, the one with the same stream, model and memory."""
    for field in ("stream", "tasks_per_group", "model", "step", "train_data"):
        usable = _preferring_same(field, ours, usable)
    is_one_method = not any(differ_in((base.first for base in usable), f) for f in _METHOD)
    if is_one_method:
        usable = _preferring_same("memory", ours, usable)
    # --rows can give each repeat of one setup a cell of its own.
    if is_one_method and not differ_in((base.first for base in usable), "memory"):
        for field in ("task_order", "stream_seed", "seed"):
            if field in labels:
                usable = _preferring_same(field, ours, usable)
    if len(usable) > 1:
        names = " and ".join(excerpt(base.first.get("run"), 90) for base in usable[:2])
        raise UsageError(f"--baseline fits both {names}", "Give more of one's name.")
    return usable[0] if usable else None


def _preferring_same(
    field: str, ours: _CellAnswers, bases: list[_CellAnswers]
) -> list[_CellAnswers]:
    """Those with our value of the field, or all if none has it."""
    return [base for base in bases if base.first.get(field) == ours.first.get(field)] or bases


def _answers(runs: list[Result]) -> _CellAnswers | None:
    """None unless every run has predictions, all on the same examples."""
    correct = list(map(_correctness, runs))
    if not correct[0] or any(own.keys() != correct[0].keys() for own in correct):
        return None
    orders: Orders = {}
    field = order_field(runs)
    for result, own in zip(runs, correct, strict=True):
        orders.setdefault(repr(result.get(field)), []).append(own)
    return _CellAnswers(runs[0], frozenset(correct[0]), orders)


def _correctness(result: Result) -> Correctness:
    run, step, task = result.get("_predictions"), result.get("step"), result.get("task")
    if run is None or step not in run.steps:
        return {}
    seen: Counter[tuple[str, ...]] = Counter()
    correct: Correctness = {}
    for row in run.steps[step] if task is None else run.by_task(step).get(task, []):
        example = _example(row)
        seen[example] += 1
        correct[*example, seen[example]] = run.checker.is_right(row)
    return correct


def _example(row: PredictionRecord) -> tuple[str, ...]:
    """What tells a row's example from the others, starting with its task."""
    content = key_of(row, ("task", "sentence", "span", "target"))
    if row.get("id") is not None:
        return (*content, str(row["id"]).removesuffix(".0"))  # pandas turns "30" into 30.0.
    return content if row.get("sentence") else (*content, str(row.get("input")))
