"""A DataFrame gives what the records that it was made of give."""

import io
import json
import pickle

import numpy as np
import pytest

import clonetk
from clonetk.records.frames import records_in
from made_results import FORGETFUL, MEASURES, RATINGS, STEADY, grouped_run, run

pd = pytest.importorskip("pandas")

PREDICTIONS = [
    *run(FORGETFUL, setting_lr=0.001, setting_beams=2, stream_seed=3),
    *run(STEADY, "analytic", predicted_task="lose face"),
    *grouped_run("er"),
]
PREDICTIONS[-1]["prediction"] = None


def through_parquet(records):
    return pd.read_parquet(io.BytesIO(pd.DataFrame(records).to_parquet()))


@pytest.fixture(
    params=[
        pd.DataFrame,
        through_parquet,
        lambda records: pd.DataFrame(records).convert_dtypes(),
        lambda records: pd.read_json(io.StringIO(json.dumps(records)), precise_float=True),
    ],
    ids=["plain", "parquet", "nullable", "json"],
)
def frame(request):
    return request.param


def test_predictions_of_unlike_runs(frame):
    for function in (clonetk.evaluate, clonetk.forget, clonetk.table):
        assert function(frame(PREDICTIONS)) == function(PREDICTIONS)


def test_results_of_several_kinds_keep_their_kinds(frame):
    results = clonetk.evaluate(PREDICTIONS) + clonetk.evaluate(PREDICTIONS, by="task")
    results += clonetk.forget(PREDICTIONS) + clonetk.forget(PREDICTIONS, by="task")
    measures = [record | {"substitutions": ["at least"]} for record in MEASURES]
    for records in (results, measures, RATINGS):
        assert clonetk.table(frame(records)) == clonetk.table(records)


def test_examples_and_a_second_argument(frame):
    rows = [
        {"idiom": idiom, "sentence": f"They {idiom} on day {day}.", "year": day or None}
        for idiom in ("cut corners", "lose face")
        for day in range(10)
    ]
    examples = list(clonetk.mask(rows))
    assert json.dumps(list(clonetk.mask(frame(rows)))) == json.dumps(examples)
    streamed = clonetk.stream(frame(examples))
    assert [(r["sentence"], r["span"]) for r in streamed] == [
        (r["sentence"], r["span"]) for r in clonetk.stream(examples)
    ]
    scores = [{"task": "lose face", "n": 9, "accuracy": 1}]
    assert {r["task"] for r in clonetk.select(examples, scores=frame(scores))} == {"lose face"}


def test_values_are_plain_and_a_named_index_is_a_field():
    cells = {"id": [7], "at": [pd.Timestamp("2020-01-02")], "deep": [{"a": [np.arange(2)]}]}
    [record] = records_in(pd.DataFrame(cells).set_index("id"))
    assert json.dumps(record) == '{"id": 7, "at": "2020-01-02T00:00:00", "deep": {"a": [[0, 1]]}}'
    with pytest.raises(clonetk.DataError, match="two columns"):
        clonetk.evaluate(pd.DataFrame([[1, 2]], columns=["a", "a"]))


def test_a_function_can_still_be_sent_to_another_process():
    assert pickle.loads(pickle.dumps(clonetk.evaluate)) is clonetk.evaluate
