"""Streaming LDA over a frozen encoder: it only adds to sums, so it has nothing to overwrite.

It uses each training example's task as a label, and no task when it predicts.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from torch import Tensor

from clonetk.core import DataError, counted, excerpt, log
from clonetk.idioms.sets import task_key
from clonetk.learning.analytic.encoding import FeatureExtractor, StreamVectors
from clonetk.learning.analytic.lda import (
    FEW_IDIOMS,
    Discriminant,
    FormSums,
    OutputVectors,
    Scorer,
    SharedStatistics,
    best_guesses,
    log_odds,
    weights_for,
)
from clonetk.learning.distributed import World
from clonetk.learning.learner import State
from clonetk.learning.saved.saved_run import SavedRun
from clonetk.models.blanks import Blank, Example, Guess, answer_fields
from clonetk.models.devices import return_freed_memory
from clonetk.records.schemas.results import PredictionRecord

_GROWTH = 1.25
"""What idioms share is measured again when the examples have grown by this factor."""
_CHUNK = 256


class AnalyticLearner:
    def __init__(self, settings: Any, world: World, saved: Path | None) -> None:
        """`settings` are `AnalyticSettings`."""
        model = str(saved or settings.model)
        self._features = features = FeatureExtractor(
            settings, model, world.device, not settings.no_cache
        )
        self.encoder, self.world = features.encoder, world
        self.sums = FormSums(features.width, features.size, world.device)
        self.resolved: dict[str, Any] = {}
        self._vectors = StreamVectors(features.encode, world)
        self._scorers = ScorerCache(self.sums, cache(self.encoder.output_vectors))
        self._waiting: list[Example] = []
        if saved:
            with _saved_state(saved) as state:
                self.restore(state)

    def prefetch(self, training: Sequence[Blank], held_out: Sequence[Blank]) -> None:
        self.flush()
        self._vectors.prefetch(training, held_out)

    def learn(self, batch: Sequence[Example], step: int) -> None:
        """Examples wait until they are needed or many, since larger batches encode faster."""
        if not all(example.task for example in batch):
            cause = "a training example has no task, and --strategy analytic needs idiom labels"
            raise DataError(cause, "Give each example a task, as clonetk mask does.")
        self._waiting += batch
        if len(self._waiting) >= _CHUNK:
            self.flush()

    def flush(self) -> None:
        if self._waiting:
            blanks = [example.blank for example in self._waiting]
            self.sums.add(self._waiting, self._vectors.of_training(blanks))
            self._scorers.invalidate(example.task for example in self._waiting)
            self._waiting = []

    def predict(self, blanks: Sequence[Blank], top_k: int = 1) -> list[list[Guess]]:
        return self._guesses(blanks, top_k, lambda: [self._scorers.exact()])

    def estimate(self, blanks: Sequence[Blank], top_k: int = 1) -> list[list[Guess]]:
        return self._guesses(blanks, top_k, self._scorers.approximate)

    def state(self) -> State:
        self.flush()
        return self.sums.state() | self._features.state() | self._scorers.state()

    def restore(self, state: State) -> None:
        self._features.restore(state)
        self.sums.restore(state)
        self._scorers.restore(state)
        self._waiting = []

    def export(self, folder: Path) -> None:
        self.flush()
        if self.world.is_main:
            self.encoder.save(folder)
            scorer = self._scorers.exact().state() if self.sums.totals else State()
            (self.sums.state() | self._features.state() | scorer).write(folder, "analytic")

    def _guesses(
        self, blanks: Sequence[Blank], top_k: int, build: Callable[[], list[Scorer]]
    ) -> list[list[Guess]]:
        self.flush()
        if not self.sums.totals:
            return [[Guess("")] for _ in blanks]
        scorers, guesses = build(), []
        for start in range(0, len(blanks), _CHUNK):
            chunk = blanks[start : start + _CHUNK]
            odds = log_odds(scorers, self._vectors.of_held_out(chunk))
            guesses += best_guesses(scorers, chunk, odds, top_k)
        return guesses


class ScorerCache:
    """Keeps the discriminant up to date with the sums: exactly, or cheaply at a task's end."""

    def __init__(self, sums: FormSums, output_vectors: OutputVectors) -> None:
        self._sums, self._output_vectors = sums, output_vectors
        self._exact: Scorer | None = None
        self._by_idiom: dict[str, Scorer] = {}
        self._stale: set[str] = set()
        self._shared: SharedStatistics | None = None
        self._measured_on = 0

    def invalidate(self, tasks: Iterable[str]) -> None:
        """These idioms have new examples."""
        self._stale.update(tasks)
        self._exact = None

    def exact(self) -> Scorer:
        if self._exact is None:
            self._by_idiom = {}
            return_freed_memory()
            discriminant, sizes = Discriminant(self._sums, self._output_vectors), self._sums.sizes()
            self._exact = discriminant.scorer(weights_for(len(sizes)))
            self._by_idiom, self._stale = dict(self._exact.by_idiom()), set()
            self._shared = discriminant.shared if len(sizes) > FEW_IDIOMS else None
            self._measured_on = sizes.total()
        return self._exact

    def approximate(self) -> list[Scorer]:
        """Every idiom's own sums are up to date, but what they share may be a little old."""
        sizes = self._sums.sizes()
        if self._exact or not self._shared or sizes.total() >= _GROWTH * self._measured_on:
            return [self.exact()]
        if self._stale:
            part = Discriminant(
                self._sums, self._output_vectors, tasks=self._stale, shared=self._shared
            )
            self._by_idiom.update(part.scorer(weights_for(len(sizes))).by_idiom())
            self._stale = set()
        return [self._by_idiom[task] for task in sorted(sizes)]

    def state(self) -> State:
        """What a resumed run needs in order to approximate as the unbroken one would."""
        if not self._shared:
            return State()
        tensors = {
            "shared.centre": self._shared.centre,
            "shared.root": self._shared.root.cpu(),
            "shared.shapes": torch.stack(list(self._shared.shapes.values())),
        }
        values = {"shapes": list(self._shared.shapes), "examples": self._measured_on}
        return State(tensors, {"shared": values})

    def restore(self, state: State) -> None:
        """Call it after the sums are restored."""
        self._by_idiom, self._stale, self._shared = {}, set(), None
        self.invalidate(self._sums.sizes())
        if values := state.values.get("shared"):
            names = ("centre", "root", "shapes")
            centre, root, offsets = (state.tensors[f"shared.{name}"].clone() for name in names)
            shapes = dict(zip(values["shapes"], offsets, strict=True))
            self._shared = SharedStatistics(centre, root.to(self._sums.device), shapes)
            self._measured_on = values["examples"]


