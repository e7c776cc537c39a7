"""`clonetk measure`"""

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
from clonetk.nice.settings import MeasureArguments
from clonetk.records import BadRows


@with_flags(flags_of(MeasureArguments))
def measure(
    corpus: SearchedCorpus = None,
    *,
    expressions: ExpressionsFile = "-",
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
    **settings: Any,
) -> None:
    """Measure the frequency, association, keyness or collocates of expressions.

    \b
    Examples:
      clonetk measure corpus/ < idioms.txt | clonetk table
      clonetk mine-nice corpus/ --top 50 | clonetk measure --by author | clonetk table
      echo hand | clonetk measure corpus/ --collocates --inflect | clonetk table
      echo "at last" | clonetk measure corpus/ --by year --bin 10 | clonetk plot --out time.svg
    """
    refuse_shared_stdin(corpus, expressions)
    with BadRows(skip_bad, rejects) as bad:
        listed = clonetk.read_expressions(expressions, bad)
        emit(clonetk.measure(listed, corpus, bad=bad, **settings))
