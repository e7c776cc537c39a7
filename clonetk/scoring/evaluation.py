"""The scores of CLoNE's Tables 1 to 3: accuracy, and BLEU and ROUGE on phrase and sentence.

Where predictions list other right answers or ranked guesses, those are scored too.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import chain, islice
from statistics import fmean
from typing import Any

from clonetk.core import Advance, DataError, UsageError, counted, excerpt, log, progress, signature
from clonetk.core.settings import called_with, seed_setting, setting
from clonetk.records import MASK, SPAN_FIX, Record, kind_of, parts, where
from clonetk.records.grouping import check_fields, field_names, group_by, key_of, subsets
from clonetk.records.runs import PREDICTION_LABELS, is_grouped
from clonetk.records.schemas.examples import UsageScoreRecord
from clonetk.records.schemas.results import PredictionRecord, ScoreRecord, SummaryFields
from clonetk.scoring.accuracy import (
    AnswerChecker,
    ScoringSettings,
    is_correct,
    phrases_in,
    targets_of,
    tokens,
)
from clonetk.scoring.checkpoints import Run, group_fields, group_runs, task_fields
from clonetk.scoring.intervals import wilson
from clonetk.scoring.overlap import bleu_version, corpus_bleu, rouge_l, sentence_bleu
from clonetk.scoring.usage import RESAMPLES, evaluate_usage, is_use, judged_uses

_AXES = {"task", "step"}
_IDIOMS_TRIED = 10
_SCORE_FIELDS = {"signature", "scored_by", *UsageScoreRecord.__annotations__}
_SCORE_FIELDS |= ScoreRecord.__annotations__.keys() - SummaryFields.__annotations__.keys()

_Pair = tuple[list[list[str]], list[str]]
"""The tokens of each target, and of the answer."""


@dataclass(frozen=True)
class EvaluateArguments(ScoringSettings):
    predictions: Iterable[Mapping[str, Any]]
    _: KW_ONLY
    by: str | Iterable[str] = setting(
        (),
        "Score each value of any field apart, such as task. With step, score each full "
        "checkpoint; with task,step or group,step, every step where it was predicted.",
        metavar="FIELDS",
        repeatable=True,
        shown=None,
    )
    each: bool = setting(False, "Write the last predictions, each with its verdict.")
    resamples: int = setting(
        RESAMPLES, "Samples for the 95% interval of macro F1.", least=1, most=10**7
    )
    seed: int = seed_setting()


@called_with(EvaluateArguments)
def evaluate(asked: EvaluateArguments) -> list[Record]:
    """Score each run's last step, or apart for each "task", "step" or other field in `by`.

    With `each`, give the last step's predictions instead, each with its verdict.

    Uses with `usage` and `predicted_usage` get the scores of a classifier instead. `resamples`
    and `seed` are for the interval of their macro F1.
    """
    keys, each = set(field_names(asked.by)), asked.each
    if keys and each:
        raise UsageError("--each gives no scores, so --by does nothing", "Give one of them.")
    _refuse_clashes(keys)
    rest = iter(asked.predictions)
    first = list(islice(rest, 1))
    if first and is_use(first[0]):
        uses = chain(first, rest)
        found = (
            judged_uses(uses) if each else evaluate_usage(uses, keys, asked.resamples, asked.seed)
        )
        return list(map(dict, found))
    runs = group_runs(chain(first, rest), asked, needs=sorted(keys & _AXES))
    if each:
        return [row for _, rows in verdicts(runs) for row in rows]
    check_fields([row for run in runs for row in run.final], sorted(keys), "--by")
    scores = score_runs(runs, keys)
    total = sum(score["n"] for score in scores)
    log.info("Scored %s of %s.", counted(total, "prediction"), counted(len(runs), "run"))
    return scores


def _refuse_clashes(by: set[str]) -> None:
    """A score repeats these fields, so they must not pass for its own, or for another kind's."""
    if taken := by & _SCORE_FIELDS:
        cause = f"cannot score by {excerpt(min(taken))}, since a score has a field of that name"
        raise UsageError(cause, "Copy it to a field of another name.")
    if kind_of(dict.fromkeys([*by, "n", "accuracy"])) is not ScoreRecord:
        cause = f"scores by {','.join(sorted(by))} would pass for another kind of record"
        raise UsageError(cause, "Give fewer fields, or see `clonetk table --kind confusion`.")


