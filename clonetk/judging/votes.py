"""The judges' answers to each question, side by side: what is missing, and how far they agree."""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from clonetk.core import DataError, counted, excerpt, log
from clonetk.judging.judgements import FilledSheet, Judgement
from clonetk.judging.sheets import Judged
from clonetk.text.tokens import normalise_phrase


@dataclass
class JudgedItem:
    """A question, and each sheet's answer to it: None for a blank, a "?" or a missing row."""

    record: Judged
    answers: list[int | None]
    is_added: bool = False
    """Only judges wrote this row."""
    rows: dict[int, Judgement] = field(default_factory=dict)
    """Its row in each sheet that has one."""

    @property
    def given(self) -> list[int]:
        return [answer for answer in self.answers if answer is not None]

    @property
    def unsure(self) -> int:
        return sum(row.is_unsure for row in self.rows.values())

    @property
    def unanswered(self) -> int:
        """How many judges left it blank, or lack its row."""
        return self.answers.count(None) - self.unsure

    @property
    def comments(self) -> list[str]:
        return [row.comment for _, row in sorted(self.rows.items()) if row.comment]

    @property
    def corrections(self) -> list[str]:
        return [row.correction for _, row in sorted(self.rows.items()) if row.correction]


def items_of(sheets: list[FilledSheet], blank_means: int | None) -> list[JudgedItem]:
    """The questions in the order that `sheet` wrote them, and then those that judges added."""
    items: dict[str, JudgedItem] = {}
    for judge, sheet in enumerate(sheets):
        for key, row in sorted(sheet.judgements.items(), key=lambda pair: pair[1].position):
            if not row.is_added:
                item = items.setdefault(key, JudgedItem(row.record, [None] * len(sheets)))
                item.rows[judge] = row
                is_blank = row.value is None and not row.is_unsure
                item.answers[judge] = blank_means if is_blank else row.value
        _report_unanswered(sheet, blank_means)
    return [*items.values(), *_added_items(sheets, list(items.values()))]


def check_rows(sheets: list[FilledSheet]) -> None:
    """Refuse sheets from all of whose copies some row is gone."""
    listed = [
        {row.position: key for key, row in s.judgements.items() if not row.is_added} for s in sheets
    ]
    for sheet, own in zip(sheets, listed, strict=True):
        # Sheets that were made apart, as for two languages, have other rows in the same places.
        copies = [
            rows for rows in listed if all(own.get(at, key) == key for at, key in rows.items())
        ]
        total = max(row.total for row in sheet.written)
        if missing := len(set(range(total)).difference(*copies)):
            cause = f"it lacks {counted(missing, 'row')} of the {total:,}, which no other sheet has"
            fix = "Copy them from the blank sheet, or give --partial to count the rest."
            raise DataError(cause, fix, sheet.name)


def check_decided(items: list[JudgedItem], lacking: list[int], partial: bool) -> None:
    """Refuse items that answers not yet given would decide. Each is `lacking` so many votes."""
    waiting = [
        item
        for item, votes in zip(items, lacking, strict=True)
        if 0 < votes <= item.unanswered and not item.is_added
    ]
    if waiting and not partial:
        cause = (
            f"blank or missing answers leave {counted(len(waiting), 'row')} undecided, "
            f"first {excerpt(waiting[0].record['expression'])}"
        )
        fix = (
            "Have them filled in. Or give --blank-is-no if a blank means no, a lower --min-votes "
            "if the judges shared out the rows, or --partial to go on without them."
        )
        raise DataError(cause, fix)


def check_blanks(sheets: list[FilledSheet]) -> None:
    """A judge who marked only the literal uses did not mean that the others are literal too."""
    for sheet in sheets:
        if {row.value for row in sheet.written if not row.is_unsure} == {0, None}:
            cause = "--blank-is-no reads a blank as literal, and this sheet marks only literal uses"
            raise DataError(cause, "Fill in its blanks, or leave the flag out.", sheet.name)


