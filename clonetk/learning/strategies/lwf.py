"""Learning without forgetting (Li and Hoiem 2016).

The old model is the one at the end of the last task. Its responses to the new examples stand in
for the old ones: the loss is L_new + λ L_old, where L_old is the cross-entropy between the old and
the new model's distributions for each label token, both softened by the temperature T.
"""

from dataclasses import dataclass, replace
from functools import partial
from random import Random
from typing import TYPE_CHECKING

from clonetk.core.settings import setting
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import Item, cross_entropy
from clonetk.learning.learner import State
from clonetk.learning.settings import TuningSettings

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class LwfSettings(TuningSettings):
    lwf_lambda: float = setting(1.0, "lwf: weight of the old responses.", least=0)
    temperature: float = setting(2.0, "lwf: softens both models' distributions.", above=0)


class LearningWithoutForgetting(FineTuner):
    settings_type = LwfSettings
    settings: LwfSettings
    needs_boundaries = True

    def setup(self) -> None:
        self.old = self.trainee.copy_weights() if self.continues else {}

    def end_task(self) -> None:
        self.old = self.trainee.copy_weights()

    def gradient(self, batch: list[Item], random: Random) -> list[Item]:
        terms = cross_entropy(batch)
        if self.old:
            with self.trainee.using_weights(self.old):
                responses = self.trainee.logits(batch, on_cpu=False)
            terms = [
                replace(term, extra_loss=partial(self.old_loss, response))
                for term, response in zip(terms, responses, strict=True)
            ]
        self.trainee.backward(terms)
        return batch

    def old_loss(self, recorded: "Tensor", logits: "Tensor") -> "Tensor":
        """λ L_old for each label token."""
        temperature = self.settings.temperature
        old = (recorded.to(logits.device) / temperature).softmax(-1)
        return -self.settings.lwf_lambda * (old * (logits / temperature).log_softmax(-1)).sum(-1)

    def extra_state(self) -> State:
        return State(self.old)

    def restore_extra(self, state: State) -> None:
        self.old = self.trainee.placed(state.tensors)

    def final_state(self) -> State:
        """Nothing: the saved weights are the next run's old model."""
        return State()
