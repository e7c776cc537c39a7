"""The frozen part of the analytic learner: its encoder, and any random layer after it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from clonetk.core import DataError, UsageError
from clonetk.learning.analytic.cache import VectorCache
from clonetk.learning.analytic.random_features import RandomFeatures
from clonetk.learning.learner import State
from clonetk.models.blanks import Blank
from clonetk.models.families import load_encoder


class Reader:
    """Its vectors have `size` numbers, of which the first `width` are features."""

    def __init__(self, settings: Any, model: str, device: torch.device, cached: bool) -> None:
        """`settings` are `AnalyticSettings`."""
        dtype = torch.bfloat16 if settings.precision == "bf16" else torch.float32
        self.encoder = encoder = load_encoder(model, device, dtype)
        self.cache = VectorCache(encoder) if cached else None
        self._layer: RandomFeatures | None = None
        self._layer_settings, self.width = settings.random_layer(), encoder.width
        if self._layer_settings:
            kind, self.width = settings.random_features, settings.random_width
            self._layer = RandomFeatures(
                kind, encoder.width, self.width, settings.kernel_gamma, settings.seed
            )
        self.size = self.width + encoder.size - encoder.width

    def encode(self, blanks: Sequence[Blank]) -> Tensor:
        vectors = (self.cache or self.encoder).encode(blanks)
        return self._layer(vectors) if self._layer else vectors

    def state(self) -> State:
        if not self._layer:
            return State()
        return State(dict(self._layer.tensors), {"random_layer": self._layer_settings})

    def restore(self, state: State) -> None:
        if state.values.get("random_layer", {}) != self._layer_settings:
            cause = "the saved sums are of other features, and cannot be added to"
            fix = "Leave out --random-features, --random-width and --kernel-gamma."
            raise UsageError(cause, fix)
        if self._layer:
            self._layer.tensors = {
                name: state.tensors[name].clone() for name in self._layer.tensors
            }


@contextmanager
def saved_state(folder: Path) -> Iterator[State]:
    """What a finished run stored. Whatever it lacks while in use is reported as damage."""
    try:
        yield State.read(folder, "analytic")
    except (OSError, ValueError, KeyError, TypeError, SafetensorError):
        cause = "analytic.json or analytic.safetensors is missing or damaged"
        raise DataError(cause, "Name a finished run of --strategy analytic.", str(folder)) from None
