"""`tally`: from filled sheets to records.

Candidates give the accepted expressions (NICE, section 4), and translations their scores (6.1).
Predictions gain references, and occurrences a usage.
"""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from itertools import permutations, starmap, zip_longest

from clonetk.core import DataError, UsageError, counted, excerpt, log, signature
from clonetk.core.files import Paths, open_inputs
from clonetk.core.settings import called_with, setting
from clonetk.idioms.columns import unused_name
from clonetk.judging.evidence import forms_of
from clonetk.judging.judgements import FilledSheet, MarkMeanings, read_sheet
from clonetk.judging.predictions import CarriedPredictions, with_accepted_answers
from clonetk.judging.sheets import SheetKind, refuse_shared_names
from clonetk.judging.votes import (
    JudgedItem,
    agreement,
    check_decided,
    check_rows,
    items_of,
    spelling_key,
    translation_score,
)
from clonetk.nice.expressions import adds_words, entry_named, expression_id, is_within
from clonetk.records import BadRows, Record, extended
from clonetk.records.grouping import group_by, key_of
from clonetk.records.schemas.examples import FIGURATIVE, LITERAL, JudgedUseRecord
from clonetk.records.schemas.expressions import (
    Dropped,
    ExpressionRecord,
    RatingRecord,
    TranslationRecord,
    without,
)
from clonetk.scoring.usage import has_predicted_label
from clonetk.text.patterns.notation import is_plain
from clonetk.text.tokens import phrase_forms


@dataclass(frozen=True)
class TallyArguments(MarkMeanings):
    sheets: Paths
    _: KW_ONLY
    min_votes: int | None = setting(
        None,
        "Votes that decide a row. Give 1 if the judges shared out the rows.",
        shown="every judge's",
    )
    keep_all: bool = setting(False, "Write every row's record, with its answers.")
    bad: BadRows | None = None


@called_with(TallyArguments)
def tally(asked: TallyArguments) -> list[Record]:
    """Count filled sheets, one for each judge.

    Candidates give those with `min_votes` (by default, everybody's), and translations give scores
    for each language and then each expression. `keep_all` gives every row with its answers instead.
    Predictions all come back, with the answers that have `min_votes` added to `references`.
    Occurrences come back with the `usage` that has `min_votes`; if judges wrote yes and no,
    `figurative` says which of those means figurative. Sheets that are not finished are refused,
    unless `partial`, or unless `keep_all` can give a null for what is undecided.
    """
    bad = asked.bad
    skipped_before = bad.count if bad else 0
    sheets = [read_sheet(source, asked, bad) for source in open_inputs(asked.sheets)]
    kind = _kind_of_all(sheets)
    if asked.figurative is not None and kind != "occurrences":
        raise UsageError("--figurative is for sheets of occurrences")
    # Whoever skips rows has asked for the rest.
    partial = asked.partial or bool(bad and bad.count > skipped_before)
    if not partial and kind != "predictions":
        check_rows(sheets)
    items = items_of(sheets)
    if kind == "translations":
        if asked.min_votes is not None or asked.blank_is_no:
            raise UsageError("--min-votes and --blank-is-no are for verdicts, not for ratings")
        return list(map(dict, _tally_ratings(items, asked.keep_all, partial)))
    min_votes = len(sheets) if asked.min_votes is None else asked.min_votes
    if not 1 <= min_votes <= len(sheets):
        cause = f"--min-votes is {min_votes}, with {counted(len(sheets), 'sheet')}"
        raise UsageError(cause, f"Give 1 to {len(sheets)}.")
    stamp = signature(
        judges=len(sheets),
        min_votes=min_votes,
        blank_is_no=asked.blank_is_no,
        figurative=asked.figurative,
        partial=partial or None,
    )
    predictions = _all_predictions(sheets) if kind == "predictions" else []
    # An undecided answer would be scored as wrong. Elsewhere `keep_all` gives it a null.
    if not partial and (kind == "predictions" or not asked.keep_all):
        check_decided(items, min_votes)
    if kind == "predictions":
        verdicts = _tally_verdicts(items, min_votes, stamp, "wrong answer")
        return with_accepted_answers(predictions, verdicts, with_votes=asked.keep_all)
    if kind == "occurrences":
        uses = _tally_occurrences(items, min_votes, stamp)
        return [dict(use) for use in uses if asked.keep_all or use["usage"]]
    records = _tally_verdicts(items, min_votes, stamp, "candidate")
    if not asked.keep_all:
        records = _merged([record for record in records if record["accepted"]])
    return list(map(dict, records))


def _kind_of_all(sheets: list[FilledSheet]) -> SheetKind:
    first, *others = sheets
    for sheet in others:
        if sheet.kind != first.kind:
            cause = f"it is a sheet of {sheet.kind}, and {first.name} one of {first.kind}"
            raise DataError(cause, "Tally them apart.", sheet.name)
    return first.kind


def _all_predictions(sheets: list[FilledSheet]) -> list[Record]:
    carried = CarriedPredictions()
    for sheet in sheets:
        carried.add(sheet.predictions, sheet.name)
    return carried.whole()


