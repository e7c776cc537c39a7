"""A stream as `train` sees it: what is learned in which batch, and what is predicted when."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from random import Random

from clonetk.core import DataError, UsageError, digest, excerpt
from clonetk.idioms.sets import BOOKKEEPING_FIELDS
from clonetk.learning.questions import is_prediction
from clonetk.models.blanks import Example
from clonetk.records import SPLITS, Record, checked, where
from clonetk.records.schemas.examples import StreamRecord
from clonetk.records.schemas.results import TaskFields

_PASSED_PERCENT = 98


@dataclass(frozen=True)
class Stream:
    kind: str
    splits: dict[str, list[StreamRecord]]

    @classmethod
    def read(cls, records: Iterable[Record]) -> "Stream":
        """Check the records, and sort them by split, keeping their order."""
        splits: dict[str, list[StreamRecord]] = {split: [] for split in SPLITS}
        kind, ids = None, set()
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
        return cls(kind, splits)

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
        """Refuse a stream whose tasks do not come one after another."""
        cause = f"--strategy {strategy} needs task boundaries, and "
        fix = "Make the stream with `clonetk stream --boundary`, or give a strategy such as ewc."
        if self.kind != "boundary":
            raise UsageError(f"{cause}this stream is {self.kind}", fix)
        if record := self._first_return():
            cause += f"the task {excerpt(record['task'])} comes back after another"
            raise DataError(cause, fix, where(record))

    def _first_return(self) -> StreamRecord | None:
        """The first example of a task that another task has already followed."""
        seen = set()
        for task, records in groupby(self.splits["train"], lambda record: str(record["task"])):
            if task in seen:
                return next(records)
            seen.add(task)
        return None


class Schedule:
    """A step is a count of stream examples seen; checkpoints fall between batches."""

    def __init__(self, stream: Stream, batch_size: int, epochs: int, checkpoints: int) -> None:
        if checkpoints < 1:
            raise UsageError("--checkpoints must be 1 or more")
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
        marks = range(1, min(checkpoints, len(steps)) + 1)
        self.full = {steps[math.ceil(mark * len(steps) / len(marks)) - 1] for mark in marks}
        """The steps at which every held-out example is predicted."""
        self._at_task_ends = checkpoints > 1

        places = defaultdict(list)
        for place, example in enumerate(self.examples):
            places[example.task].append(place)
        percent = 100 if stream.kind == "boundary" else _PASSED_PERCENT
        self._tasks: dict[str, TaskFields] = {}
        self.tasks = sorted(places, key=lambda task: sum(places[task]) / len(places[task]))
        """In the order in which they are taught."""
        for position, task in enumerate(self.tasks):
            last = places[task][-(-percent * len(places[task]) // 100) - 1]
            end = steps[last // batch_size] if epochs == 1 else self.total_steps
            self._tasks[task] = TaskFields(
                task_position=position,
                task_size=len(places[task]),
                task_start=steps[places[task][0] // batch_size],
                task_end=end,
            )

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
        if not (ended and self._at_task_ends):
            return []
        return [record for record in held_out if record["task"] in ended]
