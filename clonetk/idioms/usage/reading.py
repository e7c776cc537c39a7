"""Reading the records that `detect` is given."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from clonetk.core import DataError, counted, excerpt, log
from clonetk.idioms.labels import split_named
from clonetk.records import SPAN_FIX, BadRows, parts, reject, where

_FIX = (
    "`clonetk find CORPUS` writes them for a list of expressions, and `clonetk mask "
    "--keep-literal` for a data set."
)


def usable(
    records: Iterable[Mapping[str, Any]], bad: BadRows | None
) -> Iterator[Mapping[str, Any]]:
    """The records that have a `sentence`, and a `span` that holds some of its words."""
    predicted = 0
    for record in records:
        try:
            if missing := [field for field in ("sentence", "span") if field not in record]:
                cause = f"the record has no {' or '.join(map(excerpt, missing))}"
                raise DataError(cause, _FIX, where(record))
            if parts(record)[1].isspace():
                raise DataError("the span holds only spaces", SPAN_FIX, where(record))
        except DataError as error:
            reject(bad, error, record)
        else:
            if _usage_was_predicted(record):
                predicted += 1
            yield record
    if predicted:
        log.warning(
            'The "usage" of %s is an earlier prediction of `detect`, which `mask` took as the '
            "label. Scores against it, or a head fitted on it, only echo that detector.",
            counted(predicted, "record"),
        )


def _usage_was_predicted(record: Mapping[str, Any]) -> bool:
    """`mask` removes a `predicted_usage` that it takes as the label, and leaves its signature."""
    was_taken = "detection_signature" in record and "predicted_usage" not in record
    return was_taken and "usage" in record and "figurative_votes" not in record


def is_in_split(record: Mapping[str, Any], split: str) -> bool:
    """A record with no split, or with one of the user's own, is in every split."""
    try:
        return split == "all" or split_named(record.get("split")) in (None, split)
    except DataError:
        return True
