"""Users' text: normalising it, showing it safely, and comparing the names that they give."""

import re
import unicodedata
from collections.abc import Iterable
from itertools import groupby
from typing import Literal

Form = Literal["NFC", "NFD", "NFKC", "NFKD"]

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SHORT_TEXT = 500
# Half-width voicing marks are letters, but NFKC makes accents of them.
_RUN_OF_MARKS = r"[\p{M}\uff9e\uff9f]{32,}"


def normalize(form: Form, text: str) -> str:
    """The same as `unicodedata.normalize`, which is quadratic in a run of combining marks.

    It puts each run in order by insertion, so long runs are sorted here first.
    """
    if len(text) > _SHORT_TEXT and not text.isascii():
        import regex

        apart: Form = "NFKD" if form in ("NFKC", "NFKD") else "NFD"
        text = regex.sub(_RUN_OF_MARKS, lambda run: _in_order(apart, run[0]), text)
    return unicodedata.normalize(form, text)


def _in_order(form: Form, marks: str) -> str:
    decomposed = "".join(unicodedata.normalize(form, mark) for mark in marks)
    stretches = groupby(decomposed, key=lambda mark: unicodedata.combining(mark) > 0)
    return "".join("".join(sorted(part, key=unicodedata.combining)) for _, part in stretches)


def printable(text: str) -> str:
    r"""Spell out control characters, so that text cannot steer a terminal: ESC becomes `\x1b`."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def without_surrogates(text: str) -> str:
    """Join the two halves of each emoji, and put U+FFFD for a half that stands alone."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def excerpt(value: object, width: int = 60) -> str:
    """A value in quotes, cut to fit in a message."""
    text = " ".join(str(value)[: 4 * width].split())
    return f'"{text[: width - 1]}…"' if len(text) > width else f'"{text}"'


def fold(name: str) -> str:
    """A header or label without its case, spacing or Unicode form: " Verb-Noun" is "verb_noun"."""
    plain = normalize("NFKC", name).casefold()
    return re.sub(r"[\s_\-\u200b\ufeff]+", "_", plain).strip("_")


def look_alikes(names: Iterable[str]) -> str:
    """Two names that `fold` makes the same, written out for a message; "" if there are none."""
    seen: dict[str, str] = {}
    for name in sorted(set(names)):
        if (other := seen.setdefault(fold(name), name)) != name:
            return f"{other[:60]!a} and {name[:60]!a}"
    return ""


def counted(number: int, noun: str) -> str:
    """`counted(1, "row")` is "1 row", and `counted(1200, "row")` is "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
