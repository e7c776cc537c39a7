"""T5, flan-T5, T0 and mT5 on packed tokens."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from clonetk.core import log
from clonetk.models.blanks import Ids
from clonetk.models.loading import drops_layers
from clonetk.models.packed.network import Attention, Packed, View, dropout

# MERGED bart:
# BART on packed tokens.


class LayerBart(nn.Module):
    """Self-attention, cross-attention in the decoder, then feed-forward; each normalised after."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        names = [name for name in ("self_attn", "encoder_attn") if hasattr(block, name)]
        self.attentions = nn.ModuleList(
            Attention((a.q_proj, a.k_proj, a.v_proj, a.out_proj), a.num_heads, a.scaling, a.dropout)
            for a in (getattr(block, name) for name in names)
        )
        self.norms = nn.ModuleList(getattr(block, f"{name}_layer_norm") for name in names)
        self.up, self.act, self.down = block.fc1, block.activation_fn, block.fc2
        self.last_norm = block.final_layer_norm
        self.rate, self.inner_rate = block.dropout, block.activation_dropout

    def forward(self, states: Tensor, *views: View) -> Tensor:
        rate = self.rate if self.training else 0.0
        for norm, attention, view in zip(self.norms, self.attentions, views, strict=True):
            states = norm(states + dropout(attention(states, view), rate))
        inner = dropout(self.act(self.up(states)), self.inner_rate, self.training)
        result: Tensor = self.last_norm(states + dropout(self.down(inner), rate))
        return result


class PackedBart(Packed):
    def __init__(self, model: Any) -> None:
        self.stacks = (model.model.encoder, model.model.decoder)
        super().__init__(model, *(map(LayerBart, stack.layers) for stack in self.stacks))
        self.logit_bias: Tensor = model.final_logits_bias

    def enter(self, embedded: Tensor, positions: Tensor, decoding: bool) -> Tensor:
        stack = self.stacks[decoding]
        table = stack.embed_positions
        placed = embedded + nn.functional.embedding(positions + table.offset, table.weight)
        return dropout(stack.layernorm_embedding(placed), self.config.dropout, self.training)

    def leave(self, states: Tensor, decoding: bool) -> Tensor:
        return self.head(states) + self.logit_bias if decoding else states


# MERGED t5:
# T5, flan-T5, T0 and mT5 on packed tokens.


class Layer(nn.Module):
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
            Attention((own.q, own.k, own.v, own.o), config.num_heads, 1.0, self.rate)
            for own in owners
        )
        dense = last.DenseReluDense
        self.up = dense.wi_0 if config.is_gated_act else dense.wi
        self.gate = dense.wi_1 if config.is_gated_act else None
        self.down = dense.wo
        # transformers spells this one out in eight operations.
        self.act = nn.GELU("tanh") if config.dense_act_fn == "gelu_new" else dense.act

    def forward(self, states: Tensor, *views: View) -> Tensor:
        rate = self.rate if self.training else 0.0
        for norm, attention, view in zip(self.norms, self.attentions, views, strict=False):
            states = states + dropout(attention(norm(states), view), rate)
        normed = self.norms[-1](states)
        inner = self.act(self.up(normed))
        if self.gate is not None:
            inner = inner * self.gate(normed)
        return states + dropout(self.down(dropout(inner, rate)), rate)


class PackedT5(Packed):
    def __init__(self, model: Any) -> None:
        self.stacks = (model.encoder, model.decoder)
        layers = ([Layer(block, model.config) for block in stack.block] for stack in self.stacks)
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


# MERGED check:
# The packed pass reads transformers' internals, so it is used only if it matches the model.

PACKED_DEVICES = {"cpu"}
"""Where it was measured to be faster. tests/benchmarks/bench_gpu.py times it on a GPU."""
_PACKED = {"t5": PackedT5, "mt5": PackedT5, "bart": PackedBart}
_SOURCES_AND_LABELS = [[5, 6, 7, 8, 9], [7, 5]], [[8, 6], [9, 5, 7]]


@torch.no_grad()
def checked_packed(model: Any, own_logits: Callable[[Ids, Ids], torch.Tensor]) -> Packed | None:
    """The packed form of a model in evaluation mode, or None to use the model's own pass."""
    family = _PACKED.get(model.config.model_type)
    if not family or model.device.type not in PACKED_DEVICES or drops_layers(model.config):
        return None
    expected = own_logits(*_SOURCES_AND_LABELS)
    try:
        packed: Packed = family(model).eval()
        if (packed(*_SOURCES_AND_LABELS) - expected).norm() <= 1e-4 * expected.norm():
            return packed
        fault = "gives other logits"
    except Exception as error:
        fault = f"fails ({error!r})"
    log.warning("Using the model's own forward pass, since the faster, packed one %s.", fault)
    return None
