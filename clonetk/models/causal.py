"""Decoder-only models, base or chat, such as GPT-2, Llama and Qwen.

The model reads the prompt, and is taught the answer alone. Two forward passes give the logits of
the answers' tokens, end to end. `padded_logits` suits any model. `packed_logits` reads the tokens
that all prompts start with only once, and pads next to nothing: the examples follow that prefix in
one row, each with its own position ids, under a mask that hides them from each other.
"""

import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
import transformers
from torch import Tensor

from clonetk.core import DataError, UsageError
from clonetk.models.blanks import (
    MAX_PHRASE_TOKENS,
    Blank,
    Example,
    Ids,
    Written,
    around_sentence,
    without_masks,
)
from clonetk.models.encoder import WINDOW, BlankEncoder
from clonetk.models.filler import HIDDEN, SAMPLE_BLANK, Filler, best_sequences, padded
from clonetk.models.loading import drops_layers, load_model, load_tokenizer
from clonetk.models.prompts import MAX_TOKENS, Prompter, Source
from clonetk.models.recover import recover_phrase
from clonetk.records import MASK

ANSWER_CUE = "\nAnswer:"
"""What a base model reads after the prompt, in place of a chat template."""
_SLACK = 12
"""Tokens kept free, since a cut sentence may be split in a few more tokens when it is rejoined."""

_ROW_TOKENS = 1024
"""Attention is quadratic in the length of a row, so a large batch takes several."""
_LIMITS = ("max_position_embeddings", "sliding_window", "window_size", "attention_chunk_size")
_SOURCES_AND_LABELS = [[5, 6, 7, 8, 9], [5, 6, 9, 7]], [[8, 6], [9, 5, 7]]
_PREFIX, _PADDING = 0, -1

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
_ENCODER_PROMPT = "Repeat this with an idiom for the mask: {sentence}"


