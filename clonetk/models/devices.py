"""The CPU or GPU: choosing it, what differs between them, and fitting work into its memory."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor

from clonetk.core import DataError, UsageError

CPU = torch.device("cpu")
_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4
_GROUP_SIZE = 2**26
# torch's allocators, CUDA itself, and cuBLAS or cuDNN each report it in their own words.
_SIGNS = ("out of memory", "can't allocate memory", "_STATUS_ALLOC_FAILED")

T = TypeVar("T")
R = TypeVar("R")


def pick_device(name: str = "auto") -> torch.device:
    """The device that `--device` names; "auto" is a GPU when there is one."""
    present = torch.accelerator.current_accelerator(check_available=True)
    if name == "auto":
        return present or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise UsageError(f"{name!r} is no device", "Give auto, cpu, cuda, cuda:N or mps.") from None
    if device.type != "cpu" and not (
        present
        and present.type == device.type
        and (device.index or 0) < torch.accelerator.device_count()
    ):
        raise UsageError(f"torch finds no device {name} here", "Give --device auto or cpu.")
    return device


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


def batch_tokens(model: Any, on_cpu: int, most: int = 2**18, keeps_scores: bool = False) -> int:
    """How many tokens a pass without gradients takes at once: on a GPU, as many as fit.

    That is `most`, halved until it fits, so a small change in free memory seldom changes a batch.
    Beam search `keeps_scores`: the whole vocabulary's, for about as many steps as a row has tokens.
    """
    if (device := model.device).type != "cuda":
        return on_cpu
    config = model.config.get_text_config()
    width, depth = getattr(config, "hidden_size", 1024), getattr(config, "num_hidden_layers", 24)
    number_bytes = 2 if torch.is_autocast_enabled("cuda") else model.dtype.itemsize
    # Each layer keeps a key and a value, and one layer at a time needs far more.
    token_bytes = number_bytes * width * (2 * depth + 32)
    if keeps_scores:
        token_bytes += 4 * config.vocab_size
    if most * token_bytes > torch.cuda.mem_get_info(device)[0] // 2:
        # What torch holds in reserve counts as free only once it is given back.
        torch.cuda.empty_cache()
    while most > 256 and most * token_bytes > torch.cuda.mem_get_info(device)[0] // 2:
        most //= 2
    return most


def batch_rows(model: Any, on_cpu: int, row_tokens: int) -> int:
    """The same as a number of rows, each of which grows to `row_tokens`."""
    return max(1, batch_tokens(model, on_cpu * row_tokens) // row_tokens)


def in_batches(
    work: Callable[[Sequence[T]], list[R]], items: Sequence[T], size: int, fix: str
) -> Iterator[R]:
    """The results of `work`, for `size` items at a time. `fix` says what needs less memory."""
    for start in range(0, len(items), size):
        with memory_advice(fix):
            results = in_halves(work, items[start : start + size])
        yield from results


def in_halves(work: Callable[[Sequence[T]], list[R]], batch: Sequence[T]) -> list[R]:
    """`work(batch)`, or where a GPU runs out of memory, the results of each half in turn."""
    try:
        return work(batch)
    except torch.OutOfMemoryError:
        if len(batch) < 2:
            raise
    # The error holds on to the failed pass's tensors, so this comes after its block.
    middle = len(batch) // 2
    return in_halves(work, batch[:middle]) + in_halves(work, batch[middle:])


@contextmanager
def memory_advice(fix: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
            sign in str(error) for sign in _SIGNS
        ):
            raise DataError("out of memory", fix) from None
        raise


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
