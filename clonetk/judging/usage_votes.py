"""From people's verdicts on occurrences to records with a `usage`."""

import logging
from typing import cast

from clonetk.core import DataError, counted, excerpt, log
from clonetk.judging.items import Item, agreement
from clonetk.judging.judgements import FilledSheet
from clonetk.judging.usages import UsageQuestion
from clonetk.records import Record, extended
from clonetk.records.schemas.examples import (
    FIGURATIVE,
    LITERAL,
    JudgedUseRecord,
    has_predicted_label,
)


def tally_usages(
    items: list[Item], min_votes: int, settings: str, keep_all: bool
) -> list[JudgedUseRecord]:
    """Each occurrence with the usage that has `min_votes`, and more votes than the other.

    Those that have none are left out, unless `keep_all` gives them a null.
    """
    kappa = agreement(items, "")
    records = []
    for item in items:
        verdict = _verdict(item, min_votes) | {"kappa": kappa, "tally_signature": settings}
        occurrence = cast(UsageQuestion, item.record)["occurrence_to_judge"]
        records.append(extended(_with_original_usage(occurrence), verdict))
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
    return [record for record in records if keep_all or record["usage"]]


def check_blanks(sheets: list[FilledSheet]) -> None:
    """A judge who marked only the literal uses did not mean that the others are literal too."""
    for sheet in sheets:
        if {row.value for row in sheet.written if not row.is_unsure} == {0, None}:
            cause = "--blank-is-no reads a blank as literal, and this sheet marks only literal uses"
            raise DataError(cause, "Fill in its blanks, or leave the flag out.", sheet.name)


def _with_original_usage(occurrence: Record) -> Record:
    """Keep a data set's label, or a user's own `usage`, which the verdict will replace."""
    if has_predicted_label(occurrence):
        return {**occurrence, "label_predicted": False}
    if occurrence.get("usage") is None or "figurative_votes" in occurrence:
        return occurrence
    name = "original_usage"
    while name in occurrence:
        name = f"original_{name}"
    return {**occurrence, name: occurrence["usage"]}


def _verdict(item: Item, min_votes: int) -> JudgedUseRecord:
    figurative, literal = item.given.count(1), item.given.count(0)
    usage = None
    if figurative != literal and max(figurative, literal) >= min_votes:
        usage = FIGURATIVE if figurative > literal else LITERAL
    return JudgedUseRecord(
        usage=usage,
        figurative_votes=figurative,
        literal_votes=literal,
        unsure=item.unsure,
        comments=item.comments,
    )
