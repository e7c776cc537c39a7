"""`clonetk substitute`"""

from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import Device, Files, Rejects, Seed, SkipBad, emit
from clonetk.cli.options.corpus import (
    CorpusFormat,
    English,
    Language,
    Lines,
    Metadata,
    TextColumn,
    Where,
    Workers,
)
from clonetk.core import UsageError
from clonetk.records import BadRows


def substitute(
    files: Files = None,
    corpus: Annotated[
        list[str] | None,
        typer.Option(metavar="PATH", help="The corpus, for a list of your own. Repeatable."),
    ] = None,
    index: Annotated[
        str | None,
        typer.Option(metavar="DIR", help="Use this index; with --corpus, keep its index here."),
    ] = None,
    baselines: Annotated[
        int, typer.Option(min=0, help="Add this many each of an, vn, random and matched.")
    ] = 0,
    neighbours: Annotated[
        int, typer.Option(min=1, max=1000, help="Nearest neighbours tried for each word.")
    ] = 10,
    same_kind: Annotated[
        bool,
        typer.Option(
            "--same-kind", help="Replace a word only by words of its kind, as `sheet` does."
        ),
    ] = False,
    sentences: Annotated[
        int, typer.Option(min=1, help="Most sentences embedded for an expression or substitution.")
    ] = 5,
    semantic: Annotated[
        bool,
        typer.Option(help="Measure semantic shift, which needs the model and most of the time."),
    ] = True,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="A sentence-transformers model: hub name or folder.",
            show_default="by the corpus's language",
        ),
    ] = None,
    device: Device = "auto",
    english: English = None,
    lines: Lines = "auto",
    corpus_format: CorpusFormat = None,
    text_column: TextColumn = None,
    metadata: Metadata = None,
    where: Where = None,
    language: Language = None,
    seed: Seed = 0,
    workers: Workers = None,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
) -> None:
    """Measure how expressions bear substitution: naturalness and semantic shift.

    \b
    Examples:
      clonetk mine-nice corpus/ --rank paper | clonetk substitute --baselines 100
      clonetk substitute my-list.txt --corpus corpus/
    """
    if "-" in (corpus or ()) and "-" in (files or ["-"]):
        raise UsageError("stdin cannot hold both the list and the corpus", "Name a file for one.")
    with BadRows(skip_bad, rejects) as bad:
        records = clonetk.substitute(
            clonetk.read_expressions(files, bad),
            corpus=corpus,
            index=index,
            baselines=baselines,
            neighbours=neighbours,
            same_kind=same_kind,
            sentences=sentences,
            semantic=semantic,
            model=model,
            device=device,
            english=english,
            lines=lines,
            corpus_format=corpus_format,
            text_column=text_column,
            metadata=metadata,
            where=where,
            language=language,
            seed=seed,
            workers=workers,
            bad=bad,
        )
    emit(records)
