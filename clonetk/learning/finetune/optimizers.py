"""The optimisers, their default rates and saved state, and the moving average of the weights."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import Tensor
from torch.optim import Optimizer

from clonetk.learning.distributed import World, local, sliced_like, whole
from clonetk.learning.learner import State
from clonetk.learning.settings import TuningSettings


def learning_rate(settings: TuningSettings, family_default: float) -> float:
    if settings.lr:
        return settings.lr
    if settings.optimizer == "sgd":
        return 1e-2
    if settings.lora:
        return max(1e-3, settings.lora_rate_factor * family_default)
    return family_default


def make_optimizer(settings: TuningSettings, parameters: Sequence[Tensor], lr: float) -> Optimizer:
    if settings.optimizer == "adafactor":
        from transformers.optimization import Adafactor

        adafactor: Optimizer = Adafactor(parameters, lr, scale_parameter=False, relative_step=False)
        return adafactor
    if settings.optimizer == "sgd":
        return torch.optim.SGD(parameters, lr)
    return torch.optim.AdamW(parameters, lr, (settings.momentum, 0.999), fused=True)


def optimizer_state(optimizer: Optimizer, named: dict[str, Tensor], world: World) -> State:
    state = State()
    for name, parameter in named.items():
        for key, value in optimizer.state.get(parameter, {}).items():
            if isinstance(value, Tensor):
                state.tensors[f"{key}/{name}"] = whole(value, world)
            else:
                state.values[f"{key}/{name}"] = value
    return state


def restore_optimizer(optimizer: Optimizer, named: dict[str, Tensor], state: State) -> None:
    for label, value in {**state.tensors, **state.values}.items():
        key, name = label.split("/")
        parameter = named[name]
        if isinstance(value, Tensor):
            value = value.clone()
            value = sliced_like(value, parameter) if value.dim() else value.to(parameter.device)
        optimizer.state[parameter][key] = value


class MovingAverage:
    """After t updates, the newest weights count for 1 / (1 + reach × (t − 1)).

    A `reach` of 1 is the plain mean of all updates. At 0.25, update i counts about as i³ does. So
    the average covers the same share of a short run as of a long one.
    """

    def __init__(self, trained: dict[str, Tensor], reach: float) -> None:
        self._trained = trained
        self.weights = {name: weight.detach().clone() for name, weight in trained.items()}
        self.reach, self.updates = reach, 0

    @torch.no_grad()
    def update(self) -> None:
        share = 1 / (1 + self.reach * self.updates)
        averaged = [local(self.weights[name]) for name in self._trained]
        torch._foreach_lerp_(averaged, list(map(local, self._trained.values())), share)
        self.updates += 1

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside, the model has the averaged weights."""
        self.swap()
        try:
            yield
        finally:
            self.swap()

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the model's weights and the averaged ones, with no third copy of the model."""
        for name, weight in self._trained.items():
            trained = weight.clone()
            weight.copy_(self.weights[name])
            self.weights[name].copy_(trained)

    @torch.no_grad()
    def restore(self, tensors: dict[str, Tensor], updates: int) -> None:
        for name, weight in self.weights.items():
            weight.copy_(sliced_like(tensors[name], weight))
        self.updates = updates
