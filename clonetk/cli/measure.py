"""`clonetk measure`"""

from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import Rejects, SkipBad, emit
from clonetk.cli.options.corpus import (
    CorpusFormat,
    ExpressionsFile,
    Inflect,
    Language,
    Lines,
    Loose,
    Metadata,
    SearchedCorpus,
    SearchedIndex,
    TextColumn,
    Where,
    refuse_shared_stdin,
)
from clonetk.records import BadRows


def measure(
    corpus: SearchedCorpus = None,
    expressions: ExpressionsFile = "-",
    by: Annotated[
        str | None,
        typer.Option(metavar="KEY", help="Compare the parts that this metadata, or file, makes."),
    ] = None,
    inflect: Inflect = False,
    loose: Loose = False,
    index: SearchedIndex = None,
    lines: Lines = "auto",
    corpus_format: CorpusFormat = None,
    text_column: TextColumn = None,
    metadata: Metadata = None,
    where: Where = None,
    language: Language = None,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
) -> None:
    """Add frequency, association and keyness to the expressions on stdin.

    \b
    Examples:
      clonetk measure corpus/ < idioms.txt | clonetk table
      clonetk mine-nice corpus/ --top 50 | clonetk measure --by author | clonetk table
    """
    refuse_shared_stdin(corpus, expressions)
    with BadRows(skip_bad, rejects) as bad:
        records = clonetk.measure(
            clonetk.read_expressions(expressions, bad),
            corpus,
            by=by,
            inflect=inflect,
            loose=loose,
            index=index,
            lines=lines,
            corpus_format=corpus_format,
            text_column=text_column,
            metadata=metadata,
            where=where,
            language=language,
            bad=bad,
        )
        emit(records)
