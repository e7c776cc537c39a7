"""A faster forward pass and greedy decoding for T5 and BART, on batches without padding.

Sequences lie end to end, and only attention sees them side by side. The network borrows a
transformers model's modules and computes what that model computes, so the weights train in place
and save as usual. It reads transformers' internals, so `checked_packed` offers it only if it gives
the model's own logits.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from clonetk.core import log
from clonetk.models.blanks import Ids, Written
from clonetk.models.devices import sent
from clonetk.models.loading import drops_layers

_KeyValueCache = dict[nn.Module, tuple[Tensor, Tensor]]
_SOURCES_AND_LABELS = [[5, 6, 7, 8, 9], [7, 5]], [[8, 6], [9, 5, 7]]


def flatten(sequences: Ids, device: torch.device) -> Tensor:
    return sent(torch.tensor(list(chain.from_iterable(sequences))), device)


def dropout(states: Tensor, rate: float, training: bool = True) -> Tensor:
    """Dropout that on the CPU draws 16 bits for each value, where torch draws a double."""
    if not (rate and training) or states.device.type != "cpu":
        return nn.functional.dropout(states, rate, training)
    size, dropped = states.numel(), round(rate * 2**16)
    bits = torch.empty(-(-size // 4), dtype=torch.int64).random_(-(2**63), None)
    kept = bits.view(torch.int16)[:size].view(states.shape) >= dropped - 2**15
    return states * kept.view(torch.uint8).to(states.dtype).mul_(2**16 / (2**16 - dropped))


class _Packing:
    """Where the tokens of several sequences lie, end to end and in a padded rectangle."""

    def __init__(self, lengths: Sequence[int], device: torch.device) -> None:
        self.rows, self.width = len(lengths), max(lengths)
        columns = torch.arange(self.width)
        real = columns < torch.tensor(lengths)[:, None]
        self.positions = sent(columns.expand_as(real)[real], device)
        self.padding = sent(torch.where(real, 0.0, -torch.inf), device)[:, None, None, :]
        """Added to attention scores, so that no query sees a padded key."""
        self._is_full = min(lengths) == self.width
        self._cells = sent(real.flatten().nonzero()[:, 0], device)
        self._tokens = sent(real.flatten().cumsum(0) - 1, device)

    def spread(self, states: Tensor, heads: int) -> Tensor:
        """[token, feature] -> [row, head, position, feature]; padding repeats the last token."""
        padded = states if self._is_full else states.index_select(0, self._tokens)
        return padded.view(self.rows, self.width, heads, -1).transpose(1, 2)

    def collect(self, states: Tensor) -> Tensor:
        """The inverse of `spread`."""
        padded = states.transpose(1, 2).reshape(self.rows * self.width, -1)
        return padded if self._is_full else padded.index_select(0, self._cells)


@dataclass
class _AttentionInputs:
    """What the queries of one attention look at. `states` is None for self-attention."""

    queries: _Packing
    keys: _Packing
    bias: Tensor
    states: Tensor | None = None
    cache: _KeyValueCache | None = None


class _Attention(nn.Module):
    """Multi-head attention over packed tokens, through a pretrained model's own projections."""

    def __init__(self, q_k_v_o: Sequence[nn.Module], heads: int, scale: float, rate: float) -> None:
        super().__init__()
        self.q, self.k, self.v, self.o = q_k_v_o
        self.heads, self.scale, self.rate = heads, scale, rate

    def forward(self, states: Tensor, view: _AttentionInputs) -> Tensor:
        query = view.queries.spread(self.q(states), self.heads)
        key, value = self._keys_and_values(states, view)
        scores = torch.add(view.bias, query @ key.transpose(2, 3), alpha=self.scale)
        weights = dropout(scores.softmax(-1), self.rate, self.training)
        result: Tensor = self.o(view.queries.collect(weights.to(value.dtype) @ value))
        return result

    def _keys_and_values(self, states: Tensor, view: _AttentionInputs) -> tuple[Tensor, Tensor]:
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


