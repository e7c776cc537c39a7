"""The optimisers, their default learning rates, and their state as plain tensors."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.optim import Optimizer

from clonetk.learning.distributed.sharding import sliced_like, whole
from clonetk.learning.distributed.world import World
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
