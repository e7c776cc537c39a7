"""Scores of telling literal from figurative uses: accuracy, macro F1 and calibration."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

from clonetk.core import DataError, UsageError, counted, log, signature
from clonetk.records import Record, checked, extended, where
from clonetk.records.grouping import (
    check_fields,
    differ_in,
    file_names,
    grouped,
    source_of,
    subsets,
)
from clonetk.records.schemas.examples import (
    FIGURATIVE,
    USAGES,
    DetectionRecord,
    UsageScoreRecord,
    idiom_of,
)
from clonetk.records.schemas.results import SETTING_PREFIX
from clonetk.records.upgrade import upgraded
from clonetk.scoring.intervals import TAILS, Interval, wilson

RESAMPLES = 10_000
_BINS = 10
_LABELS = ("run", "system", "dataset", "split", "detector", "detection_signature")
_METHOD = ("model", "strategy", "seed")

Confusion = Mapping[tuple[str, str], int]
"""How often each true usage met each predicted one."""


def is_use(record: Mapping[str, Any]) -> bool:
    """Whether it is its usage that can be scored. A filled blank may carry these fields too."""
    return ("predicted_usage" in record or "usage" in record) and "prediction" not in record


def has_gold_label(record: Mapping[str, Any]) -> bool:
    return record.get("usage") not in (None, "") and not has_predicted_label(record)


def has_predicted_label(record: Mapping[str, Any]) -> bool:
    """Whether an example's usage is only what `detect` predicted, and so is no gold label."""
    return str(upgraded(record).get("label_predicted")).lower() == "true"


def detected_only(record: Mapping[str, Any]) -> str | None:
    """The usage that `detect --only` kept, if the record came through it."""
    return upgraded(record).get("detected_only") or None


def can_be_scored(record: Mapping[str, Any]) -> bool:
    is_labelled = is_use(record) and has_gold_label(record)
    return is_labelled and "predicted_usage" in record and not detected_only(record)


def labels_of(record: Mapping[str, Any]) -> Record:
    """The fields that say what judged a use. Uses that differ in one are scored apart."""
    fields = list(_LABELS)
    # Once `detect` has signed a use, any `model` or `seed` came with its data set.
    if not record.get("detection_signature"):
        fields += [name for name in record if name in _METHOD or name.startswith(SETTING_PREFIX)]
    return {field: record[field] for field in fields if field in record}


def evaluate_usage(
    records: Iterable[Mapping[str, Any]], by: set[str], resamples: int, seed: int
) -> list[UsageScoreRecord]:
    """A score for each file, detector and split, and in those for each value of `by`'s fields."""
    if "step" in by:
        raise UsageError("literal and figurative uses have no steps", "Leave out --by step.")
    groups: dict[object, list[DetectionRecord]] = {}
    unlabelled = predicted = learnt = 0
    for record in records:
        use = checked(record, DetectionRecord, "predicted_usage")
        if only := detected_only(use):
            cause = f"`detect --only {only}` left out the other uses, and with them its mistakes"
            raise DataError(cause, "To score a detector, leave out --only.", where(use))
        if not has_gold_label(use):
            unlabelled += 1
            predicted += has_predicted_label(use)
            continue
        if _was_learnt(use):
            learnt += 1
            continue
        task = str(idiom_of(use)) if "task" in by else ""
        labels = [
            (name, repr(value)) for name, value in labels_of(use).items() if value is not None
        ]
        groups.setdefault((source_of(use), task, frozenset(labels)), []).append(use)
    if learnt and not groups:
        cause = "the head has learnt the sentence of every labelled use"
        raise DataError(cause, "Test it on other uses, or give `clonetk detect` --keep-leaks.")
    if predicted and not groups:
        cause = 'each "usage" is an earlier prediction of `detect`, and so is no gold label'
        raise DataError(cause, "Label the uses with `clonetk sheet` and `clonetk tally`.")
    if not groups:
        fix = "`clonetk mask --keep-literal` and `clonetk tally` write it."
        raise DataError('no record has a "usage" to compare "predicted_usage" with', fix)
    if unlabelled:
        log.warning('Left out %s with no gold "usage".', counted(unlabelled, "record"))
    if learnt:
        log.info("Left out %s whose sentence the head has learnt.", counted(learnt, "use"))
    files = file_names({source_of(uses[0]) for uses in groups.values()})
    fields = sorted(by - {"task"})
    check_fields([use for uses in groups.values() for use in uses], fields, "--by")
    scores = []
    for values, uses in (lot for alike in groups.values() for lot in subsets(alike, fields)):
        _refuse_repeats(uses)
        names = labels_of(uses[0])
        if len(files) > 1:
            names["file"] = files[source_of(uses[0])]
        if "task" in by:
            names["task"] = idiom_of(uses[0])
        score = _scores(uses, resamples, seed)
        score["signature"] = signature(resamples=resamples, seed=seed)
        scores.append(extended(names | values, score))
    log.info("Scored %s.", counted(sum(map(len, groups.values())), "use"))
    return scores


