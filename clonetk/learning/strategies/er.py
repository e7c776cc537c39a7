"""Experience replay (Robins 1995): learn from each batch, and from one drawn from memory."""

from dataclasses import dataclass
from random import Random
from typing import Literal

from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import Item, cross_entropy
from clonetk.learning.settings import ReplaySettings, setting


@dataclass(frozen=True)
class ErSettings(ReplaySettings):
    weight_average: float = setting(0.15, "How far back the average reaches.", least=0, unstated=0)
    replay_step: Literal["separate", "joint"] = setting(
        "separate", "er, er-mir: replay in a step of its own, or with the batch.", unstated="joint"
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
