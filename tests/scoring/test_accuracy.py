"""Scores by any field, each prediction's verdict, and the table of confusions."""

import pytest

from clonetk import UsageError, evaluate, forget
from clonetk.records import Row
from made_results import FORGETFUL, STEADY, orders, picked, run, shown

ANSWERS = [
    ("break_ice", "broke the ice", "Broke the ice"),
    ("break_ice", "break the ice", "breaking the ice"),
    ("break_ice", "breaks the ice", "spilled the beans"),
    ("break_ice", "broke the ice", "has spilled the beans"),
    ("spill_bean", "spilled the beans", "spilled the ice"),
    ("spill_bean", "spill the beans", ""),
]
ROWS = [dict(zip(("task", "target", "prediction"), row, strict=True)) for row in ANSWERS]


def test_a_phrase_is_traced_to_its_idiom():
    assert picked(evaluate(ROWS, each=True), "correct", "idiom_correct", "predicted_task") == [
        (True, True, "break_ice"),
        (False, True, "break_ice"),
        (False, False, "spill_bean"),
        (False, False, "spill_bean"),
        (False, False, None),
        (False, False, None),
    ]
    assert not evaluate(ROWS, each=True, case_sensitive=True)[0]["correct"]
    stated = [row | {"predicted_task": "other"} for row in ROWS]
    assert {row["predicted_task"] for row in evaluate(stated, each=True)} == {"other"}


def test_verdicts_are_of_the_last_step_and_score_as_the_run_does(cli):
    judged = cli("evaluate", "--each", stdin=run(FORGETFUL)).records
    assert {row["step"] for row in judged} == {30}
    assert [row["correct"] for row in judged] == [False] * 4 + [True, True, False, False] + [
        True
    ] * 4
    assert evaluate(judged) == evaluate(run(FORGETFUL))


def test_the_verdicts_of_unlabelled_files_stay_apart():
    rows = [Row(row, name, 1) for name in ("a.jsonl", "b.jsonl") for row in ROWS]
    assert picked(evaluate(evaluate(rows, each=True)), "run", "n") == [("a", 6), ("b", 6)]


def test_confusions_are_counted_over_a_setups_orders():
    names = "task", "predicted_task", "count", "share"
    assert shown(ROWS, *names, kind="confusion") == [
        ("break_ice", "spill_bean", "2", "0.5"),
        ("spill_bean", "", "2", "1.0"),
    ]
    rows = orders("er", [4, 3]) + orders("vanilla", [1, 2])
    assert shown(rows, "strategy", "count", "share", kind="confusion", limit=1) == [
        ("er", "1", "0.125"),
        ("vanilla", "5", "0.625"),
    ]


def with_year(rows):
    years = [{"year": 2001.0}, {"year": 2001}, {"year": 1999}, {}]
    return [row | years[int(row["id"][-1])] for row in rows]


def test_scores_by_any_field():
    rows = with_year(run(FORGETFUL))
    expected = [(1999, 3, 1 / 3), (2001, 6, 4 / 6), (None, 3, 1 / 3)]
    assert picked(evaluate(rows, by="year"), "year", "n", "accuracy") == expected
    assert len(evaluate(rows, by="task,year,step")) == 27
    for field in ("yaer", "n", "target,prediction"):
        with pytest.raises(UsageError):
            evaluate(rows, by=field)


@pytest.mark.parametrize("field", ["year", "target"])
def test_a_table_keeps_parts_apart_from_each_other_and_from_the_whole(field):
    rows = with_year(run(FORGETFUL) + run(STEADY, seed=1))
    results = evaluate(rows, by=field) + evaluate(rows) + forget(rows)
    *parts, whole = shown(results, field, "accuracy", "forgetting", "seeds")
    assert whole == ("", "0.75", "0.375", "2")
    assert len(set(parts)) == 3 and {part[2:] for part in parts} == {("", "2")}


def test_uses_are_scored_by_any_field_and_judged():
    pairs = [("literal", "a"), ("figurative", "b"), ("literal", "b"), (None, "b")]
    uses = [{"usage": u, "predicted_usage": "literal", "genre": genre} for u, genre in pairs]
    assert shown(evaluate(uses, by="genre"), "genre", "accuracy") == [("a", "1.0"), ("b", "0.5")]
    assert [use["correct"] for use in evaluate(uses, each=True)] == [True, False, True, None]
