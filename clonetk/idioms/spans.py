"""Reading the position that a data set gives for an idiom."""

import re
import unicodedata

from clonetk.core import DataError, excerpt
from clonetk.core.strings import normalize
from clonetk.records import SPAN_FIX, check_span

Span = tuple[int, int]

_PAIR = re.compile(r"[\[(]?\s*(\d{1,9})(?:\s*[,;:\-–]\s*|\s+)(\d{1,9})\s*[\])]?")
_WHOLE_NUMBER = re.compile(r"(\d{1,15})(?:\.0+)?")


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
    check_span(sentence, *span)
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
