"""The losses of backward passes, which stay on the device until something has to be read.

A read waits for all the work that the device was given, so an update should make only one.
"""

import math
from collections.abc import Sequence
from itertools import islice

import torch
from torch import Tensor

from clonetk.core import DataError
from clonetk.learning.finetune.losses import Item


class Ledger:
    def __init__(self, device: torch.device, lr: float) -> None:
        self._device, self._lr = device, lr
        self._unread: list[tuple[Tensor, Sequence[Item]]] = []
        self._batch: Sequence[Item] = []
        self._sums: dict[int, tuple[float, int]] = {}
        """By the identity of an example: its summed cross-entropy, and its number of labels."""

    def begin(self, batch: Sequence[Item]) -> None:
        """Start the update that learns this batch."""
        self._unread = [(losses[:1], []) for losses, _ in self._unread]
        self._batch, self._sums = batch, {}

    def add(self, losses: Tensor, items: Sequence[Item]) -> None:
        """`losses` are a pass's whole loss, and then each item's summed cross-entropy."""
        self._unread.append((losses, items))

    def read(self, *wanted: Tensor) -> list[float]:
        """The `wanted` values, end to end. The losses come with them, and must be finite."""
        unread, self._unread = self._unread, []
        parts = [losses for losses, _ in unread] + [w.flatten().to(self._device) for w in wanted]
        values = iter(torch.cat(parts).tolist() if parts else [])
        for _, items in unread:
            if not math.isfinite(loss := next(values)):
                raise DataError(
                    f"the loss is {loss}, so training has diverged",
                    f"Start again with --lr below {self._lr:g}, or with --precision fp32.",
                )
            for item, value in zip(items, islice(values, len(items)), strict=True):
                self._sums.setdefault(id(item.example), (value, len(item.labels)))
        return list(values)

    def batch_loss(self) -> float | None:
        """The batch's mean cross-entropy, with each example as the first pass over it found it."""
        examples = [id(item.example) for item in self._batch]
        if not self._sums.keys() >= set(examples):
            self.read()
        found = [self._sums[example] for example in examples if example in self._sums]
        return sum(value for value, _ in found) / sum(n for _, n in found) if found else None
