"""The decoder-only family. The model reads the prompt, and is taught the answer alone."""

from collections.abc import Sequence
from typing import Any

import torch
import transformers
from torch import Tensor

from clonetk.core import DataError, UsageError
from clonetk.models.blanks import MAX_PHRASE_TOKENS, Example, Ids, Written
from clonetk.models.causal import passes
from clonetk.models.causal.prompts import CausalPrompter
from clonetk.models.causal.search import search
from clonetk.models.filler import SAMPLE_BLANK, Filler
from clonetk.models.loading import load_model, load_tokenizer
from clonetk.models.prompts import Source
from clonetk.models.recover import recover_phrase
from clonetk.records import MASK

_USAGE = """\
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained({folder!r})
model = AutoModelForCausalLM.from_pretrained({folder!r})
sentence = {sentence!r}
text = {before!r} + sentence + {after!r}
ids = torch.tensor([{opening}tokenizer.encode(text, add_special_tokens=False)])
output = model.generate(ids, attention_mask=torch.ones_like(ids), max_new_tokens={limit}{beams})
answer = tokenizer.decode(output[0, ids.shape[1] :], skip_special_tokens=True)
print(answer{first_line}.strip())
"""
_ALIKE = 0.05
"""Rows of the head are alike at this share of the usual distance between rows.

The end-of-turn token of SmolLM2-135M is 0.016 from another, and that of its chat version 0.15.
"""


class CausalFiller(Filler):
    description = "a causal model"
    has_encoder = False
    prompter: CausalPrompter

    def __init__(self, name: str, prompt: str, target: str, **options: Any) -> None:
        super().__init__()
        self.model = model = load_model(name, transformers.AutoModelForCausalLM, **options)
        self.target, self.default_lr = target, 1e-4
        positions = positions_of(model.config)
        self.prompter = CausalPrompter(
            load_tokenizer(name), prompt, positions, target == "sentence"
        )
        declared = model.generation_config.eos_token_id
        declared = declared if isinstance(declared, list) else [declared]
        self.ends = self.prompter.ends(declared)
        """The tokens that end an answer. Training teaches the first."""
        # Beam search widens with each token that the generation config names, so only one of a
        # base model's many line breaks is named.
        named = [end for end in self.ends if end in self.prompter.control]
        if self.prompter.is_chat:
            # A base model such as Qwen's comes with a chat template whose end-of-turn token it has
            # never met. LoRA does not train the head, so it could never learn to write that one.
            self.ends.sort(key=lambda end: (_is_untrained(model, end), end not in declared))
            named = [end for end in named if end in declared]
        named = list(dict.fromkeys([self.ends[0], *named]))
        # The checkpoint's own sampling and repetition penalty are dropped.
        model.generation_config = transformers.GenerationConfig(
            eos_token_id=named, pad_token_id=named[-1]
        )
        self.packing_width = 0
        if model.dtype == torch.float32:
            passes.check_causal(model, name)
            self.packing_width = passes.packing_width(model)

    @staticmethod
    def accepts(config: Any) -> bool:
        # transformers has a causal head for BERT and its kin too.
        return (
            type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            and type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING
            and not config.is_encoder_decoder
        )

    @property
    def mask_token(self) -> str:
        return MASK

    def encode(self, example: Example) -> tuple[list[int], list[int]]:
        source, answer = self.prompter.source(example.blank), example.phrase
        if self.target == "sentence":
            answer = source.shown.left + answer + source.shown.right
        return source.ids, [*self.prompter.answer(answer)[: self._limit(source) - 1], self.ends[0]]

    def label_logits(self, sources: Ids, labels: Ids) -> Tensor:
        return passes.packed_logits(self.model, sources, labels, self.packing_width)

    def search(self, sources: Sequence[Source], beams: int) -> list[Written]:
        ids, limits = [source.ids for source in sources], list(map(self._limit, sources))
        try:
            return search(self.model, ids, limits, self.ends, beams)
        except ValueError as error:
            if "cannot use beam search" not in str(error):
                raise
            cause = f"transformers has no beam search for a {self.model.config.model_type} model"
            raise UsageError(cause, "Give --beams 1, and no --top-k.") from None

    def phrase(self, source: Source, written: list[int]) -> str:
        unspoken = self.ends if self.prompter.is_chat else self.ends[:1]
        text = self.prompter.decode([token for token in written if token not in unspoken])
        if not self.prompter.is_chat:
            text = text.partition("\n")[0]
        if self.target == "phrase":
            return text.strip()
        return recover_phrase(source.shown.left, source.shown.right, text)

    def is_cut_off(self, written: list[int]) -> bool:
        return written[-1] not in self.ends

    @torch.no_grad()
    def attention(self, source: Source, written: list[int]) -> tuple[Tensor, Tensor]:
        ids = torch.tensor([source.ids + written[:-1]], device=self.model.device)
        output = self.model(input_ids=ids, output_attentions=True, use_cache=False)
        layers = [layer for layer in getattr(output, "attentions", None) or () if layer is not None]
        if not layers or any(layer.shape[2:] != (ids.shape[1],) * 2 for layer in layers):
            cause = f"a {self.model.config.model_type} model gives no attention weights"
            raise DataError(cause, "Fine-tune a transformer, such as a Llama.")
        # The prompt's last token stands where an encoder-decoder has its start token.
        last = len(source.ids) - 1
        weights = torch.stack([layer[0, :, last:].float().mean(0) for layer in layers]).mean(0)
        return weights[:, last:].cpu(), weights[:, : last + 1].cpu()

    def usage_example(self, folder_name: str, beams: int = 1) -> str:
        prompter, blank = self.prompter, SAMPLE_BLANK
        return _USAGE.format(
            folder=folder_name,
            sentence=blank.left + MASK + blank.right,
            before=prompter.head + prompter.before,
            after=prompter.after + prompter.tail,
            opening=f"{prompter.opening} + " if prompter.opening else "",
            limit=self._limit(prompter.source(blank)),
            beams=f", num_beams={beams}, length_penalty=0.0" if beams > 1 else "",
            first_line="" if prompter.is_chat else '.partition("\\n")[0]',
        )

    def _limit(self, source: Source) -> int:
        context = source.end - source.start - source.masks
        return MAX_PHRASE_TOKENS + (context if self.target == "sentence" else 0)


@torch.no_grad()
def _is_untrained(model: Any, token: int) -> bool:
    """Whether the head cannot tell this token from another, as with those never pretrained."""
    rows = model.get_output_embeddings().weight
    distances = torch.cat([(part - rows[token]).float().norm(dim=1) for part in rows.split(4096)])
    nearest_other = distances.kthvalue(2).values
    return bool(nearest_other <= _ALIKE * distances.median())


def positions_of(config: Any) -> int:
    """How many tokens the model can hold. One with no limit of its own gets a generous one."""
    config = config.get_text_config()
    limits = (getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
    return next((limit for limit in limits if limit and limit > 0), 2048)
