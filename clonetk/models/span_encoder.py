"""A frozen model that turns a phrase in its sentence into a vector."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from clonetk.core import DataError
from clonetk.models.encoder import batches_of_one_length
from clonetk.models.loading import load_model, load_tokenizer, pick_device
from clonetk.models.memory import memory_advice
from clonetk.models.prompts import control_tokens, enclosing_tokens, text_ids

WINDOW = 32
"""The most tokens that are read of the phrase, and on each side of it."""
_LESS_MEMORY = "Give --device cpu, or use a smaller encoder."

Parts = tuple[str, str, str]
"""The text before a phrase, the phrase, and the text after it."""


class Window(NamedTuple):
    """A model's input, in which `ids[start:end]` are the phrase."""

    ids: list[int]
    start: int
    end: int


class SpanEncoder:
    """Reads a phrase two thirds of the way up a model, where its sense shows best.

    A token's state is the mean of two layers there, such as 7 and 8 of 12. The vector joins the
    mean state of the phrase with those of its first and last tokens, which get half the weight.
    """

    def __init__(self, name: str, device: str = "auto") -> None:
        self._device, self._tokenizer = pick_device(device), load_tokenizer(name)
        with memory_advice(_LESS_MEMORY):
            model = load_model(name, transformers.AutoModel)
            if model.config.is_encoder_decoder:
                model = model.get_encoder()
            self._layer = max(1, round(2 * model.config.num_hidden_layers / 3))
            _drop_layers_above(self._layer, model)
            self._model = model.to(self._device)
        self._control = control_tokens(self._tokenizer)
        self._opening, self._closing = enclosing_tokens(self._tokenizer)
        # Leave room for control tokens, and for RoBERTa's positions, which start at 2.
        positions = getattr(model.config, "max_position_embeddings", None)
        self._window = min(WINDOW, (positions - 4) // 3) if positions else WINDOW

    def encode(self, uses: Sequence[Parts]) -> NDArray[np.float32]:
        """A row for each use. Only inputs of one length share a batch, so none is padded."""
        windows = [self.window(*use) for use in uses]
        vectors: dict[int, Tensor] = {}
        for batch in batches_of_one_length([len(window.ids) for window in windows]):
            states = self._phrase_states([windows[place] for place in batch])
            vectors.update(zip(batch, map(_pooled, states), strict=True))
        stacked = torch.stack([vectors[place] for place in range(len(uses))])
        if not stacked.isfinite().all():
            raise DataError("the model's hidden states are not finite", "Name another --encoder.")
        return stacked.numpy()

    def window(self, before: str, phrase: str, after: str) -> Window:
        """The tokens nearest to the phrase. Line breaks and runs of spaces count as one space."""
        gap = " " if after[:1].isspace() and after.strip() else ""
        # No word has less than one token, so the far ones need not be tokenised.
        left = self._ids(" ".join(before.split()[-self._window - 1 :]))[-self._window :]
        right = self._ids(gap + " ".join(after.split()[: self._window]))[: self._window]
        middle = self._ids(" " + " ".join(phrase.split()))[: self._window]
        middle = middle or [self._tokenizer.unk_token_id or 0]
        start = len(self._opening) + len(left)
        ids = self._opening + left + middle + right + self._closing
        return Window(ids, start, start + len(middle))

    def _ids(self, text: str) -> list[int]:
        return text_ids(self._tokenizer, text, self._control)

    def _phrase_states(self, windows: Sequence[Window]) -> list[Tensor]:
        """For each window, its phrase's states as (layers, tokens, width)."""
        ids = torch.tensor([window.ids for window in windows], device=self._device)
        with torch.inference_mode(), memory_advice(_LESS_MEMORY):
            output = self._model(
                input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
            )
        states = torch.stack(output.hidden_states[self._layer - 1 : self._layer + 1], 1).cpu()
        return [states[row, :, start:end] for row, (_, start, end) in enumerate(windows)]


def _pooled(states: Tensor) -> Tensor:
    mean, first, last = (
        torch.layer_norm(state, state.shape[1:]).mean(0)
        for state in (states.mean(1), states[:, 0], states[:, -1])
    )
    return torch.cat([mean, first / 2, last / 2])


def _drop_layers_above(kept: int, model: Any) -> None:
    """Save the time of the layers that are not read, if the model keeps them in one list."""
    depth = model.config.num_hidden_layers
    lists = [m for m in model.modules() if isinstance(m, torch.nn.ModuleList) and len(m) == depth]
    if len(lists) == 1:
        del lists[0][kept:]
