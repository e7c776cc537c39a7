"""An encoder-decoder run on packed tokens: the teacher-forced pass, and greedy decoding.

It borrows a transformers model's modules and computes what that model computes, so the weights
train in place and save as usual. A family supplies its layers, embeddings and head.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from clonetk.models.blanks import Ids, Written

# MERGED attention:
# Batches without padding: sequences lie end to end, and only attention sees them side by side.


def flatten(sequences: Ids, device: torch.device) -> Tensor:
    return torch.tensor(list(chain.from_iterable(sequences)), device=device)


def dropout(states: Tensor, rate: float, training: bool = True) -> Tensor:
    """Dropout that on the CPU draws 16 bits for each value, where torch draws a double."""
    if not (rate and training) or states.device.type != "cpu":
        return nn.functional.dropout(states, rate, training)
    size, dropped = states.numel(), round(rate * 2**16)
    bits = torch.empty(-(-size // 4), dtype=torch.int64).random_(-(2**63), None)
    kept = bits.view(torch.int16)[:size].view(states.shape) >= dropped - 2**15
    return states * kept.view(torch.uint8).to(states.dtype).mul_(2**16 / (2**16 - dropped))


class Pack:
    """Where the tokens of several sequences lie, end to end and in a padded rectangle."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.rows, self.width = len(lengths), max(lengths)
        columns = torch.arange(self.width, device=device)
        real = columns < torch.tensor(lengths, device=device)[:, None]
        self.positions = columns.expand_as(real)[real]
        self.padding = torch.where(real, 0.0, -torch.inf)[:, None, None, :]
        """Added to attention scores, so that no query sees a padded key."""
        self._is_full = min(lengths) == self.width
        self._cells = real.flatten().nonzero()[:, 0]
        self._tokens = real.flatten().cumsum(0) - 1

    def spread(self, states: Tensor, heads: int) -> Tensor:
        """[token, feature] -> [row, head, position, feature]; padding repeats the last token."""
        padded = states if self._is_full else states.index_select(0, self._tokens)
        return padded.view(self.rows, self.width, heads, -1).transpose(1, 2)

    def collect(self, states: Tensor) -> Tensor:
        """The inverse of `spread`."""
        padded = states.transpose(1, 2).reshape(self.rows * self.width, -1)
        return padded if self._is_full else padded.index_select(0, self._cells)


Cache = dict[nn.Module, tuple[Tensor, Tensor]]


@dataclass
class View:
    """What the queries of one attention look at. `states` is None for self-attention."""

    queries: Pack
    keys: Pack
    bias: Tensor
    states: Tensor | None = None
    cache: Cache | None = None


class Attention(nn.Module):
    """Multi-head attention over packed tokens, through a pretrained model's own projections."""

    def __init__(self, q_k_v_o: Sequence[nn.Module], heads: int, scale: float, rate: float) -> None:
        super().__init__()
        self.q, self.k, self.v, self.o = q_k_v_o
        self.heads, self.scale, self.rate = heads, scale, rate

    def forward(self, states: Tensor, view: View) -> Tensor:
        query = view.queries.spread(self.q(states), self.heads)
        key, value = self._keys_and_values(states, view)
        scores = torch.add(view.bias, query @ key.transpose(2, 3), alpha=self.scale)
        weights = dropout(scores.softmax(-1), self.rate, self.training)
        result: Tensor = self.o(view.queries.collect(weights.to(value.dtype) @ value))
        return result

    def _keys_and_values(self, states: Tensor, view: View) -> tuple[Tensor, Tensor]:
        past = view.cache.get(self) if view.cache else None
        if past and view.states is not None:
            return past
        seen = states if view.states is None else view.states
        key, value = (view.keys.spread(part(seen), self.heads) for part in (self.k, self.v))
        if past:
            key, value = torch.cat([past[0], key], 2), torch.cat([past[1], value], 2)
        if view.cache is not None:
            view.cache[self] = key, value = key.contiguous(), value.contiguous()
        return key, value


# MERGED network:
# An encoder-decoder run on packed tokens: the teacher-forced pass, and greedy decoding.
#
# It borrows a transformers model's modules and computes what that model computes, so the weights
# train in place and save as usual. A family supplies its layers, embeddings and head.


