"""What counts as a right answer."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property

from clonetk.core import UsageError, excerpt, signature
from clonetk.records import MASK
from clonetk.records.schemas.results import PredictionRecord, SummaryFields
from clonetk.scoring.accuracy import is_correct
from clonetk.scoring.checkpoints import Run
from clonetk.text.languages import language_code, language_of
from clonetk.text.patterns.answers import is_form

METRICS = ("accuracy", "idiom_accuracy")


@dataclass(frozen=True)
class AnswerChecker:
    """`metric` is the score whose idea of a right answer `is_right` follows.

    An answer's language is `language`, or else its record's, or else that of its task's sentences
    or of all those in its `run`.
    """

    metric: str = "accuracy"
    case_sensitive: bool = False
    language: str | None = None
    run: Run | None = None

    def __post_init__(self) -> None:
        if self.metric not in METRICS:
            cause = f"--metric cannot be {excerpt(self.metric)}"
            raise UsageError(cause, f"Give {' or '.join(METRICS)}.")
        if self.language is not None:
            language_code(self.language)

    def of(self, run: Run) -> "AnswerChecker":
        return replace(self, run=run)

    @property
    def stated_language(self) -> str | None:
        return _code(self.language) if self.language else None

    def fields(self, **settings: object) -> SummaryFields:
        """What a result says about how it was judged, with its other `settings` signed too."""
        settings["case_sensitive"] = self.case_sensitive
        if self.metric != "accuracy":
            settings |= {"metric": self.metric, "language": self.stated_language}
        signed = signature(**settings)
        return {"metric": self.metric, "case_sensitive": self.case_sensitive, "signature": signed}

    def accuracy(self, rows: Sequence[PredictionRecord]) -> float:
        return sum(map(self.is_right, rows)) / len(rows)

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
        language = self.stated_language or (_code(own) if isinstance(own, str) else None)
        languages = [language] if language else self._detected.get(task, self._detected[None])
        return any(is_form(answer, task, t, code) for code in languages for t in targets)

    @cached_property
    def _detected(self) -> dict[str | None, set[str]]:
        """The languages that each task may be in. A run may mix them, and a task may be small."""
        rows = self.run.steps[self.run.last] if self.run else []
        tasks: dict[str | None, list[PredictionRecord]] = {}
        for row in rows:
            tasks.setdefault(row.get("task"), []).append(row)
        whole = _languages(rows)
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


@cache
def _code(name: str) -> str | None:
    """None for a name that is no language's, since a record's field may mean something else."""
    try:
        return language_code(name)
    except UsageError:
        return None


def targets_of(row: PredictionRecord) -> list[str]:
    """Every phrase that the record's `target` listed."""
    return [row["target"], *row.get("other_targets", ())]
