"""What predictions say about the data of their run, and the alternatives that they may carry."""

import pytest

import clonetk
from clonetk.records.runs import data_digest
from tiny_models import QUICK, tiny_stream

STREAM = tiny_stream()
MARKED = [{**record, "set_id": "s1", "set_size": 48, "stream_seed": 7} for record in STREAM]


@pytest.fixture
def train(tiny):
    usual = {**QUICK, "model": tiny("t5"), "checkpoints": 1}
    return lambda stream, **options: list(clonetk.train(stream, **usual, **options))


def test_a_task_starts_with_the_batch_that_holds_its_first_example(train):
    untaught = {**STREAM[-1], "id": "new", "task": "new"}
    # The tasks' first examples are the 1st, 12th and 23rd.
    starts = {p["task"]: p["task_start"] for p in train([*STREAM, untaught], batch_size=4)}
    assert starts == {"take root": 4, "go public": 12, "under fire": 24, "new": None}


def test_predictions_identify_their_data(train):
    predictions = train(MARKED, eval_split="dev")
    names = ("train_data", "test_data", "stream_seed", "missing_examples")
    expected = (data_digest(STREAM[:33]), data_digest(STREAM[33:39]), 7, 0)
    assert {tuple(p[name] for name in names) for p in predictions} == {expected}


def test_a_short_stream_is_counted(train, caplog):
    assert {p["missing_examples"] for p in train(MARKED[5:])} == {5}
    assert "lacks 5 of its 48 examples" in caplog.text


def test_bookkeeping_changes_neither_the_name_nor_what_resumes(train, tmp_path):
    plain = train(STREAM, out=tmp_path)
    assert train(MARKED)[0]["run"] == plain[0]["run"]
    assert train(MARKED, out=tmp_path, resume=True) == [{**p, "stream_seed": 7} for p in plain]


def test_a_leak_is_found_whatever_its_punctuation(train):
    leak = {**STREAM[0], "id": "leak", "split": "test", "sentence": STREAM[0]["sentence"] + "?!"}
    with pytest.raises(clonetk.DataError, match="1 example whose sentence is held out"):
        train([*STREAM, leak])


def test_targets_that_cannot_be_spelt_are_counted(train, caplog):
    odd = {**STREAM[0], "id": "odd", "sentence": "so naïve", "span": [3, 8]}
    train([*STREAM, odd, {**odd, "id": "again"}], keep_unwritable=True)
    assert caplog.text.count("cannot write") == 1
    assert "cannot write 2 of 35 targets" in caplog.text


def test_predict_counts_such_targets_too(tiny):
    plain = {**STREAM[0], "split": "test"}
    odd = {**plain, "id": "odd", "sentence": "so naïve", "span": [3, 8], "target": "naïve"}
    with pytest.raises(clonetk.DataError, match='cannot write 1 of 2 targets, such as "naïve"'):
        list(clonetk.predict([plain, odd], tiny("t5"), device="cpu"))


def test_top_k_writes_what_predict_would(train, tmp_path):
    ranked, plain = train(STREAM, top_k=3, out=tmp_path), train(STREAM)
    names = ("alternatives", "alternative_scores")
    assert [{k: v for k, v in p.items() if k not in names} for p in ranked] == plain
    later = clonetk.predict(STREAM, str(tmp_path), top_k=3)
    assert [[p[n] for n in names] for p in ranked] == [[p[n] for n in names] for p in later]
    with pytest.raises(clonetk.UsageError, match="--top-k was"):
        train(STREAM, out=tmp_path, resume=True)


def test_a_later_prediction_does_not_claim_the_runs_test_data(train, tmp_path):
    taught = train(STREAM, out=tmp_path)[0]
    later = next(clonetk.predict(STREAM, str(tmp_path), split="dev"))
    assert later["train_data"] == taught["train_data"]
    assert later.get("test_data") != taught["test_data"]
