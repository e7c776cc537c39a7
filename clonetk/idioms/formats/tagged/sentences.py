"""A sentence with its expressions marked, as every tagged format reads it."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from clonetk.idioms.spans import Span
from clonetk.records import Row

_QUOTED = re.compile(r'"(?:[^"]|"")++"')


class Word(NamedTuple):
    """`lemma` is empty where the file gives none. The parts of French "du" share one `span`."""

    form: str
    lemma: str
    span: Span


class Expression(NamedTuple):
    """`words` are places in the sentence's words, in order. `name` is empty if none is given."""

    words: list[int]
    category: str
    name: str = ""
    is_predicted: bool = False


class Sentence(NamedTuple):
    """`fields` pass through to each of its rows, and say where it was read."""

    text: str
    words: list[Word]
    expressions: list[Expression]
    fields: Row


def unquoted(cell: str) -> str:
    """A cell less the quotes that a spreadsheet puts around it. A lone quotation mark is a word."""
    return cell[1:-1].replace('""', '"') if _QUOTED.fullmatch(cell) else cell


def aligned(forms: Sequence[str], text: str) -> list[Span] | None:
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


def running_text(forms: Sequence[str], given: str = "") -> tuple[str, list[Span]]:
    """The text and each form's place in it. The text is `given` if the forms spell that."""
    from clonetk.corpus.formats.tokens import spaced

    if (spans := aligned(forms, given)) is not None:
        return given, spans
    if carry_their_spaces(forms):
        text = "".join(forms).strip()
    else:
        text = spaced([form.strip() for form in forms if form.strip()])
    return text, aligned(forms, text) or []


def carry_their_spaces(forms: Sequence[str]) -> bool:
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
