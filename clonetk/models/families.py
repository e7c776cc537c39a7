"""The families of models that can be fine-tuned to fill a blank, or be read frozen."""

from typing import Any

import torch

from clonetk.core import DataError
from clonetk.models.causal import CausalFiller
from clonetk.models.encoder import BlankEncoder
from clonetk.models.filler import Filler
from clonetk.models.loading import load_config
from clonetk.models.seq2seq import Seq2SeqFiller

FAMILIES: list[type[Filler]] = [Seq2SeqFiller, CausalFiller]


def family_of(name: str) -> type[Filler] | None:
    config = load_config(name)
    return next((family for family in FAMILIES if family.accepts(config)), None)


def load_filler(name: str, prompt: str, target: str, **options: Any) -> Filler:
    if family := family_of(name):
        return family(name, prompt, target, **options).eval()
    known = " or ".join(family.description for family in FAMILIES)
    cause = f"it is a {load_config(name).model_type} model, not {known}"
    fix = "Fine-tune a T5, a BART or a Llama; a masked model can serve --strategy analytic."
    raise DataError(cause, fix, f"model {name}")


def load_encoder(name: str, device: torch.device, dtype: torch.dtype) -> BlankEncoder:
    """A masked model, which has no family since it cannot write, is read at its masks."""
    return (family_of(name) or Filler).frozen(name, device, dtype)
