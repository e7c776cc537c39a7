"""Turning a blank into the text that a causal model continues, and that text into token ids."""

from typing import Any

from clonetk.core import DataError, UsageError
from clonetk.models.blanks import MAX_PHRASE_TOKENS, Blank, around_sentence, without_masks
from clonetk.models.prompts import MAX_TOKENS, BasePrompter, Source, control_tokens
from clonetk.records import MASK

ANSWER_CUE = "\nAnswer:"
"""What a base model reads after the prompt, in place of a chat template."""
_QUESTION, _ANSWER = "CLONETKQUESTION", "CLONETKANSWER"
_FIXED_DATE = (
    "{% macro strftime_now(format) %}{{ format | replace('%Y', '2024') | replace('%m', '07') "
    "| replace('%B', 'July') | replace('%b', 'Jul') | replace('%d', '26') }}{% endmacro %}"
)
"""Some chat templates state the date, which must not make one day's run differ from the next's."""
_SLACK = 12
"""Tokens kept free, since a cut sentence may be split in a few more tokens when it is rejoined."""


class CausalPrompter(BasePrompter):
    """Reads `head`, the prompt with the sentence in it, and `tail`, encoded as one text.

    `positions` is how many tokens the model can hold. With `repeats`, the answer holds the
    sentence again, so the sentence gets half the room. It never gets more than `most` tokens.
    """

    def __init__(
        self, tokenizer: Any, prompt: str, positions: int, repeats: bool, most: int = MAX_TOKENS
    ) -> None:
        super().__init__(tokenizer)
        self.control = control_tokens(tokenizer)
        self.is_chat = bool(tokenizer.chat_template)
        self.head, self.tail = "", ANSWER_CUE
        if self.is_chat:
            self.opening = []
            self.head, self.tail = around_question(tokenizer)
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
            ids = head + self.text(question) + self._encode(self.tail, as_text=False)
            starts = [head + self.text(text.rstrip(" ")) for text in marks]
        start, mask, after_mask, end = map(len, starts)
        return Source(ids, start, mask, end, after_mask - mask, shown)

    def answer(self, text: str) -> list[int]:
        """The ids of an answer, without the token that ends it."""
        text = text.replace("\n", " ").strip()
        return self.text(text if self.is_chat else f" {text}")

    def decode(self, ids: list[int]) -> str:
        """Text without special tokens. Other added tokens are part of what the model said."""
        options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
        return str(self.tokenizer.decode(ids, **options))

    def ends(self, declared: list[int]) -> list[int]:
        """The tokens that end an answer, with those `declared`. The usual one comes first."""
        if self.is_chat:
            first, others = end_of_turn(self.tokenizer), []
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
        return self.opening + self._encode(text, as_text=False)

    def _controls(self, ids: list[int]) -> list[int]:
        return [token for token in ids if token in self.control]


def around_question(tokenizer: Any) -> tuple[str, str]:
    """The chat template's text before a user's message, and from there to the answer."""
    head, _, tail = _rendered(tokenizer, _QUESTION).partition(_QUESTION)
    return head, tail


def end_of_turn(tokenizer: Any) -> list[int]:
    """The control token with which the chat template closes an answer, if it has one."""
    closing = _rendered(tokenizer, _QUESTION, _ANSWER).partition(_ANSWER)[2]
    ids = tokenizer(closing, add_special_tokens=False, split_special_tokens=False)["input_ids"]
    control = control_tokens(tokenizer)
    return [token for token in ids if token in control][:1]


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
