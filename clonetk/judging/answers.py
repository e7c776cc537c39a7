"""The answers that a judge may write."""

import re
from collections.abc import Collection, Mapping

from clonetk.core import DataError, log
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
# Yes and no answer "is it figurative?". Here "f" is figurative, so "t" is no answer.
USAGE_YES_AND_NO = dict.fromkeys(_YES - {"t"}, 1) | dict.fromkeys(_NO - {"f"}, 0)
USAGE_SCALE = (
    USAGE_YES_AND_NO | dict.fromkeys(_FIGURATIVE, 1) | dict.fromkeys(_LITERAL, 0),
    "figurative, literal or ?",
)


def normalised(answer: str) -> str:
    """An answer in its standard form: " Yes. " is "yes", and "2,0" and "२" are "2"."""
    text = "_".join(normalize("NFKC", answer).casefold().split())
    text = re.sub(r"^['’]|[\u200b\ufe0f\ufeff]|(?<=\w)[.!]$", "", text)
    number = re.fullmatch(r"(\d)([.,]0+)?(e\+?0+)?", text)
    return str(int(number[1])) if number else text


def check_marks(name: str, cell_of: Mapping[str, str], values: Collection[int | None]) -> None:
    """Refuse or warn of marks that may not mean what they seem to.

    `cell_of` has the first cell of each normalised answer in the sheet, and `values` their values.
    """
    if "x" in cell_of:
        where = f"{name}, cell {cell_of['x']}"
        if cell_of.keys() & _TICKS:
            cause = '"x" means yes, but beside ticks it may mean no'
            raise DataError(cause, "Write yes or no.", where)
        if len(cell_of) > 1 and len(values) == 1:
            log.warning('%s: "x" counts as yes. This sheet has no no; did "x" mean that?', where)
    if UNSURE in cell_of:
        where = f"{name}, cell {cell_of[UNSURE]}"
        doubt = 'a tick turns into "?" in a file that is not saved as UTF-8'
        if set(values) == {None}:
            fix = "Write yes or no, or leave this sheet out."
            raise DataError(f'the only answer is "?", and {doubt}', fix, where)
        if "x" in cell_of and cell_of.keys() <= {"x", UNSURE, ""}:
            cause = f'"x" means yes, but beside "?" it may mean no, since {doubt}'
            raise DataError(cause, "Write yes or no.", where)
        if not any(values):
            log.warning('%s: "?" counts as unsure. This sheet has no yes, and %s.', where, doubt)
