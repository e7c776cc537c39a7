"""`clonetk substitute`"""

from typing import Any

import clonetk
from clonetk.cli.common import Files, Rejects, SkipBad, emit
from clonetk.cli.flags import flags_of, with_flags
from clonetk.core import UsageError
from clonetk.nice.settings import SubstituteArguments
from clonetk.records import BadRows


@with_flags(flags_of(SubstituteArguments))
def substitute(
    files: Files = None,
    *,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    **settings: Any,
) -> None:
    """Measure how expressions bear substitution: naturalness and semantic shift.

    \b
    Examples:
      clonetk mine-nice corpus/ --rank paper | clonetk substitute --baselines 100
      clonetk substitute my-list.txt --corpus corpus/
    """
    if "-" in settings.get("corpus", ()) and "-" in (files or ["-"]):
        raise UsageError("stdin cannot hold both the list and the corpus", "Name a file for one.")
    with BadRows(skip_bad, rejects) as bad:
        records = clonetk.substitute(clonetk.read_expressions(files, bad), bad=bad, **settings)
    emit(records)
