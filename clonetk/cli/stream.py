"""`clonetk stream`."""

from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.common import Files, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.core import UsageError
from clonetk.idioms.settings import StreamArguments
from clonetk.records import read_records


@with_flags(flags_of(StreamArguments))
def stream(
    files: Files = None,
    *,
    boundary: Annotated[
        bool, typer.Option("--boundary", help="One task after another (the default).")
    ] = False,
    no_boundary: Annotated[
        bool, typer.Option("--no-boundary", help="Each task fades into the next.")
    ] = False,
    offline: Annotated[bool, typer.Option("--offline", help="All tasks shuffled.")] = False,
    **settings: Any,
) -> None:
    """Put the training examples in the order to learn them.

    Held-out examples follow, as they came. The training copy of a held-out sentence is dropped,
    and so is an input that holds its answer.

    \b
    Example:
      clonetk mask vnc.csv | clonetk stream --no-boundary > stream.jsonl
    """
    if [boundary, no_boundary, offline].count(True) > 1:
        raise UsageError("give only one of --boundary, --no-boundary and --offline")
    kind = "offline" if offline else "no-boundary" if no_boundary else "boundary"
    emit(clonetk.stream(read_records(files), kind=kind, **settings))
