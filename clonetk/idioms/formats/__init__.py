"""Reading idiom data sets. A format is one module here, and one line in `FORMATS`.

A format's `recognises(source, reading)` looks at the start of a file. Its `read(source, reading)`
yields rows with a `sentence` and an `idiom`, and perhaps an `id`, `label`, `span` and `split`.
A data set that is known by its columns goes in `row_formats.py` instead.
"""

import logging
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from clonetk.core import UsageError, excerpt, log
from clonetk.core.files import PathLike, Paths, open_inputs
from clonetk.idioms.columns import Columns
from clonetk.idioms.formats import own, parquet, semeval, vnc
from clonetk.idioms.formats.reading import Reading
from clonetk.idioms.formats.tagged import bio, cupt
from clonetk.idioms.formats.tagged.tags import checked_tag_names
from clonetk.idioms.labels import split_of_file
from clonetk.records import BadRows, Row

# The first that recognises a file reads it, and `own` reads any other. That includes MAGPIE, which
# is JSON Lines and is recognised record by record.
FORMATS = (parquet, semeval, vnc, cupt, bio)


def read_dataset(
    paths: Paths = None,
    *,
    columns: Columns | None = None,
    bnc: PathLike | None = None,
    language: str | None = None,
    tokens_column: str | None = None,
    tags_column: str | None = None,
    tag_names: str | Iterable[str] = (),
    tag_gaps: str | None = None,
    bad: BadRows | None = None,
) -> Iterator[Row]:
    """The rows of idiom data sets in any of the known formats, ready for `mask`.

    `bnc` is the folder of the British National Corpus, which VNC-Tokens points into. The other
    options are for tagged files: `language` is that of the lemmas that name their expressions, and
    `tag_names`, such as "O,B-IDIOM,I-IDIOM", are what the tags 0, 1, 2 and so on stand for.
    `tag_gaps` reads the tags B O I as one expression ("join") or as two ("split").
    """
    if tag_gaps not in (None, "join", "split"):
        raise UsageError(f"--tag-gaps cannot be {excerpt(tag_gaps)}", "Give join or split.")
    if language is not None:
        from clonetk.text.languages import language_code

        language = language_code(language)
    reading = Reading(
        columns=columns or Columns(),
        bnc=None if bnc is None else Path(bnc),
        bad=bad,
        language=language,
        tokens_column=tokens_column,
        tags_column=tags_column,
        tag_names=checked_tag_names(tag_names),
        tag_gaps=tag_gaps,
        task_names={},
    )
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    # A lone test.csv is more often a trial than a test set; beside train.csv it is a test set.
    splits = {split_of_file(os.fspath(path)) for path in listed}
    by_name = len(splits - {None}) > 1
    if by_name:
        log.info("Rows without a split take the one in their file's name.")
    for source in open_inputs(listed):
        reader = next((module for module in FORMATS if module.recognises(source, reading)), own)
        for row in reader.read(source, reading):
            if by_name and "split" not in reading.columns.among(row):
                row["split"] = split_of_file(source.name)
            yield row
