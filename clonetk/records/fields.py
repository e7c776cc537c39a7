"""The types of records' fields, each with the function that checks and tidies a value.

A span is checked with its sentence, so it has functions of its own, at the end.
"""

import math
import re
import unicodedata
from collections.abc import Mapping
from typing import Annotated, Any

from clonetk.core import DataError, excerpt
from clonetk.core.files import MAX_FIELD
from clonetk.core.strings import normalize
from clonetk.records.rows import where

MASK = "<mask>"
SPLITS = ("train", "dev", "test")
SPAN_FIX = "A span is [start, end) in characters."

_PAIR = re.compile(r"[\[(]?\s*(\d{1,9})(?:\s*[,;:\-–]\s*|\s+)(\d{1,9})\s*[\])]?")
_WHOLE_NUMBER = re.compile(r"(\d{1,15})(?:\.0+)?")


def text_field(record: Mapping[str, Any], field: str) -> str:
    """A field that must be a string."""
    value = record[field]
    if not isinstance(value, str):
        cause = f'"{field}" must be a string, not {"null" if value is None else excerpt(value)}'
        raise DataError(cause, "Mend the record.", where(record))
    if len(value) > MAX_FIELD:
        cause = f'"{field}" is longer than the limit of {MAX_FIELD:,} characters'
        raise DataError(cause, "Split the text into sentences.", where(record))
    return value


def number_field(record: Mapping[str, Any], field: str) -> float | None:
    """A number, or None where the field is absent, null or not finite."""
    value = record.get(field)
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return None
    if isinstance(value, bool) or not isinstance(value, int | float):
        cause = f'"{field}" must be a number, not {excerpt(value)}'
        raise DataError(cause, "Mend the record, or name another field.", where(record))
    return value


def whole_field(record: Mapping[str, Any], field: str) -> int | None:
    """A count, or None where the field is absent or null."""
    value = label_field(record, field)
    if value is None or (type(value) is int and value >= 0):
        return value
    cause = f'"{field}" must be a whole number from 0 up, not {value!r:.60}'
    raise DataError(cause, "Mend the record.", where(record))


def label_field(record: Mapping[str, Any], field: str) -> object:
    """Any value. pandas writes 8 as 8.0, which must not make it another label."""
    value = record.get(field)
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(record[field]) if is_whole else value


def _number_label(record: Mapping[str, Any], field: str) -> object:
    """Any value, with 8, 8.0 and "8" as one."""
    value = label_field(record, field)
    if isinstance(value, str) and (whole := re.fullmatch(r"\s*(-?\d{1,18})(\.0+)?\s*", value)):
        return int(whole[1])
    return value


def _name(record: Mapping[str, Any], field: str) -> str | None:
    return None if record[field] is None else str(label_field(record, field))


def _answer(record: Mapping[str, Any], field: str) -> str:
    return "" if record[field] is None else text_field(record, field)


Text = Annotated[str, text_field]
Number = Annotated[float | None, number_field]
Count = Annotated[int | None, whole_field]
Label = Annotated[object, label_field]
NumberLabel = Annotated[object, _number_label]
Name = Annotated[str | None, _name]
"""Text, which another system may have written as a number."""
Answer = Annotated[str, _answer]
"""Text, which is empty where the record has null."""
Span = tuple[int, int]


def parts(record: Mapping[str, Any]) -> tuple[str, str, str]:
    """The sentence before its span, in it, and after it. A span that does not fit is refused."""
    sentence, span = text_field(record, "sentence"), record["span"]
    if not (
        isinstance(span, list | tuple) and len(span) == 2 and type(span[0]) is type(span[1]) is int
    ):
        cause = f"the span {excerpt(span)} is not a list of two integers"
        raise DataError(cause, SPAN_FIX, where(record))
    _check_span(sentence, span[0], span[1], record)
    return sentence[: span[0]], sentence[span[0] : span[1]], sentence[span[1] :]


def _check_span(text: str, start: int, end: int, origin: Mapping[str, Any] | None = None) -> None:
    if not 0 <= start < end <= len(text):
        cause = f"the span [{start}, {end}] is not in a sentence of {len(text)} characters"
        raise DataError(cause, SPAN_FIX, where(origin or {}))


def whole_number(value: object, what: str = "an offset") -> int:
    """12, "12" or 12.0, as tables and their exports write it."""
    if type(value) is int and value >= 0:
        return value
    if match := _WHOLE_NUMBER.fullmatch(str(value).strip()):
        return int(match[1])
    raise DataError(f"{what} must be a whole number, not {excerpt(value)}", "Mend the row.")


def read_span(value: object) -> Span | None:
    """A pair of offsets, or a cell such as "[4, 17]" or "4-17". None if it is empty."""
    if isinstance(value, list | tuple) and len(value) == 2:
        is_empty = _is_blank(value[0]) and _is_blank(value[1])
        return None if is_empty else (whole_number(value[0]), whole_number(value[1]))
    if _is_blank(value):
        return None
    if match := _PAIR.fullmatch(str(value).strip()):
        return int(match[1]), int(match[2])
    raise DataError(f"the span {excerpt(value)} is not two offsets", "Write it as [start, end].")


def fit_span(sentence: str, span: Span, is_exact: bool = False) -> tuple[str, Span]:
    """The sentence in the Unicode form that the span counts, and the span less spaces at its ends.

    Saving a file may compose or decompose its accents, which moves the text but not the offsets.
    """
    if not sentence.isascii() and not is_exact and not _is_tidy(sentence, span):
        forms = (normalize("NFC", sentence), normalize("NFD", sentence))
        sentence = next((form for form in forms if _is_tidy(form, span)), sentence)
    _check_span(sentence, *span)
    phrase = sentence[span[0] : span[1]]
    if phrase.isspace():
        raise DataError("the span holds only spaces", SPAN_FIX)
    return sentence, (span[1] - len(phrase.lstrip()), span[0] + len(phrase.rstrip()))


def cuts_a_word(sentence: str, span: Span) -> bool:
    """Whether an end is inside a word. Scripts without capitals may lack spaces, so they pass."""
    for edge in span:
        if 0 < edge < len(sentence) and (after := sentence[edge]) != " ":
            if (before := sentence[edge - 1]) == " " and after.isascii():
                continue
            in_word = before.swapcase() != before or unicodedata.combining(before)
            if unicodedata.combining(after) or (in_word and after.islower()):
                return True
    return False


def _is_tidy(sentence: str, span: Span) -> bool:
    phrase = sentence[span[0] : span[1]]
    return span[1] <= len(sentence) and phrase == phrase.strip() and not cuts_a_word(sentence, span)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())
