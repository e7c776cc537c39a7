"""Turning a blank into token ids, so that users' text can never become a control token."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from clonetk.core import DataError, UsageError, counted, excerpt, log
from clonetk.models.blanks import MAX_PHRASE_TOKENS, Blank, around_sentence

MAX_TOKENS = 512
_NO_TEXT = Blank("", "")
_STRAY_SHARE = 0.01
"""Real data has a few targets with stray marks, as MAGPIE's "by ~ heart": about 0.1% of them."""
_QUESTION, _ANSWER = "CLONETKQUESTION", "CLONETKANSWER"
_FIXED_DATE = (
    "{% macro strftime_now(format) %}{{ format | replace('%Y', '2024') | replace('%m', '07') "
    "| replace('%B', 'July') | replace('%b', 'Jul') | replace('%d', '26') }}{% endmacro %}"
)
"""Some chat templates state the date, which must not make one day's run differ from the next's."""


@dataclass(frozen=True)
class Source:
    """A model's input. `ids[start:mask]` and `ids[mask + masks:end]` are the sentence's own."""

    ids: list[int]
    start: int
    mask: int
    end: int
    masks: int = 1
    shown: Blank = _NO_TEXT
    """The two sides as text, where they were not encoded apart."""


class SafeTokenizer:
    """A tokenizer that never makes one of the `control` tokens out of a user's text."""

    def __init__(self, tokenizer: Any) -> None:
        self.tokenizer, self.control = tokenizer, _control_tokens(tokenizer)
        bare, wrapped = self._encode("a", as_text=True), tokenizer("a")["input_ids"]
        start = wrapped.index(bare[0])
        self.opening: list[int] = wrapped[:start]
        self.closing: list[int] = wrapped[start + len(bare) :]
        """The ids that the tokenizer puts before a text, and after it."""

    def text(self, text: str) -> list[int]:
        """The ids of plain text. A control token's spelling is encoded as its characters."""
        ids = []
        for token in self._encode(text, as_text=True):
            if token in self.control:
                name = self.tokenizer.convert_ids_to_tokens(token).lstrip("▁")
                pieces = self._encode(name[:1], as_text=True) + self._encode(name[1:], as_text=True)
                ids += [piece for piece in pieces if piece not in self.control]
            else:
                ids.append(token)
        return ids

    def markup(self, text: str) -> list[int]:
        """The ids of a template's text, in which control tokens are meant."""
        return self._encode(text, as_text=False)

    def decode(self, ids: list[int]) -> str:
        """Text without special tokens, and with the spacing that the model wrote."""
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return str(self.tokenizer.decode(ids, **options))

    def around_question(self) -> tuple[str, str]:
        """The chat template's text before a user's message, and from there to the answer."""
        head, _, tail = _rendered(self.tokenizer, _QUESTION).partition(_QUESTION)
        return head, tail

    def ends(self, declared: list[int]) -> list[int]:
        """The tokens that end an answer, with those `declared`. The usual one comes first."""
        if self.tokenizer.chat_template:
            first, others = self._end_of_turn(), []
        else:
            spelled = self.tokenizer.get_vocab().items()
            marks = ("\n", "Ċ", "<0x0A>")
            suspects = sorted(n for token, n in spelled if any(mark in token for mark in marks))
            others = [n for n in suspects if "\n" in self.decode([n])]
            first = [n for n in self.text("a\n")[-1:] if n in others]
        found = [*first, self.tokenizer.eos_token_id, *declared, *others]
        if not (ends := [n for n in dict.fromkeys(found) if n is not None]):
            cause = "it has no token that could end an answer"
            fix = "Give its tokenizer an eos_token."
            raise DataError(cause, fix, f"model {self.tokenizer.name_or_path}")
        return ends

    def _end_of_turn(self) -> list[int]:
        """The control token with which the chat template closes an answer, if it has one."""
        closing = _rendered(self.tokenizer, _QUESTION, _ANSWER).partition(_ANSWER)[2]
        return [token for token in self.markup(closing) if token in self.control][:1]

    def _encode(self, text: str, as_text: bool) -> list[int]:
        options = {"add_special_tokens": False, "split_special_tokens": as_text, "verbose": False}
        return list(self.tokenizer(text, **options)["input_ids"]) if text else []


class Prompter(SafeTokenizer, ABC):
    @abstractmethod
    def source(self, blank: Blank) -> Source:
        """The model's input for this blank."""