def score_runs(runs: list[Run], by: set[str]) -> list[Record]:
    """`evaluate`, for predictions that are already grouped."""
    groups = {run: list(_groups(run, by)) for run in runs}
    scores = []
    total = sum(len(rows) for own in groups.values() for _, rows in own)
    with progress("Scoring sentences", total) as advance:
        for run, own in groups.items():
            checker, exact_case = run.checker, run.checker.case_sensitive
            signed = signature(
                case_sensitive=exact_case, language=checker.language, sacrebleu=bleu_version()
            )
            lists = _usable_lists([row for _, rows in own for row in rows])
            has_five = {step: _has_five_guesses(rows) for step, rows in run.steps.items()}
            for fields, rows in own:
                score = _phrase_scores(rows, checker)
                score |= _total_scores(rows, checker, advance)
                score |= _list_scores(rows, lists, checker, has_five[fields["step"]])
                score |= _failed_replies(rows)
                score |= ScoreRecord(case_sensitive=exact_case, signature=signed)
                scores.append({**fields, **score})
    if any(score["total_bleu"] is None for score in scores):
        log.warning(
            'total_bleu and total_rouge are null where a prediction lacks "sentence" and "span", '
            'and an "input" with one %s.',
            MASK,
        )
    if any(score.get("mrr", 0) is None for score in scores):
        log.warning(
            "recall_at_5 and mrr are null where no prediction has five alternatives. They need "
            "--top-k 5 or more, and a model that has five answers to choose from."
        )
    return scores


def _groups(run: Run, by: set[str]) -> Iterator[tuple[Record, list[PredictionRecord]]]:
    # A score over all tasks needs a full checkpoint; one task can also be scored at its own end.
    within = sorted(by - {*_AXES, *PREDICTION_LABELS, "split"})  # A run has one value of those.
    is_apart = "task" in by or ("group" in by and is_grouped(run.fields))
    steps = [run.last] if "step" not in by else list(run.steps) if is_apart else run.full
    for step in steps:
        fields: Record = {**run.fields, "step": step}
        if (seconds := run.steps[step][0].get("train_seconds")) is not None:
            fields["train_seconds"] = seconds
        for together in run.by_task(step).values() if "task" in by else [run.steps[step]]:
            for values, rows in subsets(together, within):
                if "task" in by:
                    values |= task_fields(rows[0])
                elif is_apart:
                    values |= group_fields(rows)
                yield fields | values, rows


def _failed_replies(rows: Sequence[PredictionRecord]) -> ScoreRecord:
    """How many of a chat model's replies met the token limit, and how many were refusals."""
    if not any("cut_off" in row or ("reply" in row and "status" in row) for row in rows):
        return {}
    return {
        "cut_off": sum(
            bool(row.get("cut_off")) or row.get("status") == "truncated" for row in rows
        ),
        "refused": sum(row.get("status") == "refused" for row in rows),
    }


def _phrase_scores(rows: Sequence[PredictionRecord], checker: AnswerChecker) -> ScoreRecord:
    correct = sum(map(checker.is_exact, rows))
    low, high = wilson(correct / len(rows), len(rows))
    pairs = [_token_pair(row, checker) for row in rows]
    return {
        "n": len(rows),
        "accuracy": correct / len(rows),
        "accuracy_low": low,
        "accuracy_high": high,
        "idiom_accuracy": fmean(map(checker.is_right_idiom, rows)),
        "phrase_bleu": fmean(sentence_bleu(*pair) for pair in pairs),
        "phrase_corpus_bleu": corpus_bleu(pairs),
        "phrase_rouge": fmean(map(_best_rouge, pairs)),
    }


def _best_rouge(pair: _Pair) -> float:
    targets, answer = pair
    return max(rouge_l(target, answer) for target in targets)


def _token_pair(
    row: PredictionRecord, checker: AnswerChecker, before: str = "", after: str = ""
) -> _Pair:
    """The targets and the answer in a context. A right answer scores 100, however it is spaced."""
    targets, exact_case = targets_of(row), checker.case_sensitive
    references = [tokens(before + target + after, exact_case) for target in targets]
    for target, reference in zip(targets, references, strict=True):
        if is_correct(target, row["prediction"], exact_case):
            return [reference], reference
    return references, tokens(before + row["prediction"] + after, exact_case)


def _total_scores(
    rows: Sequence[PredictionRecord], checker: AnswerChecker, advance: Advance
) -> ScoreRecord:
    """Scores of the sentence with the answer spliced in."""
    rouges = []

    def pairs() -> Iterator[_Pair]:
        for row in rows:
            advance(1)
            if context := _context(row):
                pair = _token_pair(row, checker, *context)
                rouges.append(_best_rouge(pair))
                yield pair

    bleu = corpus_bleu(pairs())
    if len(rouges) < len(rows):
        return {"total_bleu": None, "total_rouge": None}
    return {"total_bleu": bleu, "total_rouge": fmean(rouges)}


