"""Predicting with a finished analytic run, among all its idioms or among some."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from clonetk.core import DataError, counted, excerpt, fold, log
from clonetk.learning.analytic.lda import Discriminant
from clonetk.learning.analytic.reader import Reader, saved_state
from clonetk.learning.analytic.scorer import SCORER, Scorer, best_guesses, log_odds
from clonetk.learning.analytic.sums import Sums
from clonetk.learning.analytic.weights import WEIGHTS
from clonetk.learning.learner import answer_fields
from clonetk.models.blanks import Blank
from clonetk.records.schemas.results import PredictionRecord


class SavedAnalytic:
    """It reads the stored discriminant, and leaves the sums on disk."""

    def __init__(self, settings: Any, device: torch.device, folder: Path) -> None:
        self._reader = reader = Reader(settings, str(folder), device, cached=False)
        with saved_state(folder) as state:
            reader.restore(state)
            if SCORER in state.values:
                self.scorer = Scorer.of_state(state)
            else:
                # Up to release 0.2.0 a run stored only its sums, and every run used these weights.
                sums = Sums(reader.width, reader.size)
                sums.restore(state)
                self.scorer = Discriminant(sums, reader.encoder.output_vectors).scorer(WEIGHTS)
        if len(self.scorer.centre) != reader.size:
            raise DataError("the saved statistics do not fit the model", "Train the run again.")
        self._listed: Tensor | None = None

    def keep_to(self, names: Sequence[str], partial: bool = False) -> list[str]:
        """Rank only these idioms, each named by its task or by a form. Gives their tasks."""
        tasks = named_tasks(self.scorer, names, partial)
        self._listed = torch.tensor([task in tasks for task in self.scorer.tasks])
        return sorted(tasks)

    def answers(self, blanks: Sequence[Blank], top_k: int) -> list[PredictionRecord]:
        odds = log_odds([self.scorer], self._reader.encode(blanks))
        allowed = odds if self._listed is None else odds.masked_fill(~self._listed, -torch.inf)
        guesses = best_guesses([self.scorer], blanks, allowed, top_k)
        answers = [answer_fields(ranked, top_k) for ranked in guesses]
        if self._listed is not None:
            fits = fit_scores(self.scorer, odds, self._listed).tolist()
            for answer, score in zip(answers, fits, strict=True):
                answer["fits"], answer["fit_score"] = score > 0, round(score, 4)
        return answers


def fit_scores(scorer: Scorer, odds: Tensor, listed: Tensor) -> Tensor:
    """The log of how much likelier each sentence is with a listed idiom than with another.

    The others are the run's other idioms, and one of average frequency that it was never taught,
    for which a sentence is no evidence either way.
    """
    untaught = scorer.priors.logsumexp(0) - torch.tensor(len(scorer.directions)).log()

    def log_ratio(values: Tensor) -> Tensor:
        others = torch.logaddexp(values[..., ~listed].logsumexp(-1), untaught)
        return values[..., listed].logsumexp(-1) - others

    return log_ratio(odds) - log_ratio(scorer.priors)


def named_tasks(scorer: Scorer, names: Sequence[str], partial: bool = False) -> set[str]:
    by_name: dict[str, set[str]] = {}
    by_form: dict[str, set[str]] = {}
    for task, phrase in zip(scorer.tasks, scorer.phrases, strict=True):
        by_name.setdefault(_plain(task), set()).add(task)
        by_form.setdefault(_plain(phrase), set()).add(task)
    known = by_form | by_name
    unknown = [name for name in dict.fromkeys(names) if _plain(name) not in known]
    tasks = {task for name in names for task in known.get(_plain(name), ())}
    if not tasks:
        fix = f"Name them as its tasks do, such as {excerpt(scorer.tasks[0])}."
        raise DataError("the run was taught none of the idioms of --idioms", fix)
    if unknown:
        shown = ", ".join(map(excerpt, unknown[:5])) + (", ..." if len(unknown) > 5 else "")
        cause = f"the run was not taught {counted(len(unknown), 'idiom')} of --idioms: {shown}"
        if not partial:
            raise DataError(cause, "Take them off the list, or give --partial to rank the rest.")
        log.info("Ranking the rest, since %s", cause)
    return tasks


def _plain(name: str) -> str:
    return fold(name).replace("’", "'")
