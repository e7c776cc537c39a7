"""What differs between a CPU and a GPU: random numbers, repeatability, copies and float64."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

CPU = torch.device("cpu")


@contextmanager
def seeded(device: torch.device, seed: int) -> Iterator[None]:
    """Draw from `seed` inside, and leave the caller's random state as it was."""
    with torch.random.fork_rng([device] if device.type == "cuda" else []):
        torch.manual_seed(seed)
        yield


@contextmanager
def repeatable(device: torch.device, strict: bool = False) -> Iterator[None]:
    """Inside, a GPU uses torch's deterministic algorithms. A CPU repeats itself without them.

    An operation that has none is an error if `strict`, and else a warning. The gradient of
    attention is deterministic only if `strict`.
    """
    options: Any = torch.utils.deterministic
    mode, fills = torch.get_deterministic_debug_mode(), options.fill_uninitialized_memory
    if device.type == "cuda":
        torch.set_deterministic_debug_mode(max(mode, 2 if strict else 1))
        options.fill_uninitialized_memory = False
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)
        options.fill_uninitialized_memory = fills


def sent(tensor: Tensor, device: torch.device) -> Tensor:
    """A CPU tensor on the device, with no wait for the work that a GPU already has."""
    return tensor.to(device, non_blocking=torch.device(device).type == "cuda")


def float64_device(device: torch.device) -> torch.device:
    """Where a run on this device multiplies and solves. Apple's GPUs have no float64."""
    return device if device.type == "cuda" else CPU
