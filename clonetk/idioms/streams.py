"""Streams (CLoNE, section 4.2): the order in which a learner meets the training examples."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import cast

from clonetk.core import DataError, UsageError, counted, excerpt, log
from clonetk.core.settings import called_with
from clonetk.idioms.sets import (
    as_a_set,
    checked_examples,
    find_leaks,
    is_predicted_and_held_out,
    missing_by_usage,
    report_leaks,
    split_sizes,
)
from clonetk.idioms.settings import StreamArguments
from clonetk.records import Record, extended
from clonetk.records.grouping import group_by
from clonetk.records.schemas.examples import FIGURATIVE, ExampleRecord, StreamRecord, usage_of


def boundary(sizes: Sequence[int], rng: random.Random) -> list[int]:
    """Each task whole, one after another. Each stream gives the task of every example in turn."""
    return [task for task, size in enumerate(sizes) for _ in range(size)]


def no_boundary(sizes: Sequence[int], rng: random.Random) -> list[int]:
    """Task i arrives as a Gaussian with μ = |Tᵢ|/2 + Σₖ₍ₖ<ᵢ₎|Tₖ| and σ = |Tᵢ|/2.

    Its k-th example falls due where its cumulative distribution reaches (k + ½)/|Tᵢ|. Taking them
    as they fall due fills each batch greedily, whatever its size, and loses neither tail.
    """
    due, before = [], 0
    for task, size in enumerate(sizes):
        arrival = NormalDist(mu=before + size / 2, sigma=size / 2)
        due += [(arrival.inv_cdf((k + 0.5) / size), task) for k in range(size)]
        before += size
    return [task for _, task in sorted(due)]


def offline(sizes: Sequence[int], rng: random.Random) -> list[int]:
    """All tasks shuffled together."""
    tasks = boundary(sizes, rng)
    rng.shuffle(tasks)
    return tasks


STREAMS: dict[str, Callable[[Sequence[int], random.Random], list[int]]] = {
    "boundary": boundary,
    "no-boundary": no_boundary,
    "offline": offline,
}


@called_with(StreamArguments)
def stream(asked: StreamArguments) -> list[StreamRecord]:
    """The training examples in the order to learn them, and then the held-out ones as they came.

    `kind` is "boundary", "no-boundary" or "offline". Examples that give an answer away are left
    out, unless `keep_leaks` is given here or was given to `mask`.
    """
    kind, order, tasks_per_group = asked.kind, asked.order, asked.tasks_per_group
    if kind not in STREAMS:
        raise UsageError(f"{excerpt(kind)} is not one of {', '.join(STREAMS)}")
    if tasks_per_group and kind == "offline":
        raise UsageError("an offline stream has no groups", "Leave out --tasks-per-group.")
    rows = checked_examples(asked.examples)
    if not asked.keep_literal:
        rows = _figurative(rows)
    rows = _without_leaks(rows, asked.keep_leaks)
    training = group_by((row for row in rows if row["split"] == "train"), lambda row: row["task"])
    if not training:
        fix = "Give `clonetk mask` the training file too, or --resplit."
        raise DataError("no example is in the train split", fix)
    rng = random.Random(asked.seed)
    tasks = list(training) if order == "given" else sorted(training)
    if order == "random":
        rng.shuffle(tasks)
    elif order == "frequency":
        tasks.sort(key=lambda task: -len(training[task]))
    size = tasks_per_group or 1
    groups = [tasks[start : start + size] for start in range(0, len(tasks), size)]
    queues = [[row for task in group for row in training[task]] for group in groups]
    for queue in queues:
        rng.shuffle(queue)
    ordered = [queues[group].pop() for group in STREAMS[kind](list(map(len, queues)), rng)]
    held_out = [row for row in rows if row["split"] != "train"]
    _warn_of_gaps(ordered, held_out)
    log.info("%s, %s: %s.", counted(len(tasks), "task"), kind, split_sizes(rows))
    added = StreamRecord(stream=kind, stream_seed=asked.seed)
    records = [extended(row, added) for row in ordered + held_out]
    for record in records:
        record.pop("stream_order", None)
        if record.pop("tasks_per_group", None):
            record.pop("group", None)
        if order != "random" and kind != "offline":
            record["stream_order"] = order
    if tasks_per_group:
        _add_groups(records, groups, tasks_per_group)
    return records


def _add_groups(records: list[StreamRecord], groups: list[list[str]], size: int) -> None:
    places = {task: place for place, group in enumerate(groups) for task in group}
    if any("group" in record for record in records):
        log.warning('The examples\' own "group" is kept as "source_group".')
    for record in records:
        if "group" in record:
            cast(Record, record)["source_group"] = record.pop("group")
        record.update(StreamRecord(group=places.get(record["task"]), tasks_per_group=size))
    log.info(
        "%s; the last has %s.", counted(len(groups), "group"), counted(len(groups[-1]), "task")
    )


def _figurative(examples: list[ExampleRecord]) -> list[ExampleRecord]:
    kept = [example for example in examples if usage_of(example) == FIGURATIVE]
    fix = "CLoNE is defined on figurative uses; `clonetk stream --keep-literal` takes both."
    if not kept:
        raise DataError("every example is a literal use", fix)
    if len(kept) < len(examples):
        log.warning("Left out %s. %s", counted(len(examples) - len(kept), "literal use"), fix)
    return kept


def _without_leaks(examples: list[ExampleRecord], keep_leaks: bool) -> list[ExampleRecord]:
    """If any example is dropped, the rest are a new set."""
    missing = missing_by_usage(examples)
    rows = [example for example in examples if not is_predicted_and_held_out(example)]
    if predicted := len(examples) - len(rows):
        log.info("Left out %s with a predicted label.", counted(predicted, "held-out example"))
    leaks = find_leaks(rows)
    kept = {
        place: kind for place, kind in leaks.items() if keep_leaks or rows[place].get("kept_leak")
    }
    dropped = {place: kind for place, kind in leaks.items() if place not in kept}
    report_leaks(Counter(kept.values()), are_kept=True)
    report_leaks(Counter(dropped.values()), are_kept=False)
    for place, kind in kept.items():
        rows[place] = extended(rows[place], ExampleRecord(kept_leak=kind))
    rows = [row for place, row in enumerate(rows) if place not in dropped]
    return rows if len(rows) == len(examples) else as_a_set(rows, missing)


def _warn_of_gaps(training: Sequence[ExampleRecord], held_out: Sequence[ExampleRecord]) -> None:
    if not held_out:
        log.warning(
            "Nothing is held out, so `clonetk train` will have nothing to predict. Give "
            "`clonetk mask` the test file too, or --resplit."
        )
        return
    if unseen := {row["task"] for row in held_out} - {row["task"] for row in training}:
        tasks = counted(len(unseen), "task")
        log.warning("No training example for %s, such as %s.", tasks, excerpt(min(unseen)))
