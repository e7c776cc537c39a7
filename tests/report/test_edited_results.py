"""Results that went through pandas, were sorted, or come from two releases."""

import pytest

import clonetk
from made_results import FORGETFUL, STEADY, rows_of, run


def through_pandas(records):
    """As `concat` and `to_json` leave them: every field in every row, and ten decimals."""
    fields = dict.fromkeys(field for record in records for field in record)
    rows = [fields | record for record in records]
    return [{k: round(v, 10) if type(v) is float else v for k, v in row.items()} for row in rows]


def test_scores_and_forgetting_in_one_data_frame_join():
    predictions = run(FORGETFUL)
    scores, forgetting = clonetk.evaluate(predictions), clonetk.forget(predictions)
    for records in (scores + forgetting, forgetting + scores):
        (row,) = rows_of(through_pandas(records))
        assert (row["accuracy"], row["forgetting"]) == ("0.5", "0.75")


def test_rounded_scores_agree_with_their_predictions():
    predictions = run([(4, 0, 0)])
    (row,) = rows_of(through_pandas(clonetk.evaluate(predictions)) + predictions)
    assert float(row["accuracy"]) == pytest.approx(1 / 3)


@pytest.mark.parametrize("number", [int, float])
def test_ids_that_became_numbers_still_pair(number):
    def numbered(records, kind):
        return [r | {"id": kind(r["id"].replace("-", "").lstrip("0") or "0")} for r in records]

    both = numbered(run(FORGETFUL), number) + numbered(run(STEADY, "er"), str)
    assert rows_of(both, baseline="vanilla")[1]["accuracy_gain"] == "0.5"


def test_a_run_with_no_stated_order_is_no_repeat_of_its_own_seed():
    earlier = run(FORGETFUL, run="earlier")
    assert len(rows_of(earlier + run(FORGETFUL, stream_seed=0))) == 2
    (row,) = rows_of(earlier + run(STEADY, seed=1, stream_seed=1))
    assert (row["seeds"], row["accuracy"]) == ("2", "0.75")


def test_forgetting_that_was_defined_otherwise_is_not_averaged_in():
    (first,), (second,) = (clonetk.forget(run(FORGETFUL, seed=seed)) for seed in (0, 1))
    assert len(rows_of([first, second])) == 1
    rows = rows_of([first | {"signature": "clonetk:0.1.0|case_sensitive:no"}, second])
    assert [row["counts_untaught"] for row in rows] == ["yes", ""]


@pytest.mark.parametrize("field", ["system", "setting_lr"])
def test_systems_stay_apart_when_sorted_by_example(field):
    predictions = [
        {"target": target, "prediction": target if system == "a" else "no", field: system}
        for target in ("cut corners", "lose face")
        for system in "ab"
    ]
    scores = clonetk.evaluate(predictions)
    assert [(score[field], score["accuracy"]) for score in scores] == [("a", 1), ("b", 0)]


def test_parts_of_one_test_set_with_the_same_targets_are_one_run():
    parts = {"news": ["cut corners", "lose face"] * 2, "talk": ["cut corners", "lose face"]}
    predictions = [
        {"target": target, "prediction": target, "genre": genre}
        for genre, targets in parts.items()
        for target in targets
    ]
    assert [score["n"] for score in clonetk.evaluate(predictions)] == [6]


def test_missing_examples_are_named_once_with_the_whole_label(cli):
    label = "tiny " + "setting=1 " * 8 + "seed=7"
    predictions = run([(1, 2, 3, 4)], tasks="abcd", run=label, missing_examples=5)
    for results in (clonetk.factors(predictions), clonetk.evaluate(predictions) + predictions):
        assert cli("table", stdin=results).stderr.count('seed=7" lacked 5 examples') == 1
