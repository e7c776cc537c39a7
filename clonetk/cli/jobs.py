"""What a long job needs from its process: idle threads that sleep, time to save, a clean stdout."""

import atexit
import ctypes
import gc
import os
import platform
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import TypeVar

T = TypeVar("T")

_STOPPING = (signal.SIGINT, signal.SIGTERM)
_SECONDS_OF_ECHO = 1.0


def let_idle_threads_sleep() -> None:
    """Stop the threads of OpenMP (torch) and OpenBLAS (numpy) from spinning while they wait.

    On a busy machine a spinning thread takes the core from the one that it waits for. The
    libraries read these variables as they load, so call this before importing them.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    # OpenBLAS spins for two to this power of cycles. 4 is the least that it takes.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


class StopSignals:
    """Defers SIGTERM and Ctrl-C once training has begun. A second Ctrl-C leaves at once."""

    def __init__(self) -> None:
        self.exit_code = 128 + signal.SIGTERM
        self._training = False
        self._since: float | None = None

    def asked_to_stop(self) -> bool:
        self._training = True
        return self._since is not None

    def receive(self, number: int, frame: object) -> None:
        if not self._training:
            raise SystemExit(128 + number)
        if self._since is None:
            self._since, self.exit_code = time.monotonic(), 128 + number
        # A launcher passes on the Ctrl-C that the terminal has already sent to its processes.
        elif number == signal.SIGINT and time.monotonic() - self._since > _SECONDS_OF_ECHO:
            raise KeyboardInterrupt


def tune_for_mining() -> None:
    """Suit the interpreter and the allocator to threads that pass over large arrays."""
    # A thread that returns from a compiled loop waits this long for one that runs Python.
    sys.setswitchinterval(0.0005)
    # The lexicon is a million tuples, which each full collection would walk.
    gc.set_threshold(50_000)
    # The collections at exit would walk all of numba's objects, to free what the system frees.
    atexit.register(gc.freeze)
    # glibc would hand each large block back, and then get fresh pages that must be zeroed.
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max, arena_max = -1, -4, -8
        for setting, value in ((trim_threshold, 2**30), (mmap_max, 0), (arena_max, 1)):
            ctypes.CDLL(None).mallopt(setting, value)


@contextmanager
def stop_requests(enabled: bool) -> Iterator[StopSignals]:
    signals = StopSignals()
    before = {number: signal.signal(number, signals.receive) for number in _STOPPING if enabled}
    try:
        yield signals
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def private_stdout(enabled: bool) -> Iterator[None]:
    """Keep stdout for records: Gloo and NCCL print their greetings to descriptor 1."""
    if not enabled:
        yield
        return
    with open(os.dup(1), "w") as records, redirect_stdout(records):
        os.dup2(sys.stderr.fileno(), 1)
        yield


def printing_to_stderr(records: Iterator[T]) -> Iterator[T]:
    """Keep what a user's strategy prints while the records are made from landing among them."""
    while True:
        with redirect_stdout(sys.stderr):
            record = next(records, None)
        if record is None:
            return
        yield record