class SavedAnalytic:
    """Predicts with a finished run's stored discriminant, among all its idioms or some."""

    def __init__(self, settings: Any, device: torch.device, run: SavedRun) -> None:
        features = FeatureExtractor(settings, str(run.folder), device, cached=False)
        with _saved_state(run.folder) as state:
            features.restore(state)
            self.scorer = Scorer.of_state(run.rules.analytic_state(state, features))
        if len(self.scorer.centre) != features.size:
            raise DataError("the saved statistics do not fit the model", "Train the run again.")
        self._features = features
        self._listed: Tensor | None = None

    def restrict_to(self, names: Sequence[str], partial: bool) -> list[str]:
        """Rank only these idioms, each named by its task or by a form. Gives their tasks."""
        tasks = _named_tasks(self.scorer, names, partial)
        self._listed = torch.tensor([task in tasks for task in self.scorer.tasks])
        return sorted(tasks)

    def answers(self, blanks: Sequence[Blank], top_k: int) -> list[PredictionRecord]:
        odds = log_odds([self.scorer], self._features.encode(blanks))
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


def _named_tasks(scorer: Scorer, names: Sequence[str], partial: bool) -> set[str]:
    by_name: dict[str, set[str]] = {}
    by_form: dict[str, set[str]] = {}
    for task, phrase in zip(scorer.tasks, scorer.phrases, strict=True):
        by_name.setdefault(task_key(task), set()).add(task)
        by_form.setdefault(task_key(phrase), set()).add(task)
    known = by_form | by_name
    unknown = [name for name in dict.fromkeys(names) if task_key(name) not in known]
    tasks = {task for name in names for task in known.get(task_key(name), ())}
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


@contextmanager
def _saved_state(folder: Path) -> Iterator[State]:
    """What a finished run stored. Whatever it lacks while in use is reported as damage."""
    try:
        yield State.read(folder, "analytic")
    except (OSError, ValueError, KeyError, TypeError, SafetensorError):
        cause = "analytic.json or analytic.safetensors is missing or damaged"
        raise DataError(cause, "Name a finished run of --strategy analytic.", str(folder)) from None
