"""Keeping the weights of the epoch that did best on the dev split."""

from collections.abc import Sequence

import torch

from clonetk.core import log
from clonetk.learning.distributed import sharding
from clonetk.learning.distributed.world import World
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.learner import State
from clonetk.models.blanks import Example
from clonetk.scoring.accuracy import is_correct


class BestEpoch:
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
        tensors = {name: sharding.whole(best, self._world) for name, best in self._weights.items()}
        return State(tensors, {"epoch": self.epoch, "accuracy": self.accuracy})

    def restore(self, state: State) -> None:
        self.epoch, self.accuracy = state.values["epoch"], state.values["accuracy"]
        named, weights = self._learner.answering_weights(), state.tensors
        if self._world.sharded:
            weights = {name: sharding.sliced_like(w, named[name]) for name, w in weights.items()}
        self._keep(weights)

    def _keep(self, weights: dict[str, torch.Tensor]) -> None:
        """Copy to the CPU, to spare the GPU; FSDP's slices are small, and stay where they are."""
        sharded = self._world.sharded
        self._weights.clear()
        for name, weight in weights.items():
            self._weights[name] = weight.detach().to(weight.device if sharded else "cpu", copy=True)