def spelling_key(expression: str) -> str:
    """What two judges' spellings of an expression have in common."""
    return normalise_phrase(expression).casefold()


def _added_items(sheets: list[FilledSheet], written: list[JudgedItem]) -> list[JudgedItem]:
    """The new questions. An added row that another sheet asks about answers that question."""
    by_text = {spelling_key(item.record["expression"]): item for item in written}
    added = []
    for judge, sheet in enumerate(sheets):
        rows = [row for row in sheet.judgements.values() if row.is_added]
        if rows:
            first = excerpt(rows[0].record["expression"])
            log.info("%s adds %s, first %s.", sheet.name, counted(len(rows), "row"), first)
        for row in rows:
            text = spelling_key(row.record["expression"])
            if text not in by_text:
                by_text[text] = JudgedItem(row.record, [None] * len(sheets), is_added=True)
                added.append(by_text[text])
            item = by_text[text]
            if judge in item.rows:
                cause = f"row {row.row} repeats row {item.rows[judge].row}, {excerpt(text)}"
                raise DataError(cause, "Remove the one that was added.", sheet.name)
            item.rows[judge], item.answers[judge] = row, row.value
    return added


def _report_unanswered(sheet: FilledSheet, blank_means: int | None) -> None:
    blank = [row.row for row in sheet.written if row.value is None and not row.is_unsure]
    if blank and blank_means is None:
        what = counted(len(blank), f"blank {sheet.question}")
        log.info("%s has %s, first in row %d.", sheet.name, what, blank[0])
    if unsure := sum(row.is_unsure for row in sheet.judgements.values()):
        log.info('%s has "?" in %s.', sheet.name, counted(unsure, "row"))


def agreement(items: list[JudgedItem], prefix: str = "") -> float | None:
    """Fleiss' kappa over the items answered by everybody who answered any of them."""
    by_judge = zip(*(item.answers for item in items), strict=True)
    judges = sum(set(answers) != {None} for answers in by_judge)
    complete = [item.given for item in items if len(item.given) == judges]
    kappa = fleiss_kappa(complete)
    if judges < 2:
        log.info("%sFleiss' kappa needs two judges.", prefix)
    elif kappa is None:
        why = "only one answer was ever given" if complete else "no row has every judge's answer"
        log.warning("%sFleiss' kappa is undefined: %s.", prefix, why)
    else:
        share = float(observed_agreement(complete))
        log.info(
            f"{prefix}Fleiss' kappa is {kappa:.3f}, over the {counted(len(complete), 'row')} that "
            f"all {judges} judges answered; {share:.0%} of pairs agree."
        )
    return kappa


def observed_agreement(items: Sequence[Sequence[Hashable]]) -> Fraction:
    """The share of pairs of judges who gave an item the same label: Fleiss' P-bar."""
    agreeing = sum(count * (count - 1) for labels in items for count in Counter(labels).values())
    return Fraction(agreeing, len(items) * len(items[0]) * (len(items[0]) - 1))


def fleiss_kappa(items: Sequence[Sequence[Hashable]]) -> float | None:
    """Fleiss' (1971) kappa, given each item's labels, equally many for all.

    It is undefined with fewer than two judges, or when only one label was ever used.

    >>> fleiss_kappa(["yy", "yy", "nn", "yn"])
    0.4666666666666667
    """
    if not items or len(items[0]) < 2:
        return None
    used = Counter(label for labels in items for label in labels)
    chance = sum(Fraction(count, used.total()) ** 2 for count in used.values())
    return float((observed_agreement(items) - chance) / (1 - chance)) if chance < 1 else None


def translation_score(zeros: float, ones: float, twos: float) -> float | None:
    """The mean of so many 0/1/2 ratings, over 2, as a percentage (NICE, section 6.1)."""
    return 50 * (ones + 2 * twos) / total if (total := zeros + ones + twos) else None
