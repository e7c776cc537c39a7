"""A stream as `train` sees it: what is learned in which batch, and what is predicted when."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from random import Random
from typing import Any, cast

from clonetk.core import DataError, UsageError, digest, excerpt
from clonetk.idioms.sets import BOOKKEEPING_FIELDS, holds_answer
from clonetk.models.blanks import Example, is_prediction
from clonetk.records import SPLITS, Record, checked, located, parts, where
from clonetk.records.runs import group_name, is_grouped, largest_group, unit_of
from clonetk.records.schemas.examples import StreamRecord
from clonetk.records.schemas.results import TaskFields

_PASSED_PERCENT = 98
_CHECKPOINTS, _MOST_GROUP_CHECKPOINTS = 5, 20


def check_span(example: Mapping[str, Any]) -> None:
    """Refuse a span that has slipped off its target, as when the sentence was edited.

    A target may be wider or narrower than the span, or be another wording than the sentence has.
    """
    phrase, target = parts(example)[1], example.get("target")
    if not isinstance(target, str) or target.lower() in phrase.lower():
        return
    is_on_target = holds_answer(phrase, target, "") or holds_answer(target, phrase, "")
    if not is_on_target and holds_answer(example["sentence"], target, ""):
        cause = f"the span covers {excerpt(phrase)}, and the target stands elsewhere"
        raise DataError(cause, "An edit of the sentence must move the span too.", where(example))


@dataclass(frozen=True)
class Stream:
    kind: str
    splits: dict[str, list[StreamRecord]]

    @classmethod
    def read(cls, records: Iterable[Record]) -> "Stream":
        """Check the records, and sort them by split, keeping their order."""
        splits: dict[str, list[StreamRecord]] = {split: [] for split in SPLITS}
        kind, ids, units = None, set(), dict[str, str]()
        for row in records:
            record = checked(row, StreamRecord, "stream", "id", "task", "split", "sentence", "span")
            example = Example.of(record)
            kind = kind or record["stream"]
            key = (str(record["id"]), record["task"], str(record["split"]), example)
            if is_prediction(record):
                cause = "these are predictions, and this command reads examples in a stream"
            elif record["split"] not in SPLITS:
                cause = f"the split {excerpt(record['split'])} is not train, dev or test"
            elif record["stream"] != kind:
                cause = f"a {kind} stream goes on as a {record['stream']} one"
            elif units.setdefault(record["task"], unit_of(record)) != unit_of(record):
                cause = f"the task {excerpt(record['task'])} is not in one group throughout"
            elif key in ids:
                cause = f"the example {excerpt(record['id'])} comes twice"
            else:
                ids.add(key)
                splits[record["split"]].append(record)
                continue
            raise DataError(cause, "Give one stream, as `clonetk stream` wrote it.", where(record))
        if kind is None or not splits["train"]:
            fix = "To fill in examples without learning any, use `clonetk predict`."
            raise DataError("the stream has no training examples", fix)
        return cls(kind, splits)._with_implied_groups()

    def _with_implied_groups(self) -> "Stream":
        """`group` alone makes groups, where tasks are mixed and only the groups come in turn."""
        training = self.splits["train"]
        if self.kind != "boundary" or self.has_boundaries or is_grouped(training[0]):
            return self
        size = largest_group(training)
        places = {name: at for at, name in enumerate(dict.fromkeys(map(group_name, training)))}
        groups = {row["task"]: places[group_name(row)] for row in training}

        def marked(row: StreamRecord) -> StreamRecord:
            fields: Record = {"group": groups.get(row["task"]), "tasks_per_group": size}
            if row.get("group") not in (None, fields["group"]):
                fields["source_group"] = row["group"]
            return cast(StreamRecord, located({**row, **fields}, row))

        splits = {split: list(map(marked, rows)) for split, rows in self.splits.items()}
        grouped = Stream(self.kind, splits)
        return grouped if 0 < size < len(groups) and grouped.has_boundaries else self

    def fingerprint(self) -> str:
        splits = {
            split: [{k: v for k, v in row.items() if k not in BOOKKEEPING_FIELDS} for row in rows]
            for split, rows in self.splits.items()
        }
        return digest([self.kind, splits])

    @property
    def has_boundaries(self) -> bool:
        return self.kind == "boundary" and self._first_return() is None

    def require_boundaries(self, strategy: str) -> None:
        """Refuse a stream whose tasks, or groups, do not come one after another."""
        cause = f"--strategy {strategy} needs task boundaries, and "
        fix = "Make the stream with `clonetk stream --boundary`, or give a strategy such as ewc."
        if self.kind != "boundary":
            raise UsageError(f"{cause}this stream is {self.kind}", fix)
        if record := self._first_return():
            name = unit_of(record) if is_grouped(record) else f"the task {excerpt(record['task'])}"
            cause += f"{name} comes back after another"
            raise DataError(cause, fix, where(record))

    def _first_return(self) -> StreamRecord | None:
        """The first example of a task, or a group, that another has already followed."""
        seen = set()
        for unit, records in groupby(self.splits["train"], unit_of):
            if unit in seen:
                return next(records)
            seen.add(unit)
        return None


class Schedule:
    """A step is a count of stream examples seen; checkpoints fall between batches."""

    def __init__(
        self, stream: Stream, batch_size: int, epochs: int, checkpoints: int | None
    ) -> None:
        if epochs > 1 and stream.kind != "offline":
            cause = f"--epochs {epochs} needs an offline stream, and this one is {stream.kind}"
            raise UsageError(cause, "Use `clonetk stream --offline`; a continual run is one pass.")
        self.examples = list(map(Example.of, stream.splits["train"]))
        self.batch_size, self.epochs = batch_size, epochs
        size = len(self.examples)
        self.total_steps = size * epochs
        steps = [
            epoch * size + min(start + batch_size, size)
            for epoch in range(epochs)
            for start in range(0, size, batch_size)
        ]
        training = stream.splits["train"]
        self.groups = {row["task"]: row.get("group") for row in training if is_grouped(row)}
        """Each task's group, if they arrive in groups."""
        places = defaultdict(list)
        sizes: dict[str, Counter[str]] = defaultdict(Counter)
        for place, (record, example) in enumerate(zip(training, self.examples, strict=True)):
            places[unit_of(record)].append(place)
            sizes[unit_of(record)][example.task] += 1
        percent = 100 if stream.kind == "boundary" else _PASSED_PERCENT
        self._tasks: dict[str, TaskFields] = {}
        ends = []
        for unit in sorted(places, key=lambda unit: sum(places[unit]) / len(places[unit])):
            last = places[unit][-(-percent * len(places[unit]) // 100) - 1]
            ends.append(steps[last // batch_size] if epochs == 1 else self.total_steps)
            for task in sorted(sizes[unit]):
                self._tasks[task] = TaskFields(
                    task_position=len(self._tasks),
                    task_size=sizes[unit][task],
                    task_start=steps[places[unit][0] // batch_size],
                    task_end=ends[-1],
                )
        self.tasks = list(self._tasks)
        """In the order in which they are taught, and by name within a group."""

        usual = _CHECKPOINTS
        if self.groups:
            # A full checkpoint then falls only at a group's end.
            steps = sorted({*sorted(ends)[:-1], self.total_steps})
            usual = min(len(ends), _MOST_GROUP_CHECKPOINTS)
        self.checkpoints = checkpoints or usual
        marks = range(1, min(self.checkpoints, len(steps)) + 1)
        self.full = {steps[math.ceil(mark * len(steps) / len(marks)) - 1] for mark in marks}
        """The steps at which every held-out example is predicted."""

    def task_fields(self, task: str) -> TaskFields:
        untaught = TaskFields(task_position=None, task_size=0, task_start=None, task_end=None)
        return self._tasks.get(task, untaught)

    def batches(self, seed: object) -> Iterator[tuple[int, Sequence[Example]]]:
        """Each batch, after the step at which it starts. Later passes are reshuffled."""
        examples = list(self.examples)
        for epoch in range(self.epochs):
            if epoch:
                Random(f"{seed} epoch {epoch}").shuffle(examples)
            for start in range(0, len(examples), self.batch_size):
                yield epoch * len(examples) + start, examples[start : start + self.batch_size]

    def due(self, step: int, held_out: Sequence[StreamRecord]) -> list[StreamRecord]:
        """The held-out examples to predict at `step`."""
        if step in self.full:
            return list(held_out)
        ended = {task for task, fields in self._tasks.items() if fields["task_end"] == step}
        if not (ended and self.checkpoints > 1):
            return []
        return [record for record in held_out if record["task"] in ended]
