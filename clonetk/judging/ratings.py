"""From ratings of translations to their scores (NICE, section 6.1)."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from clonetk.core import counted, log, signature
from clonetk.judging.items import Item, agreement
from clonetk.records import extended
from clonetk.records.schemas.expressions import RatingRecord, TranslationRecord
from clonetk.scoring.agreement import translation_score


def tally_ratings(
    items: list[Item], keep_all: bool, partial: bool
) -> Sequence[Mapping[str, object]]:
    groups: dict[tuple[str, str | None], list[Item]] = defaultdict(list)
    for item in items:
        record = cast(TranslationRecord, item.record)
        groups[record["language"], record.get("system")].append(item)
    has_unsure = any(item.unsure for item in items)
    scores = [score for key, group in groups.items() for score in _scores(*key, group, has_unsure)]
    if keep_all:
        return [
            extended(item.record, TranslationRecord(ratings=item.answers, comments=item.comments))
            for item in items
        ]
    signed = RatingRecord(signature=signature(partial=partial or None))
    return [score | signed for score in sorted(scores, key=lambda score: "expression" in score)]


def _scores(
    language: str, system: str | None, items: list[Item], has_unsure: bool
) -> Iterator[RatingRecord]:
    """One language's score, and then that of each expression in it."""
    by_expression: dict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_expression[item.record["expression"]].append(item)
    counts = {expression: _count(group, has_unsure) for expression, group in by_expression.items()}
    rated = [count["score"] for count in counts.values() if count["score"] is not None]
    total = _count(items, has_unsure)
    total |= {"expressions": len(rated), "imperfect": sum(score < 100 for score in rated)}
    if rated:
        log.info(
            f"{language}: {total['score']:.1f}% from {counted(total['n'], 'rating')}; "
            f"{total['imperfect']} of {counted(len(rated), 'expression')} short of perfect."
        )
    if unrated := len(counts) - len(rated):
        log.warning("%s: no rating, so no score, for %s.", language, counted(unrated, "expression"))
    names = RatingRecord(language=language, system=system)
    yield {**names, **total, "kappa": agreement(items, f"{language}: ")}
    for expression, count in counts.items():
        yield {**names, "expression": expression, **count}


def _count(items: list[Item], has_unsure: bool) -> RatingRecord:
    ratings = [rating for item in items for rating in item.given]
    count = RatingRecord(
        score=translation_score(ratings),
        n=len(ratings),
        rated_0=ratings.count(0),
        rated_1=ratings.count(1),
        rated_2=ratings.count(2),
        blank=sum(len(item.rows) - item.unsure for item in items) - len(ratings),
    )
    if has_unsure:
        count["unsure"] = sum(item.unsure for item in items)
    if cut_off := sum(item.record.get("status") == "truncated" for item in items):
        count["cut_off"] = cut_off
    return count
