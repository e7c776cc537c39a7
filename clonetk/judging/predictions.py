"""Asking people whether a wrong answer also fits its blank, and crediting those that do.

The sheet asks only about wrong answers, but `tally` must give back the whole run, or its scores
would be those of the wrong answers alone. So each row's record also carries a share of all the
predictions.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from clonetk.core import DataError, counted, digest, excerpt, log
from clonetk.judging.evidence import marked
from clonetk.records import MASK, Record, located, parts, where
from clonetk.records.spreadsheet import pack
from clonetk.scoring.accuracy import ScoringSettings, is_correct, phrases_in, targets_of
from clonetk.scoring.checkpoints import group_runs

_SHARE = "share_of_predictions"
_VOTES = ("accepted", "votes", "judges", "unsure", "comments")
_NO_QUESTION = "(Nothing to judge. Keep this row: it holds predictions.)"

_Prediction = Mapping[str, Any]
_Numbered = Sequence[tuple[int, _Prediction]]


@dataclass
class CarriedPredictions:
    """The predictions found so far in a sheet, by their place among `total`."""

    digest: str = ""
    total: int = 0
    found: dict[int, Record] = field(default_factory=dict)

    def add(self, other: "CarriedPredictions", place: str) -> None:
        if self.digest not in ("", other.digest):
            fix = "Tally only copies of one sheet. `clonetk sheet` takes several runs at once."
            raise DataError("this is from a sheet of other predictions", fix, place)
        self.digest, self.total = other.digest, other.total
        self.found |= other.found

    def whole(self) -> list[Record]:
        if missing := self.total - len(self.found):
            cause = (
                f"rows were removed, and with them {missing:,} of the {self.total:,} predictions"
            )
            raise DataError(cause, "Copy them from the blank sheet; their verdicts may stay blank.")
        return [self.found[place] for place in sorted(self.found)]


def is_prediction(record: _Prediction) -> bool:
    """Goes by the fields that a sheet needs, since a record may carry any others of the user's."""
    return "prediction" in record and "target" in record


def share_in(packed: Record) -> CarriedPredictions | None:
    """Take the predictions out of a row's unpacked record. None if it is another kind of row."""
    if _SHARE not in packed:
        return None
    name, total, numbered = packed.pop(_SHARE)
    return CarriedPredictions(name, total, dict(numbered))


def prediction_rows(predictions: Sequence[_Prediction]) -> list[list[str]]:
    """A row for each distinct wrong answer at the end of a run, in the order of the sentences."""
    predictions = _labelled_by_file(predictions)
    questions = _questions(predictions)
    if not questions:
        raise DataError("no answer is wrong, but for empty ones, so there is nothing to judge")
    # Predictions of one example are nearly alike, so side by side they compress well.
    numbered = sorted(enumerate(predictions), key=lambda pair: _blank(pair[1]))
    name = digest(predictions)

    def cells(position: int, question: Record, share: _Numbered) -> Iterator[str]:
        """The question's cell, and more cells with no question if its share does not fit."""
        record = {**question, _SHARE: [name, len(numbered), share]}
        try:
            yield pack(position, len(questions), record)
        except DataError as error:
            if len(share) <= 1:
                place = where(share[0][1]) if share else ""
                raise DataError(error.cause, error.fix, place) from None
            yield from cells(position, question, share[: len(share) // 2])
            yield from cells(position, {}, share[len(share) // 2 :])

    rows, overflow = [["sentence", "prediction", "verdict", "comment", "record"]], []
    for position, question in enumerate(questions):
        start, end = (n * len(numbered) // len(questions) for n in (position, position + 1))
        first, *rest = cells(position, question, numbered[start:end])
        rows.append([question["blank"], question["expression"], "", "", first])
        overflow += [[_NO_QUESTION, "", "", "", cell] for cell in rest]
    log.info(
        "%s. Each judge fills `verdict` with yes if the prediction fits in place of the marked "
        "words, and else with no.",
        counted(len(questions), "wrong answer"),
    )
    return rows + overflow


def with_accepted_answers(
    predictions: Iterable[Record], verdicts: Iterable[_Prediction], with_votes: bool
) -> list[Record]:
    """Every prediction, with the answers accepted for its blank added to its `references`."""
    by_blank: dict[str, list[_Prediction]] = defaultdict(list)
    signature = None
    for verdict in verdicts:
        by_blank[verdict["blank"]].append(verdict)
        signature = verdict["tally_signature"]
    records = []
    for prediction in predictions:
        references = _references(prediction)
        record = {**prediction, "references": references, "tally_signature": signature}
        for verdict in by_blank[_blank(prediction)]:
            if verdict["accepted"] and verdict["expression"] not in references:
                references.append(verdict["expression"])
            if with_votes and verdict["expression"] == prediction["prediction"]:
                record |= {key: verdict[key] for key in _VOTES if key in verdict}
        records.append(record)
    return records


def _questions(predictions: Sequence[_Prediction]) -> list[Record]:
    """Each asks whether `expression` fits in place of what is marked in `blank`."""
    wrong = set()
    for run in group_runs(predictions, ScoringSettings(partial=True)):
        for row in run.final:
            right = [*targets_of(row), *_references(row)]
            answer = row["prediction"]
            if answer.strip() and not any(is_correct(phrase, answer) for phrase in right):
                wrong.add((_blank(row), answer))
    # Sorting also hides which run gave an answer.
    return [{"expression": answer, "blank": blank} for blank, answer in sorted(wrong)]


def _labelled_by_file(predictions: Sequence[_Prediction]) -> Sequence[_Prediction]:
    """`tally` writes one stream, so runs that only their files tell apart need a `run`."""
    files = [getattr(row, "source", None) for row in predictions]
    if len(set(files)) == 1:
        return predictions
    return [
        located({**row, "run": file}, row) if row.get("run") is None else row
        for row, file in zip(predictions, files, strict=True)
    ]


def _blank(row: _Prediction) -> str:
    """The sentence with the expected answer marked."""
    if row.get("sentence") is not None and row.get("span") is not None:
        return marked(*parts(row))
    target = row["target"][0] if isinstance(row["target"], list) else row["target"]
    for text, gap in ((row.get("input"), MASK), (row.get("sentence"), target)):
        if isinstance(text, str) and gap in text:
            before, _, after = text.partition(gap)
            return marked(before, target, after)
    fix = f'Give each prediction a "sentence" and a "span", or an "input" with {MASK}.'
    raise DataError("there is no sentence to show to a judge", fix, where(row))


def _references(row: _Prediction) -> list[str]:
    phrases = phrases_in(row, "references") if row.get("references") else []
    if phrases is None:
        cause = f'"references" must be a list of phrases, not {excerpt(row["references"])}'
        raise DataError(cause, "Mend the record.", where(row))
    return list(phrases)
