"""`clonetk predict`."""

from typing import Annotated, Literal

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
    RunLabel,
    Seed,
    Split,
    Timeout,
    emit,
)
from clonetk.core import UsageError
from clonetk.models.chat import api as client


def predict(
    model: Annotated[
        str,
        typer.Option(
            "--model",
            "--from",
            metavar="NAME",
            help="A saved run, a hub model, or the API's model.",
        ),
    ],
    files: Files = None,
    split: Split = "test",
    top_k: Annotated[
        int,
        typer.Option(
            min=1,
            help="Above 1, add this many ranked alternatives, with scores. Untuned chat models "
            "give none.",
        ),
    ] = 1,
    idioms: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="An analytic run ranks only these, and says when none fits."
        ),
    ] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Pass over --idioms that the run was not taught.")
    ] = False,
    beams: Annotated[
        int | None,
        typer.Option(min=1, help="Width of the beam search.  [default: the run's, or 1]"),
    ] = None,
    prompt: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="Text around {sentence}.  [default: run's or paper's]"),
    ] = None,
    run: RunLabel = None,
    device: Device = "auto",
    precision: Annotated[
        Literal["auto", "fp32", "bf16"],
        typer.Option(
            help="auto is bf16 on a GPU that has it. bf16 halves the weights' memory, and a few "
            "answers may differ from train's."
        ),
    ] = "auto",
    keep_leaks: Annotated[
        bool, typer.Option("--keep-leaks", help="Take examples whose answer the model has seen.")
    ] = False,
    keep_unwritable: Annotated[
        bool, typer.Option("--keep-unwritable", help="Take targets that the model cannot write.")
    ] = False,
    api: Api = None,
    key_variable: KeyVariable = None,
    timeout: Timeout = client.TIMEOUT,
    concurrency: Concurrency = client.CONCURRENCY,
    retries: Retries = client.RETRIES,
    max_tokens: MaxTokens = client.MAX_TOKENS,
    cache: Cache = None,
    seed: Seed = 0,
) -> None:
    """Fill in examples, or plain lines that hold <mask>, without training.

    \b
    Examples:
      echo 'The plan finally <mask>.' | clonetk predict --model run/ --top-k 3
      clonetk predict examples.jsonl --api http://localhost:8000/v1 --model NAME
    """
    from clonetk.learning.questions import read_questions

    if idioms == "-" and "-" in (files or "-"):
        raise UsageError("--idioms and the sentences cannot both be stdin", "Name a file for one.")
    predictions = clonetk.predict(
        read_questions(files),
        model,
        split=split,
        top_k=top_k,
        idioms=clonetk.read_expressions(idioms) if idioms else None,
        partial=partial,
        beams=beams,
        prompt=prompt,
        run=run,
        device=device,
        precision=precision,
        keep_leaks=keep_leaks,
        keep_unwritable=keep_unwritable,
        api=api,
        key_variable=key_variable,
        timeout=timeout,
        concurrency=concurrency,
        retries=retries,
        max_tokens=max_tokens,
        cache=cache,
        seed=seed,
    )
    emit(predictions, flush=True)
