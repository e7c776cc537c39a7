"""Data sets with a use on each row, in JSON Lines, a table or Parquet.

A user's own rows pass as they are. A published data set is known by its columns, whatever the
file's format: one function says whether it has them, one converts its rows, and `ROW_FORMATS`
lists the two. MAGPIE alone is left for `mask`, which recognises it record by record.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, groupby
from typing import Any

from clonetk.core import DataError, excerpt, fold, log
from clonetk.core.files import Input
from clonetk.idioms.formats import token_lists
from clonetk.idioms.labels import FormatLabel, label_key
from clonetk.idioms.settings import DatasetOptions
from clonetk.idioms.spans import Span, whole_number
from clonetk.records import Row, records_of
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL
from clonetk.records.tables import NoHeaderError, is_parquet, read_parquet, read_table

_Convert = Callable[[Iterable[Row], DatasetOptions], Iterator[Row]]

_SEMEVAL_2022_USAGES = {"0": FIGURATIVE, "1": LITERAL}


def read(source: Input, options: DatasetOptions) -> Iterator[Row]:
    """One file's rows, ready for `mask`. If the first needs no converting, none is looked at."""
    if is_parquet(source):
        rows = read_parquet(source, names_in_lists=not options.tag_names)
    elif source.is_json:
        rows = records_of(source, options.bad)
    else:
        rows = _table_rows(source, options)
    if (first := next(rows, None)) is None:
        return
    rows = chain([first], rows)
    if _converter(first, options) is None:
        yield from rows
        return
    for convert, group in groupby(rows, lambda row: _converter(row, options)):
        yield from convert(group, options) if convert else group  # noqa: B031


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


def _converter(fields: Iterable[str], options: DatasetOptions) -> _Convert | None:
    fields = tuple(fields)
    return next((convert for fits, convert in ROW_FORMATS if fits(fields, options)), None)


def _is_semeval_2022(fields: Sequence[str], options: DatasetOptions) -> bool:
    names = set(map(fold, fields))
    is_example = "figurative_uses" in names
    others = names & {"dataid", "setting", "previous", "next"}
    return {"mwe", "target"} <= names and len(others) >= 2 and not is_example


def _convert_semeval_2022(rows: Iterable[Row], options: DatasetOptions) -> Iterator[Row]:
    """SemEval-2022 Task 2, Subtask A (Tayyar Madabushi et al.), in which the label 0 is idiomatic.

    `Target` is the sentence, unless another column is.
    """
    has_labels = False
    for row in rows:
        names = {fold(field): field for field in row}
        roles = options.columns.among(row)
        if "sentence" not in roles and options.columns.sentence is None:
            row["sentence"] = row.pop(names["target"])
        if "label" in names and roles.get("label") == names["label"]:
            written = str(row[names["label"]])
            if usage := _SEMEVAL_2022_USAGES.get(label_key(written)):
                row[names["label"]] = FormatLabel(usage, written)
                has_labels = True
        yield row
    if has_labels:
        log.info("In SemEval-2022 the label 0 is idiomatic, unless --figurative names another.")


ROW_FORMATS: list[tuple[Callable[[Sequence[str], DatasetOptions], bool], _Convert]] = [
    (_is_semeval_2022, _convert_semeval_2022),
    (token_lists.has_columns, token_lists.convert),
]


def magpie_sentence(context: list[Any]) -> Any:
    """MAGPIE (Haagsma, Bos and Nissim 2020) has a use's sentence in the middle of `context`."""
    if len(context) % 2 == 0:
        cause = f"the context has {len(context)} sentences, so none is the middle one"
        raise DataError(cause, "MAGPIE gives five.")
    return context[len(context) // 2]


def magpie_span(offsets: Any) -> Span:
    """MAGPIE has a pair of offsets a word. The span runs from the least to the greatest."""
    try:
        ends = [
            offset if type(offset) is int else whole_number(offset)
            for start, end in offsets
            for offset in (start, end)
        ]
    except (TypeError, ValueError):
        cause = f"the offsets {excerpt(offsets)} are not pairs of numbers"
        raise DataError(cause, "Write them as [[start, end], ...].") from None
    return min(ends), max(ends)


def magpie_label(label: object) -> object:
    """MAGPIE's "f" spelled out, since in anyone else's data it may well mean figurative."""
    return "false extraction" if label in ("f", "F") else label
