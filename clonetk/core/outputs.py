"""The rule for every file that a flag names as an output.

An output is written aside and renamed. It never replaces an input. Without --force it replaces
only what clonetk wrote and nobody has edited since.
"""

import errno
import hashlib
import os
import stat
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from itertools import chain, count
from pathlib import Path
from typing import IO, NamedTuple, Self

from clonetk.core.errors import UsageError
from clonetk.core.files import PathLike, watching_inputs
from clonetk.core.folders import atomic_write, cache_folder, clear_leftovers, one_at_a_time
from clonetk.core.reporting import log


class Command(NamedTuple):
    """The command that is running, and the files that it was given. Python calls have neither."""

    name: str = ""
    arguments: tuple[str, ...] = ()


_command: ContextVar[Command] = ContextVar("command")


@contextmanager
def running(command: Command) -> Iterator[None]:
    token = _command.set(command)
    try:
        yield
    finally:
        _command.reset(token)


def current_command() -> Command:
    return _command.get(Command())


class Output:
    """One output file. Read the inputs inside its `with` block, and then `write`.

    `is_ours` says whether an existing file may be replaced. `write` asks it, and so does `check`,
    which refuses before any time is spent.
    """

    def __init__(
        self,
        path: PathLike,
        is_ours: Callable[[Path], bool],
        force: bool = False,
        flag: str = "--out",
        fix: str = "Give --force to replace it, or another --out.",
    ) -> None:
        self._name, self._is_ours, self._force = os.fspath(path), is_ours, force
        self._flag, self._fix = flag, fix
        self._is_input = False
        self._stack = ExitStack()
        # /dev/stderr is a link to a regular file when the shell has redirected it to one.
        self.is_device = os.path.abspath(path).startswith(("/dev/std", "/dev/fd/", "/proc/")) or (
            os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))
        )
        """Whether it is a pipe or the like, which is written straight."""
        self.path = Path(path if self.is_device else os.path.realpath(path))

    def __enter__(self) -> Self:
        for argument in current_command().arguments:
            self._refuse_if_input(argument)
        self._refuse_if_input("-")
        if not self.is_device and _same_file(self.path, sys.stdout):
            cause = f"{self._flag} names the file that stdout goes to"
            raise UsageError(cause, "Name another file.", self._name)
        self._stack.enter_context(watching_inputs(self._refuse_if_input))
        return self

    def __exit__(self, *exception: object) -> None:
        self._stack.close()

    def write(self, content: bytes | Callable[[Path], Iterator[bytes]]) -> None:
        """Replace the file. A function gives the pieces, and may read the old file."""
        pieces = [content] if isinstance(content, bytes) else content(self.path)
        if self.is_device:
            with open(self.path, "ab") as file:
                file.writelines(pieces)
            return
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with one_at_a_time(self.path.parent):
            self.check()
            clear_leftovers(self.path.parent, self.path.name)
            with atomic_write(self.path) as file:
                file.writelines(pieces)

    def check(self) -> None:
        if self._is_input:
            cause = f"{self._flag} names one of the inputs"
            raise UsageError(cause, "Name another file.", self._name)
        if self.path.is_dir():
            raise UsageError(f"{self._flag} names a folder", "Name a file.", self._name)
        if self.is_device or self._force or not self.path.exists():
            return
        if self.path.stat().st_size and not self._is_ours(self.path):
            cause = f"{self._flag} would overwrite a file that is yours, or that you edited"
            raise UsageError(cause, self._fix, self._name)

    def _refuse_if_input(self, name: str) -> None:
        if not self.is_device and _same_file(self.path, sys.stdin if name == "-" else name):
            self._is_input = True
            self.check()


def write_all(file: IO[bytes], data: bytes) -> None:
    """Write all of `data`, or raise OSError.

    An unbuffered file, such as stdout under PYTHONUNBUFFERED, may take only part of a write. It
    reports a full disk on the next one.
    """
    written = file.write(data)
    while written != len(data):
        if not written:
            raise OSError(errno.EIO, "the output took no more bytes, so it is incomplete")
        data = data[written:]
        written = file.write(data)


def card_name(folder: Path, is_ours: Callable[[Path], bool]) -> str:
    """Where a card for the hub goes. A README.md that is the user's, or edited, always stays."""
    others = (f"clonetk-README-{number}.md" for number in count(2))
    paths = (folder / name for name in chain(["README.md", "clonetk-README.md"], others))
    card = next(p for p in paths if not os.path.lexists(p) or (p.is_file() and is_ours(p)))
    if card.name != "README.md":
        log.warning("README.md is yours or edited, so it stays, and the new card is %s.", card)
    return card.name


def remember(content: bytes) -> None:
    """Note in the cache that clonetk wrote this, for formats that have no room for a checksum."""
    with suppress(OSError):  # Without the note, replacing the file takes --force.
        folder = cache_folder("written") / str(len(content))
        folder.mkdir(parents=True, exist_ok=True)
        (folder / hashlib.sha256(content).hexdigest()).touch()


def is_remembered(path: Path) -> bool:
    """Whether the file holds exactly what was once given to `remember`."""
    folder = cache_folder("written") / str(path.stat().st_size)
    return os.path.isdir(folder) and os.path.exists(
        folder / hashlib.sha256(path.read_bytes()).hexdigest()
    )


def _same_file(path: Path, other: object) -> bool:
    """Whether `other`, a path or an open stream, is the regular file at `path` by any name."""
    try:
        found = os.stat(other if isinstance(other, str) else other.fileno())  # type: ignore[attr-defined]
        return stat.S_ISREG(found.st_mode) and os.path.samestat(found, path.stat())
    except (OSError, ValueError, AttributeError):
        return False
