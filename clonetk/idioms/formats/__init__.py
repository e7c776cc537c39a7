"""Reading idiom data sets. A format is two functions, and their line in `FORMATS`.

`recognises(source, options)` looks at the start of a file. `read(source, options)` yields rows
with a `sentence` and an `idiom`, and perhaps an `id`, `label`, `span` and `split`.

Any other file is JSON Lines, a table or Parquet. A user's own rows pass as they are. A data set
that is known by its columns is two functions in `ROW_FORMATS`: one says whether rows have those
columns, and one converts them.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, groupby

from clonetk.core import DataError, log
from clonetk.core.files import Input, open_inputs
from clonetk.core.settings import called_with
from clonetk.idioms.formats import bio, cupt, published, token_lists
from clonetk.idioms.formats.tagged import Sentence, checked_tag_names
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.splits import splits_of_files
from clonetk.records import Row, records_of
from clonetk.records.tables import NoHeaderError, is_parquet, read_parquet, read_table

_Recognises = Callable[[Input, DatasetOptions], bool]
_Read = Callable[[Input, DatasetOptions], Iterator[Row]]
_HasColumns = Callable[[Sequence[str], DatasetOptions], bool]
_Convert = Callable[[Iterable[Row], DatasetOptions], Iterator[Row]]

# In each table, the first that fits is taken.
FORMATS: list[tuple[_Recognises, _Read]] = [
    (published.is_semeval_2013, published.read_semeval_2013),
    (published.is_vnc, published.read_vnc),
    (cupt.recognises, cupt.read),
    (bio.recognises, bio.read),
]
ROW_FORMATS: list[tuple[_HasColumns, _Convert]] = [
    (published.is_semeval_2022, published.convert_semeval_2022),
    (token_lists.has_columns, token_lists.convert),
]


@called_with(DatasetOptions)
def read_dataset(options: DatasetOptions) -> Iterator[Row]:
    """The rows of idiom data sets in any of the known formats, ready for `mask`.

    `bnc` is the folder of the British National Corpus, which VNC-Tokens points into. The other
    options are for tagged files: `language` is that of the lemmas that name their expressions.
    """
    paths, options = options.paths, replace(options, tag_names=checked_tag_names(options.tag_names))
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths or ())
    if splits := splits_of_files(os.fspath(path) for path in listed):
        log.info("Rows without a split take the one in their file's path.")
    for source in open_inputs(listed):
        for row in _rows_of(source, options):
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


def _rows_of(source: Input, options: DatasetOptions) -> Iterator[Row]:
    if is_parquet(source):
        return _converted(read_parquet(source, names_in_lists=not options.tag_names), options)
    if source.is_json:
        return _converted(records_of(source, options.bad), options)
    for recognises, read in FORMATS:
        if recognises(source, options):
            return read(source, options)
    return _converted(_table_rows(source, options), options)


def _table_rows(source: Input, options: DatasetOptions) -> Iterator[Row]:
    fewest_lacking = options.columns.lacking(())

    def is_header(cells: Sequence[str]) -> bool:
        nonlocal fewest_lacking
        lacking = options.columns.lacking(cells)
        fewest_lacking = min(fewest_lacking, lacking, key=len)
        return not lacking or _converter(cells, options) is not None

    try:
        yield from read_table(source, is_header, options.bad)
    except NoHeaderError as error:
        raise DataError(error.cause, options.columns.advice(fewest_lacking), error.where) from None


def _converted(rows: Iterator[Row], options: DatasetOptions) -> Iterator[Row]:
    """The rows, ready for `mask`. If the first needs no converting, no other is looked at."""
    if (first := next(rows, None)) is None:
        return
    rows = chain([first], rows)
    if _converter(first, options) is None:
        yield from rows
        return
    for convert, group in groupby(rows, lambda row: _converter(row, options)):
        yield from convert(group, options) if convert else group  # noqa: B031


def _converter(fields: Iterable[str], options: DatasetOptions) -> _Convert | None:
    fields = tuple(fields)
    return next((convert for fits, convert in ROW_FORMATS if fits(fields, options)), None)
