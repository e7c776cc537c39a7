"""The options of commands that can ask a chat API. The client defines their defaults."""

from typing import Annotated

import typer

Api = Annotated[
    str | None,
    typer.Option(
        "--api",
        metavar="URL",
        help="Ask --model through this OpenAI-style API, such as http://localhost:8000/v1.",
    ),
]
KeyVariable = Annotated[
    str | None,
    typer.Option(
        "--key-variable",
        metavar="NAME",
        help="Variable with the API key.  [default: OPENAI_API_KEY, for api.openai.com alone]",
    ),
]
Timeout = Annotated[
    float,
    typer.Option("--timeout", min=0.01, metavar="SECONDS", help="Longest wait for one reply."),
]
Concurrency = Annotated[
    int, typer.Option("--concurrency", min=1, max=256, help="Requests in flight at once.")
]
Retries = Annotated[
    int, typer.Option("--retries", min=0, max=100, help="Further attempts at a failed request.")
]
MaxTokens = Annotated[int, typer.Option("--max-tokens", min=1, help="Longest reply, in tokens.")]
Cache = Annotated[
    bool | None,
    typer.Option(
        "--cache/--no-cache",
        help="Keep and reuse the API's replies, or keep none.  [default: keep until the run ends]",
    ),
]
