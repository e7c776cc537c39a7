"""The options of a chat model, which `predict`, `translate` and `ApiChat` share."""

from dataclasses import dataclass

from clonetk.core.settings import CheckedSettings, seed_setting, setting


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
