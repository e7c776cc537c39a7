"""`clonetk tally`."""

from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import Files, Rejects, SkipBad, emit
from clonetk.records import BadRows


def tally(
    files: Files = None,
    min_votes: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="Votes that decide a row. Give 1 if the judges shared out the rows.  [default: "
            "every judge's]",
        ),
    ] = None,
    blank_is_no: Annotated[
        bool,
        typer.Option(
            "--blank-is-no", help="Judges marked only what they accept, or the figurative uses."
        ),
    ] = False,
    figurative: Annotated[
        str | None,
        typer.Option(metavar="yes|no", help="What judges of occurrences wrote for figurative."),
    ] = None,
    partial: Annotated[
        bool, typer.Option("--partial", help="Go on without the rows that are left undecided.")
    ] = False,
    keep_all: Annotated[
        bool, typer.Option("--keep-all", help="Write every row's record, with its answers.")
    ] = False,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
) -> None:
    """Count filled sheets, one for each judge (CSV or xlsx).

    Writes the candidates that were accepted, or the scores of translations, or all the predictions
    with the accepted answers among their references, or occurrences with their usage.

    \b
    Examples:
      clonetk tally judge1.csv judge2.xlsx judge3.csv | clonetk substitute > nice.jsonl
      clonetk tally answers.csv | clonetk evaluate
      clonetk tally uses.csv | clonetk detect --learn --out head/
    """
    with BadRows(skip_bad, rejects) as bad:
        emit(
            clonetk.tally(
                files,
                min_votes=min_votes,
                blank_is_no=blank_is_no,
                figurative=figurative,
                keep_all=keep_all,
                partial=partial,
                bad=bad,
            )
        )
