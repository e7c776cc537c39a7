"""Streaming LDA over a frozen encoder: it only adds to sums, so it has nothing to overwrite.

It uses each training example's task as a label, and no task when it predicts.
"""

from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from clonetk.core import DataError
from clonetk.learning.analytic.reader import Reader, saved_state
from clonetk.learning.analytic.scorer import Scorer, best_guesses, log_odds
from clonetk.learning.analytic.sums import Sums
from clonetk.learning.analytic.upkeep import Upkeep
from clonetk.learning.analytic.vectors import StreamVectors
from clonetk.learning.distributed.world import World
from clonetk.learning.learner import State
from clonetk.models.blanks import Blank, Example, Guess

_CHUNK = 256


class AnalyticLearner:
    def __init__(self, settings: Any, world: World, saved: Path | None) -> None:
        """`settings` are `AnalyticSettings`."""
        model = str(saved or settings.model)
        self._reader = reader = Reader(settings, model, world.device, not settings.no_cache)
        self.encoder, self.world, self.sums = reader.encoder, world, Sums(reader.width, reader.size)
        self.resolved: dict[str, Any] = {}
        self._vectors = StreamVectors(reader.encode, world)
        self._upkeep = Upkeep(self.sums, cache(self.encoder.output_vectors))
        self._waiting: list[Example] = []
        if saved:
            with saved_state(saved) as state:
                self.restore(state)

    def expect(self, training: Sequence[Blank], held_out: Sequence[Blank]) -> None:
        self._absorb()
        self._vectors.expect(training, held_out)

    def learn(self, batch: Sequence[Example], step: int) -> None:
        """Examples wait until they are needed or many, since larger batches encode faster."""
        if not all(example.task for example in batch):
            cause = "a training example has no task, and --strategy analytic needs idiom labels"
            raise DataError(cause, "Give each example a task, as clonetk mask does.")
        self._waiting += batch
        if len(self._waiting) >= _CHUNK:
            self._absorb()

    def catch_up(self) -> None:
        self._absorb()

    def predict(self, blanks: Sequence[Blank], top_k: int = 1) -> list[list[Guess]]:
        return self._guesses(blanks, top_k, lambda: [self._upkeep.exact()])

    def estimate(self, blanks: Sequence[Blank], top_k: int = 1) -> list[list[Guess]]:
        return self._guesses(blanks, top_k, self._upkeep.approximate)

    def state(self) -> State:
        self._absorb()
        return _joined(self.sums.state(), self._reader.state(), self._upkeep.state())

    def restore(self, state: State) -> None:
        self._reader.restore(state)
        self.sums.restore(state)
        self._upkeep.restore(state)
        self._waiting = []

    def export(self, folder: Path) -> None:
        self._absorb()
        if self.world.is_main:
            self.encoder.save(folder)
            scorer = self._upkeep.exact().state() if self.sums.totals else State()
            _joined(self.sums.state(), self._reader.state(), scorer).write(folder, "analytic")

    def _absorb(self) -> None:
        if self._waiting:
            blanks = [example.blank for example in self._waiting]
            self.sums.add(self._waiting, self._vectors.of_training(blanks))
            self._upkeep.changed(example.task for example in self._waiting)
            self._waiting = []

    def _guesses(
        self, blanks: Sequence[Blank], top_k: int, build: Callable[[], list[Scorer]]
    ) -> list[list[Guess]]:
        self._absorb()
        if not self.sums.totals:
            return [[Guess("")] for _ in blanks]
        scorers, guesses = build(), []
        for start in range(0, len(blanks), _CHUNK):
            chunk = blanks[start : start + _CHUNK]
            odds = log_odds(scorers, self._vectors.of_held_out(chunk))
            guesses += best_guesses(scorers, chunk, odds, top_k)
        return guesses


def _joined(*states: State) -> State:
    tensors = {name: tensor for state in states for name, tensor in state.tensors.items()}
    return State(tensors, {name: value for state in states for name, value in state.values.items()})
