"""The training loop: learn a batch, predict what is due, save when a checkpoint is full."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from clonetk.core import ClonetkError, progress
from clonetk.learning.clock import Clock
from clonetk.learning.distributed.world import World
from clonetk.learning.finetune.epochs import BestEpoch
from clonetk.learning.learner import Estimator, Learner, answer_fields
from clonetk.learning.saved.run_folder import RunFolder
from clonetk.learning.schedule import Schedule
from clonetk.models.blanks import Example
from clonetk.records import extended
from clonetk.records.schemas.examples import StreamRecord
from clonetk.records.schemas.results import PredictionRecord, ResultFields


class Stopped(ClonetkError):
    """The run was asked to stop, and has saved its place."""

    exit_code = 130


@dataclass
class Loop:
    learner: Learner
    schedule: Schedule
    held_out: Sequence[StreamRecord]
    fields: ResultFields
    """What each prediction says about the run."""
    world: World
    folder: RunFolder | None
    best: BestEpoch | None
    clock: Clock | None
    top_k: int
    export: Callable[[Path], None]
    """Writes the finished run: the learner's export, and whatever goes with it."""

    def run(self, done: int, should_stop: Callable[[], bool]) -> Iterator[PredictionRecord]:
        """Go on from step `done`. The first process yields the predictions."""
        schedule, folder = self.schedule, self.folder
        if folder and done:
            for name, part in self._parts().items():
                part.restore(folder.load(done, name))
        if isinstance(self.learner, Estimator):
            training = [example.blank for example in schedule.examples[done:]]
            self.learner.expect(training, [Example.of(record).blank for record in self.held_out])
        with progress("Training", schedule.total_steps - done) as advance:
            for start, batch in schedule.batches(self.fields["seed"]):
                if start < done:
                    continue
                with self._timed():
                    self.learner.learn(batch, start)
                step = start + len(batch)
                if self.best and step % len(schedule.examples) == 0:
                    self.best.end_of(step // len(schedule.examples))
                predictions = self._predict(step)
                stopping = step < schedule.total_steps and self.world.any(should_stop())
                if folder:
                    self._store(folder, step, predictions, stopping)
                advance(len(batch))
                yield from predictions if self.world.is_main else ()
                if stopping:
                    fix = "It is saved: the same command with --resume goes on." if folder else ""
                    raise Stopped(f"stopped at step {step:,} of {schedule.total_steps:,}", fix)

    def _timed(self) -> AbstractContextManager[None]:
        return self.clock.running() if self.clock else nullcontext()

    def _catch_up(self) -> None:
        if isinstance(self.learner, Estimator):
            with self._timed():
                self.learner.catch_up()

    def _predict(self, step: int) -> list[PredictionRecord]:
        due = self.schedule.due(step, self.held_out)
        if not due:
            return []
        self._catch_up()
        predict = self.learner.predict
        if step not in self.schedule.full and isinstance(self.learner, Estimator):
            predict = self.learner.estimate
        guesses = predict([Example.of(record).blank for record in due], self.top_k)
        at_step = self.fields | {"step": step}
        if self.best and step == self.schedule.total_steps:
            at_step["best_epoch"] = self.best.epoch
        if self.clock:
            at_step["train_seconds"] = round(self.clock.seconds, 3)
        answers = (answer_fields(ranked, self.top_k) for ranked in guesses)
        task_fields = self.schedule.task_fields
        return [
            extended(row, PredictionRecord(**answer, **at_step, **task_fields(row["task"])))
            for row, answer in zip(due, answers, strict=True)
        ]

    def _store(
        self, folder: RunFolder, step: int, new: list[PredictionRecord], stopping: bool
    ) -> None:
        if new:
            self.world.on_main(partial(folder.append, new))
        if step == self.schedule.total_steps:
            self.world.on_main(folder.stage)
            if not self.world.is_main:
                self.export(folder.staging)
            self.world.on_main(partial(folder.finish, self.export, self.fields))
        elif stopping or step in self.schedule.full:
            self._catch_up()
            states = {name: part.state() for name, part in self._parts().items()}
            self.world.on_main(partial(folder.save, step, states))

    def _parts(self) -> dict[str, Learner | BestEpoch | Clock]:
        """What a checkpoint stores."""
        parts: dict[str, Learner | BestEpoch | Clock] = {"learner": self.learner}
        if self.best:
            parts["best-epoch"] = self.best
        if self.clock:
            parts["clock"] = self.clock
        return parts