def _tally_verdicts(
    items: list[JudgedItem], min_votes: int, stamp: str, noun: str
) -> list[ExpressionRecord]:
    """Every item's record with its verdict, which is null while missing answers could change it."""
    kappa = agreement([item for item in items if not item.is_added])
    has_unsure = any(item.unsure for item in items)
    indexes = {str(item.question.record.get("index") or "") for item in items} - {""}
    records, undecided = [], []
    for item in items:
        votes, unknown = item.votes, item.answers.count(None)
        accepted = True if votes >= min_votes else None if votes + unknown >= min_votes else False
        verdict = ExpressionRecord(accepted=accepted, votes=votes, judges=len(item.given))
        verdict |= {"kappa": kappa, "comments": item.comments, "tally_signature": stamp}
        if accepted is None:
            undecided.append(item)
        if has_unsure:
            verdict["unsure"] = item.unsure
        if item.is_added:
            verdict["added"] = True
            if len(indexes) == 1:
                verdict["index"] = min(indexes)
        # A record that is judged a second time must not keep the first judges' answers.
        old = ("unsure", "corrections") if "tally_signature" in item.question.record else ()
        record = {name: value for name, value in item.question.record.items() if name not in old}
        corrections = [row.correction for row in item.rows if row.correction]
        records.append(_corrected(extended(record, verdict), corrections))
    kept = [record for record in records if record["accepted"]]
    log.log(
        logging.INFO if kept else logging.WARNING,
        f"Accepted {len(kept):,} of {counted(len(items), noun)}, "
        f"each by at least {min_votes} of {counted(len(items[0].answers), 'judge')}.",
    )
    pairs = zip(items, records, strict=True)
    if changed := sum(item.question.expression != record["expression"] for item, record in pairs):
        log.info('Corrected %s; see "original_expression".', counted(changed, "citation form"))
    _report_undecided(undecided, noun)
    return records


def _report_undecided(items: list[JudgedItem], noun: str) -> None:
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
            what, first = counted(len(group), noun), excerpt(group[0].question.expression)
            log.info("Undecided %s: %s, first %s. %s", why, what, first, fix)


def _corrected(record: ExpressionRecord, corrections: Sequence[str]) -> ExpressionRecord:
    """The record under the form that most of the correcting judges gave. A tie changes nothing."""
    if not corrections:
        return record
    listed = extended(record, ExpressionRecord(corrections=list(corrections)))
    (best, votes), *others = Counter(map(spelling_key, corrections)).most_common()
    if others and others[0][1] == votes:
        log.warning(
            'The corrections of %s differ, so it stays as it was; see "corrections": %s.',
            excerpt(record["expression"]),
            ", ".join(map(excerpt, corrections)),
        )
        return listed
    chosen = next(text for text in corrections if spelling_key(text) == best)
    if chosen == record["expression"]:
        return listed
    original = record.get("original_expression", record["expression"])
    renamed = ExpressionRecord(expression=chosen, original_expression=original)
    if best == spelling_key(record["expression"]):
        return listed | renamed
    kept = without(listed, Dropped.BY_CORRECTION)
    # An id that was made from the old words goes. A user's own stays.
    old_id = expression_id(phrase_forms(record["expression"]))
    if "signature" in record or record.get("id") == old_id:
        kept.pop("id", None)
    uses = _uses_of(record)
    # A name that is part of every form finds more than their uses, and a longer one finds fewer.
    forms = uses.get("forms", ())
    is_shorter = all(len(chosen) <= len(form) and is_within(chosen, form) for form in forms)
    if is_shorter or adds_words(record["expression"], chosen, forms):
        return extended(kept, renamed)
    return extended(kept, renamed | uses)


def _uses_of(record: ExpressionRecord) -> ExpressionRecord:
    """The fields by which an entry keeps its occurrences under another name.

    A pattern has no list of forms, and is found by `original_expression`.
    """
    forms, counts = forms_of(record), record.get("form_counts")
    if not forms and (entry := entry_named(record["expression"])) and is_plain(entry.parts):
        # `measure` may have counted other forms too.
        is_counted = "signature" in record and "count" in record and "per_million" not in record
        forms, counts = [record["expression"]], [record["count"]] if is_counted else None
    uses = ExpressionRecord(forms=forms) if forms else ExpressionRecord()
    if counts:
        uses |= {"form_counts": counts, "count": sum(counts)}
    if "example" in record:
        uses["example"] = record["example"]
    return uses


def _merged(records: Sequence[ExpressionRecord]) -> list[ExpressionRecord]:
    """The records, with those that a correction made the same as one entry of all their forms."""
    merged = []
    for group in group_by(records, lambda record: spelling_key(record["expression"])).values():
        is_renamed = any("original_expression" in record for record in group)
        merged += [_with_forms_of(group)] if is_renamed and len(group) > 1 else group
    if repeats := len(records) - len(merged):
        what = counted(repeats, "row")
        log.info("Merged %s into another of the same name; --keep-all writes all.", what)
    return merged


