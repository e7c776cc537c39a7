"""A chat model from the hub or a folder, run in this process."""

from collections.abc import Iterator, Sequence

import torch
import transformers

from clonetk.core import DataError, excerpt
from clonetk.models.causal import declared_ends, search
from clonetk.models.chat import Reply, reasoning_opened_by, without_reasoning
from clonetk.models.devices import batch_rows, in_batches, memory_advice, pick_device
from clonetk.models.loading import load_model, load_tokenizer
from clonetk.models.prompts import SafeTokenizer

_BATCH_ON_A_CPU = 8
_PROMPT_TOKENS = 128
"""A guess, by which batches are sized."""
_LESS_MEMORY = "Give a lower --max-tokens, a smaller chat model, or --device cpu."


class LocalChat:
    """Decodes greedily, whatever the checkpoint's own settings."""

    def __init__(self, model: str, device: str, max_tokens: int) -> None:
        self._name, self._max_tokens = model, max_tokens
        place, tokenizer = pick_device(device), load_tokenizer(model)
        if not tokenizer.chat_template:
            fix = "Name one that was tuned to follow instructions."
            raise DataError("it has no chat template", fix, f"model {model}")
        self._tokens = SafeTokenizer(tokenizer)
        self._before, self._after = self._tokens.around_question()
        self._special = [t.content for t in tokenizer.added_tokens_decoder.values() if t.special]
        dtype = torch.float32 if place.type == "cpu" else "auto"
        with memory_advice(_LESS_MEMORY):
            self._model = load_model(model, transformers.AutoModelForCausalLM, dtype).to(place)
        config = self._model.config.get_text_config()
        self._window: int = getattr(config, "max_position_embeddings", 2**31)
        self._ends = self._tokens.ends(declared_ends(self._model))
        self._model.generation_config = transformers.GenerationConfig(
            eos_token_id=self._ends, pad_token_id=self._ends[0]
        )

    def replies(self, prompts: Sequence[str]) -> Iterator[Reply]:
        size = batch_rows(self._model, _BATCH_ON_A_CPU, _PROMPT_TOKENS + self._max_tokens)
        return in_batches(self._generate, prompts, size, _LESS_MEMORY)

    def encode(self, prompt: str) -> list[int]:
        """A user's turn in the chat template. What looks like a control token in it stays text."""
        markup, as_text = self._tokens.markup, self._tokens.text(prompt)
        if markup(prompt) == as_text:
            ids = markup(self._before + prompt + self._after)
        else:
            ids = markup(self._before) + as_text + markup(self._after)
        if len(ids) >= self._window:
            cause = f"the prompt {excerpt(prompt)} has {len(ids):,} tokens, which leaves no room"
            raise DataError(cause, "Shorten the sentence.", f"model {self._name}")
        return ids

    @torch.inference_mode()
    def _generate(self, prompts: Sequence[str]) -> list[Reply]:
        batch = list(map(self.encode, prompts))
        limit = min(self._max_tokens, self._window - max(map(len, batch)))
        written = search(self._model, batch, [limit] * len(batch), self._ends, beams=1)
        return [self._reply(ids) for ids, _ in written]

    def _reply(self, ids: list[int]) -> Reply:
        said = [token for token in ids if token not in self._ends]
        # Some tokenizers count the marks around reasoning as special, so those go last.
        text = self._tokens.tokenizer.decode(said, clean_up_tokenization_spaces=False)
        text = without_reasoning(reasoning_opened_by(self._after) + text)
        for token in self._special:
            text = text.replace(token, "")
        return Reply.of(text, truncated=ids[-1] not in self._ends)
