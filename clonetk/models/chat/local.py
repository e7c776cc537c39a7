"""A chat model from the hub or a folder, run in this process."""

from collections.abc import Iterator, Sequence

import torch
import transformers

from clonetk.core import DataError, excerpt
from clonetk.models.chat.reply import Reply, reasoning_opened_by, without_reasoning
from clonetk.models.loading import load_model, load_tokenizer, pick_device
from clonetk.models.memory import batch_rows, in_halves, memory_advice
from clonetk.models.prompts import around_question, control_tokens, end_of_turn, text_ids

_BATCH_ON_A_CPU = 8
_PROMPT_TOKENS = 128
"""A guess, by which batches are sized."""
_LESS_MEMORY = "Give a lower --max-tokens, a smaller chat model, or --device cpu."


class LocalChat:
    """Decodes greedily, whatever the checkpoint's own settings."""

    def __init__(self, model: str, device: str, max_tokens: int) -> None:
        self._name, self._max_tokens = model, max_tokens
        self._device = pick_device(device)
        self._tokenizer = load_tokenizer(model)
        if not self._tokenizer.chat_template:
            fix = "Name one that was tuned to follow instructions."
            raise DataError("it has no chat template", fix, f"model {model}")
        self._control = control_tokens(self._tokenizer)
        self._before, self._after = around_question(self._tokenizer)
        added = self._tokenizer.added_tokens_decoder.values()
        self._special = [token.content for token in added if token.special]
        dtype = torch.float32 if self._device.type == "cpu" else "auto"
        with memory_advice(_LESS_MEMORY):
            loaded = load_model(model, transformers.AutoModelForCausalLM, dtype)
            self._model = loaded.to(self._device)
        config = self._model.config.get_text_config()
        self._window: int = getattr(config, "max_position_embeddings", 2**31)
        ends = self._model.generation_config.eos_token_id
        ends = [*(ends if isinstance(ends, list) else [ends]), self._tokenizer.eos_token_id]
        self._ends = [end for end in ends + end_of_turn(self._tokenizer) if end is not None]
        self._padding = self._ends[0] if self._ends else 0
        self._model.generation_config = transformers.GenerationConfig(
            eos_token_id=self._ends or None, pad_token_id=self._padding, do_sample=False
        )

    def replies(self, prompts: Sequence[str]) -> Iterator[Reply]:
        size = batch_rows(self._model, _BATCH_ON_A_CPU, _PROMPT_TOKENS + self._max_tokens)
        for start in range(0, len(prompts), size):
            batch = [self.encode(prompt) for prompt in prompts[start : start + size]]
            with memory_advice(_LESS_MEMORY):
                replies = in_halves(lambda part: list(self._generate(part)), batch)
            yield from replies

    def encode(self, prompt: str) -> list[int]:
        """A user's turn in the chat template. What looks like a control token in it stays text."""
        before, after = self._before, self._after
        as_text = text_ids(self._tokenizer, prompt, self._control)
        if self._ids(prompt) == as_text:
            ids = self._ids(before + prompt + after)
        else:
            ids = self._ids(before) + as_text + self._ids(after)
        if len(ids) >= self._window:
            cause = f"the prompt {excerpt(prompt)} has {len(ids):,} tokens, which leaves no room"
            raise DataError(cause, "Shorten the sentence.", f"model {self._name}")
        return ids

    def _ids(self, text: str) -> list[int]:
        encoded = self._tokenizer(text, add_special_tokens=False, split_special_tokens=False)
        return list(encoded["input_ids"])

    def _generate(self, batch: Sequence[list[int]]) -> Iterator[Reply]:
        width = max(map(len, batch))
        padded = [[self._padding] * (width - len(ids)) + ids for ids in batch]
        attended = [[0] * (width - len(ids)) + [1] * len(ids) for ids in batch]
        with torch.inference_mode():
            output = self._model.generate(
                input_ids=torch.tensor(padded, device=self._device),
                attention_mask=torch.tensor(attended, device=self._device),
                max_new_tokens=min(self._max_tokens, self._window - width),
            )
        for ids in output[:, width:].tolist():
            end = next((place for place, token in enumerate(ids) if token in self._ends), None)
            # Some tokenizers count the marks around reasoning as special, so those go last.
            text = self._tokenizer.decode(ids[:end], clean_up_tokenization_spaces=False)
            text = without_reasoning(reasoning_opened_by(self._after) + text)
            for token in self._special:
                text = text.replace(token, "")
            yield Reply.of(text, truncated=end is None)
