"""Orthogonal low-rank adaptation, O-LoRA (Wang et al. 2023).

Each task learns an adapter B A of its own, which is then frozen. The loss is the batch's
cross-entropy plus λ₁ Σ |Aᵢ Aᵀ|, summed over the layers, the earlier tasks i and the entries. It
keeps the new adapter's input subspace orthogonal to theirs. The absolute value is that of the
authors' code.
"""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from random import Random
from typing import TYPE_CHECKING

from clonetk.core import UsageError
from clonetk.core.settings import setting
from clonetk.learning.finetune.learner import FineTuner
from clonetk.learning.finetune.losses import Item, cross_entropy
from clonetk.learning.learner import State
from clonetk.learning.settings import TuningSettings

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class OLoraSettings(TuningSettings):
    # Each adapter starts from nothing. At LoRA's shared rate, a small task teaches it nothing.
    lora_rate_factor = 10

    lora: int = setting(8, "The rank of each task's adapter.", least=0)
    orthogonal_lambda: float = setting(0.5, "o-lora: weight of the overlap.", least=0)

    def review(self, given: Collection[str]) -> None:
        super().review(given)
        if not self.lora:
            raise UsageError("o-lora trains adapters, and --lora is 0", "Give --lora 8.")
        if self.weight_average:
            raise UsageError("o-lora's adapters cannot be averaged", "Give --weight-average 0.")


class OrthogonalLora(FineTuner):
    settings_type = OLoraSettings
    settings: OLoraSettings
    needs_boundaries = True

    def _take_over(self, saved: Path) -> None:
        super()._take_over(saved)
        # With the same seed, the first adapter would start where the earlier run's first did.
        if self.earlier:
            self.start_adapter()

    def setup(self) -> None:
        self.earlier: dict[str, Tensor] = {}
        """For each layer, the earlier tasks' A matrices, one below the other."""

    def gradient(self, batch: list[Item], random: Random) -> list[Item]:
        self.trainee.backward(cross_entropy(batch))
        if self.earlier:
            present, slopes = self.trainee.adapter.projections(), {}
            for name, earlier in self.earlier.items():
                # The derivative of Σ |Aᵢ Aᵀ| by A.
                slope = (present[name] @ earlier.T).sign() @ earlier
                slopes[name] = self.settings.orthogonal_lambda * slope
            for name, slope in self.trainee.placed(slopes).items():
                self.weights[name].grad += slope  # type: ignore[operator]
        return batch

    def end_task(self) -> None:
        import torch

        for name, a in self.trainee.adapter.projections().items():
            self.earlier[name] = torch.cat([self.earlier.get(name, a[:0]), a])
        self.start_adapter()

    def start_adapter(self) -> None:
        rows = len(next(iter(self.earlier.values())))
        with self.trainee.seeded(Random(f"{self.settings.seed} adapter {rows}").getrandbits(31)):
            self.trainee.adapter.renew()
        self.trainee.optimizer.state.clear()

    def extra_state(self) -> State:
        return State(self.earlier)

    def restore_extra(self, state: State) -> None:
        device = self.world.device
        self.earlier = {name: a.to(device, copy=True) for name, a in state.tensors.items()}
