"""From sheets to expressions (NICE, section 4), translation scores (6.1), references or usages."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import cast

from clonetk.core import DataError, UsageError, counted, excerpt, log, signature
from clonetk.core.files import Paths, open_inputs
from clonetk.judging.corrections import corrected, without_repeats
from clonetk.judging.items import Item, agreement, check_decided, check_rows, items_of
from clonetk.judging.judgements import Conventions, FilledSheet, read_sheet
from clonetk.judging.predictions import CarriedPredictions, credited
from clonetk.judging.usage_votes import check_blanks, tally_usages
from clonetk.records import BadRows, Record, extended
from clonetk.records.schemas.expressions import ExpressionRecord, RatingRecord, TranslationRecord
from clonetk.scoring.agreement import translation_score

# MERGED ratings:
# From ratings of translations to their scores (NICE, section 6.1).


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


# MERGED tallying:
# From sheets to expressions (NICE, section 4), translation scores (6.1), references or usages.


def tally(
    sheets: Paths,
    *,
    min_votes: int | None = None,
    blank_is_no: bool = False,
    figurative: str | None = None,
    keep_all: bool = False,
    partial: bool = False,
    bad: BadRows | None = None,
) -> list[Record]:
    """Count filled sheets, one for each judge.

    Candidates give those with `min_votes` (by default, everybody's), and translations give scores
    for each language and then each expression. `keep_all` gives every row with its answers instead.
    Predictions all come back, with the answers that have `min_votes` added to `references`.
    Occurrences come back with the `usage` that has `min_votes`; if judges wrote yes and no,
    `figurative` says which of those means figurative. Sheets that are not finished are refused,
    unless `partial`, or unless `keep_all` can give a null for what is undecided.
    """
    conventions = Conventions(blank_is_no, figurative, partial)
    skipped_before = bad.count if bad else 0
    filled: list[FilledSheet] = []
    for source in open_inputs(sheets):
        filled.append(read_sheet(source, conventions, bad))
        if bool(filled[-1].predictions.total) != bool(filled[0].predictions.total):
            cause = f"only one of it and {filled[0].name} is a sheet of predictions"
            raise DataError(cause, "Tally them apart.", source.name)
        if filled[-1].has_occurrences != filled[0].has_occurrences:
            cause = f"only one of it and {filled[0].name} is a sheet of occurrences"
            raise DataError(cause, "Tally them apart.", source.name)
        if filled[-1].question != filled[0].question:
            cause = f"it holds {filled[-1].question}s, and {filled[0].name} {filled[0].question}s"
            raise DataError(cause, "Tally candidates and translations apart.", source.name)
    if figurative is not None and not filled[0].has_occurrences:
        raise UsageError("--figurative is for sheets of occurrences")
    # Whoever skips rows has asked for the rest.
    partial = partial or bool(bad and bad.count > skipped_before)
    if not (partial or filled[0].predictions.total):
        check_rows(filled)
    if filled[0].question == "rating":
        if min_votes is not None or blank_is_no:
            raise UsageError("--min-votes and --blank-is-no are for verdicts, not for ratings")
        return list(map(dict, tally_ratings(items_of(filled, None), keep_all, partial)))
    if min_votes is not None and not 1 <= min_votes <= len(filled):
        cause = f"--min-votes is {min_votes}, with {counted(len(filled), 'sheet')}"
        raise UsageError(cause, f"Give 1 to {len(filled)}.")
    min_votes = min_votes or len(filled)
    settings = signature(
        judges=len(filled),
        min_votes=min_votes,
        blank_is_no=blank_is_no,
        figurative=figurative,
        partial=partial or None,
    )
    items = items_of(filled, 0 if blank_is_no else None)
    if filled[0].has_occurrences:
        if blank_is_no:
            check_blanks(filled)
        lacking = [min_votes - max(item.given.count(0), item.given.count(1)) for item in items]
        check_decided(items, lacking, partial or keep_all)
        return list(map(dict, tally_usages(items, min_votes, settings, keep_all)))
    lacking = [min_votes - sum(item.given) for item in items]
    if filled[0].predictions.total:
        carried = CarriedPredictions()
        for sheet in filled:
            carried.add(sheet.predictions, sheet.name)
        predictions = carried.whole()
        check_decided(items, lacking, partial)
        verdicts = _tally_verdicts(items, min_votes, settings, "wrong answer")
        return credited(predictions, verdicts, with_votes=keep_all)
    check_decided(items, lacking, partial or keep_all)
    candidates = _tally_verdicts(items, min_votes, settings, "candidate")
    if not keep_all:
        candidates = without_repeats([record for record in candidates if record["accepted"]])
    return list(map(dict, candidates))


def _tally_verdicts(
    items: list[Item], min_votes: int, settings: str, noun: str
) -> list[ExpressionRecord]:
    kappa = agreement([item for item in items if not item.is_added], "")
    has_unsure = any(item.unsure for item in items)
    indexes = {str(item.record.get("index") or "") for item in items} - {""}
    records, undecided = [], []
    for item in items:
        votes, unknown = sum(item.given), item.answers.count(None)
        accepted = True if votes >= min_votes else None if votes + unknown >= min_votes else False
        verdict = ExpressionRecord(accepted=accepted, votes=votes, judges=len(item.given))
        verdict |= {"kappa": kappa, "comments": item.comments, "tally_signature": settings}
        if accepted is None:
            undecided.append(item)
        if has_unsure:
            verdict["unsure"] = item.unsure
        if item.is_added:
            verdict["added"] = True
            if len(indexes) == 1:
                verdict["index"] = min(indexes)
        records.append(corrected(extended(_without_old_verdict(item), verdict), item.corrections))
    kept = [record for record in records if record["accepted"]]
    log.log(
        logging.INFO if kept else logging.WARNING,
        f"Accepted {len(kept):,} of {counted(len(items), noun)}, "
        f"each by at least {min_votes} of {counted(len(items[0].answers), 'judge')}.",
    )
    pairs = zip(items, records, strict=True)
    if changed := sum(item.record["expression"] != record["expression"] for item, record in pairs):
        log.info('Corrected %s; see "original_expression".', counted(changed, "citation form"))
    _report_undecided(undecided, noun)
    return records


def _without_old_verdict(item: Item) -> Record:
    """A record that is judged a second time must not keep the first judges' answers."""
    old = ("unsure", "corrections") if "tally_signature" in item.record else ()
    return {name: value for name, value in item.record.items() if name not in old}


def _report_undecided(items: list[Item], noun: str) -> None:
    """Count the undecided items by what each lacks."""
    added = [item for item in items if item.is_added]
    unsure = [item for item in items if item.unsure and not item.is_added]
    blank = [item for item in items if not (item.unsure or item.is_added)]
    for group, why, fix in (
        (blank, "for want of a verdict", "--keep-all writes those too."),
        (unsure, 'because of a "?"', "--keep-all writes those too."),
        (added, "among the added rows", "Ask the others, or lower --min-votes."),
    ):
        if group:
            what, first = counted(len(group), noun), excerpt(group[0].record["expression"])
            log.info("Undecided %s: %s, first %s. %s", why, what, first, fix)