def _context(row: PredictionRecord) -> tuple[str, str] | None:
    if row.get("sentence") is not None and row.get("span") is not None:
        before, phrase, after = parts(row)
        if not any(is_correct(target, phrase) for target in targets_of(row)):
            cause = f"the span holds {excerpt(phrase)}, but the target is {excerpt(row['target'])}"
            raise DataError(cause, SPAN_FIX, where(row))
        return before, after
    if isinstance(masked := row.get("input"), str) and masked.count(MASK) == 1:
        before, after = masked.split(MASK)
        return before, after
    return None


# Blanks with several right answers, and systems that give several guesses.


def _usable_lists(rows: Sequence[PredictionRecord]) -> set[str]:
    """Which of `references` and `alternatives` a run has, as text."""
    usable = {"references"} if any("other_targets" in row for row in rows) else set()
    for field in ("references", "alternatives"):
        given = [row for row in rows if row.get(field) is not None]
        if odd := next((row for row in given if phrases_in(row, field) is None), None):
            place = where(odd) or "a record"
            log.warning("%s is not scored: in %s it is not a list of text.", excerpt(field), place)
            usable.discard(field)
        elif given:
            usable.add(field)
    return usable


def _has_five_guesses(checkpoint: Sequence[PredictionRecord]) -> bool:
    """Whether the system gave five guesses where it could. A beam search may find fewer."""
    return any(len(phrases_in(row, "alternatives") or ()) >= 5 for row in checkpoint)


def _list_scores(
    rows: Sequence[PredictionRecord], lists: set[str], checker: AnswerChecker, has_five: bool
) -> ScoreRecord:
    """The scores that rest on the `_usable_lists`. Those of ranks are null without five guesses."""
    scores = ScoreRecord()
    if "references" in lists:
        scores["any_reference_accuracy"] = fmean(_is_any_reference(row, checker) for row in rows)
    if "alternatives" in lists and not has_five:
        scores["recall_at_5"] = scores["mrr"] = None
    elif "alternatives" in lists:
        ranks = [_rank(row, checker) for row in rows]
        scores["recall_at_5"] = fmean(rank is not None and rank <= 5 for rank in ranks)
        scores["mrr"] = fmean(0 if rank is None else 1 / rank for rank in ranks)
    return scores


def _is_any_reference(row: PredictionRecord, checker: AnswerChecker) -> bool:
    references = [phrase for phrase in phrases_in(row, "references") or () if phrase.strip()]
    return checker.is_among(row["prediction"], targets_of(row) + references)


def _rank(row: PredictionRecord, checker: AnswerChecker) -> int | None:
    """The place of the first right guess, from 1. Without alternatives, the answer is the guess."""
    guesses = phrases_in(row, "alternatives") or [row["prediction"]]
    targets = targets_of(row)
    return next((n for n, guess in enumerate(guesses, 1) if checker.is_among(guess, targets)), None)


# Each prediction's verdict: whether it is right, and which idiom was written.


def verdicts(runs: Sequence[Run]) -> Iterator[tuple[Run, list[Record]]]:
    """Each run's last predictions, with `correct`, `idiom_correct` and `predicted_task`."""
    # One training's splits and usages are runs of their own, but know the same idioms.
    for alike in group_by(runs, lambda run: key_of(run.fields, ("run", "file"))).values():
        idioms = _TestedIdioms([row for run in alike for row in run.final])
        for run in alike:
            # Once piped on, only a label keeps the runs of several files apart.
            file = run.fields.get("file")
            name = {"run": file} if file and run.fields["run"] is None else {}
            yield run, [{**row, **name, **_verdict(row, run.checker, idioms)} for row in run.final]


def _verdict(row: PredictionRecord, checker: AnswerChecker, idioms: "_TestedIdioms") -> Record:
    return {
        "correct": checker.is_exact(row),
        "idiom_correct": checker.is_right_idiom(row),
        "predicted_task": row.get("predicted_task") or idioms.written_in(row, checker),
    }


class _TestedIdioms:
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
        return sorted(weights, key=lambda task: (-weights[task], task))[:_IDIOMS_TRIED]


def _stems(phrase: str) -> set[str]:
    return {word[:3] for word in tokens(phrase)}
