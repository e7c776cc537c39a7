"""Running a task for each shard. On one machine, the workers are threads."""

import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from clonetk.core import track
from clonetk.corpus.arrays import cores

T = TypeVar("T")
R = TypeVar("R")

_thread = threading.local()


class Workers:
    """A task must depend only on its arguments and on stored files, and must be safe to run twice.

    This process may use `threads`, by default one a core. `slots` tasks run at once.
    """

    def __init__(self, threads: int | None = None) -> None:
        self.threads = self.slots = threads or cores()
        self._folder: Path | None = None
        self._deleter: ThreadPoolExecutor | None = None

    @contextmanager
    def working_in(self, folder: Path) -> Iterator[None]:
        """Keep what passes between tasks in `folder`, which the caller makes and deletes."""
        self.require_access([folder])
        before = self._folder, self._deleter
        try:
            with ThreadPoolExecutor(1) as self._deleter:
                self._folder = folder
                yield
        finally:
            self._folder, self._deleter = before

    def require_access(self, paths: Iterable[Path]) -> None:
        """Raise an error unless every worker sees these. Threads always do."""

    def new_paths(self, count: int) -> list[Path]:
        """Unused names in the folder of `working_in`."""
        assert self._folder
        stem = secrets.token_hex(6)
        return [self._folder / f"{stem}-{number}" for number in range(count)]

    def discard(self, paths: Iterable[Path]) -> None:
        """Delete files that no task needs any more, without waiting for the disk."""
        assert self._deleter
        for path in paths:
            self._deleter.submit(path.unlink)

    def map(
        self, task: Callable[[T], R], items: Iterable[T], description: str, total: int | None = None
    ) -> Iterator[R]:
        """Each item's result, in order. Only a few are made before they are asked for."""
        total = len(items) if isinstance(items, Sized) else total
        return track(self._results(task, items, total), description, total)

    def run(self, task: Callable[[T], object], items: Iterable[T], description: str) -> None:
        """The same for a task that only writes a file."""
        deque(self.map(task, items, description), maxlen=0)

    @contextmanager
    def in_background(self, work: Callable[[], R]) -> Iterator[Callable[[], R]]:
        """Do some brief work in this process, beside the block if there is a second thread.

        Gives a function that waits for the result.
        """
        if self.threads == 1:
            yield work
            return
        with ThreadPoolExecutor(1) as pool:
            yield pool.submit(work).result

    def _results(
        self, task: Callable[[T], R], items: Iterable[T], total: int | None
    ) -> Iterator[R]:
        if self.threads == 1 or total == 1:
            yield from map(task, items)
            return
        stop = threading.Event()
        pool = ThreadPoolExecutor(
            self.threads, initializer=setattr, initargs=(_thread, "stop", stop)
        )
        try:
            yield from in_order((pool.submit(task, item) for item in items), self.slots)
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def in_order(futures: Iterable[Any], slots: int) -> Iterator[Any]:
    """The results of futures that start as they are taken, with enough ahead to fill the slots."""
    waiting: deque[Any] = deque()
    for future in futures:
        waiting.append(future)
        if len(waiting) > slots + slots // 2:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


def stop_if_unwanted() -> None:
    """A long task calls this now and then, so that an error or Ctrl-C need not wait for it."""
    if (stop := getattr(_thread, "stop", None)) and stop.is_set():
        raise CancelledError
