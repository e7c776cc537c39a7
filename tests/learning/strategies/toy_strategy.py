"""A whole strategy, with an option and state of its own: each step is shorter than the last."""

from dataclasses import dataclass

from clonetk.core.settings import setting
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import cross_entropy
from clonetk.learning.learner import State
from clonetk.learning.settings import TuningSettings


@dataclass(frozen=True)
class FadingSettings(TuningSettings):
    optimizer: str = "sgd"
    fade: float = setting(0.9, "What is left of the loss's weight after a step.", above=0, below=1)


class Fading(FineTuner):
    settings_type = FadingSettings
    steps, drift = 0, 0

    def gradient(self, batch, random):
        self.trainee.backward(cross_entropy(batch, self.settings.fade**self.steps))
        self.steps += 1
        self.drift = self.drift + self.trainee.gradient()[0]
        return batch

    def extra_state(self):
        return State({"drift": self.drift}, {"steps": self.steps})

    def restore_extra(self, state):
        self.steps, self.drift = state.values["steps"], state.tensors["drift"]
