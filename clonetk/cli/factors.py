"""`clonetk factors`."""

from typing import Any

import clonetk
from clonetk.cli.common import Files, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.records import read_records
from clonetk.scoring.factors import FactorsArguments


@with_flags(flags_of(FactorsArguments))
def factors(files: Files = None, **settings: Any) -> None:
    """Regress each task's accuracy on what might explain it.

    The factors are position in the stream, number of training examples, degree of
    compositionality, and length.

    \b
    Example:
      clonetk factors vanilla.jsonl er.jsonl | clonetk table
    """
    emit(clonetk.factors(read_records(files), **settings))
