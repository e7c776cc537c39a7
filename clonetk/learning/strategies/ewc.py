"""Elastic weight consolidation (Kirkpatrick et al. 2017), online (Schwarz et al. 2018).

The loss is the batch's cross-entropy plus λ Σ F (θ − θ*)². At a task's end, the anchor θ* moves to
θ, and the task's mean squared gradient is added to the Fisher diagonal F. Without boundaries, every
ten updates count as a task. F only grows, so a weight that an early task needs stays stiff.
"""

from dataclasses import dataclass
from pathlib import Path
from random import Random

from clonetk.core import log
from clonetk.core.settings import setting
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import Item, cross_entropy
from clonetk.learning.learner import State
from clonetk.learning.settings import TuningSettings

_UPDATES_AS_A_TASK = 10


@dataclass(frozen=True)
class EwcSettings(TuningSettings):
    ewc_lambda: float = setting(1e5, "ewc: weight of the penalty.", least=0)
    fisher_alpha: float = setting(
        0.0,
        "ewc: as in EWC++, keep a moving average of the Fisher, with this weight on the newest, "
        "and divide it by its largest entry; 0 keeps the sum.",
        least=0,
        below=1,
    )
    fisher_every: int = setting(
        0,
        "ewc: updates between two consolidations; 0 is a task, or 10 without boundaries.",
        least=0,
    )


class OnlineEwc(FineTuner):
    settings_type = EwcSettings
    settings: EwcSettings

    def _take_over(self, saved: Path) -> None:
        super()._take_over(saved)
        if self.steps:
            self.consolidate()
        if not self.largest:
            log.warning(
                "%s has no Fisher for the weights that are trained, so ewc protects the tasks of "
                "this stream alone.",
                saved,
            )

    def setup(self) -> None:
        self.anchor = self.trainee.copy_weights()
        self.fisher = {name: weight * 0 for name, weight in self.anchor.items()}
        self.squares = {name: weight * 0 for name, weight in self.anchor.items()}
        self.steps, self.largest = 0, 0.0

    def gradient(self, batch: list[Item], random: Random) -> list[Item]:
        import torch

        from clonetk.learning.distributed import local
        from clonetk.models.devices import foreach_groups

        settings = self.settings
        every = settings.fisher_every or (0 if self.has_boundaries else _UPDATES_AS_A_TASK)
        self.trainee.backward(cross_entropy(batch))
        if every and self.steps >= every:
            self.consolidate()
        self.steps += 1
        gradient = self.trainee.present_gradient()
        weights, anchor, fisher, squares = (
            [local(named[name].detach()) for name in self.weights]
            for named in (self.weights, self.anchor, self.fisher, self.squares)
        )
        for group in foreach_groups(gradient):
            torch._foreach_addcmul_(squares[group], gradient[group], gradient[group])
            if self.largest:
                slope = 2 * settings.ewc_lambda / (self.largest if settings.fisher_alpha else 1)
                moved = torch._foreach_sub(weights[group], anchor[group])
                torch._foreach_addcmul_(gradient[group], fisher[group], moved, value=slope)
        return batch

    def end_task(self) -> None:
        if not self.settings.fisher_every:
            self.consolidate()

    def consolidate(self) -> None:
        alpha = self.settings.fisher_alpha
        for name, weight in self.weights.items():
            newest = self.squares[name].div_(self.steps)
            self.fisher[name].mul_(1 - alpha).add_(newest, alpha=alpha or 1)
            self.squares[name].zero_()
            self.anchor[name].copy_(weight.detach())
        self.steps, self.largest = 0, self.trainee.largest(self.fisher)

    def extra_state(self) -> State:
        parts = {"anchor": self.anchor, "fisher": self.fisher, "squares": self.squares}
        tensors = {f"{part}/{k}": v for part, named in parts.items() for k, v in named.items()}
        return State(tensors, {"steps": self.steps, "largest": self.largest})

    def restore_extra(self, state: State) -> None:
        if not all(f"fisher/{name}" in state.tensors for name in self.weights):
            return  # --from a run without LoRA, into one with it.
        self.anchor, self.fisher, self.squares = (
            self.trainee.placed({name: state.tensors[f"{part}/{name}"] for name in self.weights})
            for part in ("anchor", "fisher", "squares")
        )
        self.steps, self.largest = state.values["steps"], state.values["largest"]

    def final_state(self) -> State:
        """With LoRA nothing, since the next run trains a new adapter."""
        return State() if self.settings.lora else self.extra_state()
