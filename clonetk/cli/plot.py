"""`clonetk plot`."""

from pathlib import Path
from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import CaseSensitive, Files, Force, Language, Partial
from clonetk.records import read_records


def plot(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save it: PNG, SVG or PDF.")],
    files: Files = None,
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="stream, curves, matrix, scores, memory, loss, attention, measures, frequency or "
            "ratings.  [default: what the input calls for]",
        ),
    ] = None,
    metric: Annotated[
        str | None,
        typer.Option(
            metavar="FIELD",
            help="The score or measure to draw.  [default: phrase_bleu for curves, as in the "
            "paper; else accuracy, or substitute's three measures]",
        ),
    ] = None,
    task: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Draw this task's curves; repeat it for more."),
    ] = None,
    example: Annotated[
        str | None,
        typer.Option(
            "--id",
            metavar="ID",
            help="The example of an attention map.  [default: the first with a phrase]",
        ),
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="A title above it.")] = None,
    size: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="WIDTH HEIGHT", help="Size in inches.  [default: by the content]"),
    ] = None,
    dpi: Annotated[int, typer.Option(min=20, max=2400, help="Pixels to an inch.")] = 150,
    case_sensitive: CaseSensitive = False,
    language: Language = None,
    partial: Partial = False,
    force: Force = False,
) -> None:
    """Draw a stream, learning curves, an attention map, or the NICE study's figures.

    \b
    Examples:
      clonetk plot vanilla.jsonl er.jsonl --out figure2.pdf
      clonetk plot er.jsonl --kind matrix --out matrix.png
      clonetk plot log.jsonl --out loss.png
      clonetk plot runs/ --kind memory --out memory.pdf
      clonetk substitute nice.jsonl --baselines 90 | clonetk plot --out boxes.svg
    """
    if files and kind == "loss":  # A sweep's folder stands for its logs.
        files = [str(logs) if (logs := Path(file, "logs")).is_dir() else file for file in files]
    clonetk.plot(
        read_records(files),
        out,
        kind=kind,
        metric=metric,
        tasks=task or (),
        example=example,
        title=title,
        size=size,
        dpi=dpi,
        case_sensitive=case_sensitive,
        language=language,
        partial=partial,
        force=force,
    )
