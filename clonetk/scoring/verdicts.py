"""Each prediction's verdict: whether it is right, and which idiom was written."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from clonetk.records import Record
from clonetk.records.grouping import group_by, key_of
from clonetk.records.schemas.results import PredictionRecord
from clonetk.scoring.accuracy import tokens
from clonetk.scoring.checkpoints import Run
from clonetk.scoring.correctness import AnswerChecker, targets_of

_CANDIDATES = 10


def verdicts(runs: Sequence[Run], checker: AnswerChecker) -> Iterator[tuple[Run, list[Record]]]:
    """Each run's last predictions, with `correct`, `idiom_correct` and `predicted_task`."""
    # One training's splits and usages are runs of their own, but know the same idioms.
    for parts in group_by(runs, lambda run: key_of(run.fields, ("run", "file"))).values():
        idioms = _Idioms([row for run in parts for row in run.steps[run.last]])
        for run in parts:
            own = checker.of(run)
            # Once piped on, only a label keeps the runs of several files apart.
            file = run.fields.get("file")
            name = {"run": file} if file and run.fields["run"] is None else {}
            yield (
                run,
                [{**row, **name, **_verdict(row, own, idioms)} for row in run.steps[run.last]],
            )


def _verdict(row: PredictionRecord, checker: AnswerChecker, idioms: "_Idioms") -> Record:
    return {
        "correct": checker.is_exact(row),
        "idiom_correct": checker.is_right_idiom(row),
        "predicted_task": row.get("predicted_task") or idioms.written_in(row, checker),
    }


class _Idioms:
    """The tasks that some predictions were tested on, found by their phrases."""

    def __init__(self, rows: Sequence[PredictionRecord]) -> None:
        self._example: dict[str, PredictionRecord] = {}
        self._by_phrase: dict[tuple[str, ...], set[str]] = defaultdict(set)
        self._by_stem: dict[str, set[str]] = defaultdict(set)
        for row in rows:
            if (task := row.get("task")) is not None:
                self._example.setdefault(task, row)
                for target in targets_of(row):
                    self._by_phrase[tuple(tokens(target))].add(task)
                for stem in _stems(" ".join([task.replace("_", " "), *targets_of(row)])):
                    self._by_stem[stem].add(task)

    def written_in(self, row: PredictionRecord, checker: AnswerChecker) -> str | None:
        """The task that has the answer as a target, or else the one of which it is a form."""
        answer, own = row["prediction"], row.get("task")
        if tasks := self._by_phrase.get(tuple(tokens(answer))):
            return own if own in tasks else min(tasks)
        if checker.is_right_idiom(row):
            return own
        for task in self._candidates(answer):
            if checker.is_right_idiom(self._example[task] | {"prediction": answer}):
                return task
        return None

    def _candidates(self, answer: str) -> list[str]:
        """The tasks that share the rarest words with the answer. Matching all would be slow."""
        weights = Counter[str]()
        for stem in _stems(answer):
            tasks = self._by_stem.get(stem, set())
            weights.update({task: len(self._example) // len(tasks) for task in tasks})
        return sorted(weights, key=lambda task: (-weights[task], task))[:_CANDIDATES]


def _stems(phrase: str) -> set[str]:
    return {word[:3] for word in tokens(phrase)}
