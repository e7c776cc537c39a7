"""Reading the records that `detect` is given."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from clonetk.core import DataError, digest, excerpt
from clonetk.idioms.labels import split_named
from clonetk.idioms.sets import sentence_letters
from clonetk.records import SPAN_FIX, BadRows, parts, reject, where
from clonetk.text.languages import detect_language, language_of

ENGLISH_ENCODER, MULTILINGUAL_ENCODER = "FacebookAI/roberta-base", "FacebookAI/xlm-roberta-base"
STRETCH = 32
"""The language is told from so many sentences at a time, since an input may hold several."""
_STRAY_SHARE = 0.1
_FIX = (
    "`clonetk find CORPUS` writes them for a list of expressions, and `clonetk mask "
    "--keep-literal` for a data set."
)


def usable(
    records: Iterable[Mapping[str, Any]], bad: BadRows | None
) -> Iterator[Mapping[str, Any]]:
    """The records that have a `sentence`, and a `span` that holds some of its words."""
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
            yield record


def split_of(record: Mapping[str, Any]) -> str | None:
    """Train, dev, test, a name of the user's own, or None if the record has no split."""
    try:
        return split_named(record.get("split"))
    except DataError:
        return str(record["split"])


def languages_of(sentences: Sequence[str]) -> set[str]:
    """The language of each stretch. The last overlaps the one before, so that it is as long."""
    last = max(len(sentences) - STRETCH, 0)
    stretches = (sentences[start : start + STRETCH] for start in (*range(0, last, STRETCH), last))
    return {language for stretch in stretches for language in _languages_in(stretch)}


def _languages_in(stretch: Sequence[str]) -> set[str]:
    """Its main language, and beside English any other that more than a stray sentence is in."""
    main = language_of(stretch)
    if main not in ("en", None):
        return {str(main)}
    counts = Counter(map(detect_language, set(stretch)))
    stray = max(1, _STRAY_SHARE * len(stretch))
    mixed_in = {code for code, count in counts.items() if count > stray}
    return set(filter(None, {main, *mixed_in}))


def sentence_digest(record: Mapping[str, Any]) -> int:
    """What a head remembers of a sentence that it has learnt: 48 bits, which fit in a float."""
    return int(digest(sentence_letters(record["sentence"]), 12), 16)


def use_digest(record: Mapping[str, Any]) -> int:
    return int(digest([*parts(record), record["usage"]], 12), 16)
