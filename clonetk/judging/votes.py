"""The judges' answers to each question, side by side: what is missing, and how far they agree."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from fractions import Fraction
from typing import NamedTuple

from clonetk.core import DataError, counted, excerpt, log
from clonetk.judging.judgements import FilledSheet, Judgement
from clonetk.judging.sheets import Question
from clonetk.text.tokens import normalise_phrase


class JudgedItem(NamedTuple):
    """A question, and its row in each judge's sheet, or None where that has none."""

    question: Question
    by_judge: list[Judgement | None]
    is_added: bool = False
    """Only judges wrote this row."""

    @property
    def rows(self) -> list[Judgement]:
        return [row for row in self.by_judge if row]

    @property
    def answers(self) -> list[int | None]:
        """Each judge's answer: None for a blank, a "?" or a missing row."""
        return [row.value if row else None for row in self.by_judge]

    @property
    def given(self) -> list[int]:
        return [row.value for row in self.rows if row.value is not None]

    @property
    def votes(self) -> int:
        """Those for yes, or for the usage of an occurrence that has more."""
        yes, no = self.given.count(1), self.given.count(0)
        return max(yes, no) if self.question.kind == "occurrences" else yes

    @property
    def unsure(self) -> int:
        return sum(row.is_unsure for row in self.rows)

    @property
    def comments(self) -> list[str]:
        return [row.comment for row in self.rows if row.comment]


def items_of(sheets: list[FilledSheet]) -> list[JudgedItem]:
    """The questions in the order that `sheet` wrote them, and then those that judges added."""
    items: dict[str, JudgedItem] = {}
    for judge, sheet in enumerate(sheets):
        for row in sorted(sheet.written, key=lambda row: row.position):
            new = JudgedItem(row.question, [None] * len(sheets))
            items.setdefault(row.question.key, new).by_judge[judge] = row
    return [*items.values(), *_added_items(sheets, items.values())]


def _added_items(sheets: list[FilledSheet], written: Iterable[JudgedItem]) -> list[JudgedItem]:
    """The new questions. An added row that another sheet asks about answers that question."""
    by_text = {spelling_key(item.question.expression): item for item in written}
    for judge, sheet in enumerate(sheets):
        if sheet.added:
            first = excerpt(sheet.added[0].question.expression)
            log.info("%s adds %s, first %s.", sheet.name, counted(len(sheet.added), "row"), first)
        for row in sheet.added:
            text = spelling_key(row.question.expression)
            new = JudgedItem(row.question, [None] * len(sheets), is_added=True)
            item = by_text.setdefault(text, new)
            if earlier := item.by_judge[judge]:
                cause = f"row {row.row} repeats row {earlier.row}, {excerpt(text)}"
                raise DataError(cause, "Remove the one that was added.", sheet.name)
            item.by_judge[judge] = row
    return [item for item in by_text.values() if item.is_added]


def spelling_key(expression: str) -> str:
    """What two judges' spellings of an expression have in common."""
    return normalise_phrase(expression).casefold()


def check_rows(sheets: list[FilledSheet]) -> None:
    """Refuse sheets from all of whose copies some row is gone."""
    listed = [{row.position: row.question.key for row in sheet.written} for sheet in sheets]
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


def check_decided(items: list[JudgedItem], min_votes: int) -> None:
    """Refuse items that would be decided by the answers that are blank or missing."""
    waiting = [
        item
        for item in items
        if 0 < min_votes - item.votes <= item.answers.count(None) - item.unsure
        and not item.is_added
    ]
    if waiting:
        cause = (
            f"blank or missing answers leave {counted(len(waiting), 'row')} undecided, "
            f"first {excerpt(waiting[0].question.expression)}"
        )
        fix = (
            "Have them filled in. Or give --blank-is-no if a blank means no, a lower --min-votes "
            "if the judges shared out the rows, or --partial to go on without them."
        )
        raise DataError(cause, fix)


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