class MaskPrompter(Prompter):
    """Encodes the two sides of a blank apart, and puts the model's own mask between them.

    An input too long for the model loses the tokens farthest from the mask.
    """

    def __init__(self, tokenizer: Any, prompt: str = "", max_tokens: int = MAX_TOKENS) -> None:
        super().__init__(tokenizer)
        vocabulary = tokenizer.get_vocab()
        self.sentinels = [
            vocabulary[name] for n in range(100) if (name := f"<extra_id_{n}>") in vocabulary
        ]
        """T5's masks, `<extra_id_0>` first. Models with one mask token have none."""
        self.mask_id: int = self.sentinels[0] if self.sentinels else tokenizer.mask_token_id
        if self.mask_id is None:
            fix = "Name a model of the T5, BART or BERT kind."
            raise DataError("it has no mask token", fix, f"model {tokenizer.name_or_path}")
        self.control = {*tokenizer.all_special_ids, *self.sentinels} - {tokenizer.unk_token_id}

        self.before, self.after = around_sentence(prompt)
        self.lead = self.before[len(self.before.rstrip()) :]
        self._before = self.opening + self.text(self.before.rstrip())
        self._after = self.text(self.after) + self.closing
        limit = min(max_tokens, tokenizer.model_max_length)
        self._room: int = limit - len(self._before) - len(self._after)
        if self._room < 8:
            raise UsageError("the prompt leaves no room for a sentence", "Shorten --prompt.")

    def source(self, blank: Blank, masks: int = 1) -> Source:
        left, right = self.text((self.lead + blank.left).rstrip()), self.text(blank.right.rstrip())
        room = self._room - masks
        keep = min(len(left), max(room // 2, room - len(right)))
        left, right = left[len(left) - keep :], right[: room - keep]
        middle = self.sentinels[:masks] or [self.mask_id] * masks
        ids = self._before + left + middle + right + self._after
        start = len(self._before)
        return Source(ids, start, start + len(left), len(ids) - len(self._after), masks)

    def decode(self, ids: list[int]) -> str:
        return super().decode([token for token in ids if token not in self.control])


def check_targets(prompter: Prompter, phrases: Sequence[str], keep: bool) -> None:
    """Unless `keep`, refuse a model whose score would measure its tokenizer, not its learning."""
    ids = {phrase: prompter.text(" " + phrase) for phrase in set(phrases)}
    unknown = prompter.tokenizer.unk_token_id
    faults = {p: "it is too long" for p in ids if len(ids[p]) > MAX_PHRASE_TOKENS - 2}
    faults |= {p: "its tokenizer lacks a character of it" for p in ids if unknown in ids[p]}
    found = [phrase for phrase in phrases if phrase in faults]
    if not found:
        return
    cause = (
        f"the model cannot write {len(found):,} of {counted(len(phrases), 'target')}, "
        f"such as {excerpt(found[0])} ({faults[found[0]]})"
    )
    if len(found) > _STRAY_SHARE * len(phrases) and not keep:
        fix = (
            "Name a --model that has their characters, such as google/mt5-small; mend the spans; "
            "or give --keep-unwritable to count them as its mistakes."
        )
        raise DataError(cause, fix)
    log.warning("T%s. They count as its mistakes.", cause[1:])


def _control_tokens(tokenizer: Any) -> set[int]:
    """The special tokens, and added ones such as <think> that are not marked so.

    An added word, lone character or run of spaces is ordinary text.
    """
    control = set(tokenizer.all_special_ids)
    for number, token in tokenizer.added_tokens_decoder.items():
        text = token.content.replace("▁", " ").strip()
        if len(text) > 1 and not text.isalnum():
            control.add(number)
    if tokenizer.unk_token_id not in (tokenizer.bos_token_id, tokenizer.eos_token_id):
        control.discard(tokenizer.unk_token_id)
    return control


def _rendered(tokenizer: Any, *turns: str) -> str:
    from jinja2 import TemplateError

    template = tokenizer.get_chat_template()
    if "strftime_now" in template:
        template = _FIXED_DATE + template
    roles = zip(("user", "assistant"), turns, strict=False)
    try:
        text = tokenizer.apply_chat_template(
            [{"role": role, "content": content} for role, content in roles],
            tokenize=False,
            add_generation_prompt=len(turns) == 1,
            enable_thinking=False,
            chat_template=template,
        )
        cause = "its chat template leaves out the user's message"
    except TemplateError as error:
        text, cause = "", f"its chat template fails ({error})"
    if _QUESTION not in text:
        raise DataError(cause, "Mend or remove the template.", f"model {tokenizer.name_or_path}")
    return str(text)
