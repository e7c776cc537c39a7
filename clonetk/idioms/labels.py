"""The many spellings of a use's label, and what each means."""

import re
from collections.abc import Iterable
from functools import lru_cache

from clonetk.core import DataError, UsageError, excerpt, fold
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL

FIGURATIVE_WORDS = (
    *("idiom", "idiomatic", "idiomatically", "fig", "figurative", "figuratively"),
    *("metaphorical", "non_literal", "nonliteral"),
)
LITERAL_WORDS = ("lit", "literal", "literally", "non_idiomatic", "nonidiomatic", "not_idiomatic")
_FIGURATIVE, _LITERAL = (*FIGURATIVE_WORDS, "i"), (*LITERAL_WORDS, "l")
_NEITHER = "q ? o other both unknown unclear unsure ambiguous undecided false_extraction"
# Answers to a question that the label itself does not state: "is it idiomatic?" or "is it literal?"
YES_AND_NO = {"1": "0", "true": "false", "yes": "no", "y": "n"}
_OPPOSITES = YES_AND_NO | {no: yes for yes, no in YES_AND_NO.items()}


class FormatLabel(str):
    """A label in plain words, where a format settles what the file's own label means.

    A user who names the labels names them as they are `written`.
    """

    written: str

    def __new__(cls, meaning: str, written: str = "") -> "FormatLabel":
        label = super().__new__(cls, meaning)
        label.written = written
        return label


class Labels:
    """Reads a label as FIGURATIVE, as LITERAL, or as itself where it is neither.

    Naming the `figurative` labels replaces the usual ones, and makes every unknown label neither.
    A bare label, such as 0 or 1, means something only if one of the pair is named, or if its header
    asks the question that it answers, as `is_literal` does.
    """

    def __init__(self, figurative: Iterable[str] = (), literal: Iterable[str] = ()) -> None:
        figurative, literal = set(map(label_key, figurative)), set(map(label_key, literal))
        if both := figurative & literal:
            raise UsageError(f"{excerpt(min(both))} is named by both --figurative and --literal")
        self.are_named = bool(figurative or literal)
        self._allows_unknown = bool(figurative)
        implied = {_OPPOSITES[label]: LITERAL for label in figurative if label in _OPPOSITES}
        if not figurative:
            implied = {_OPPOSITES[label]: FIGURATIVE for label in literal if label in _OPPOSITES}
        elif literal:
            implied = {}
        self._meanings = {
            **{label: f'"{label}"' for label in _NEITHER.split()},
            **dict.fromkeys(() if figurative else _FIGURATIVE, FIGURATIVE),
            **dict.fromkeys(literal or _LITERAL, LITERAL),
            **{label: meaning for label, meaning in implied.items() if label not in literal},
            **dict.fromkeys(figurative, FIGURATIVE),
        }

    def knows(self, label: object) -> bool:
        key = label_key(str(label))
        return key in self._meanings or key in _OPPOSITES

    def meaning(self, label: object, header: str = "") -> str:
        if self.are_named and isinstance(label, FormatLabel):
            if named := self._meanings.get(label_key(label.written)):
                return named
            if self._allows_unknown:
                return excerpt(label.written)
        key = "" if label is None else label_key(str(label))
        if key in self._meanings:
            return self._meanings[key]
        if not key:
            raise DataError("the label is empty", "Label it, with ? if it is unclear.")
        if self._allows_unknown:
            return excerpt(key)
        if key in _OPPOSITES:
            return _answer(key, header)
        fix = (
            "Name the labels of this data set with --figurative and --literal, or give "
            "--label-column none if it has none."
        )
        raise DataError(f"the label {excerpt(label)} is not one that clonetk knows", fix)


def _answer(label: str, header: str) -> str:
    """The meaning of a bare label. No row's is known if one's is not, so this is no bad row."""
    yes, no = (label, _OPPOSITES[label]) if label in YES_AND_NO else (_OPPOSITES[label], label)
    question = re.sub("^is_?", "", fold(header))
    if question in (*FIGURATIVE_WORDS, *LITERAL_WORDS):
        return LITERAL if (label == yes) == (question in LITERAL_WORDS) else FIGURATIVE
    cause = f"the column {excerpt(header)} does not say whether {yes} or {no} is figurative"
    fix = f"Data sets differ in this: give --figurative {yes} or --figurative {no}."
    raise UsageError(cause, fix)


@lru_cache(maxsize=1024)
def label_key(label: str) -> str:
    # pandas writes 1 as 1.0. `fold` drops a minus sign, and -1 is not 1.
    label = re.sub(r"^(-?\d+)\.0+$", r"\1", label.strip())
    return label if label.startswith("-") else fold(label)
