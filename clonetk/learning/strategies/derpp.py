"""Dark experience replay, DER++ (Buzzega et al. 2020).

Memory keeps the logits that an example had when it arrived. The loss is the batch's
cross-entropy, plus α times one memory batch's squared distance from those logits, plus β times a
second one's cross-entropy.
"""

from dataclasses import dataclass, replace
from random import Random

from clonetk.core.settings import setting
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import Item, cross_entropy, logit_distance
from clonetk.learning.settings import ReplaySettings

LOGITS_KEPT = 32
"""For each label token, out of a vocabulary of tens of thousands."""


@dataclass(frozen=True)
class DarkSettings(ReplaySettings):
    alpha: float = setting(0.1, "der++: weight of matching the stored logits.", least=0)
    beta: float = setting(3.0, "der++: weight of the replayed labels.", least=0)


class DarkExperienceReplay(FineTuner):
    settings_type = DarkSettings
    settings: DarkSettings

    def gradient(self, batch: list[Item], random: Random) -> list[Item]:
        settings = self.settings
        terms = [
            *cross_entropy(batch),
            *logit_distance(self.memory.draw(settings.replay_size, random), settings.alpha),
            *cross_entropy(self.memory.draw(settings.replay_size, random), settings.beta),
        ]
        logits = self.trainee.backward(terms, keep_logits=LOGITS_KEPT)
        return [replace(item, logits=own) for item, own in zip(batch, logits, strict=False)]
