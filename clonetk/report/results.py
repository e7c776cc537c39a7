"""The input of a table or a figure: any mix of results, with the predictions among them scored."""

from collections.abc import Iterable
from functools import cached_property

from clonetk.core import DataError, counted, log
from clonetk.records import KINDS, Record, Schema, checked, kind_of, located, wrong_kind
from clonetk.records.grouping import AnyRecord, grouped, key_of
from clonetk.records.runs import is_grouped, run_key
from clonetk.records.schemas.examples import ExampleRecord, StreamRecord
from clonetk.records.schemas.results import (
    SUMMARIES,
    ForgettingRecord,
    PredictionRecord,
    ScoreRecord,
)
from clonetk.records.upgrade import upgraded
from clonetk.scoring.accuracy import ScoringSettings
from clonetk.scoring.checkpoints import Run, group_runs, warn_of_missing_examples
from clonetk.scoring.evaluation import score_runs
from clonetk.scoring.forgetting import measure_curves, missing_rows, task_curves

SCORED = (ScoreRecord, ForgettingRecord, PredictionRecord)


class Results:
    """Records by schema. `scoring` says how predictions are scored."""

    def __init__(self, records: Iterable[AnyRecord], scoring: ScoringSettings) -> None:
        self.scoring = scoring
        self.by_kind: dict[type | None, list[AnyRecord]] = {}
        for record in records:
            kind = kind_of(record)
            if kind is PredictionRecord and "target" not in record:
                kind = None  # It cannot be scored, but it can be listed.
            self.by_kind.setdefault(kind, []).append(
                upgraded(record) if kind in SUMMARIES else record
            )
        if not self.by_kind:
            raise DataError("there are no results", "Give what another clonetk command wrote.")
        for same in grouped(self.of_kinds(*SUMMARIES), "run", "file"):
            warn_of_missing_examples(same[0])

    def every(self) -> list[AnyRecord]:
        return self.of_kinds(*self.by_kind)

    def of_kinds(self, *kinds: type | None) -> list[AnyRecord]:
        return [record for kind in kinds for record in self.by_kind.get(kind, ())]

    def needing(self, kind: type, *others: type) -> list[AnyRecord]:
        """The records of these kinds, unchecked. If there are none, name the missing command."""
        if found := self.of_kinds(kind, *others):
            return found
        first = next(iter(self.by_kind.values()))[0]
        raise wrong_kind(first, kind, f"the input holds no {KINDS[kind].name}")

    def typed(self, schema: type[Schema]) -> list[Schema]:
        """The records of one kind, each checked against its schema."""
        return [checked(record, schema) for record in self.needing(schema)]

    @cached_property
    def runs(self) -> list[Run]:
        predictions = self.of_kinds(PredictionRecord)
        return group_runs(predictions + self._unanswered(), self.scoring) if predictions else []

    def _unanswered(self) -> list[AnyRecord]:
        """A run's rows that lack `prediction`, which `group_runs` refuses, as `evaluate` does.

        They pass for examples, or for no kind, and the run would score higher without them.
        """
        others = self.of_kinds(None, ExampleRecord, StreamRecord)
        if not (rows := [row for row in others if "target" in row]):
            return []
        labels = ("file", "run", "system", "model", "seed", "split", "step")
        predictions = self.of_kinds(PredictionRecord)
        runs = {key_of(row, labels) for row in predictions}
        # A data set may be piped in together with its predictions.
        answered = {key_of(row, (*labels, "id", "sentence")) for row in predictions}
        return [
            row
            for row in rows
            if key_of(row, labels) in runs
            if not kind_of(row) or key_of(row, (*labels, "id", "sentence")) not in answered
        ]

    def scores(
        self, by: set[str], forgetting: bool = False, by_group: bool = False
    ) -> list[AnyRecord]:
        """The scores and forgetting that were given, then those of the predictions.

        With `by_group`, a grouped run's groups take the place of its tasks.
        """
        self.needing(*SCORED)
        scores: list[AnyRecord] = []
        measured = {
            run_key(record)
            for record in self.of_kinds(ForgettingRecord)
            if record.get("run") and not record.get("counts_untaught")
        }
        for run in self.runs:
            own = by - {"task"} | {"group"} if by_group and is_grouped(run.fields) else by
            made = score_runs([run], own)
            if forgetting and _can_forget(run):
                made += _forgetting(run, "task" if "task" in by else None)
                measured.add(run_key({**run.fields, **run.checker.fields()}))
            scores += [located({**score, "_predictions": run}, run.final[-1]) for score in made]
        if self.runs:
            log.info("Scored the predictions of %s.", counted(len(self.runs), "run"))
        # Forgetting that counted untaught tasks gives way to any other of the same run.
        given = [
            record
            for record in self.of_kinds(ScoreRecord, ForgettingRecord)
            if not (record.get("counts_untaught") and run_key(record) in measured)
        ]
        return given + scores


def _can_forget(run: Run) -> bool:
    ends = (row.get("task_end") is not None for rows in run.steps.values() for row in rows)
    return len(run.steps) > 1 and run.fields["stream"] != "offline" and any(ends)


def _forgetting(run: Run, by: str | None) -> Iterable[Record]:
    curves = task_curves(run)
    if not run.scoring.partial and (gap := missing_rows(run, curves)):
        log.warning("Forgetting is left out, since %s. --partial uses what there is.", gap)
        return []
    return measure_curves(run, curves, by)
