"""`clonetk plot`."""

from pathlib import Path
from typing import Annotated, Any

import typer

import clonetk
from clonetk.cli.common import Files, Force
from clonetk.cli.flags import flags_of, with_flags
from clonetk.records import read_records
from clonetk.report.settings import PlotArguments


@with_flags(flags_of(PlotArguments))
def plot(
    files: Files = None,
    *,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to save it: PNG, SVG or PDF.")],
    size: Annotated[
        tuple[float, float] | None,
        typer.Option(metavar="WIDTH HEIGHT", help="Size in inches.  [default: by the content]"),
    ] = None,
    force: Force = False,
    **settings: Any,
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
    if files and settings.get("kind") == "loss":  # A sweep's folder stands for its logs.
        files = [str(logs) if (logs := Path(file, "logs")).is_dir() else file for file in files]
    clonetk.plot(read_records(files), out, size=size, force=force, **settings)
