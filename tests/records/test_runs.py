import pytest

from clonetk.records.runs import data_digest

BEANS = {"task": "spill", "target": "spilt it", "sentence": "He spilt it.", "span": [3, 11]}
BUCKET = {"task": "kick", "target": "kicked it", "sentence": "She kicked it.", "span": [4, 13]}


def test_order_ids_and_other_fields_do_not_count():
    predictions = [{**BUCKET, "id": 7, "prediction": "x", "step": 3}, {**BEANS, "id": "a"}]
    assert data_digest(predictions) == data_digest([BEANS, BUCKET])
    assert len(data_digest(predictions)) == 8


def test_an_input_stands_for_its_sentence_and_span():
    masked = {"task": "spill", "target": "spilt it", "input": "He <mask>."}
    assert data_digest([masked]) == data_digest([BEANS])


@pytest.mark.parametrize(
    "change",
    [{"task": "pour"}, {"target": "spilt"}, {"sentence": "We spilt it."}, {"span": [3, 8]}],
)
def test_other_content_has_another_digest(change):
    assert data_digest([BEANS | change]) != data_digest([BEANS])
