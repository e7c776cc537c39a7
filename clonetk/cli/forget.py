"""`clonetk forget`."""

from typing import Any

import clonetk
from clonetk.cli.common import Files, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.records import read_records
from clonetk.scoring.forgetting import ForgetArguments


@with_flags(flags_of(ForgetArguments))
def forget(files: Files = None, **settings: Any) -> None:
    """Measure forgetting across a run's checkpoints.

    Another system's output needs `target`, `prediction`, `task`, `step` and `task_end`.

    \b
    Example:
      clonetk train --strategy er < stream.jsonl | clonetk forget
    """
    emit(clonetk.forget(read_records(files), **settings))