class CausalPrompter(Prompter):
    """Reads `head`, the prompt with the sentence in it, and `tail`, encoded as one text.

    `positions` is how many tokens the model can hold. With `repeats`, the answer holds the
    sentence again, so the sentence gets half the room. It never gets more than `most` tokens.
    """

    def __init__(
        self, tokenizer: Any, prompt: str, positions: int, repeats: bool, most: int = MAX_TOKENS
    ) -> None:
        super().__init__(tokenizer)
        self.is_chat = bool(tokenizer.chat_template)
        self.head, self.tail = "", ANSWER_CUE
        if self.is_chat:
            self.opening = []
            self.head, self.tail = self.around_question()
        self.before, self.after = around_sentence(prompt)
        self._own_controls = self._controls(self._marked_up(self.head + MASK + self.tail))
        self._room = 0  # `source` reads it, and with an empty sentence any value will do.
        free = positions - len(self.source(Blank("", "")).ids) - MAX_PHRASE_TOKENS - _SLACK
        self._room = min(most, free // 2 if repeats else free)
        if self._room < 8:
            raise UsageError("the prompt leaves no room for a sentence", "Shorten --prompt.")

    def source(self, blank: Blank) -> Source:
        shown = self._window(blank)
        left = self.before + shown.left
        marks = (self.before, left, left + MASK, left + MASK + shown.right)
        question = marks[-1] + self.after
        ids = self._marked_up(self.head + question + self.tail)
        if self._controls(ids) == self._own_controls:
            starts = [self._marked_up((self.head + text).rstrip(" ")) for text in marks]
        else:
            # The user's text spells a control token, so it is encoded apart from the template.
            head = self._marked_up(self.head)
            ids = head + self.text(question) + self.markup(self.tail)
            starts = [head + self.text(text.rstrip(" ")) for text in marks]
        start, mask, after_mask, end = map(len, starts)
        return Source(ids, start, mask, end, after_mask - mask, shown)

    def answer(self, text: str) -> list[int]:
        """The ids of an answer, without the token that ends it."""
        text = text.replace("\n", " ").strip()
        return self.text(text if self.is_chat else f" {text}")

    def _window(self, blank: Blank) -> Blank:
        """The sentence on one line, less the tokens farthest from the blank if it is too long."""
        left, right = (without_masks(s).replace("\n", " ") for s in (blank.left, blank.right))
        before, after = self.text(left), self.text(right)
        keep = min(len(before), max(self._room // 2, self._room - len(after)))
        if keep < len(before):
            left = self.decode(before[len(before) - keep :]).lstrip("\ufffd")
        if self._room - keep < len(after):
            right = self.decode(after[: self._room - keep]).rstrip("\ufffd")
        return Blank(left.lstrip(), right.rstrip())

    def _marked_up(self, text: str) -> list[int]:
        return self.opening + self.markup(text)

    def _controls(self, ids: list[int]) -> list[int]:
        return [token for token in ids if token in self.control]


class CausalEncoder(BlankEncoder):
    """At the mask such a model has not seen the right context. So it reads the whole sentence,
    and then an answer that repeats the left context and stops where the phrase would start.

    The four states are: that last place three quarters of the way up; the same place in the last
    layer; the last layer at the end of the sentence; and the last layer's mean over the sentence.
    """

    prompter: CausalPrompter

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype = torch.float32) -> None:
        model = load_model(name, transformers.AutoModelForCausalLM, dtype)
        tokenizer, positions = load_tokenizer(name), _positions_of(model.config)
        prompter = CausalPrompter(tokenizer, _ENCODER_PROMPT, positions, repeats=True, most=WINDOW)
        super().__init__(model, prompter, device)

    def _source(self, blank: Blank) -> Source:
        source = self.prompter.source(blank)
        if not source.shown.left.strip():
            return source
        return replace(source, ids=source.ids + self.prompter.answer(source.shown.left))

    def _read(self, sources: Sequence[Source]) -> tuple[Sequence[Tensor], Tensor]:
        output, head = self._run(*self._inputs(sources), use_cache=False)
        layers = output.hidden_states
        inner, last = layers[3 * (len(layers) - 1) // 4], layers[-1].float()
        rows, writing = list(range(len(sources))), [len(source.ids) - 1 for source in sources]
        ending = last[rows, [source.end - 1 for source in sources]]
        context = torch.stack([last[row, s.start : s.end].mean(0) for row, s in enumerate(sources)])
        return (inner[rows, writing], last[rows, writing], ending, context), head[rows, writing]


class CausalFiller(Filler):
    description = "a causal model"
    has_encoder = False
    mask_token = MASK
    prompter: CausalPrompter

    def __init__(self, name: str, prompt: str, target: str, **options: Any) -> None:
        super().__init__()
        self.model = model = load_model(name, transformers.AutoModelForCausalLM, **options)
        self.target, self.default_lr = target, 1e-4
        positions = _positions_of(model.config)
        self.prompter = CausalPrompter(
            load_tokenizer(name), prompt, positions, target == "sentence"
        )
        declared = declared_ends(model)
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
            check_causal(model, name)
            self.packing_width = packing_width(model)
        self._widest = 0 if drops_layers(model.config) else self.packing_width

    @staticmethod
    def accepts(config: Any) -> bool:
        # transformers has a causal head for BERT and its kin too.
        return (
            type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING
            and type(config) not in transformers.MODEL_FOR_MASKED_LM_MAPPING
            and not config.is_encoder_decoder
        )

    @staticmethod
    def frozen(name: str, device: torch.device, dtype: torch.dtype) -> BlankEncoder:
        return CausalEncoder(name, device, dtype)

    def encode(self, example: Example) -> tuple[list[int], list[int]]:
        source, answer = self.prompter.source(example.blank), example.phrase
        if self.target == "sentence":
            answer = source.shown.left + answer + source.shown.right
        return source.ids, [*self.prompter.answer(answer)[: self._limit(source) - 1], self.ends[0]]

    def label_logits(self, sources: Ids, labels: Ids) -> Tensor:
        return packed_logits(self.model, sources, labels, self.packing_width)

    def fits_rectangle(self, source: int, labels: int) -> bool:
        return source + labels <= self._widest

    def rectangle_logits(self, sources: Tensor, labels: Tensor) -> Tensor:
        """Each source moves to the end of its width, so that all answers start in one column."""
        width, spare = labels.shape[1], (sources < 0).sum(1, keepdim=True)
        columns = torch.arange(sources.shape[1] + width - 1, device=sources.device)
        positions = (columns - spare).clamp(min=0)
        ids = torch.cat([sources.gather(1, positions[:, : sources.shape[1]]), labels[:, :-1]], 1)
        # Padding sees itself, since a query that sees nothing may give NaN.
        first_seen = torch.minimum(spare, columns)[:, :, None]
        hidden = (columns < first_seen) | (columns > columns[:, None])
        head = self.model.get_output_embeddings()
        with head.register_forward_pre_hook(lambda _, states: states[0][:, -width:]):
            logits: Tensor = self.model(
                input_ids=ids.clamp(min=0),
                position_ids=positions,
                attention_mask=hidden.float()[:, None] * HIDDEN,
                use_cache=False,
            ).logits
        return logits[:, -width:]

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


def declared_ends(model: Any) -> list[int]:
    """The tokens at which the checkpoint's own settings end an answer."""
    ends = model.generation_config.eos_token_id
    return ends if isinstance(ends, list) else [ends]


def padded_logits(model: Any, sources: Ids, labels: Ids) -> Tensor:
    rows = [[*source, *label[:-1]] for source, label in zip(sources, labels, strict=True)]
    ids = padded(rows, -1, model.device)
    wanted = [
        (row, place)
        for row, source in enumerate(sources)
        for place in range(len(source) - 1, len(rows[row]))
    ]
    return _logits_at(model, wanted, input_ids=ids.clamp(min=0), attention_mask=(ids >= 0).long())


def packed_logits(model: Any, sources: Ids, labels: Ids, width: int) -> Tensor:
    """Rows hold at most `width` tokens. A batch with a longer example is padded instead."""
    shared = shared_prefix(sources)
    rests = [[*s[shared:], *label[:-1]] for s, label in zip(sources, labels, strict=True)]
    longest, total = max(map(len, rests)), sum(map(len, rests))
    if shared + longest > width:
        return padded_logits(model, sources, labels)
    count = 1 if shared + total <= width else -(-total // max(longest, width - shared - longest))
    # Each cell holds a token, its position, and the number of the example that owns it.
    prefix = [(token, place, _PREFIX) for place, token in enumerate(sources[0][:shared])]
    rows, wanted = [list(prefix) for _ in range(count)], []
    for owner, (rest, label) in enumerate(zip(rests, labels, strict=True), 1):
        row = min(range(len(rows)), key=lambda row: len(rows[row]))
        if len(rows[row]) + len(rest) > width:
            row, rows = len(rows), [*rows, list(prefix)]
        rows[row] += [(token, place, owner) for place, token in enumerate(rest, shared)]
        wanted += [(row, place) for place in range(len(rows[row]) - len(label), len(rows[row]))]
    length = max(map(len, rows))
    cells = [row + [(0, 0, _PADDING)] * (length - len(row)) for row in rows]
    ids, positions, owners = torch.tensor(cells, device=model.device).unbind(2)
    visible = ((owners[:, :, None] == owners[:, None]) | (owners[:, None] == _PREFIX)).tril()
    mask = torch.zeros_like(visible, dtype=model.dtype)
    mask = mask.masked_fill(~visible, torch.finfo(model.dtype).min)[:, None]
    return _logits_at(model, wanted, input_ids=ids, position_ids=positions, attention_mask=mask)


def shared_prefix(sources: Ids) -> int:
    """How many tokens all the sources start with. Each keeps its last token to itself."""
    columns = zip(*(source[:-1] for source in sources), strict=False)
    differing = (place for place, tokens in enumerate(columns) if len(set(tokens)) > 1)
    return next(differing, min(map(len, sources)) - 1)


@torch.no_grad()
def packing_width(model: Any) -> int:
    """The longest packed row for an fp32 model in evaluation mode, or 0 if packing changes it.

    Recurrent layers and ALiBi ignore the mask or the position ids, which a trial shows. A packed
    mask would lift a sliding window, so a row is never longer than one.
    """
    config = model.config.get_text_config()
    limits = [getattr(config, name, None) for name in _LIMITS]
    width = min([_ROW_TOKENS, *(n for n in limits if isinstance(n, int) and n > 0)])
    expected = padded_logits(model, *_SOURCES_AND_LABELS)
    try:
        found = packed_logits(model, *_SOURCES_AND_LABELS, _ROW_TOKENS)
    except Exception:
        # Each architecture that cannot take such a mask refuses it in a way of its own.
        return 0
    return width if _close(found, expected) else 0


def search(
    model: Any, prompts: Ids, limits: Sequence[int], ends: Sequence[int], beams: int
) -> list[Written]:
    """`best_sequences` for a causal model, which writes on from the end of each prompt."""
    width = max(map(len, prompts))
    takes_positions = "position_ids" in inspect.signature(model.forward).parameters
    if not takes_positions and any(len(ids) < width for ids in prompts):
        # Left padding would shift such a model's positions, or enter its recurrent state.
        alone = zip(prompts, limits, strict=True)
        return [found for ids, n in alone for found in search(model, [ids], [n], ends, beams)]
    ids = torch.tensor([[-1] * (width - len(row)) + list(row) for row in prompts]).to(model.device)
    return best_sequences(model, ids, ends[0], limits, ends, beams)


@torch.no_grad()
def check_causal(model: Any, name: str) -> None:
    """Refuse an fp32 model that sees later tokens, since it would read the answer in training."""
    logits = padded_logits(model, [[5, 6], [5, 6]], [[7, 8, 9], [9, 5, 7]])
    if not _close(logits[0], logits[3]):
        cause = "it looks ahead at the tokens that it should predict, so it is not a causal model"
        raise DataError(cause, "Name a model of the GPT, Llama or T5 kind.", f"model {name}")


def _close(found: Tensor, expected: Tensor) -> bool:
    return bool((found - expected).norm() <= 1e-4 * expected.norm())


def _logits_at(model: Any, wanted: list[tuple[int, int]], **inputs: Tensor) -> Tensor:
    """The model's own pass, so that its scaling and soft-capping of logits stay in.

    Its head is handed only the `wanted` rows and places.
    """
    rows, places = torch.tensor(wanted, device=model.device).unbind(1)
    narrowed = []

    def narrow(_head: Any, arguments: tuple[Tensor]) -> Tensor:
        narrowed.append(True)
        return arguments[0][rows, places][None]

    with model.get_output_embeddings().register_forward_pre_hook(narrow):
        logits: Tensor = model(**inputs, use_cache=False).logits
    return logits[0] if narrowed else logits[rows, places]


@torch.no_grad()
def _is_untrained(model: Any, token: int) -> bool:
    """Whether the head cannot tell this token from another, as with those never pretrained."""
    rows = model.get_output_embeddings().weight
    distances = torch.cat([(part - rows[token]).float().norm(dim=1) for part in rows.split(4096)])
    nearest_other = distances.kthvalue(2).values
    return bool(nearest_other <= _ALIKE * distances.median())


def _positions_of(config: Any) -> int:
    """How many tokens the model can hold. One with no limit of its own gets a generous one."""
    config = config.get_text_config()
    limits = (getattr(config, name, None) for name in ("max_position_embeddings", "max_seq_len"))
    return next((limit for limit in limits if limit and limit > 0), 2048)
