"""`clonetk table`."""

import shutil
import sys
from typing import Annotated, Literal

import typer

import clonetk
from clonetk.cli.common import CaseSensitive, Files, Language, Metric, Partial, write_text
from clonetk.records import read_records


def table(
    files: Files = None,
    format: Annotated[
        Literal["terminal", "markdown", "latex", "csv"], typer.Option(help="How to write it.")
    ] = "terminal",
    kind: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="scores, tasks, usage, factors, wrong, confusion, attention, sizes, measures, "
            "ratings, association, collocates, concordance or records.  "
            "[default: what the input calls for]",
        ),
    ] = None,
    rows: Annotated[
        str,
        typer.Option(
            metavar="FIELDS",
            help="What names a row, such as file,strategy; step shows every checkpoint.  [default: "
            "what differs]",
        ),
    ] = "",
    columns: Annotated[
        str,
        typer.Option(
            metavar="FIELDS",
            help="What to show, such as accuracy,phrase_bleu.  [default: by the kind; for scores, "
            "accuracy, forgetting and any training time]",
        ),
    ] = "",
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="RUN", help="Test predictions against this run, strategy, model or file."
        ),
    ] = None,
    pair_by: Annotated[
        Literal["example", "task"], typer.Option(help="What that test takes as independent.")
    ] = "example",
    intervals: Annotated[
        bool, typer.Option(help="Show 95% intervals, or a single run's standard errors.")
    ] = True,
    standardised: Annotated[
        bool, typer.Option("--standardised", help="Show factors' standardised coefficients.")
    ] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            help="Most rows to list; 0 for all.  [default: all records; 10 wrong answers a run]",
        ),
    ] = None,
    sort: Annotated[
        str | None,
        typer.Option(
            metavar="COLUMN",
            help="Put this column's highest values first. For a concordance, left or right sorts "
            "by that context, the nearest word first.",
        ),
    ] = None,
    ascending: Annotated[bool, typer.Option("--ascending", help="Sort the lowest first.")] = False,
    context_width: Annotated[
        int | None,
        typer.Option(
            "--context",
            min=0,
            help="A concordance's characters on each side; 0 for the whole sentence.  "
            "[default: what fits the terminal, or 40]",
        ),
    ] = None,
    metric: Metric = "accuracy",
    case_sensitive: CaseSensitive = False,
    language: Language = None,
    partial: Partial = False,
) -> None:
    """Lay out any results as the papers do.

    \b
    Examples:
      clonetk table runs/ --baseline vanilla --format latex > table3.tex
      clonetk table runs/ --kind confusion --limit 10
      clonetk substitute nice.jsonl --baselines 90 | clonetk table
      clonetk find corpus/ < idioms.txt | clonetk table --kind concordance --sort left
    """
    text = clonetk.table(
        read_records(files),
        kind=kind,
        format=format,
        rows=rows,
        columns=columns,
        baseline=baseline,
        pair_by=pair_by,
        intervals=intervals,
        standardised=standardised,
        limit=limit,
        sort=sort,
        ascending=ascending,
        context=context_width,
        metric=metric,
        case_sensitive=case_sensitive,
        language=language,
        partial=partial,
        width=shutil.get_terminal_size().columns if sys.stdout.isatty() else None,
    )
    write_text(text)
