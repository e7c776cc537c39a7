"""ER with maximally interfered retrieval (Aljundi et al. 2019).

Of some candidates drawn from memory, replay those whose loss the incoming batch would raise most.
"""

from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from typing import TYPE_CHECKING

from clonetk.core import log
from clonetk.core.settings import setting
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import Item, cross_entropy
from clonetk.learning.strategies.er import ErSettings

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class MirSettings(ErSettings):
    candidates: int = setting(
        lambda settings: 4 * settings.replay_size,
        "Examples that er-mir chooses among.",
        shown="4 times the replay size",
        above=0,
    )

    def review(self, given: Collection[str]) -> None:
        super().review(given)
        if (choice := min(self.candidates, self.memory)) < 1.5 * self.replay_size:
            log.warning(
                "MIR picks %d of only %d candidates, which is next to plain ER. "
                "Lower --replay-size, or raise --memory and --candidates.",
                min(self.replay_size, choice),
                choice,
            )


class MaximallyInterfered(FineTuner):
    settings_type = MirSettings
    settings: MirSettings

    def gradient(self, batch: list[Item], random: Random) -> list[Item]:
        candidates = self.memory.draw(self.settings.candidates, random)
        if candidates and self.settings.replay_step == "separate":
            self.trainee.backward(cross_entropy(self._step_and_choose(batch, candidates)))
        else:
            self.trainee.backward(cross_entropy(batch + self.most_interfered(batch, candidates)))
        return batch

    def most_interfered(self, batch: list[Item], candidates: list[Item]) -> list[Item]:
        """Those that a step on the batch would harm most. No step is taken."""
        if len(candidates) <= self.settings.replay_size:
            return candidates
        before = self.trainee.unread_losses(candidates)
        self.trainee.backward(cross_entropy(batch))
        with self.trainee.virtual_step():
            return self._most_interfered(candidates, before)

    def _step_and_choose(self, batch: list[Item], candidates: list[Item]) -> list[Item]:
        """Take a real step on the batch, and return those that it harmed most."""
        has_choice = len(candidates) > self.settings.replay_size
        before = self.trainee.unread_losses(candidates) if has_choice else None
        self.trainee.backward(cross_entropy(batch))
        self.trainee.step()
        return candidates if before is None else self._most_interfered(candidates, before)

    def _most_interfered(self, candidates: list[Item], earlier: "Tensor") -> list[Item]:
        losses = self.trainee.deferred.read(earlier, self.trainee.unread_losses(candidates))
        before, after = losses[: len(candidates)], losses[len(candidates) :]
        by_rise = sorted(range(len(candidates)), key=lambda place: before[place] - after[place])
        return [candidates[place] for place in sorted(by_rise[: self.settings.replay_size])]
