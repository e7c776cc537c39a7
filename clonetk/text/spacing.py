"""Writing a file's own tokens as running text, and finding each token's place in that text."""

from collections.abc import Sequence
from itertools import pairwise

import regex

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}ー\u3000-\u303f\uff01-\uff20]"
_JOINS_LEFT = regex.compile(
    rf"(?:[.,;:!?…%)\]}}”]+|''|n['’]t|['’](?:s|m|d|re|ve|ll))$|(?={_UNSPACED})\p{{P}}", regex.I
)
# An elided word joins the next (l', qu', dell'), but English "boys'" and "goin'" do not.
_JOINS_RIGHT = regex.compile(r"(?:[(\[{“„¿¡]|``|(?!\p{L}+(?:s|in)['’])\p{L}+['’])$")
_IS_UNSPACED = regex.compile(_UNSPACED)


def spaced(forms: Sequence[str]) -> str:
    """Tokens with the usual spaces, for a corpus that does not record where they were.

    >>> spaced(["Well", ",", "I", "do", "n't", "(", "l'", "eau", ")", "goin'", "on", "."])
    "Well, I don't (l'eau) goin' on."
    """
    parts, before, in_quotes = [], "", False
    for form in forms:
        if form.isalnum() and before.isalnum() and form.isascii():
            joins = False
        elif form == '"':
            joins, in_quotes = in_quotes, not in_quotes
        else:
            joins = (before == '"' and in_quotes) or _joins(before, form)
        parts.append(form if joins or not before else f" {form}")
        before = form
    return "".join(parts)


def _joins(before: str, form: str) -> bool:
    if _JOINS_LEFT.match(form) or _JOINS_RIGHT.match(before):
        return True
    return bool(_IS_UNSPACED.match(before[-1:]) and _IS_UNSPACED.match(form))


def aligned(forms: Sequence[str], text: str) -> list[tuple[int, int]] | None:
    """Where each form stands in `text`, or None if they do not spell it, spaces aside.

    >>> aligned(["Do", "n't", "go"], "Don't  go"), aligned(["Do"], "Don't")
    ([(0, 2), (2, 5), (7, 9)], None)
    """
    unspaced = ["".join(form.split()) for form in forms]
    if "".join(unspaced) != "".join(text.split()):
        return None
    places = [place for place, character in enumerate(text) if not character.isspace()]
    spans, done, end = [], 0, 0
    for form in unspaced:
        start = places[done] if form else end
        done += len(form)
        end = places[done - 1] + 1 if form else end
        spans.append((start, end))
    return spans


def running_text(forms: Sequence[str], given: str = "") -> tuple[str, list[tuple[int, int]]]:
    """The text and each form's place in it. The text is `given` if the forms spell that."""
    if (spans := aligned(forms, given)) is not None:
        return given, spans
    if _carry_their_spaces(forms):
        text = "".join(forms).strip()
    else:
        text = spaced([form.strip() for form in forms if form.strip()])
    return text, aligned(forms, text) or []


def _carry_their_spaces(forms: Sequence[str]) -> bool:
    """Whether each token ends in the space that follows it, as in ID10M.

    A stray space after one token does not count: that would run the other words together.
    """
    with_space = sum(form[-1:].isspace() for form in forms)
    run_together = sum(
        _is_cased(before[-1:]) and _is_cased(after[:1]) for before, after in pairwise(forms)
    )
    return with_space > run_together


def _is_cased(letter: str) -> bool:
    return letter.swapcase() != letter
