"""Experience replay (Robins 1995): learn from each batch, and from one drawn from memory."""

from dataclasses import dataclass
from random import Random
from typing import Literal

from clonetk.core.settings import setting
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import Item, cross_entropy
from clonetk.learning.settings import ReplaySettings


@dataclass(frozen=True)
class ErSettings(ReplaySettings):
    replay_step: Literal["joint", "separate"] = setting(
        "joint", "er, er-mir: replay with the batch, or in a second update."
    )


class ExperienceReplay(FineTuner):
    settings_type = ErSettings
    settings: ErSettings

    def gradient(self, batch: list[Item], random: Random) -> list[Item]:
        replayed = self.memory.draw(self.settings.replay_size, random)
        if replayed and self.settings.replay_step == "separate":
            self.trainee.backward(cross_entropy(batch))
            self.trainee.step()
            self.trainee.backward(cross_entropy(replayed))
        else:
            self.trainee.backward(cross_entropy(batch + replayed))
        return batch
