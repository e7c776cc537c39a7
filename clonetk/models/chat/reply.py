"""What a chat model or a translator said."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal

Status = Literal["ok", "refused", "empty", "truncated"]

# The marks around reasoning. gpt-oss writes it in a channel of its own, before the final one.
_TAGS = "(?:seed:)?think|thinking|thought|reasoning"
_OPENING = rf"<(?:{_TAGS})>|\[THINK\]|◁think▷|<\|channel\|>analysis"
_CLOSING = rf"</(?:{_TAGS})>|\[/THINK\]|◁/think▷|<\|channel\|>final<\|message\|>"
_REASONING = re.compile(rf"\A.*(?:{_CLOSING})|\A\s*(?:{_OPENING}).*\Z", re.DOTALL)


@dataclass(frozen=True)
class Reply:
    """With the status "refused", `text` is the reason, if one was given."""

    text: str
    status: Status
    refused_parameters: str = field(default="", repr=False)
    """Those that the request went without, since the server refused them: "seed,temperature"."""
    model: str = field(default="", repr=False)
    """What the server called the model that replied."""

    @classmethod
    def of(cls, text: str, truncated: bool = False) -> "Reply":
        text = text.strip()
        return cls(text, "truncated" if truncated else "ok" if text else "empty")

    @property
    def answer(self) -> str:
        """The text of a whole reply, or else "".

        Many chat templates open the reasoning themselves, so reasoning that is cut off has no
        mark to tell it from an answer.
        """
        return self.text if self.status == "ok" else ""


def without_reasoning(text: str) -> str:
    """A chat model's output, less any reasoning that is marked as such."""
    return _REASONING.sub("", text)


def reasoning_opened_by(prompt: str) -> str:
    """The mark with which a prompt ends, if that opens the model's reasoning. Else ""."""
    found = re.search(rf"(?:{_OPENING})\s*\Z", prompt)
    return found[0] if found else ""


def with_refused_parameters(replies: Iterable[Reply]) -> tuple[str, Iterator[Reply]]:
    """The parameters that the server refused, which only a reply can show, and all the replies."""
    remaining, first = iter(replies), []
    for reply in remaining:
        first.append(reply)
        # A content filter may stop a request before its parameters are read.
        if reply.status != "refused":
            return reply.refused_parameters, chain(first, remaining)
    return "", iter(first)
