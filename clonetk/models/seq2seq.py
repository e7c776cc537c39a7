"""The encoder-decoder family, such as T5 and BART."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

import torch
import transformers
from torch import Tensor

from clonetk.models.blanks import MAX_PHRASE_TOKENS, Blank, Example, Ids, Written
from clonetk.models.filler import HIDDEN, SAMPLE_BLANK, Filler, best_sequences, padded
from clonetk.models.loading import load_model, load_tokenizer
from clonetk.models.packed import Packed, checked_packed, is_plain_t5_or_bart
from clonetk.models.prompts import MaskPrompter, Source
from clonetk.models.recover import recover_phrase

_USAGE = """\
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

tokenizer = AutoTokenizer.from_pretrained({folder!r})
model = AutoModelForSeq2SeqLM.from_pretrained({folder!r})
left, right = {left!r}, {right!r}
pieces = [{before!r}, {lead}left, {mask!r}, right, {after!r}]
ids = [n for piece in pieces for n in tokenizer.encode(piece, add_special_tokens=False)]
output = model.generate(torch.tensor([{opening}ids{closing}]), max_new_tokens={limit}{beams})
print(tokenizer.decode(output[0], skip_special_tokens=True).strip())
"""


class Seq2SeqFiller(Filler):
    description = "an encoder-decoder"
    prompter: MaskPrompter

    def __init__(self, name: str, prompt: str, target: str, **options: Any) -> None:
        super().__init__()
        self.model = load_model(name, transformers.AutoModelForSeq2SeqLM, **options)
        self.target, config = target, self.model.config
        if getattr(config, "decoder_start_token_id", None) is None:
            config.decoder_start_token_id = config.pad_token_id
        # BART's no_repeat_ngram_size would forbid "on and on and on", its min_length any phrase.
        self.model.generation_config = transformers.GenerationConfig(
            decoder_start_token_id=config.decoder_start_token_id,
            eos_token_id=config.eos_token_id,
            pad_token_id=config.pad_token_id,
        )
        room = min(512, getattr(config, "max_position_embeddings", 1024) - MAX_PHRASE_TOKENS)
        tokenizer = load_tokenizer(name)
        self.prompter = MaskPrompter(tokenizer, prompt, room)
        self.mask_token = tokenizer.convert_ids_to_tokens(self.prompter.mask_id).lstrip("▁")
        # The rate for small T5s wrecks BART, and is too high for large T5s.
        self.default_lr = 5e-5
        if "t5" in config.model_type:
            self.default_lr = 1e-3 if config.d_model < 1024 else 1e-4
        self.packed: Packed | None = None
        positions = getattr(config, "max_position_embeddings", 1024)
        self._widest: int = positions if is_plain_t5_or_bart(config) else 0
        self._answer_prefix = self._find_answer_prefix()

    @staticmethod
    def accepts(config: Any) -> bool:
        return bool(config.is_encoder_decoder)

    def place(self, device: torch.device) -> None:
        super().place(device)
        if self.model.dtype == torch.float32 or device.type == "cuda":
            self.packed = checked_packed(self.model, self._padded_logits)

    def enable_checkpointing(self) -> None:
        if self.packed:
            self.packed.recompute = True
        else:
            super().enable_checkpointing()

    def encode(self, example: Example) -> tuple[list[int], list[int]]:
        source = self.prompter.source(example.blank)
        phrase = self.prompter.text(" " + example.phrase)[: MAX_PHRASE_TOKENS - 2]
        before, after = (self._answer_prefix, []) if self.target == "phrase" else _sides(source)
        end = self.model.config.eos_token_id
        return source.ids, [*self.prompter.opening, *before, *phrase, *after, end]

    def label_logits(self, sources: Ids, labels: Ids) -> Tensor:
        return (self.packed or self._padded_logits)(sources, labels)

    def fits_rectangle(self, source: int, labels: int) -> bool:
        return max(source, labels) <= self._widest

    def rectangle_logits(self, sources: Tensor, labels: Tensor) -> Tensor:
        (rows, width), start = labels.shape, self.model.config.decoder_start_token_id
        causal = torch.full((rows, 1, width, width), HIDDEN, device=labels.device).triu(1)
        logits: Tensor = self.model(
            input_ids=sources.clamp(min=0),
            attention_mask=(sources < 0).float()[:, None, None] * HIDDEN,
            decoder_input_ids=torch.nn.functional.pad(labels.clamp(min=0), (1, -1), value=start),
            decoder_attention_mask=causal,
            use_cache=False,
        ).logits
        return logits

    def search(self, sources: Sequence[Source], beams: int) -> list[Written]:
        ids, limits = [source.ids for source in sources], list(map(self._limit, sources))
        if beams == 1 and self.packed:
            return self.packed.greedy(ids, limits)
        limits = [max(limits)] * len(ids) if beams > 1 else limits
        rows, config = padded(ids, -1, self.model.device), self.model.config
        ends = [config.eos_token_id]
        return best_sequences(self.model, rows, config.pad_token_id, limits, ends, beams)

    def phrase(self, source: Source, written: list[int]) -> str:
        prompter = self.prompter
        # An untuned T5 goes on to fill masks that it was not given.
        later_masks = set(prompter.sentinels[1:])
        text = prompter.decode(list(takewhile(lambda token: token not in later_masks, written)))
        if self.target == "phrase" or written[:1] == prompter.sentinels[:1]:
            return text.strip()
        # An untuned BART copies the prompt along with the sentence.
        text = text.strip().removeprefix(prompter.decode(source.ids[: source.start]).strip())
        left, right = map(prompter.decode, _sides(source))
        return recover_phrase(f"{left} " if left else "", right, text)

    def is_cut_off(self, written: list[int]) -> bool:
        return {self.model.config.eos_token_id, *self.prompter.sentinels[1:]}.isdisjoint(written)

    @torch.no_grad()
    def attention(self, source: Source, written: list[int]) -> tuple[Tensor, Tensor]:
        # Beam search reorders its attentions at every step, so run the winner once more.
        ids, labels = (padded([row], 0, self.model.device) for row in (source.ids, written))
        output = self.model(input_ids=ids, labels=labels, output_attentions=True)
        own, cross = map(torch.cat, (output.decoder_attentions, output.cross_attentions))
        return own.float().mean((0, 1)).cpu(), cross.float().mean((0, 1)).cpu()

    def usage_example(self, folder_name: str, beams: int = 1) -> str:
        prompter = self.prompter
        return _USAGE.format(
            folder=folder_name,
            left=SAMPLE_BLANK.left.rstrip(),
            right=SAMPLE_BLANK.right,
            before=prompter.before.rstrip(),
            lead=f"{prompter.lead!r} + " if prompter.lead else "",
            mask=self.mask_token,
            after=prompter.after,
            opening=f"{prompter.opening} + " if prompter.opening else "",
            closing=f" + {prompter.closing}" if prompter.closing else "",
            limit=self._limit(prompter.source(SAMPLE_BLANK)),
            beams=f", num_beams={beams}, length_penalty=0.0" if beams > 1 else "",
        )

    def _padded_logits(self, sources: Ids, labels: Ids) -> Tensor:
        wanted = padded(labels, -100, self.model.device)
        output = self.model(**model_inputs(self.model, sources), labels=wanted, use_cache=False)
        logits: Tensor = output.logits[wanted >= 0]
        return logits

    @torch.no_grad()
    def _find_answer_prefix(self) -> list[int]:
        """The mask, if the model writes it before its answer: T5 does, and flan-T5 does not.

        Labels follow the model's habit, so that the first steps are not spent on changing it.
        """
        mask = self.prompter.sentinels[:1]
        if not mask or self.target != "phrase":
            return []
        source = self.prompter.source(Blank("It was ", " today."))
        return mask if int(self._padded_logits([source.ids], [mask]).argmax()) == mask[0] else []

    def _limit(self, source: Source) -> int:
        return MAX_PHRASE_TOKENS + (source.end - source.start if self.target == "sentence" else 0)


def model_inputs(model: Any, sources: Ids) -> dict[str, Tensor]:
    ids = padded(sources, -1, model.device)
    real = ids >= 0
    return {"input_ids": ids.where(real, model.config.pad_token_id), "attention_mask": real.long()}


def _sides(source: Source) -> tuple[list[int], list[int]]:
    return source.ids[source.start : source.mask], source.ids[source.mask + 1 : source.end]
