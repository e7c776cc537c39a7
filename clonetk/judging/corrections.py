"""Expressions as the judges wrote them: corrected citation forms, and added rows."""

from collections import Counter
from collections.abc import Sequence

from clonetk.core import counted, excerpt, log
from clonetk.nice.expressions import checked_entries, expression_id
from clonetk.records import extended
from clonetk.records.schemas.expressions import Dropped, ExpressionRecord, without
from clonetk.text.tokens import normalise_phrase, phrase_forms


def typed_expression(cell: str) -> str:
    """An expression that a judge typed, checked as `find` will check it. A blank stays blank."""
    return checked_entries([cell])[0].record["expression"] if cell else ""


def same_text(expression: str) -> str:
    """What two judges' spellings of an expression have in common."""
    return normalise_phrase(expression).casefold()


def corrected(record: ExpressionRecord, corrections: Sequence[str]) -> ExpressionRecord:
    """The record under the form that most of the correcting judges gave. A tie changes nothing."""
    if not corrections:
        return record
    listed = extended(record, ExpressionRecord(corrections=list(corrections)))
    (best, votes), *others = Counter(map(same_text, corrections)).most_common()
    if others and others[0][1] == votes:
        log.warning(
            'The corrections of %s differ, so it stays as it was; see "corrections": %s.',
            excerpt(record["expression"]),
            ", ".join(map(excerpt, corrections)),
        )
        return listed
    chosen = next(text for text in corrections if same_text(text) == best)
    if chosen == record["expression"]:
        return listed
    renamed = ExpressionRecord(expression=chosen, original_expression=record["expression"])
    if best == same_text(record["expression"]):
        return listed | renamed
    kept = without(listed, Dropped.BY_CORRECTION)
    # An id that was made from the old words goes. A user's own stays.
    old_id = expression_id(phrase_forms(record["expression"]))
    if "signature" in record or record.get("id") == old_id:
        kept.pop("id", None)
    return extended(kept, renamed)


def without_repeats(records: Sequence[ExpressionRecord]) -> list[ExpressionRecord]:
    """The records, less those that a correction made the same as another.

    A row that needed no correction is the one kept, since it still has its counts.
    """
    taken = {same_text(r["expression"]) for r in records if "original_expression" not in r}
    kept = []
    for record in records:
        text = same_text(record["expression"])
        if "original_expression" not in record or text not in taken:
            kept.append(record)
        taken.add(text)
    if repeats := len(records) - len(kept):
        what = counted(repeats, "row")
        log.info("Passed over %s corrected to another accepted one; --keep-all writes all.", what)
    return kept
