"""Fitting a run to its machine: the precision and memory."""

import ctypes
import dataclasses
import platform
from collections.abc import Iterator, Sequence
from typing import Any

import torch

from clonetk.core import UsageError
from clonetk.learning.settings import TrainingSettings

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_GROUP_SIZE = 2**26


def with_precision(settings: TrainingSettings, device: torch.device) -> TrainingSettings:
    """Settle `--precision auto`: bf16 on a GPU that has it, and for a frozen model on such a CPU.

    fp16 is never used, because T5 overflows in it.
    """
    has_bf16 = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    if device.type == "cpu" and not settings.fine_tunes:
        has_bf16 = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    if settings.precision == "bf16" and device.type == "cuda" and not has_bf16:
        raise UsageError("this GPU has no bf16", "Give --precision fp32.")
    if settings.recorded().get("precision") != "auto":
        return settings
    settled: dict[str, Any] = {"precision": "bf16" if has_bf16 else "fp32"}
    return dataclasses.replace(settings, **settled)


def foreach_groups(tensors: Sequence[torch.Tensor]) -> Iterator[slice]:
    """Slices for torch's `foreach` functions, small enough for temporary copies.

    A CPU gains nothing from those functions, so it takes one tensor at a time.
    """
    start = size = 0
    for end, tensor in enumerate(tensors, 1):
        size += tensor.numel()
        if size >= _GROUP_SIZE or tensor.is_cpu or end == len(tensors):
            yield slice(start, end)
            start, size = end, 0


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. Otherwise each step's gradients are fresh pages to zero."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def return_freed_memory() -> None:
    """Have glibc give back the gaps that short-lived tensors leave between lasting ones."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
