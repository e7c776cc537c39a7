"""`clonetk select`."""

from typing import Any

import clonetk
from clonetk.cli.common import Files, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.core import UsageError
from clonetk.idioms.settings import SelectArguments
from clonetk.records import read_records


@with_flags(flags_of(SelectArguments))
def select(files: Files = None, **settings: Any) -> None:
    """Choose the tasks of a continual data set.

    A task must meet every condition given. Scores must be of the dev split, so that the choice
    does not depend on the test examples.

    \b
    Examples:
      clonetk select --scores dev-scores.jsonl < examples.jsonl
      clonetk mask magpie.jsonl | clonetk select --min-examples 30 --tasks 19 --max-train 100
    """
    scores = settings.pop("scores", None)
    if scores is None and settings.keys() & {"min_accuracy", "min_scored"}:
        raise UsageError("--min-accuracy and --min-scored need --scores FILE")
    if scores == "-" and (not files or "-" in files):
        raise UsageError("the examples and the scores cannot both come from stdin")
    scored = None if scores is None else read_records(scores)
    emit(clonetk.select(read_records(files), scores=scored, **settings))
