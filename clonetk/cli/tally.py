"""`clonetk tally`."""

from typing import Any

import clonetk
from clonetk.cli.common import Files, Rejects, SkipBad, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.judging.tallying import TallyArguments
from clonetk.records import BadRows


@with_flags(flags_of(TallyArguments))
def tally(
    files: Files = None, *, skip_bad: SkipBad = False, rejects: Rejects = None, **settings: Any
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
        emit(clonetk.tally(files, bad=bad, **settings))
