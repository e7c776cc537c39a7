"""The training loop: learn a batch, predict what is due, save when a checkpoint is full."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch

from clonetk.core import ClonetkError, log, progress
from clonetk.learning import distributed
from clonetk.learning.distributed import World
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.learner import BufferedLearner, Learner, State, answer_fields
from clonetk.learning.loss_log import LossLog
from clonetk.learning.saved.run_folder import RunFolder
from clonetk.learning.schedule import Schedule
from clonetk.models.blanks import Example
from clonetk.records import extended
from clonetk.records.schemas.examples import StreamRecord
from clonetk.records.schemas.results import PredictionRecord, ResultFields
from clonetk.scoring.accuracy import is_correct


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
    best: "BestEpoch | None"
    clock: "Clock | None"
    top_k: int
    losses: LossLog
    export: Callable[[Path], None]
    """Writes the finished run: the learner's export, and whatever goes with it."""

    def run(self, done: int, should_stop: Callable[[], bool]) -> Iterator[PredictionRecord]:
        """Go on from step `done`. The first process yields the predictions."""
        schedule, folder = self.schedule, self.folder
        if folder and done:
            for name, part in self._parts().items():
                part.restore(folder.load(done, name))
        if isinstance(self.learner, BufferedLearner):
            training = [example.blank for example in schedule.examples[done:]]
            self.learner.prefetch(training, [Example.of(record).blank for record in self.held_out])
        with progress("Training", schedule.total_steps - done) as advance:
            for start, batch in schedule.batches(self.fields["seed"]):
                if start < done:
                    continue
                with self._timed():
                    self.learner.learn(batch, start)
                step = start + len(batch)
                self.losses.add(self.learner, batch, step)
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

    def _flush(self) -> None:
        if isinstance(self.learner, BufferedLearner):
            with self._timed():
                self.learner.flush()

    def _predict(self, step: int) -> list[PredictionRecord]:
        due = self.schedule.due(step, self.held_out)
        if not due:
            return []
        self._flush()
        predict = self.learner.predict
        if step not in self.schedule.full and isinstance(self.learner, BufferedLearner):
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
            self._flush()
            states = {name: part.state() for name, part in self._parts().items()}
            self.world.on_main(partial(folder.save, step, states))

    def _parts(self) -> "dict[str, Learner | BestEpoch | Clock]":
        """What a checkpoint stores."""
        parts: dict[str, Learner | BestEpoch | Clock] = {"learner": self.learner}
        if self.best:
            parts["best-epoch"] = self.best
        if self.clock:
            parts["clock"] = self.clock
        return parts


class BestEpoch:
    """Keeps the weights of the epoch that did best on the dev split."""

    def __init__(
        self, learner: FineTuner, world: World, dev: Sequence[Example], epochs: int
    ) -> None:
        self._learner, self._world, self._dev, self._epochs = learner, world, dev, epochs
        self._weights: dict[str, torch.Tensor] = {}
        self.epoch, self.accuracy = 0, 0.0

    def end_of(self, epoch: int) -> None:
        """Score this epoch; a tie goes to the later one. After the last, return to the best."""
        guesses = self._learner.predict([example.blank for example in self._dev])
        pairs = zip(self._dev, guesses, strict=True)
        accuracy = sum(is_correct(x.phrase, best.phrase) for x, (best,) in pairs) / len(guesses)
        log.info("Epoch %d: dev accuracy %.3f.", epoch, accuracy)
        named = self._learner.answering_weights()
        if accuracy >= self.accuracy:
            self.epoch, self.accuracy = epoch, accuracy
            self._keep(named if epoch < self._epochs else {})
        if epoch == self._epochs:
            log.info("Keeping epoch %d.", self.epoch)
            with torch.no_grad():
                for name, best in self._weights.items():
                    named[name].copy_(best)

    def state(self) -> State:
        tensors = {
            name: distributed.whole(best, self._world) for name, best in self._weights.items()
        }
        return State(tensors, {"epoch": self.epoch, "accuracy": self.accuracy})

    def restore(self, state: State) -> None:
        self.epoch, self.accuracy = state.values["epoch"], state.values["accuracy"]
        named, weights = self._learner.answering_weights(), state.tensors
        if self._world.sharded:
            weights = {name: distributed.sliced_like(w, named[name]) for name, w in weights.items()}
        self._keep(weights)

    def _keep(self, weights: dict[str, torch.Tensor]) -> None:
        """Copy to the CPU, to spare the GPU; FSDP's slices are small, and stay where they are."""
        sharded = self._world.sharded
        self._weights.clear()
        for name, weight in weights.items():
            self._weights[name] = weight.detach().to(weight.device if sharded else "cpu", copy=True)


class Clock:
    """The time that a run spends on learning, over all its restarts."""

    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began

    def state(self) -> State:
        return State(values={"seconds": self.seconds})

    def restore(self, state: State) -> None:
        self.seconds = state.values["seconds"]
