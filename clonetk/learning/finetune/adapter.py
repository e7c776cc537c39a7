"""LoRA: adding an adapter, replacing it by a new one, and saving it as peft does."""

import math
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from peft.tuners.lora import LoraLayer
from torch import Tensor
from transformers.pytorch_utils import Conv1D

from clonetk.learning.distributed import full, sliced_like

_A, _B = ".lora_A.default.weight", ".lora_B.default.weight"
_SCALE = 2
_MAMBAS = ("mamba", "mamba2", "falcon_mamba", "falcon_h1", "nemotron_h")
"""Their kernels read the weight of `out_proj` directly, so peft refuses to adapt it."""

Matrices = dict[str, Tensor]
"""One adapter's A and B for every layer, by the names of their parameters."""


class Adapter:
    """Each linear layer computes (W + 2 B A) x, where A is [rank, inputs]."""

    def __init__(self, model: Any, rank: int) -> None:
        config = LoraConfig(r=rank, lora_alpha=_SCALE * rank, target_modules=_targets(model))
        # GPT-2 keeps its weights transposed.
        config.fan_in_fan_out = any(isinstance(module, Conv1D) for module in model.modules())
        if model.config.model_type in _MAMBAS:
            config.exclude_modules = ["out_proj"]
        self._model, self._rank = model, rank
        self._peft: Any = get_peft_model(model, config).eval()
        self._layers: dict[str, Any] = {
            name: layer for name, layer in model.named_modules() if isinstance(layer, LoraLayer)
        }
        self.merged: list[Matrices] = []
        """The earlier adapters of this run, which are part of W by now."""

    def matrices(self) -> Matrices:
        """A copy of the present adapter, whole in every process."""
        return {name: full(weight).clone() for name, weight in self._parameters().items()}

    def projections(self) -> Matrices:
        """The A matrices alone."""
        return {name: matrix for name, matrix in self.matrices().items() if name.endswith(_A)}

    @torch.no_grad()
    def merge(self, matrices: Matrices) -> None:
        """Add an adapter to the frozen weights."""
        for name, layer in self._layers.items():
            weight = layer.get_base_layer().weight
            a, b = (matrices[name + part].to(weight.device) for part in (_A, _B))
            change = _SCALE * b @ a
            change = change.T.contiguous() if layer.fan_in_fan_out else change
            weight.add_(sliced_like(change, weight))
        self.merged.append({name: matrix.cpu().clone() for name, matrix in matrices.items()})

    @torch.no_grad()
    def renew(self) -> None:
        """Merge the present adapter, and draw another as peft does: A at random, and B zero."""
        if _has_learned(present := self.matrices()):
            self.merge(present)
        for name, weight in self._parameters().items():
            start = torch.zeros(weight.shape)
            if name.endswith(_A):
                torch.nn.init.kaiming_uniform_(start, a=math.sqrt(5))
            weight.copy_(sliced_like(start, weight))

    def export(self, folder: Path) -> None:
        """Save all of the run's adapters as one, and leave the model plain, with them merged in."""
        present = {name: matrix.cpu() for name, matrix in self.matrices().items()}
        adapters = list(self.merged)
        if _has_learned(present) or not adapters:
            adapters.append(present)
        # B₁A₁ + B₂A₂ is one adapter of twice the rank.
        stacked = {
            f"base_model.model.{name}": torch.cat(
                [adapter[name] for adapter in adapters], dim=0 if name.endswith(_A) else 1
            )
            for name in present
        }
        config = self._peft.peft_config["default"]
        config.r = self._rank * len(adapters)
        config.lora_alpha = _SCALE * config.r
        # A set would be written in another order by each process.
        config.target_modules = sorted(config.target_modules)
        self._peft.save_pretrained(folder, state_dict=stacked, save_embedding_layers=False)
        # peft's card is an empty form, and the run has its own.
        (folder / "README.md").unlink(missing_ok=True)
        self._peft.merge_and_unload()

    def _parameters(self) -> dict[str, Any]:
        named = self._model.named_parameters()
        return {name: weight for name, weight in named if name.endswith((_A, _B))}


def _targets(model: Any) -> str | list[str]:
    """The layers to adapt: all linear ones, or in a causal mixture of experts those of attention.

    Experts share one tensor, which peft 0.19 cannot find and `merge` could not add to.
    """
    modules = dict(model.named_modules())
    if not model.config.is_encoder_decoder and any(name.endswith(".experts") for name in modules):
        linear = (name for name, module in modules.items() if isinstance(module, torch.nn.Linear))
        if attention := [name for name in linear if "attn" in name or "attention" in name.lower()]:
            return attention
    # A list of names would silently skip flan-T5's wi_0 and wi_1.
    return "all-linear"


def _has_learned(matrices: Matrices) -> bool:
    return any(matrix.any() for name, matrix in matrices.items() if name.endswith(_B))
