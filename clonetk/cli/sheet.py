"""`clonetk sheet`."""

from typing import Any

import clonetk
from clonetk.cli.common import Files, write_text
from clonetk.cli.flags import flags_of, with_flags
from clonetk.judging.sheets import SheetArguments


@with_flags(flags_of(SheetArguments))
def sheet(files: Files = None, **settings: Any) -> None:
    """Write a CSV in which people judge candidates, occurrences, predictions or translations.

    \b
    Examples:
      clonetk mine-nice corpus/ --top 300 | clonetk sheet > candidates.csv
      clonetk sheet translations.jsonl --language hi > hindi.csv
      clonetk sheet predictions.jsonl > answers.csv
      clonetk find corpus/ < idioms.txt | clonetk sheet > uses.csv
    """
    write_text(clonetk.sheet(clonetk.read_expressions(files), **settings))
