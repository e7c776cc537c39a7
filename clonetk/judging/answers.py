"""The answers that a judge may write."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from clonetk.core import DataError, UsageError
from clonetk.core.accents import normalize

UNSURE = "?"
_TICKS = {"✓", "✔", "✅", "☑", "√"}
_YES = {"y", "yes", "x", "1", "t", "true", "ok", "accept", "accepted", "nice", *_TICKS}
_YES |= {"oui", "vrai", "ja", "wahr", "si", "sí", "sì", "verdadero", "हाँ", "हां", "అవును"}
_NO = {"n", "no", "0", "f", "false", "reject", "rejected", "not_nice", "✗", "✘", "❌"}
_NO |= {"non", "faux", "nein", "falsch", "falso", "नहीं", "కాదు"}
# For each answer column: the value of each allowed answer, and how an error lists them.
SCALES = {
    "verdict": (dict.fromkeys(_YES, 1) | dict.fromkeys(_NO, 0), "yes, no or ?"),
    "rating": ({"0": 0, "1": 1, "2": 2}, "0, 1, 2 or ?"),
}
_FIGURATIVE = {"figurative", "figuratively", "fig", "f", "idiomatic", "idiom", "i", "non-literal"}
_LITERAL = {"literal", "literally", "lit", "l"}
# In a sheet of occurrences "f" is figurative, so "t" is no answer.
_USAGE_WORDS = dict.fromkeys(_FIGURATIVE, 1) | dict.fromkeys(_LITERAL, 0)
USAGE_YES_AND_NO = dict.fromkeys(_YES - {"t"}, 1) | dict.fromkeys(_NO - {"f"}, 0)


@dataclass(frozen=True)
class Conventions:
    """What the user has said about marks whose meaning a sheet does not show."""

    blank_is_no: bool = False
    figurative: str | None = None
    """In a sheet of occurrences, a yes or a no: the one that means figurative."""
    partial: bool = False

    def __post_init__(self) -> None:
        if self.figurative is not None and normalised(self.figurative) not in USAGE_YES_AND_NO:
            raise UsageError(f"--figurative cannot be {self.figurative}", "Give yes or no.")

    @cached_property
    def usage_scale(self) -> tuple[dict[str, int], str]:
        """As in `SCALES`. Yes and no are answers only once it is known which is figurative."""
        marks = {}
        if self.figurative is not None or self.blank_is_no:
            figurative = USAGE_YES_AND_NO[normalised(self.figurative or "yes")]
            marks = {mark: int(value == figurative) for mark, value in USAGE_YES_AND_NO.items()}
        return marks | _USAGE_WORDS, "figurative, literal or ?"


def normalised(answer: str) -> str:
    """An answer in its standard form: " Yes. " is "yes", and "2,0" and "२" are "2"."""
    text = "_".join(normalize("NFKC", answer).casefold().split())
    text = re.sub(r"^['’]|[\u200b\ufe0f\ufeff]|(?<=\w)[.!]$", "", text)
    number = re.fullmatch(r"(\d)([.,]0+)?(e\+?0+)?", text)
    return str(int(number[1])) if number else text


def check_marks(name: str, cell_of: Mapping[str, str], conventions: Conventions) -> None:
    """Refuse marks that may not mean what they seem to.

    `cell_of` has the first cell of each normalised answer in the sheet.
    """
    marks = cell_of.keys() - {"", UNSURE}
    if "x" in marks:
        where = f"{name}, cell {cell_of['x']}"
        if marks & _TICKS:
            cause = '"x" means yes, but beside ticks it may mean no'
            raise DataError(cause, "Write yes or no.", where)
        if len(marks) > 1 and marks <= _YES and not conventions.blank_is_no:
            cause = '"x" means yes, but in a sheet with another yes and without a no it may mean no'
            fix = "Write yes or no. If the judge marked only what to accept, give --blank-is-no."
            raise DataError(cause, fix, where)
    if UNSURE in cell_of:
        where = f"{name}, cell {cell_of[UNSURE]}"
        doubt = 'a tick turns into "?" in a file that is not saved as UTF-8'
        if not marks:
            fix = "Write yes or no, or leave this sheet out."
            raise DataError(f'the only answer is "?", and {doubt}', fix, where)
        if marks == {"x"}:
            cause = f'"x" means yes, but beside "?" it may mean no, since {doubt}'
            raise DataError(cause, "Write yes or no.", where)
        if marks <= _NO - {"f", "0"} and not conventions.partial:
            fix = 'Write yes for any tick. To count "?" as unsure, give --partial.'
            raise DataError(f'the sheet has "?" and no yes, and {doubt}', fix, where)
