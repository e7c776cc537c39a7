"""`clonetk find`"""

from typing import Annotated

import typer

import clonetk
from clonetk.cli.common import Rejects, Seed, SkipBad, emit
from clonetk.cli.options.corpus import (
    CorpusFormat,
    English,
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


def find(
    corpus: SearchedCorpus = None,
    expressions: ExpressionsFile = "-",
    per_expression: Annotated[
        int, typer.Option(min=0, help="Take a seeded sample of this many of each; 0 for all.")
    ] = 0,
    inflect: Inflect = False,
    loose: Loose = False,
    min_words: Annotated[
        int, typer.Option(min=0, help="Pass over shorter sentences; 0 for no limit.")
    ] = 0,
    max_words: Annotated[
        int, typer.Option(min=0, help="Pass over longer sentences; 0 for no limit.")
    ] = 0,
    index: SearchedIndex = None,
    english: English = None,
    lines: Lines = "auto",
    corpus_format: CorpusFormat = None,
    text_column: TextColumn = None,
    metadata: Metadata = None,
    where: Where = None,
    language: Language = None,
    seed: Seed = 0,
    skip_bad: SkipBad = False,
    rejects: Rejects = None,
) -> None:
    """Find the sentences of a corpus that use the expressions on stdin.

    \b
    Examples:
      clonetk find corpus/ --loose < idioms.txt
      clonetk mine-nice corpus/ --top 20 | clonetk find corpus/ --per-expression 60 | clonetk mask
    """
    refuse_shared_stdin(corpus, expressions)
    with BadRows(skip_bad, rejects) as bad:
        occurrences = clonetk.find(
            clonetk.read_expressions(expressions, bad),
            corpus,
            per_expression=per_expression,
            inflect=inflect,
            loose=loose,
            min_words=min_words,
            max_words=max_words,
            english=english,
            index=index,
            lines=lines,
            corpus_format=corpus_format,
            text_column=text_column,
            metadata=metadata,
            where=where,
            language=language,
            seed=seed,
            bad=bad,
        )
        emit(occurrences)
