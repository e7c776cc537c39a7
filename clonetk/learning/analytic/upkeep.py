"""Keeping the discriminant up to date with the sums: exactly, or cheaply at a task's end."""

from collections.abc import Iterable

import torch

from clonetk.learning.analytic.lda import Discriminant, OutputVectors, Shared
from clonetk.learning.analytic.scorer import Scorer
from clonetk.learning.analytic.sums import Sums
from clonetk.learning.analytic.weights import FEW_IDIOMS, weights_for
from clonetk.learning.hardware import return_freed_memory
from clonetk.learning.learner import State

_GROWTH = 1.25
"""What idioms share is measured again when the examples have grown by this factor."""


class Upkeep:
    def __init__(self, sums: Sums, output_vectors: OutputVectors) -> None:
        self._sums, self._output_vectors = sums, output_vectors
        self._exact: Scorer | None = None
        self._by_idiom: dict[str, Scorer] = {}
        self._stale: set[str] = set()
        self._shared: Shared | None = None
        self._measured_on = 0

    def changed(self, tasks: Iterable[str]) -> None:
        """These idioms have new examples."""
        self._stale.update(tasks)
        self._exact = None

    def exact(self) -> Scorer:
        if self._exact is None:
            self._by_idiom = {}
            return_freed_memory()
            discriminant, sizes = Discriminant(self._sums, self._output_vectors), self._sums.sizes()
            self._exact = discriminant.scorer(weights_for(len(sizes)))
            self._by_idiom, self._stale = dict(self._exact.by_idiom()), set()
            self._shared = discriminant.shared if len(sizes) > FEW_IDIOMS else None
            self._measured_on = sizes.total()
        return self._exact

    def approximate(self) -> list[Scorer]:
        """Every idiom's own sums are up to date, but what they share may be a little old."""
        sizes = self._sums.sizes()
        if self._exact or not self._shared or sizes.total() >= _GROWTH * self._measured_on:
            return [self.exact()]
        if self._stale:
            part = Discriminant(
                self._sums, self._output_vectors, tasks=self._stale, shared=self._shared
            )
            self._by_idiom.update(part.scorer(weights_for(len(sizes))).by_idiom())
            self._stale = set()
        return [self._by_idiom[task] for task in sorted(sizes)]

    def state(self) -> State:
        """What a resumed run needs in order to approximate as the unbroken one would."""
        if not self._shared:
            return State()
        tensors = {
            "shared.centre": self._shared.centre,
            "shared.root": self._shared.root,
            "shared.shapes": torch.stack(list(self._shared.shapes.values())),
        }
        values = {"shapes": list(self._shared.shapes), "examples": self._measured_on}
        return State(tensors, {"shared": values})

    def restore(self, state: State) -> None:
        """Call it after the sums are restored."""
        self._by_idiom, self._stale, self._shared = {}, set(), None
        self.changed(self._sums.sizes())
        if values := state.values.get("shared"):
            names = ("centre", "root", "shapes")
            centre, root, offsets = (state.tensors[f"shared.{name}"].clone() for name in names)
            self._shared = Shared(centre, root, dict(zip(values["shapes"], offsets, strict=True)))
            self._measured_on = values["examples"]
