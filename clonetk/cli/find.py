"""`clonetk find`"""

from typing import Any

import clonetk
from clonetk.cli.common import (
    ExpressionsFile,
    Rejects,
    SearchedCorpus,
    SkipBad,
    emit,
    refuse_shared_stdin,
)
from clonetk.cli.flags import flags_of, with_flags
from clonetk.nice.settings import FindArguments
from clonetk.records import BadRows


@with_flags(flags_of(FindArguments))
def find(
    corpus: SearchedCorpus = None,
    *,
    expressions: ExpressionsFile = "-",
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    **settings: Any,
) -> None:
    """Find the sentences of a corpus that use the expressions on stdin.

    \b
    Examples:
      clonetk find corpus/ --loose < idioms.txt
      echo '[upos=ADJ] hand*' | clonetk find corpus/ --best 5 --context 1
      clonetk mine-nice corpus/ --top 20 | clonetk find corpus/ --per-expression 60 | clonetk mask
    """
    refuse_shared_stdin(corpus, expressions)
    with BadRows(skip_bad, rejects) as bad:
        listed = clonetk.read_expressions(expressions, bad)
        emit(clonetk.find(listed, corpus, bad=bad, **settings))