class Packed(nn.Module):
    """An encoder-decoder on packed tokens. A subclass supplies layers, embeddings and head."""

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
        source, target = (_Packing(list(map(len, side)), device) for side in (sources, shifted))
        # One look-up for both sides makes one vocabulary-sized gradient instead of two.
        embedded = self.embedding(flatten([*sources, *shifted], device))
        asked, answered = embedded.split([len(source.positions), len(target.positions)])
        encoded = self._encode(asked, source)
        views = (
            _AttentionInputs(target, target, self._causal_bias(target.width)),
            _AttentionInputs(target, source, source.padding, encoded),
        )
        states = self.enter(answered, target.positions, True)
        return self.leave(self._through(self.decoder, states, views), True)

    def greedy(self, sources: Ids, limits: Sequence[int]) -> list[Written]:
        """Each source's likeliest next token, again and again up to its end or its limit."""
        device = self.head.weight.device
        source = _Packing(list(map(len, sources)), device)
        encoded = self._encode(self.embedding(flatten(sources, device)), source)
        causal, padding = self._causal_bias(max(limits)), source.padding
        outputs: list[list[int]] = [[] for _ in sources]
        scores, rows = [0.0] * len(sources), list(range(len(sources)))
        running, cache = set(rows), _KeyValueCache()
        tokens = torch.full((len(rows),), self.config.decoder_start_token_id, device=device)
        for place in range(max(limits)):
            one = _Packing([1] * len(rows), device)
            views = (
                _AttentionInputs(
                    one, one, causal[:, :, place : place + 1, : place + 1], None, cache
                ),
                _AttentionInputs(one, source, padding, encoded, cache),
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

    def _encode(self, embedded: Tensor, source: _Packing) -> Tensor:
        view = _AttentionInputs(
            source, source, self.position_bias(source.width, False) + source.padding
        )
        states = self.enter(embedded, source.positions, False)
        return self.leave(self._through(self.encoder, states, [view]), False)

    def _causal_bias(self, width: int) -> Tensor:
        bias = self.position_bias(width, True)
        return bias + torch.full((width, width), -torch.inf, device=bias.device).triu(1)

    def _through(
        self, layers: nn.ModuleList, states: Tensor, views: Sequence[_AttentionInputs]
    ) -> Tensor:
        for layer in layers:
            if self.recompute and self.training:
                states = checkpoint(layer, states, *views, use_reentrant=False)
            else:
                states = layer(states, *views)
        return states


class _T5Layer(nn.Module):
    """Self-attention, cross-attention in the decoder, then feed-forward; each normalised first."""

    def __init__(self, block: Any, config: Any) -> None:
        super().__init__()
        *attending, last = block.layer
        self.rate = config.dropout_rate
        self.norms = nn.ModuleList(part.layer_norm for part in block.layer)
        owners = [
            getattr(part, "SelfAttention", None) or part.EncDecAttention for part in attending
        ]
        self.attentions = nn.ModuleList(
            _Attention((own.q, own.k, own.v, own.o), config.num_heads, 1.0, self.rate)
            for own in owners
        )
        dense = last.DenseReluDense
        self.up = dense.wi_0 if config.is_gated_act else dense.wi
        self.gate = dense.wi_1 if config.is_gated_act else None
        self.down = dense.wo
        # transformers spells this one out in eight operations.
        self.act = nn.GELU("tanh") if config.dense_act_fn == "gelu_new" else dense.act

    def forward(self, states: Tensor, *views: _AttentionInputs) -> Tensor:
        rate = self.rate if self.training else 0.0
        for norm, attention, view in zip(self.norms, self.attentions, views, strict=False):
            states = states + dropout(attention(norm(states), view), rate)
        normed = self.norms[-1](states)
        inner = self.act(self.up(normed))
        if self.gate is not None:
            inner = inner * self.gate(normed)
        return states + dropout(self.down(dropout(inner, rate)), rate)


class PackedT5(Packed):
    """T5, flan-T5, T0 and mT5."""

    def __init__(self, model: Any) -> None:
        self.stacks = (model.encoder, model.decoder)
        layers = ([_T5Layer(block, model.config) for block in stack.block] for stack in self.stacks)
        super().__init__(model, *layers)
        scaled = getattr(model.config, "scale_decoder_outputs", False)
        self.output_scale = model.config.d_model**-0.5 if scaled else 1.0

    def enter(self, embedded: Tensor, positions: Tensor, decoding: bool) -> Tensor:
        return dropout(embedded.float(), self.config.dropout_rate, self.training)

    def position_bias(self, width: int, decoding: bool) -> Tensor:
        first = self.stacks[decoding].block[0].layer[0].SelfAttention
        bias: Tensor = first.compute_bias(width, width)
        return bias.contiguous()

    def leave(self, states: Tensor, decoding: bool) -> Tensor:
        states = self.stacks[decoding].final_layer_norm(states)
        states = dropout(states, self.config.dropout_rate, self.training)
        return self.head(states * self.output_scale) if decoding else states


class _BartLayer(nn.Module):
    """Self-attention, cross-attention in the decoder, then feed-forward; each normalised after."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        names = [name for name in ("self_attn", "encoder_attn") if hasattr(block, name)]
        self.attentions = nn.ModuleList(
            _Attention(
                (a.q_proj, a.k_proj, a.v_proj, a.out_proj), a.num_heads, a.scaling, a.dropout
            )
            for a in (getattr(block, name) for name in names)
        )
        self.norms = nn.ModuleList(getattr(block, f"{name}_layer_norm") for name in names)
        self.up, self.act, self.down = block.fc1, block.activation_fn, block.fc2
        self.last_norm = block.final_layer_norm
        self.rate, self.inner_rate = block.dropout, block.activation_dropout

    def forward(self, states: Tensor, *views: _AttentionInputs) -> Tensor:
        rate = self.rate if self.training else 0.0
        for norm, attention, view in zip(self.norms, self.attentions, views, strict=True):
            states = norm(states + dropout(attention(states, view), rate))
        inner = dropout(self.act(self.up(states)), self.inner_rate, self.training)
        result: Tensor = self.last_norm(states + dropout(self.down(inner), rate))
        return result


class PackedBart(Packed):
    def __init__(self, model: Any) -> None:
        self.stacks = (model.model.encoder, model.model.decoder)
        super().__init__(model, *(map(_BartLayer, stack.layers) for stack in self.stacks))
        self.logit_bias: Tensor = model.final_logits_bias

    def enter(self, embedded: Tensor, positions: Tensor, decoding: bool) -> Tensor:
        stack = self.stacks[decoding]
        table = stack.embed_positions
        placed = embedded + nn.functional.embedding(positions + table.offset, table.weight)
        return dropout(stack.layernorm_embedding(placed), self.config.dropout, self.training)

    def leave(self, states: Tensor, decoding: bool) -> Tensor:
        return self.head(states) + self.logit_bias if decoding else states


_PACKED = {"t5": PackedT5, "mt5": PackedT5, "bart": PackedBart}


def is_plain_t5_or_bart(config: Any) -> bool:
    return config.model_type in _PACKED and not drops_layers(config)


@torch.no_grad()
def checked_packed(model: Any, own_logits: Callable[[Ids, Ids], torch.Tensor]) -> Packed | None:
    """The packed form of a model in evaluation mode, or None to use the model's own pass."""
    # It was measured to be faster on a CPU, and on a GPU without LoRA.
    has_lora = not all(weight.requires_grad for weight in model.parameters())
    is_faster = model.device.type == "cpu" or (model.device.type == "cuda" and not has_lora)
    if not (is_faster and is_plain_t5_or_bart(model.config)):
        return None
    family = _PACKED[model.config.model_type]
    expected = own_logits(*_SOURCES_AND_LABELS).float()
    # In bf16, the two passes round apart by up to 2%.
    tolerance = 1e-4 if model.dtype == torch.float32 else 0.1
    try:
        packed: Packed = family(model).eval()
        if (packed(*_SOURCES_AND_LABELS) - expected).norm() <= tolerance * expected.norm():
            return packed
        fault = "gives other logits"
    except Exception as error:
        fault = f"fails ({error!r})"
    log.warning("Using the model's own forward pass, since the faster, packed one %s.", fault)
    return None
