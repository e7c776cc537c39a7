"""What a model is asked and what it answers, free of any tokenizer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from clonetk.records import MASK, kind_of, parts
from clonetk.records.runs import is_grouped, unit_of
from clonetk.records.schemas.results import AttentionMapRecord, PredictionRecord

PROMPT = "Fill in the mask in the given sentence with an idiom: {sentence}"
"""Appendix B's prompt for fine-tuned models."""

CHAT_PROMPT = (
    "Fill in the mask in the given sentences with an idiom. Please return the whole given "
    "sentence with <mask> replaced by an idiom. Sentence: {sentence}"
)
"""Appendix B's prompt for chat models."""

MAX_PHRASE_TOKENS = 48

Ids = Sequence[Sequence[int]]
Written = tuple[list[int], float]
"""The ids that a model wrote, and their log probability."""


@dataclass(frozen=True)
class Blank:
    """The text on each side of a mask. It holds no answer, so a model cannot peek at one."""

    left: str
    right: str


@dataclass(frozen=True)
class Example:
    """A blank, the phrase that fills it, and the idiom of which that phrase is a form."""

    blank: Blank
    phrase: str
    task: str
    group: str = field(default="", compare=False)
    """The tasks that arrive together with its own, in a stream that has groups."""

    @property
    def stage(self) -> str:
        """What changes at a boundary of the stream: the group if there is one, or the task."""
        return self.group or self.task

    @classmethod
    def of(cls, record: Mapping[str, Any]) -> Self:
        left, phrase, right = parts(record)
        group = unit_of(record) if is_grouped(record) else ""
        return cls(Blank(left, right), phrase, str(record.get("task", "")), group)


@dataclass(frozen=True)
class Guess:
    """A phrase for a blank. `score` is a log probability; `task` is the idiom, if chosen."""

    phrase: str
    score: float | None = None
    task: str | None = None
    cut_off: bool = False
    """The model reached its limit before it had ended the answer."""


def answer_fields(guesses: Sequence[Guess], top_k: int) -> PredictionRecord:
    """What a prediction says of a blank's guesses: the answer and, past `top_k` 1, a ranking."""
    fields = PredictionRecord(prediction=guesses[0].phrase)
    if guesses[0].cut_off:
        fields["cut_off"] = True
    if guesses[0].task:
        fields["predicted_task"] = guesses[0].task
    if top_k > 1:
        ranked = sorted(guesses, key=lambda guess: -(guess.score or 0.0))
        fields["alternatives"] = [guess.phrase for guess in ranked]
        fields["alternative_scores"] = [guess.score and round(guess.score, 4) for guess in ranked]
    return fields


def is_prediction(record: Mapping[str, object]) -> bool:
    return kind_of(record) in (PredictionRecord, AttentionMapRecord)


def without_masks(text: str) -> str:
    """Where the blank is shown as text, a sentence's own `<mask>` must not look like another."""
    return text.replace(MASK, "‹mask›")


def around_sentence(prompt: str) -> tuple[str, str]:
    """A prompt's text before and after `{sentence}`. Without that mark, it all comes before."""
    for mark in ("{sentence}", "[sentence]"):
        if mark in prompt:
            before, _, after = prompt.partition(mark)
            return before, after
    return f"{prompt.rstrip()} ".lstrip(), ""
