"""`clonetk detect`."""

from typing import Any

import clonetk
from clonetk.cli.common import Files, Rejects, SkipBad, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.idioms.heads import DetectArguments
from clonetk.records import BadRows, read_records


@with_flags(flags_of(DetectArguments))
def detect(
    files: Files = None, *, skip_bad: SkipBad = False, rejects: Rejects = None, **settings: Any
) -> None:
    """Tell literal from figurative uses of idioms.

    Adds `predicted_usage` and `figurative_probability` to any record with a `sentence` and a
    `span`. English needs no training.

    \b
    Examples:
      clonetk find --loose text/ < idioms.txt | clonetk detect --only figurative
      clonetk mask labelled.csv --keep-literal | clonetk detect --learn --out head/
      clonetk detect occurrences.jsonl --model head/
    """
    with BadRows(skip_bad, rejects) as bad:
        emit(clonetk.detect(read_records(files, bad), bad=bad, **settings), flush=True)