def judged_uses(records: Iterable[Mapping[str, Any]]) -> Iterator[Mapping[str, Any]]:
    """Each use with `correct`, which is null where the scores would leave the use out."""
    for record in records:
        use = checked(record, DetectionRecord, "predicted_usage")
        counts = has_gold_label(use) and not _was_learnt(use)
        yield {**use, "correct": use["usage"] == use["predicted_usage"] if counts else None}


def _was_learnt(use: DetectionRecord) -> bool:
    return str(use.get("sentence_learnt")).lower() == "true"


def _refuse_repeats(uses: Sequence[Mapping[str, Any]]) -> None:
    """Refuse the uses of several systems, or copies of one's. A data set may repeat a few."""
    alike = grouped(uses, "id", "sentence", "span", "task", "expression", "idiom")
    if any(differ_in(same, "usage") for same in alike if not same[0].get("sentence")):
        return  # Other uses share an id, as where ids start again in each fold.
    named = [same for same in alike if same[0].get("id") is not None]
    repeats = [same for same in named if differ_in(same, "predicted_usage")]
    if len(alike) > 1 and math.gcd(*map(len, alike)) > 1:
        is_known = len(named) == len(alike) or all(same[0].get("sentence") for same in alike)
        repeats += alike if is_known else []
    if repeats:
        fix = 'Keep one copy, or tell the systems apart with --by FIELD or a "run" for each.'
        raise DataError(f"a use is judged {len(repeats[0])} times", fix, where(repeats[0][-1]))


def macro_f1(confusion: Confusion) -> float:
    """The mean F1 of the usages that occur, as truth or as prediction."""
    scores = [f1_of(usage, confusion) for usage in USAGES]
    return fmean(score for score in scores if score is not None)


def f1_of(usage: str, confusion: Confusion) -> float | None:
    """The F1 of one usage, or None if it is neither true nor predicted of any use."""
    mentions = sum(count * pair.count(usage) for pair, count in confusion.items())
    return 2 * confusion.get((usage, usage), 0) / mentions if mentions else None


def calibration_error(probabilities: Sequence[float], outcomes: Sequence[bool]) -> float:
    """The expected calibration error: the mean gap between probability and outcome in ten bins.

    >>> calibration_error([0.75, 0.75, 0.25, 0.25], [True, True, True, False])
    0.25
    """
    gaps = [0.0] * _BINS
    for probability, outcome in zip(probabilities, outcomes, strict=True):
        gaps[min(int(probability * _BINS), _BINS - 1)] += probability - outcome
    return sum(map(abs, gaps)) / len(outcomes)


def _scores(uses: Sequence[DetectionRecord], resamples: int, seed: int) -> UsageScoreRecord:
    confusion = Counter((str(use["usage"]), use["predicted_usage"]) for use in uses)
    correct = sum(confusion[usage, usage] for usage in USAGES)
    truth = Counter(str(use["usage"]) for use in uses)
    [(commonest, majority)] = truth.most_common(1)
    low, high = wilson(correct / len(uses), len(uses))
    f1_low, f1_high = _macro_f1_interval(confusion, resamples, seed)
    score = UsageScoreRecord(
        n=len(uses),
        accuracy=correct / len(uses),
        accuracy_low=low,
        accuracy_high=high,
        macro_f1=macro_f1(confusion),
        macro_f1_low=f1_low,
        macro_f1_high=f1_high,
        figurative_f1=f1_of("figurative", confusion),
        literal_f1=f1_of("literal", confusion),
        majority_accuracy=majority / len(uses),
        majority_macro_f1=macro_f1({(usage, commonest): n for usage, n in truth.items()}),
    )
    given = [use.get("figurative_probability") for use in uses]
    probabilities = [probability for probability in given if probability is not None]
    if len(probabilities) == len(uses):
        outcomes = [use["usage"] == FIGURATIVE for use in uses]
        pairs = zip(probabilities, outcomes, strict=True)
        score["brier"] = fmean((probability - outcome) ** 2 for probability, outcome in pairs)
        score["calibration_error"] = calibration_error(probabilities, outcomes)
    return score


def _macro_f1_interval(confusion: Confusion, resamples: int, seed: int) -> Interval:
    """The 95% Bayesian bootstrap interval, with half a use added to each cell (Jeffreys' prior).

    A plain resample never holds a kind of error that the sample lacks, so it could have no width.
    """
    import numpy as np

    counts = np.array([confusion.get((truth, guess), 0) for truth in USAGES for guess in USAGES])
    draws = np.random.default_rng(seed).dirichlet(counts + 0.5, resamples)
    right, wrong = draws[:, [0, 3]], draws[:, [1, 2]].sum(1, keepdims=True)
    low, high = np.quantile((2 * right / (2 * right + wrong)).mean(1), TAILS)
    observed = macro_f1(confusion)
    return min(float(low), observed), max(float(high), observed)