def _with_forms_of(group: Sequence[ExpressionRecord]) -> ExpressionRecord:
    """The first corrected record, with the forms of all. It has a `count` if those add up."""
    counts: dict[str, int | None] = {}
    for uses in map(_uses_of, group):
        counts |= zip_longest(uses.get("forms", ()), uses.get("form_counts", ()))
    first = next(record for record in group if "original_expression" in record)
    entry = {name: value for name, value in first.items() if name not in ("count", "form_counts")}
    forms = sorted(counts, key=lambda form: -(counts[form] or 0))
    merged = ExpressionRecord(forms=forms) if forms else ExpressionRecord()
    if forms and None not in counts.values():
        merged["form_counts"] = [counts[form] or 0 for form in forms]
        # A use of "in spite of" is one of "spite of" too.
        if not any(starmap(is_within, permutations(forms, 2))):
            merged["count"] = sum(merged["form_counts"])
    return extended(entry, merged)


def _tally_occurrences(
    items: list[JudgedItem], min_votes: int, stamp: str
) -> list[JudgedUseRecord]:
    """Each occurrence with the usage that has `min_votes` and more than the other, or with null."""
    kappa = agreement(items)
    records = []
    for item in items:
        figurative, literal = item.given.count(1), item.given.count(0)
        usage = None
        if figurative != literal and item.votes >= min_votes:
            usage = FIGURATIVE if figurative > literal else LITERAL
        verdict = JudgedUseRecord(usage=usage, figurative_votes=figurative, literal_votes=literal)
        verdict |= {"unsure": item.unsure, "comments": item.comments}
        verdict |= {"kappa": kappa, "tally_signature": stamp}
        records.append(extended(_with_original_usage(item.question.record), verdict))
    usages = [record["usage"] for record in records]
    log.log(
        logging.INFO if any(usages) else logging.WARNING,
        f"Of {counted(len(items), 'occurrence')}, {usages.count(FIGURATIVE):,} are figurative and "
        f"{usages.count(LITERAL):,} literal, each by at least {min_votes} of "
        f"{counted(len(items[0].answers), 'judge')}.",
    )
    if undecided := [record for record in records if record["usage"] is None]:
        log.warning(
            "Undecided: %s, first %s. --min-votes asks for fewer votes, and --keep-all writes all.",
            counted(len(undecided), "occurrence"),
            excerpt(undecided[0]["sentence"]),
        )
    return records


def _with_original_usage(occurrence: Record) -> Record:
    """Keep a data set's label, or a user's own `usage`, which the verdict will replace."""
    if has_predicted_label(occurrence):
        return {**occurrence, "label_predicted": False}
    if occurrence.get("usage") is None or "figurative_votes" in occurrence:
        return occurrence
    return {**occurrence, unused_name("usage", occurrence): occurrence["usage"]}


def _tally_ratings(
    items: list[JudgedItem], keep_all: bool, partial: bool
) -> Sequence[Mapping[str, object]]:
    """The scores of each language and then of each expression, or each row with its ratings."""
    if not keep_all:
        refuse_shared_names(item.question for item in items)
        # The sentences that a system failed on must count against it.
        failed = [i for i in items if not (i.given or i.question.record["translation"].strip())]
        if failed and not partial:
            cause = f"no judge rated {counted(len(failed), 'empty translation')}"
            raise DataError(cause, "Rate each 0, or give --partial to score the rest.")
    groups = group_by(items, lambda item: key_of(item.question.record, ("language", "system")))
    has_unsure = any(item.unsure for item in items)
    scores = [score for group in groups.values() for score in _language_scores(group, has_unsure)]
    if keep_all:
        return [
            extended(
                item.question.record,
                TranslationRecord(ratings=item.answers, comments=item.comments),
            )
            for item in items
        ]
    signed = RatingRecord(signature=signature(partial=partial or None))
    return [score | signed for score in sorted(scores, key=lambda score: "expression" in score)]


def _language_scores(items: list[JudgedItem], has_unsure: bool) -> Iterator[RatingRecord]:
    """One language's score, and then that of each expression in it."""
    first = items[0].question.record
    language, system = first["language"], first.get("system")
    by_expression = group_by(items, lambda item: item.question.expression)
    counts = {
        expression: _rating_counts(group, has_unsure) for expression, group in by_expression.items()
    }
    rated = [count["score"] for count in counts.values() if count["score"] is not None]
    total = _rating_counts(items, has_unsure)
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


def _rating_counts(items: list[JudgedItem], has_unsure: bool) -> RatingRecord:
    ratings = [rating for item in items for rating in item.given]
    count = RatingRecord(
        score=translation_score(*map(ratings.count, range(3))),
        n=len(ratings),
        rated_0=ratings.count(0),
        rated_1=ratings.count(1),
        rated_2=ratings.count(2),
        blank=sum(row.is_blank for item in items for row in item.rows),
    )
    if has_unsure:
        count["unsure"] = sum(item.unsure for item in items)
    if cut_off := sum(item.question.record.get("status") == "truncated" for item in items):
        count["cut_off"] = cut_off
    return count
