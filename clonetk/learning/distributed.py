"""Training in several processes, data-parallel or with FSDP.

One process alone is a `World` too, so no caller branches. With FSDP each process holds a slice of
every weight; the functions for slices serve whole weights as well.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor, nn

from clonetk.core import ClonetkError, DataError, UsageError
from clonetk.models.devices import pick_device
from clonetk.models.filler import Filler
from clonetk.models.loading import drops_layers

T = TypeVar("T")
# The others wait while the first process writes tens of gigabytes; NCCL allows ten minutes.
_TIMEOUT = timedelta(hours=2)


@dataclass(frozen=True)
class World:
    """Every process sees every batch, works on its `share`, and must call the rest in step."""

    device: torch.device
    rank: int = 0
    size: int = 1
    sharded: bool = False
    """Whether the launcher asked for FSDP."""

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def share(self, items: Sequence[T]) -> list[T]:
        """This process's items, which may be none."""
        return list(items[self.rank :: self.size])

    def join(self, mine: Sequence[T]) -> list[T]:
        """The inverse of `share`: every process's results, in the order of the items."""
        shares = self.gather(list(mine))
        total = sum(map(len, shares))
        return [shares[place % self.size][place // self.size] for place in range(total)]

    def gather(self, value: T) -> list[T]:
        """Each process's value, by rank."""
        values: list[Any] = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def sum_(self, tensors: Iterable[torch.Tensor]) -> None:
        """Replace each tensor, in place, by its sum over the processes."""
        for tensor in tensors if self.size > 1 else ():
            moved = tensor.to(self.device)
            dist.all_reduce(moved)
            if moved is not tensor:
                tensor.copy_(moved)

    def any(self, flag: bool) -> bool:
        count = torch.tensor(int(flag))
        self.sum_([count])
        return bool(count)

    def on_main(self, action: Callable[[], T]) -> T:
        """Act in the first process alone. All get its result, or its error, so none hangs."""
        if self.size == 1:
            return action()
        outcome: Any = None
        try:
            outcome = action() if self.is_main else None
        except ClonetkError as error:
            outcome = error
        except OSError as error:
            outcome = DataError(str(error))
        outcome = self.gather(outcome)[0]
        if isinstance(outcome, ClonetkError):
            raise outcome
        result: T = outcome
        return result


def launched_processes() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


@contextmanager
def joined_world(device: str) -> Iterator[World]:
    """Join the processes that `accelerate launch` or `torchrun` started, if there are any."""
    for variable, name in (("DEEPSPEED", "DeepSpeed"), ("MEGATRON_LM", "Megatron-LM")):
        if os.environ.get(f"ACCELERATE_USE_{variable}") == "true":
            raise UsageError(f"{name} is not supported", "Launch data-parallel, or with FSDP.")
    chosen = pick_device(device)
    if launched_processes() == 1:
        yield World(chosen)
        return
    if chosen.index is not None or chosen.type == "mps":
        cause = f"several processes cannot share --device {chosen}"
        raise UsageError(cause, "Give --device auto, and choose GPUs with accelerate's --gpu_ids.")
    from accelerate import PartialState

    ours = not dist.is_initialized()
    state = PartialState(cpu=chosen.type == "cpu", timeout=_TIMEOUT)
    sharded = os.environ.get("ACCELERATE_USE_FSDP") == "true"
    yield World(state.device, state.process_index, state.num_processes, sharded)
    if ours:
        state.wait_for_everyone()
        state.destroy_process_group()
        PartialState._reset_state()


def shard(filler: Filler, world: World, bf16: bool) -> None:
    """Slice the model layer by layer, moving each slice to its device."""
    from torch.distributed.device_mesh import init_device_mesh
    from torch.distributed.fsdp import (
        MixedPrecisionPolicy,
        fully_shard,
        register_fsdp_forward_method,
    )

    if drops_layers(filler.model.config):
        cause = "the model skips layers at random, which would put FSDP's processes out of step"
        raise UsageError(cause, "Launch data-parallel instead.")
    mesh = init_device_mesh(world.device.type, (world.size,))
    dtype = torch.bfloat16 if bf16 else None
    policy = MixedPrecisionPolicy(dtype, torch.float32, cast_forward_inputs=False)
    units: list[Any] = [*filler.layers(), filler]
    for module in units:
        fully_shard(module, mesh=mesh, mp_policy=policy)
    register_fsdp_forward_method(filler, "label_logits")
    # By default it prefetches whatever ran before it, which after decoding differs by process.
    units[0].set_modules_to_backward_prefetch([units[0]])


def local(tensor: Tensor) -> Tensor:
    """This process's slice, as a view."""
    return tensor.to_local() if hasattr(tensor, "to_local") else tensor


def full(tensor: Tensor) -> Tensor:
    """The whole tensor, in every process."""
    return (tensor.full_tensor() if hasattr(tensor, "full_tensor") else tensor).detach()


def whole(tensor: Tensor, world: World) -> Tensor:
    """The whole tensor on the CPU, in the first process. The others get an empty one."""
    tensor = full(tensor)
    return tensor.cpu() if world.is_main else torch.empty(0)


def make_whole(model: nn.Module, world: World) -> None:
    """End the sharding: put whole weights in the first process's model, tied as they were."""
    made: dict[Tensor, nn.Parameter] = {}
    for module in model.modules():
        for name, weight in list(module.named_parameters(recurse=False)):
            if weight not in made:
                made[weight] = nn.Parameter(whole(weight, world))
            setattr(module, name, made[weight])


def sliced_like(tensor: Tensor, like: Any) -> Tensor:
    """A whole tensor, placed as the parameter `like` is."""
    if not hasattr(like, "device_mesh"):
        return tensor.to(like.device)
    from torch.distributed.tensor import distribute_tensor

    return distribute_tensor(tensor, like.device_mesh, like.placements, src_data_rank=None)


def reshard(network: nn.Module) -> None:
    """Free the gathered weights that a pass without gradients leaves behind."""
    for module in _units(network):
        module.reshard()


@contextmanager
def gathered(network: nn.Module) -> Iterator[None]:
    """Give every process the whole model, so that each can decode at its own pace."""
    for module in _units(network):
        module.unshard()
        module.set_reshard_after_forward(False, recurse=False)
    try:
        yield
    finally:
        for module in _units(network):
            module.set_reshard_after_forward(module is not network, recurse=False)
            module.reshard()


def _units(network: nn.Module) -> list[Any]:
    return [module for module in network.modules() if hasattr(module, "reshard")]
