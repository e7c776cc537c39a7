"""Chat models, local or behind an API: what they reply, and the options that they share."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import Literal, Protocol

from clonetk.core.settings import CheckedSettings, seed_setting, setting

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


class Chat(Protocol):
    def replies(self, prompts: Sequence[str]) -> Iterator[Reply]:
        """One reply for each prompt, in order, asked for only a little ahead of being read."""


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


@dataclass(frozen=True, kw_only=True)
class ChatSettings(CheckedSettings):
    key_variable: str | None = setting(
        None,
        "Variable with the API key.",
        shown="OPENAI_API_KEY, for api.openai.com alone",
        metavar="NAME",
    )
    timeout: float = setting(120.0, "Longest wait for one reply.", above=0, metavar="SECONDS")
    concurrency: int = setting(4, "Requests in flight at once.", least=1, most=256)
    retries: int = setting(5, "Further attempts at a failed request.", least=0, most=100)
    max_tokens: int = setting(512, "Longest reply, in tokens. A model's reasoning counts.", least=1)
    cache: bool | None = setting(
        None,
        "Keep the API's replies and reuse them unchecked, or keep none.",
        shown="keep until the run ends",
    )
    seed: int = seed_setting()


@dataclass(frozen=True, kw_only=True)
class ChatArguments(ChatSettings):
    api: str | None = setting(
        None,
        "Ask --model through this OpenAI-style API, such as http://localhost:8000/v1.",
        metavar="URL",
    )
