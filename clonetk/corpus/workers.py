"""Running a task for each shard: on threads, or on a Dask cluster.

A cluster's workers share a folder with this process.
"""

import logging
import os
import pickle
import pkgutil
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import clonetk
from clonetk.core import VERSION, ClonetkError, UsageError, counted, log, track
from clonetk.corpus.arrays import cores

T = TypeVar("T")
R = TypeVar("R")

CONNECT_SECONDS = 15
_RESUME = "Run the command again: finished shards are kept."
_SAME_RELEASE = f"Install clonetk {VERSION} for the scheduler and for every worker."
_SHARE = (
    "The corpus and the index must lie in folders that have the same paths on every machine. "
    "Give --index a shared folder."
)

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


@contextmanager
def open_workers(threads: int | None, scheduler: str | None = None) -> Iterator[Workers]:
    """Threads, by default one a core, or else the workers of a scheduler."""
    if scheduler is None:
        yield Workers(threads)
        return
    with _connected(scheduler) as client:
        yield Cluster(client, threads)


class Cluster(Workers):
    """Dask places the tasks, and runs those of a lost worker again."""

    def __init__(self, client: Any, threads: int | None) -> None:
        super().__init__(threads)
        self._client = client
        if not client.nthreads():
            log.info("Waiting for a worker to join the scheduler.")
            client.wait_for_workers(1)
        # Asked through the standard library, since they may have no clonetk or another one.
        question = pkgutil.resolve_name, "clonetk:__version__"
        versions = client.run(*question, on_error="return")
        for name, version in versions.items():
            _require_release(version, f"the worker {name}")
        try:
            _require_release(client.run_on_scheduler(*question), "the scheduler")
        except ImportError as error:
            _require_release(error, "the scheduler")
        self.slots = max(sum(client.nthreads().values()), 1)
        size = counted(len(versions), "worker")
        log.info("The cluster has %s, with %s in all.", size, counted(self.slots, "thread"))

    def require_access(self, paths: Iterable[Path]) -> None:
        unseen = self._client.run(_first_unseen, list(paths), on_error="ignore")
        for worker, path in unseen.items():
            if path:
                raise ClonetkError(f"the worker {worker} cannot see this", _SHARE, str(path))

    def _results(
        self, task: Callable[[T], R], items: Iterable[T], total: int | None
    ) -> Iterator[R]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        # What all tasks share goes by a file, which outlives any worker.
        [path] = self.new_paths(1)
        with open(path, "wb") as file:
            pickle.dump(task, file, protocol=5)
        try:
            self.slots = max(sum(self._client.nthreads().values()), 1)
            submit = self._client.submit
            # Dask would look inside a tuple or a list for tasks of its own.
            packed = (pickle.dumps(item, protocol=5) for item in items)
            futures = (submit(_run, VERSION, path, item, pure=False) for item in packed)
            for result, notes in in_order(futures, self.slots):
                for level, message in notes:
                    log.log(level, "%s", message)
                yield result
        except KilledWorker:
            cause = "one task has ended several workers, probably for lack of memory"
            raise ClonetkError(cause, f"Give each thread 2 GB or more. {_RESUME}") from None
        except (CancelledError, CommClosedError, TimeoutError) as error:
            raise ClonetkError(f"the scheduler was lost ({error})", _RESUME) from None
        finally:
            path.unlink(missing_ok=True)


@contextmanager
def _connected(scheduler: str) -> Iterator[Any]:
    """`scheduler` is an address, or the file that `dask scheduler --scheduler-file` writes."""
    try:
        from distributed import Client
    except ImportError:
        fix = "Install it on every machine: pip install 'clonetk[cluster]'."
        raise UsageError("--scheduler needs Dask, which is not installed", fix) from None
    fix = "Give the address that `dask scheduler` printed, such as tls://10.0.0.1:8786."
    if not scheduler.strip():
        # Without an address, Dask would start a cluster of its own.
        raise UsageError("--scheduler is empty", fix)
    place = {"scheduler_file" if os.path.isfile(scheduler) else "address": scheduler}
    try:
        client = Client(**place, timeout=CONNECT_SECONDS, set_as_default=False)
    except OSError:
        cause = f"no Dask scheduler answered in {CONNECT_SECONDS} seconds"
        raise ClonetkError(cause, f"Check that it runs. {fix}", scheduler) from None
    except (TypeError, RuntimeError) as error:  # Dask's, for TLS with no keys and for the reverse.
        fix = "Give every machine the same keys, and a tls:// address: see docs/large-corpora.md."
        raise UsageError(f"the scheduler cannot be joined ({error})", fix, scheduler) from None
    except (ValueError, KeyError) as error:
        raise UsageError(f"--scheduler cannot be {scheduler!r} ({error})", fix) from None
    with client:
        yield client


def _require_release(found: object, who: str) -> None:
    if found != VERSION:
        has = f"clonetk {found}" if isinstance(found, str) else "no clonetk"
        raise ClonetkError(f"{who} has {has}, and this is {VERSION}", _SAME_RELEASE)


def _first_unseen(paths: list[Path]) -> Path | None:
    return next((path for path in paths if not os.access(path, os.R_OK)), None)


def _run(version: str, path: Path, item: bytes) -> tuple[Any, list[tuple[int, str]]]:
    """Run a task in a worker, which may have joined since the checks. Gives its warnings too."""
    if clonetk.__version__ != version:
        cause = f"a worker has clonetk {clonetk.__version__}, and this is {version}"
        raise ClonetkError(cause, f"Install clonetk {version} for every worker.")
    if _first_unseen([path]):
        raise ClonetkError("a worker cannot see this", _SHARE, str(path.parent))
    notes = _LogCollector()
    log.addHandler(notes)
    try:
        return _stored_task(path)(pickle.loads(item)), notes.messages
    finally:
        log.removeHandler(notes)


@lru_cache(maxsize=2)
def _stored_task(path: Path) -> Any:
    with open(path, "rb") as file:
        return pickle.load(file)


class _LogCollector(logging.Handler):
    """Keeps what the thread that made it logs."""

    def __init__(self) -> None:
        super().__init__()
        self.messages: list[tuple[int, str]] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append((record.levelno, record.getMessage()))
