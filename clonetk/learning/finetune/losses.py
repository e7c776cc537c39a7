"""Losses: the weighted terms that a gradient is taken of, and a record of their values."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from clonetk.core import DataError
from clonetk.models.blanks import Example

if TYPE_CHECKING:
    import torch
    from torch import Tensor


@dataclass(frozen=True)
class Logits:
    """A few logits for each label token: `values[t][j]` was that of the token `ids[t][j]`."""

    ids: list[list[int]]
    values: list[list[float]]


@dataclass(frozen=True)
class Item:
    """An example as token ids."""

    example: Example
    source: list[int]
    labels: list[int]
    logits: Logits | None = None


@dataclass(frozen=True)
class Term:
    """`weight` times the sum, over an item's labels, of cross-entropy or of distance to `anchor`.

    The weight is fixed from the whole batch, so splitting the batch among processes or
    micro-batches leaves the sum as it is.
    """

    item: Item
    weight: float
    extra_loss: "Callable[[Tensor], Tensor] | None" = None
    """From the item's logits, as [label token, vocabulary], to a further loss for each token."""
    anchor: Logits | None = None


def cross_entropy(items: Sequence[Item], scale: float = 1.0) -> list[Term]:
    """The mean over all label tokens, as transformers computes it."""
    tokens = sum(len(item.labels) for item in items)
    return [Term(item, scale / tokens) for item in items if scale]


def logit_distance(items: Sequence[Item], scale: float = 1.0) -> list[Term]:
    """The mean squared distance from the logits that the items were stored with."""
    anchored = cross_entropy([item for item in items if item.logits], scale)
    return [Term(term.item, term.weight, anchor=term.item.logits) for term in anchored]


class DeferredLosses:
    """The losses of backward passes, which stay on the device until something has to be read.

    A read waits for all the work that the device was given, so an update should make only one.
    """

    def __init__(self, device: "torch.device", lr: float) -> None:
        self._device, self._lr = device, lr
        self._unread: list[tuple[Tensor, Sequence[Item]]] = []
        self._batch: Sequence[Item] = []
        self._sums: dict[int, tuple[float, int]] = {}
        """By the identity of an example: its summed cross-entropy, and its number of labels."""

    def begin(self, batch: Sequence[Item]) -> None:
        """Start the update that learns this batch."""
        self._unread = [(losses[:1], []) for losses, _ in self._unread]
        self._batch, self._sums = batch, {}

    def add(self, losses: "Tensor", items: Sequence[Item]) -> None:
        """`losses` are a pass's whole loss, and then each item's summed cross-entropy."""
        self._unread.append((losses, items))

    def read(self, *wanted: "Tensor") -> list[float]:
        """The `wanted` values, end to end. The losses come with them, and must be finite."""
        import torch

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
