"""Which candidates the examples of `mine-nice --like` name, and what was said of each."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from clonetk.core import DataError, counted, excerpt, fold, log
from clonetk.corpus.arrays import Mask
from clonetk.nice.expressions import Expressions, lexicon_forms
from clonetk.records import where
from clonetk.records.schemas.expressions import COMPARISON_GROUPS
from clonetk.text.tokens import phrase_forms

Words = tuple[str, ...]

FEWEST_EXAMPLES = 3
_SLOTS = frozenset("*XY")
# As JSON has them, and as a table does after pandas or a spreadsheet has saved it.
_VERDICTS: dict[str, bool | None] = {
    **dict.fromkeys(["true", "1", "1.0", "yes", "y"], True),
    **dict.fromkeys(["false", "0", "0.0", "no", "n"], False),
    **dict.fromkeys(["none", "null", "nan", "na", "?", ""]),
}


def find_examples(
    examples: Expressions,
    words: Sequence[Words],
    tokenise: Callable[[str], Words],
    forms: Mapping[int, Iterable[Words]],
) -> tuple[Mask, Mask, Mask]:
    """The candidates that were accepted, those that were rejected, and all that were judged.

    One that was both accepted and rejected counts as neither.
    """
    number_of = {form: number for number, own in forms.items() for form in own}
    number_of |= {_same_slots(candidate): number for number, candidate in enumerate(words)}

    def named_by(record: Mapping[str, Any]) -> list[int]:
        variants = lexicon_forms([record])
        if variants == {phrase_forms(record["expression"])}:
            variants = {tokenise(record["expression"])}
        return [number_of[key] for key in map(_same_slots, variants) if key in number_of]

    accepted, rejected, judged = np.zeros((3, len(words)), dtype=bool)
    verdicts: dict[str, bool] = {}
    absent: dict[str, None] = {}
    undecided = 0
    for example in examples:
        record = {"expression": example} if isinstance(example, str) else example
        if record.get("group") in COMPARISON_GROUPS:
            continue
        named, verdict = named_by(record), _verdict(record)
        if verdict is None:
            undecided += 1
            continue
        # The judges corrected this one. If their form is no candidate, the mined one stands in.
        if original := record.get("original_expression"):
            mined = named_by({"expression": original})
            judged[mined] = True
            named = named or mined
        (accepted if verdict else rejected)[named] = True
        verdicts[record["expression"]] = verdict
        if not named:
            absent[record["expression"]] = None
    judged |= accepted | rejected
    if disputed := int((accepted & rejected).sum()):
        log.warning("Ignored %s both accepted and rejected.", counted(disputed, "example"))
    if undecided:
        log.info("Ignored %s.", counted(undecided, "undecided example"))
    accepted, rejected = accepted & ~rejected, rejected & ~accepted
    _report(int(accepted.sum()), int(rejected.sum()), len(verdicts), list(absent))
    if accepted.all():
        raise DataError("every candidate is an example, so none is left to rank", "Give fewer.")
    return accepted, rejected, judged


def _same_slots(words: Words) -> Words:
    if _SLOTS.isdisjoint(words):
        return words
    return tuple("*" if word in _SLOTS else word for word in words)


def _verdict(record: Mapping[str, Any]) -> bool | None:
    """An expression that is merely listed is accepted."""
    fields = {fold(name): value for name, value in record.items()}
    if "accepted" not in fields and any(name.startswith("verdict") for name in fields):
        fix = 'Give what `clonetk tally --keep-all` makes of it, or head the column "accepted".'
        raise DataError("this is a sheet of verdicts", fix, where(record))
    answer = str(fields.get("accepted", True)).strip().lower()
    if answer not in _VERDICTS:
        cause = f'"accepted" is {excerpt(fields["accepted"])}'
        raise DataError(cause, "Write true or false, or leave it empty.", where(record))
    return _VERDICTS[answer]


def _report(accepted: int, rejected: int, given: int, absent: Sequence[str]) -> None:
    if absent:
        shown = ", ".join(map(excerpt, absent[:5])) + (", ..." if len(absent) > 5 else "")
        what = counted(given, "example")
        log.warning("Not among the candidates: %s of %s (%s).", f"{len(absent):,}", what, shown)
    if accepted < FEWEST_EXAMPLES:
        cause = (
            f"the candidates hold {counted(accepted, 'accepted example')}, "
            f"and --like needs {FEWEST_EXAMPLES} or more"
        )
        raise DataError(cause, "Add expressions that `clonetk mine-nice --top 0` lists.")
    log.info(
        "Ranking by %s and %s.", counted(accepted, "accepted candidate"), f"{rejected:,} rejected"
    )
