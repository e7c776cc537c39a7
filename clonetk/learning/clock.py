"""The time that a run spends on learning, over all its restarts."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from clonetk.learning.learner import State


class Clock:
    def __init__(self) -> None:
        self.seconds = 0.0

    @contextmanager
    def running(self) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - began

    def state(self) -> State:
        return State(values={"seconds": self.seconds})

    def restore(self, state: State) -> None:
        self.seconds = state.values["seconds"]
