"""Frozen models that turn a phrase in its sentence, or each of its words, into vectors."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate, chain, groupby
from typing import Any, NamedTuple

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from torch import Tensor

from clonetk.core import DataError
from clonetk.models.devices import in_halves, memory_advice, pick_device
from clonetk.models.encoder import batches_of_one_length, encoding_tokens
from clonetk.models.loading import load_model, load_tokenizer
from clonetk.models.prompts import SafeTokenizer

WINDOW = 32
"""The most tokens that are read of the phrase, and on each side of it."""
_MOST_TOKENS = 256
_STRAIGHT_QUOTES = str.maketrans("‘’“”", "''\"\"")
_LESS_MEMORY = "Give --device cpu, or use a smaller encoder."

Spans = Sequence[tuple[int, int]]
Parts = tuple[str, str, str]
"""The text before a phrase, the phrase, and the text after it."""


class Window(NamedTuple):
    """A model's input, in which `ids[start:end]` are the phrase."""

    ids: list[int]
    start: int
    end: int


class _LowerLayers:
    """A model's encoder, up to a `share` of its layers."""

    def __init__(self, name: str, device: str, share: float) -> None:
        self._device, self._safe = pick_device(device), SafeTokenizer(load_tokenizer(name))
        with memory_advice(_LESS_MEMORY):
            model = load_model(name, transformers.AutoModel)
            if model.config.is_encoder_decoder:
                model = model.get_encoder()
            self._top = max(1, round(share * model.config.num_hidden_layers))
            _drop_layers_above(self._top, model)
            self._model = model.to(self._device)
        self._batch_tokens = encoding_tokens(model)
        self._opening, self._closing = self._safe.opening, self._safe.closing
        self._unknown = self._safe.tokenizer.unk_token_id or 0
        # Leave room for control tokens, and for RoBERTa's positions, which start at 2.
        positions = getattr(model.config, "max_position_embeddings", None)
        self._room = min(positions - 4, _MOST_TOKENS) if positions else _MOST_TOKENS

    def _states(
        self, inputs: Sequence[list[int]], layers: Sequence[int]
    ) -> Iterator[tuple[int, Tensor]]:
        """Each input's place, and its states as (layers, tokens, width).

        Only inputs of one length share a batch, so none is padded.
        """

        def read(batch: Sequence[int]) -> list[tuple[int, Tensor]]:
            ids = torch.tensor([inputs[place] for place in batch], device=self._device)
            with torch.inference_mode():
                output = self._model(
                    input_ids=ids, attention_mask=torch.ones_like(ids), output_hidden_states=True
                )
            states = torch.stack([output.hidden_states[layer] for layer in layers], 1).cpu()
            if not states.isfinite().all():
                cause = "the model's hidden states are not finite"
                raise DataError(cause, "Name another --encoder.")
            return list(zip(batch, states, strict=True))

        for batch in batches_of_one_length(list(map(len, inputs)), self._batch_tokens):
            with memory_advice(_LESS_MEMORY):
                yield from in_halves(read, batch)


class SpanEncoder(_LowerLayers):
    """Reads a phrase two thirds of the way up a model, where its sense shows best.

    A token's state is the mean of two layers there, such as 7 and 8 of 12. The vector joins the
    mean state of the phrase with those of its first and last tokens, which get half the weight.
    """

    def __init__(self, name: str, device: str = "auto") -> None:
        super().__init__(name, device, share=2 / 3)
        self._window = min(WINDOW, self._room // 3)

    def encode(self, uses: Sequence[Parts]) -> NDArray[np.float32]:
        """A row for each use."""
        windows = [self.window(*use) for use in uses]
        read = self._states([window.ids for window in windows], [self._top - 1, self._top])
        vectors = {at: _pooled(own[:, windows[at].start : windows[at].end]) for at, own in read}
        return torch.stack([vectors[place] for place in range(len(uses))]).numpy()

    def window(self, before: str, phrase: str, after: str) -> Window:
        """The tokens nearest to the phrase. Line breaks and runs of spaces count as one space."""
        gap = " " if after[:1].isspace() and after.strip() else ""
        # No word has less than one token, so the far ones need not be tokenised.
        left = self._safe.text(" ".join(before.split()[-self._window - 1 :]))[-self._window :]
        right = self._safe.text(gap + " ".join(after.split()[: self._window]))[: self._window]
        middle = self._safe.text(" " + " ".join(phrase.split()))[: self._window] or [self._unknown]
        start = len(self._opening) + len(left)
        ids = self._opening + left + middle + right + self._closing
        return Window(ids, start, start + len(middle))


class WordEncoder(_LowerLayers):
    """Reads each word at several layers, such as 3, 5, 7 and 9 of 12: the mean of its tokens."""

    def __init__(self, name: str, device: str = "auto") -> None:
        super().__init__(name, device, share=3 / 4)
        self.layers = [round(self._top * ninths / 9) for ninths in (3, 5, 7, 9)]

    def encode(self, sentences: Sequence[tuple[str, Spans]]) -> list[Tensor]:
        """For each text and its words' spans, states as (words, layers, width).

        A text with more tokens than the model has room for is read in equal pieces.
        """
        tokenised = [self._tokens(text) for text, _ in sentences]
        pieces, owners = [], []
        for number, (ids, _) in enumerate(tokenised):
            for piece in np.array_split(ids, math.ceil(len(ids) / self._room)):
                pieces.append(self._opening + piece.tolist() + self._closing)
                owners.append(number)
        inner = slice(len(self._opening), -len(self._closing) or None)
        read = {at: own[:, inner].transpose(0, 1) for at, own in self._states(pieces, self.layers)}
        return [
            self._pool(torch.cat([*map(read.pop, own)]), tokenised[at][1], sentences[at][1])
            for at, own in groupby(range(len(pieces)), owners.__getitem__)
        ]

    def _tokens(self, text: str) -> tuple[list[int], Spans]:
        """Ids and their spans. Text that spells a control token is read as an unknown word."""
        plain = " " + text.translate(_STRAIGHT_QUOTES)
        found = self._safe.tokenizer(
            plain, add_special_tokens=False, return_offsets_mapping=True, verbose=False
        )
        ids = [self._unknown if n in self._safe.control else n for n in found["input_ids"]]
        spans = [(start - 1, end - 1) for start, end in found["offset_mapping"]]
        return ids or [self._unknown], spans or [(0, 0)]

    def _pool(self, states: Tensor, tokens: Spans, words: Spans) -> Tensor:
        starts, ends = zip(*tokens, strict=True)
        own = [range(bisect_right(ends, first), bisect_left(starts, last)) for first, last in words]
        places = torch.tensor(list(chain(*own)), dtype=torch.long)
        offsets = torch.tensor([0, *accumulate(map(len, own[:-1]))])
        means = torch.nn.functional.embedding_bag(places, states.flatten(1), offsets, mode="mean")
        return means.view(len(words), *states.shape[1:])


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
