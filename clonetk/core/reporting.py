"""Notes, warnings and progress, without printing. The command line plugs in a display."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

log = logging.getLogger("clonetk")

T = TypeVar("T")

Advance = Callable[[int], None]
Display = Callable[[str, int | None], AbstractContextManager[Advance]]

_display: ContextVar[Display | None] = ContextVar("display", default=None)


@contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    """Send the progress made inside the block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


@contextmanager
def silenced() -> Iterator[None]:
    """Log nothing inside the block."""
    before, log.disabled = log.disabled, True
    try:
        yield
    finally:
        log.disabled = before


def progress(description: str, total: int | None = None) -> AbstractContextManager[Advance]:
    """`with progress("Training", 280) as advance:` and then `advance(8)` for each batch."""
    display = _display.get()
    return display(description, total) if display else nullcontext(lambda done: None)


def track(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, counting each as a step."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with progress(description, total) as advance:
        for item in items:
            yield item
            advance(1)
