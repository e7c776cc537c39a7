"""`train --log`: a line for each update, with its loss."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import orjson

from clonetk.core.files import PathLike
from clonetk.core.outputs import Output
from clonetk.learning.finetune.learner import FineTuner, Update
from clonetk.learning.learner import Learner
from clonetk.learning.schedule import Schedule
from clonetk.models.blanks import Example
from clonetk.records import write_records
from clonetk.records.schemas.results import ResultFields

_RUN_LABELS = ("run", "strategy", "stream")


@dataclass
class LossLog:
    files: Sequence[Path]
    """The user's file, and the run folder's, from which a resumed run's log begins."""
    schedule: Schedule
    fields: ResultFields

    def add(self, learner: Learner, batch: Sequence[Example], step: int) -> None:
        """Note the batch that ended at `step`. A learner that follows no gradient has no loss."""
        updates = learner.updates if isinstance(learner, FineTuner) else [Update(step, batch, None)]
        labels = {name: value for name, value in self.fields.items() if name in _RUN_LABELS}
        lines = []
        for update in updates:
            task = update.batch[-1].task
            line = {"step": update.step, "task": task, "loss": update.loss}
            if task in self.schedule.groups:
                line["group"] = self.schedule.groups[task]
            lines.append(line | {"task_end": self.schedule.task_fields(task)["task_end"]} | labels)
        for path in self.files:
            with open(path, "ab") as file:
                write_records(lines, file)


@contextmanager
def log_output(path: PathLike | None) -> Iterator[Output | None]:
    """The file that --log names, if any. Read the input in the block, so that it is not that file.

    It replaces an earlier log, and nothing else.
    """
    if path is None:
        yield None
        return
    with Output(path, _is_log, flag="--log", fix="Move it away, or name another file.") as output:
        yield output
    output.check()


def _is_log(path: Path) -> bool:
    with open(path, "rb") as file:
        try:
            first = orjson.loads(file.readline(2**16))
        except orjson.JSONDecodeError:
            return False
    return isinstance(first, dict) and {"step", "task", "loss", "task_end", "run"} <= first.keys()
