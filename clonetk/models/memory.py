"""Fitting batches into memory, and running out of it as an error that says what needs less."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from clonetk.core import DataError

# torch's allocators, CUDA itself, and cuBLAS or cuDNN each report it in their own words.
_SIGNS = ("out of memory", "can't allocate memory", "_STATUS_ALLOC_FAILED")

T = TypeVar("T")
R = TypeVar("R")


def batch_tokens(model: Any, on_cpu: int, most: int = 2**18, keeps_scores: bool = False) -> int:
    """How many tokens a pass without gradients takes at once: on a GPU, as many as fit.

    That is `most`, halved until it fits, so a small change in free memory seldom changes a batch.
    Beam search `keeps_scores`: the whole vocabulary's, for about as many steps as a row has tokens.
    """
    import torch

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


def in_halves(work: Callable[[Sequence[T]], list[R]], batch: Sequence[T]) -> list[R]:
    """`work(batch)`, or where a GPU runs out of memory, the results of each half in turn."""
    import torch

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
        import torch

        if isinstance(error, MemoryError | torch.OutOfMemoryError) or any(
            sign in str(error) for sign in _SIGNS
        ):
            raise DataError("out of memory", fix) from None
        raise
