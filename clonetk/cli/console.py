"""What a command prints: its result to stdout, and its messages and progress to stderr."""

import logging
import sys
import time
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from functools import cached_property
from typing import TYPE_CHECKING, Any

import clonetk
from clonetk.core import Advance, printable, shown_by
from clonetk.core.outputs import remember, write_all

if TYPE_CHECKING:
    from rich.console import Console
    from rich.progress import Progress

_SECONDS_BETWEEN_LINES = 30
_SECONDS_BEFORE_LINE = 5
_SECONDS_BEFORE_BAR = 0.5
_LEVELS = {logging.WARNING: ("warning: ", "yellow"), logging.ERROR: ("error: ", "bold red")}


def write_text(text: str) -> None:
    """Write all of `text` to stdout as UTF-8, or raise OSError."""
    write_all(sys.stdout.buffer, content := text.encode())
    if sys.stdout.seekable() and not sys.stdout.isatty():  # A file, perhaps in a corpus's folder.
        remember(content)


def emit(records: Iterable[Mapping[str, Any]], flush: bool = False) -> None:
    """Write records to stdout. `flush` sends each at once, for those that are slow to come."""
    if not flush:
        clonetk.write_records(records, sys.stdout.buffer)
        return
    for record in records:
        clonetk.write_records([record], sys.stdout.buffer)
        sys.stdout.buffer.flush()


class Stderr(logging.Handler):
    """Shows one command's messages, each after its name, since a pipe shares one stderr."""

    def __init__(self, command: str) -> None:
        super().__init__()
        self.command = command
        self._warnings: set[str] = set()

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        return Console(stderr=True, highlight=False, markup=False, emoji=False)

    @cached_property
    def bars(self) -> "Progress":
        from rich import progress

        return progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            console=self.console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )

    def emit(self, record: logging.LogRecord) -> None:
        """Show a message. A warning that is the same for many runs or files is shown once."""
        message = record.getMessage()
        if record.levelno == logging.WARNING:
            if message in self._warnings:
                return
            self._warnings.add(message)
        self.say(message, record.levelno)

    def say(self, message: str, level: int = logging.INFO) -> None:
        from rich.text import Text

        lead = (f"clonetk {self.command}: ", "dim")
        text = Text.assemble(lead, _LEVELS.get(level, ""), printable(message))
        self.console.print(text, soft_wrap=True)

    @contextmanager
    def show(self, description: str, total: int | None) -> Iterator[Advance]:
        """A bar on a terminal, unless the results go there too; otherwise a line now and then."""
        as_bar = sys.stderr.isatty() and not sys.stdout.isatty()
        began = time.monotonic()
        due = began + (_SECONDS_BEFORE_BAR if as_bar else _SECONDS_BEFORE_LINE)
        done, bar = 0, None

        def advance(steps: int) -> None:
            nonlocal done, due, bar
            done += steps
            if (now := time.monotonic()) < due:
                return
            due = now + (0.1 if as_bar else _SECONDS_BETWEEN_LINES)
            if not as_bar:
                self.say(_progress_line(description, done, total, now - began))
                return
            if bar is None:
                self.bars.start()
                bar = self.bars.add_task(printable(description), total=total, completed=done)
            self.bars.update(bar, completed=done)

        try:
            yield advance
        finally:
            if bar is not None:
                self.bars.remove_task(bar)
                if not self.bars.tasks:
                    self.bars.stop()


def _progress_line(description: str, done: int, total: int | None, seconds: float) -> str:
    if not total or not done:
        return f"{description}: {done:,}"
    if done == 1:
        # No estimate yet: the first result often takes the time of a whole batch.
        return f"{description}: 1 of {total:,}"
    left = timedelta(seconds=round(seconds * max(total - done, 0) / done))
    return f"{description}: {done:,} of {total:,}, {left} left"


@contextmanager
def reporting(command: str, quiet: bool) -> Iterator[Stderr]:
    """Show the library's log and progress for the length of a command."""
    stderr, log = Stderr(command), logging.getLogger("clonetk")
    level, propagate = log.level, log.propagate
    log.addHandler(stderr)
    log.setLevel(logging.ERROR if quiet else logging.INFO)
    log.propagate = False
    try:
        with shown_by(None if quiet else stderr.show), warnings.catch_warnings():
            if quiet:
                warnings.simplefilter("ignore")
            yield stderr
    finally:
        if "bars" in vars(stderr):
            stderr.bars.stop()
        log.removeHandler(stderr)
        log.setLevel(level)
        log.propagate = propagate
