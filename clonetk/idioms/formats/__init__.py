"""Reading idiom data sets. A format is two functions, and their line in `FORMATS`.

`recognises(source, options)` looks at the start of a file. `read(source, options)` yields rows
with a `sentence` and an `idiom`, and perhaps an `id`, `label`, `span` and `split`. A data set that
is known by its columns goes in `rows.ROW_FORMATS` instead.
"""

import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from clonetk.core import DataError, UsageError, excerpt, log
from clonetk.core.files import Input, PathLike, Paths, open_inputs
from clonetk.core.settings import called_with
from clonetk.idioms.columns import Columns
from clonetk.idioms.formats import bio, cupt, rows, semeval, vnc
from clonetk.idioms.formats.tagged import Sentence, checked_tag_names
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.splits import splits_of_files
from clonetk.records import BadRows, Row
from clonetk.records.tables import is_parquet

_Recognises = Callable[[Input, DatasetOptions], bool]
_Read = Callable[[Input, DatasetOptions], Iterator[Row]]

# The first that recognises a file reads it. A file that none recognises is read as rows.
FORMATS: list[tuple[_Recognises, _Read]] = [
    (semeval.recognises, semeval.read),
    (vnc.recognises, vnc.read),
    (cupt.recognises, cupt.read),
    (bio.recognises, bio.read),
]


@called_with(DatasetOptions)
def read_dataset(options: DatasetOptions) -> Iterator[Row]:
    """The rows of idiom data sets in any of the known formats, ready for `mask`.

    `bnc` is the folder of the British National Corpus, which VNC-Tokens points into. The other
    options are for tagged files: `language` is that of the lemmas that name their expressions.
    """
    paths, options = options.paths, replace(options, tag_names=checked_tag_names(options.tag_names))
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    if splits := splits_of_files(map(os.fspath, listed)):
        log.info("Rows without a split take the one in their file's path.")
    for source in open_inputs(listed):
        for row in _reader(source, options)(source, options):
            if splits and "split" not in options.columns.among(row):
                row["split"] = splits.get(source.name)
            yield row


def tagged_sentences(source: Input, options: DatasetOptions) -> Iterator[Sentence]:
    """Every sentence of a .cupt or BIO file, with its idiomatic expressions, if it has any."""
    for module in (cupt, bio):
        if not source.is_json and module.recognises(source, options):
            return (each.idiomatic() for each in module.sentences(source, options) if each.words)
    fix = "Give a .cupt file, or one with a word and its BIO tag on each line."
    raise DataError("this is not a tagged file", fix, source.name)


def _reader(source: Input, options: DatasetOptions) -> _Read:
    if is_parquet(source) or source.is_json:
        return rows.read
    return next((read for recognises, read in FORMATS if recognises(source, options)), rows.read)
