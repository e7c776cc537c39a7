"""A moving average of the weights, with which a run predicts."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from clonetk.learning.distributed import sharding


class MovingAverage:
    """After t updates, the newest weights count for 1 / (1 + reach × (t − 1)).

    A `reach` of 1 is the plain mean of all updates. At 0.25, update i counts about as i³ does. So
    the average covers the same share of a short run as of a long one.
    """

    def __init__(self, trained: dict[str, Tensor], reach: float) -> None:
        self._trained = trained
        self.weights = {name: weight.detach().clone() for name, weight in trained.items()}
        self.reach, self.updates = reach, 0

    @torch.no_grad()
    def update(self) -> None:
        share = 1 / (1 + self.reach * self.updates)
        for name, weight in self._trained.items():
            sharding.local(self.weights[name]).lerp_(sharding.local(weight), share)
        self.updates += 1

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Inside, the model has the averaged weights."""
        self.swap()
        try:
            yield
        finally:
            self.swap()

    @torch.no_grad()
    def swap(self) -> None:
        """Exchange the model's weights and the averaged ones, with no third copy of the model."""
        for name, weight in self._trained.items():
            trained = weight.clone()
            weight.copy_(self.weights[name])
            self.weights[name].copy_(trained)

    @torch.no_grad()
    def restore(self, tensors: dict[str, Tensor], updates: int) -> None:
        for name, weight in self.weights.items():
            weight.copy_(sharding.sliced_like(tensors[name], weight))
        self.updates = updates
