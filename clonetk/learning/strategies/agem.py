"""Averaged gradient episodic memory (Chaudhry et al. 2019).

With g the batch's gradient and r a memory batch's: where g·r < 0, follow g − (g·r / r·r) r.
"""

from random import Random

from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import Item, cross_entropy
from clonetk.learning.settings import ReplaySettings


class AveragedGem(FineTuner):
    settings_type = ReplaySettings

    def gradient(self, batch: list[Item], random: Random) -> list[Item]:
        import torch

        trainee, r = self.trainee, []
        if remembered := self.memory.draw(self.settings.replay_size, random):
            trainee.backward(cross_entropy(remembered))
            r = trainee.gradient()
        trainee.backward(cross_entropy(batch))
        if r:
            g = trainee.present_gradient()
            dots = trainee.dots((g, r), (r, r))
            if (agreement := next(dots)) < 0 and (norm := next(dots)) > 0:
                torch._foreach_sub_(g, r, alpha=agreement / norm)
        return batch
