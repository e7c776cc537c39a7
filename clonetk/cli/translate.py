"""`clonetk translate`."""

from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import (
    Api,
    Cache,
    Concurrency,
    Device,
    Files,
    KeyVariable,
    MaxTokens,
    Retries,
    Seed,
    Timeout,
    emit,
)
from clonetk.core import UsageError
from clonetk.models.chat import api as client
from clonetk.records import read_records


def translate(
    to: Annotated[str, typer.Option(metavar="CODES", help="Languages to write: fr,hi,te.")],
    files: Files = None,
    source: Annotated[
        str, typer.Option("--from", metavar="CODE", help="Language of the sentences.")
    ] = "en",
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A Marian, NLLB, M2M-100, T5 or chat model.  [default: google-t5/t5-small]",
        ),
    ] = None,
    command: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="A shell command that translates line for line; {to} and {from} are filled in.",
        ),
    ] = None,
    system: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="What the records call the translator; tally scores each apart.  [default: the "
            "model, or the program and a hash of the command]",
        ),
    ] = None,
    beams: Annotated[int, typer.Option(min=1, help="Beam width of a translation model.")] = 4,
    device: Device = "auto",
    max_tokens: MaxTokens = client.MAX_TOKENS,
    api: Api = None,
    key_variable: KeyVariable = None,
    timeout: Timeout = client.TIMEOUT,
    concurrency: Concurrency = client.CONCURRENCY,
    retries: Retries = client.RETRIES,
    cache: Cache = None,
    seed: Seed = 0,
) -> None:
    """Add translations to occurrences, with a model, a chat API or any program.

    \b
    Examples:
      clonetk find corpus/ --per-expression 3 < nice.jsonl | clonetk translate --to fr
      clonetk translate found.jsonl --to fr,hi,te --model facebook/nllb-200-distilled-600M
      clonetk translate found.jsonl --to es --command 'apertium -u eng-spa'
    """
    api_chat = None
    if api is not None:
        if model is None:
            raise UsageError("--api needs --model", "Name the model as the server does.")
        api_chat = client.ApiChat(
            api,
            model,
            key_variable=key_variable,
            timeout=timeout,
            concurrency=concurrency,
            retries=retries,
            max_tokens=max_tokens,
            seed=seed,
            cache=cache,
        )
    translations = clonetk.translate(
        read_records(files),
        to,
        source=source,
        model=model,
        chat=api_chat,
        command=command,
        system=system,
        beams=beams,
        max_tokens=max_tokens,
        device=device,
    )
    emit(translations, flush=True)