class Packed(nn.Module):
    def __init__(
        self, model: Any, encoder: Iterable[nn.Module], decoder: Iterable[nn.Module]
    ) -> None:
        super().__init__()
        self.config = model.config
        self.encoder, self.decoder = nn.ModuleList(encoder), nn.ModuleList(decoder)
        self.embedding, self.head = model.get_input_embeddings(), model.get_output_embeddings()
        self.recompute = False
        """Gradient checkpointing: run each layer again in the backward pass."""

    def enter(self, embedded: Tensor, positions: Tensor, decoding: bool) -> Tensor:
        """The input of the first layer."""
        raise NotImplementedError

    def position_bias(self, width: int, decoding: bool) -> Tensor:
        """What self-attention adds to its scores: [1, head or 1, width, width]."""
        return torch.zeros(1, 1, width, width, device=self.head.weight.device)

    def leave(self, states: Tensor, decoding: bool) -> Tensor:
        """The encoder's output, or the decoder's logits."""
        raise NotImplementedError

    def forward(self, sources: Ids, labels: Ids) -> Tensor:
        """The logits of every label token, end to end."""
        device = self.head.weight.device
        shifted = [[self.config.decoder_start_token_id, *label[:-1]] for label in labels]
        source, target = (Pack(list(map(len, side)), device) for side in (sources, shifted))
        # One look-up for both sides makes one vocabulary-sized gradient instead of two.
        embedded = self.embedding(flatten([*sources, *shifted], device))
        asked, answered = embedded.split([len(source.positions), len(target.positions)])
        encoded = self._encode(asked, source)
        views = (
            View(target, target, self._causal_bias(target.width)),
            View(target, source, source.padding, encoded),
        )
        states = self.enter(answered, target.positions, True)
        return self.leave(self._through(self.decoder, states, views), True)

    def greedy(self, sources: Ids, limits: Sequence[int]) -> list[Written]:
        """Each source's likeliest next token, again and again up to its end or its limit."""
        device = self.head.weight.device
        source = Pack(list(map(len, sources)), device)
        encoded = self._encode(self.embedding(flatten(sources, device)), source)
        causal, padding = self._causal_bias(max(limits)), source.padding
        outputs: list[list[int]] = [[] for _ in sources]
        scores, rows = [0.0] * len(sources), list(range(len(sources)))
        running, cache = set(rows), Cache()
        tokens = torch.full((len(rows),), self.config.decoder_start_token_id, device=device)
        for place in range(max(limits)):
            one = Pack([1] * len(rows), device)
            views = (
                View(one, one, causal[:, :, place : place + 1, : place + 1], None, cache),
                View(one, source, padding, encoded, cache),
            )
            states = self.enter(self.embedding(tokens), one.positions + place, True)
            logits = self.leave(self._through(self.decoder, states, views), True)
            best, tokens = logits.float().log_softmax(-1).max(-1)
            for row, token, score in zip(rows, tokens.tolist(), best.tolist(), strict=True):
                if row in running:
                    outputs[row].append(token)
                    scores[row] += score
                    if token == self.config.eos_token_id or place + 1 == limits[row]:
                        running.remove(row)
            if not running:
                break
            # Dropping finished rows copies the cache, so wait until a quarter have finished.
            if 4 * len(running) <= 3 * len(rows):
                keep = torch.tensor([i for i, row in enumerate(rows) if row in running]).to(device)
                rows, tokens, padding = sorted(running), tokens[keep], padding[keep]
                cache = {owner: (key[keep], value[keep]) for owner, (key, value) in cache.items()}
        return list(zip(outputs, scores, strict=True))

    def _encode(self, embedded: Tensor, source: Pack) -> Tensor:
        view = View(source, source, self.position_bias(source.width, False) + source.padding)
        states = self.enter(embedded, source.positions, False)
        return self.leave(self._through(self.encoder, states, [view]), False)

    def _causal_bias(self, width: int) -> Tensor:
        bias = self.position_bias(width, True)
        return bias + torch.full((width, width), -torch.inf, device=bias.device).triu(1)

    def _through(self, layers: nn.ModuleList, states: Tensor, views: Sequence[View]) -> Tensor:
        for layer in layers:
            if self.recompute and self.training:
                states = checkpoint(layer, states, *views, use_reentrant=False)
            else:
                states = layer(states, *views)
        return states
