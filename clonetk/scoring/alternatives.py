"""Scores for blanks with several right answers, and for systems that give several guesses."""

from collections.abc import Sequence
from statistics import fmean

from clonetk.core import excerpt, log
from clonetk.records import where
from clonetk.records.schemas.results import PredictionRecord, ScoreRecord
from clonetk.scoring.judge import Judge, targets_of


def usable_lists(rows: Sequence[PredictionRecord]) -> set[str]:
    """Which of `references` and `alternatives` a run has, as text."""
    usable = {"references"} if any("other_targets" in row for row in rows) else set()
    for field in ("references", "alternatives"):
        given = [row for row in rows if row.get(field) is not None]
        if odd := next((row for row in given if _phrases(row, field) is None), None):
            place = where(odd) or "a record"
            log.warning("%s is not scored: in %s it is not a list of text.", excerpt(field), place)
            usable.discard(field)
        elif given:
            usable.add(field)
    return usable


def has_five_guesses(checkpoint: Sequence[PredictionRecord]) -> bool:
    """Whether the system gave five guesses where it could. A beam search may find fewer."""
    return any(len(_phrases(row, "alternatives") or ()) >= 5 for row in checkpoint)


def list_scores(
    rows: Sequence[PredictionRecord], lists: set[str], judge: Judge, has_five: bool
) -> ScoreRecord:
    """The scores that rest on the `usable_lists`. Those of ranks are null without five guesses."""
    scores = ScoreRecord()
    if "references" in lists:
        scores["any_reference_accuracy"] = fmean(_is_any_reference(row, judge) for row in rows)
    if "alternatives" in lists and not has_five:
        scores["recall_at_5"] = scores["mrr"] = None
    elif "alternatives" in lists:
        ranks = [_rank(row, judge) for row in rows]
        scores["recall_at_5"] = fmean(rank is not None and rank <= 5 for rank in ranks)
        scores["mrr"] = fmean(0 if rank is None else 1 / rank for rank in ranks)
    return scores


def _is_any_reference(row: PredictionRecord, judge: Judge) -> bool:
    references = [phrase for phrase in _phrases(row, "references") or () if phrase.strip()]
    return judge.is_among(row["prediction"], targets_of(row) + references)


def _rank(row: PredictionRecord, judge: Judge) -> int | None:
    """The place of the first right guess, from 1. Without alternatives, the answer is the guess."""
    guesses = _phrases(row, "alternatives") or [row["prediction"]]
    targets = targets_of(row)
    return next((n for n, guess in enumerate(guesses, 1) if judge.is_among(guess, targets)), None)


def _phrases(row: PredictionRecord, field: str) -> list[str] | None:
    value = row.get(field)
    if isinstance(value, str) and field == "references" and not value.startswith("["):
        return [value]
    if isinstance(value, list) and all(isinstance(phrase, str) for phrase in value):
        return value
    return None
