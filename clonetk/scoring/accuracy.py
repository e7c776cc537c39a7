"""What counts as a right answer: the exact phrase, or any form of its idiom.

For accuracy (CLoNE, section 3.3) every word matches, whatever spaces a tokeniser has added. Chinese
and Japanese are scored by the character, as is usual.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal

import regex

from clonetk.core import signature
from clonetk.core.settings import CheckedSettings, setting
from clonetk.records import MASK
from clonetk.records.grouping import group_by
from clonetk.records.schemas.results import PredictionRecord, SummaryFields
from clonetk.text.folding import folded, same_word, without_optional_marks
from clonetk.text.languages import known_language, language_code, language_of
from clonetk.text.patterns.answers import is_form
from clonetk.text.tokens import (
    SOUTHEAST_ASIAN,
    normalise_phrase,
    segment_by_character,
    split_parts,
    split_words,
)

_PLAIN_QUOTES = str.maketrans("“”", '""')
_SPACE_IN_THAI = regex.compile(rf"(?<={SOUTHEAST_ASIAN.pattern}) (?={SOUTHEAST_ASIAN.pattern})")
_ADDED_SPACE = regex.compile(
    r"(?<=\w)(?: ?(n) ?(') ?(t)\b| ?(') ?(s|re|ve|ll|d|m)\b| (-) (?=\w))", regex.IGNORECASE
)
_SPLIT_WORD = regex.compile(r"\b(can(?= not\b)|(?:gon|wan)(?= na\b)|got(?= ta\b)) ", regex.I)


def is_correct(target: str, prediction: str, case_sensitive: bool = False) -> bool:
    """Whether the words and punctuation are the same, in the same order.

    >>> is_correct("It 's a hair's - breadth", "it’s a hair's-breadth")
    True
    >>> is_correct("spilled the beans", "spill the beans")
    False
    """
    if target == prediction:
        return True
    wanted, given = _pieces(target, case_sensitive), _pieces(prediction, case_sensitive)
    if case_sensitive or not (_lacks_lower_case(target) or _lacks_lower_case(prediction)):
        return wanted == given
    return len(wanted) == len(given) and all(map(same_word, wanted, given))


def _lacks_lower_case(text: str) -> bool:
    """Only such a text may leave out what tells two words apart, as Greek capitals do accents."""
    return text == text.upper()


def tokens(text: str, case_sensitive: bool = False) -> list[str]:
    """Words and punctuation marks, with "do n't" and "well - read" put together again."""
    return _comparable(split_words(_normalised(text, case_sensitive)), case_sensitive)


@lru_cache(maxsize=2**14)
def _pieces(phrase: str, case_sensitive: bool) -> tuple[str, ...]:
    parts = _comparable(split_parts(_normalised(phrase, case_sensitive)), case_sensitive)
    return tuple(piece for part in parts for piece in part.partition("'") if piece)


def _comparable(words: list[str], case_sensitive: bool) -> list[str]:
    return list(map(without_optional_marks if case_sensitive else folded, words))


def _normalised(text: str, case_sensitive: bool) -> str:
    text = " ".join((text if case_sensitive else text.lower()).split())
    if not text.isascii():
        text = _SPACE_IN_THAI.sub("", normalise_phrase(text.translate(_PLAIN_QUOTES)))
    if "'" in text or " - " in text:
        text = _ADDED_SPACE.sub(lambda match: "".join(match.groups("")), text)
    return segment_by_character(_SPLIT_WORD.sub(r"\1", text))


@dataclass(frozen=True, kw_only=True)
class ScoringSettings(CheckedSettings):
    """The options of every command that scores predictions."""

    case_sensitive: bool = setting(False, "Count a difference of letter case as wrong.")
    language: str | None = setting(
        None, "The language, such as fr; by default it is detected.", metavar="CODE"
    )
    partial: bool = setting(False, "Use a run that was cut short, up to its last full checkpoint.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.language is not None:
            object.__setattr__(self, "language", language_code(self.language))

    def checker(self, tested: Sequence[PredictionRecord]) -> "AnswerChecker":
        return AnswerChecker("accuracy", self.case_sensitive, self.language, tested)


@dataclass(frozen=True, kw_only=True)
class MetricSettings(ScoringSettings):
    metric: Literal["accuracy", "idiom_accuracy"] = setting(
        "accuracy", "What counts as right: the exact phrase, or any form of its idiom."
    )

    def checker(self, tested: Sequence[PredictionRecord]) -> "AnswerChecker":
        return AnswerChecker(self.metric, self.case_sensitive, self.language, tested)


@dataclass(frozen=True)
class AnswerChecker:
    """Checks one run's answers. `is_right` follows the score that `metric` names.

    An answer's language is `language`, or else its record's, or else that of its task's sentences
    or of all those that the run was `tested` on.
    """

    metric: str
    case_sensitive: bool
    language: str | None
    tested: Sequence[PredictionRecord]

    def fields(self, **settings: object) -> SummaryFields:
        """What a result says about how it was judged, with its other `settings` signed too."""
        settings["case_sensitive"] = self.case_sensitive
        if self.metric != "accuracy":
            settings |= {"metric": self.metric, "language": self.language}
        signed = signature(**settings)
        return {"metric": self.metric, "case_sensitive": self.case_sensitive, "signature": signed}

    def is_right(self, row: PredictionRecord) -> bool:
        return self.is_exact(row) if self.metric == "accuracy" else self.is_right_idiom(row)

    def is_exact(self, row: PredictionRecord) -> bool:
        return self.is_among(row["prediction"], targets_of(row))

    def is_among(self, answer: str, phrases: Sequence[str]) -> bool:
        return any(is_correct(phrase, answer, self.case_sensitive) for phrase in phrases)

    def is_right_idiom(self, row: PredictionRecord) -> bool:
        answer, task, targets = row["prediction"], row.get("task"), targets_of(row)
        if any(is_correct(target, answer) for target in targets):
            return True
        own = row.get("language")
        language = self.language or (known_language(own) if isinstance(own, str) else None)
        languages = [language] if language else self._detected.get(task, self._detected[None])
        return any(is_form(answer, task, t, code) for code in languages for t in targets)

    @cached_property
    def _detected(self) -> dict[str | None, set[str]]:
        """The languages that each task may be in. A run may mix them, and a task may be small."""
        tasks, whole = group_by(self.tested, lambda row: row.get("task")), _languages(self.tested)
        return {task: whole | _languages(own) for task, own in tasks.items()} | {None: whole}


def _languages(rows: Iterable[PredictionRecord]) -> set[str]:
    """Bare phrases are too short to be sure of, so they may always be English."""
    sentences, phrases = [], []
    for row in rows:
        if text := row.get("sentence") or row.get("input"):
            sentences.append(str(text).replace(MASK, row["target"]))
        else:
            phrases.append(row["target"])
    found = {language_of([*sentences, *phrases]) or "en"}
    return found | {"en"} if phrases else found


def targets_of(row: PredictionRecord) -> list[str]:
    """Every phrase that the record's `target` listed."""
    return [row["target"], *row.get("other_targets", ())]


def phrases_in(row: Mapping[str, object], field: str) -> list[str] | None:
    """A field's list of phrases, or None if it is no such list. One reference needs no list."""
    value = row.get(field)
    if isinstance(value, str) and field == "references" and not value.startswith("["):
        return [value]
    if isinstance(value, list) and all(isinstance(phrase, str) for phrase in value):
        return value
    return None
