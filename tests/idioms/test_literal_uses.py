from collections import Counter, defaultdict

import pytest

from clonetk import Columns, DataError, mask, select, stream
from clonetk.idioms.sets import kept_leaks
from clonetk.scoring.usage import has_predicted_label

ROW = {"idiom": "on ice", "sentence": "It is on ice."}
FOUND = {"expression": "on ice", "span": [6, 12], "source": "a.txt"}


def uses():
    """Each task has 20 figurative uses. Task a has 10 literal ones, two in those sentences."""
    rows = [(task, "I", f"x {task} {n}") for task in "abc" for n in range(20)]
    rows += [("a", "L", f"x a {n}") for n in range(18, 28)] + [("d", "L", "x"), ("d", "?", "x")]
    return [
        {"id": number, "idiom": task, "label": label, "sentence": sentence, "span": [0, 1]}
        for number, (task, label, sentence) in enumerate(rows)
    ]


def without_usage(examples):
    return [{k: v for k, v in e.items() if k != "usage"} for e in examples]


def figurative(examples):
    return without_usage(e for e in examples if e["usage"] == "figurative")


def test_literal_uses_are_written_beside_the_same_figurative_ones(cli):
    result = cli("mask", "--keep-literal", stdin=uses())
    assert Counter((e["usage"], e["set_size"]) for e in result.records) == {
        ("figurative", 60): 60,
        ("literal", 11): 11,
    }
    assert figurative(result.records) == list(mask(uses()))
    assert "60 figurative, 11 literal" in result.stderr
    assert 'Left out: 1 labelled "?"' in result.stderr
    assert cli("mask", "--keep-literal", stdin=result.stdout).stdout == result.stdout
    assert list(mask(result.records)) == list(mask(uses()))


def test_a_sentence_with_both_usages_stays_on_one_side():
    for seed in range(20):
        sides = defaultdict(set)
        for example in mask(uses(), keep_literal=True, seed=seed, test_share=0.5):
            sides[example["sentence"]].add(example["split"])
        assert {len(splits) for splits in sides.values()} == {1}


def test_a_stream_holds_literal_uses_only_when_asked(cli):
    both = list(mask(uses(), keep_literal=True))
    result = cli("stream", stdin=both)
    assert without_usage(result.records) == stream(mask(uses()))
    assert "Left out 11 literal uses" in result.stderr and "incomplete" not in result.stderr
    assert len(cli("stream", "--keep-literal", stdin=both).records) == 71
    assert "every example is a literal use" in cli("stream", stdin=both[60:]).stderr


def test_a_usage_that_was_edited_to_another_case_is_still_literal():
    edited = [row | {"usage": row["usage"].title()} for row in mask(uses(), keep_literal=True)]
    assert {row["usage"] for row in stream(edited)} == {"Figurative"}


def test_one_label_needs_no_list():
    rows = [row | {"label": "sure" if row["label"] == "I" else "not"} for row in uses()]
    assert list(mask(rows, figurative="sure")) == list(mask(rows, figurative=["sure"]))


def test_literal_uses_follow_their_tasks_and_are_not_counted(cli):
    both = list(mask(uses(), keep_literal=True))
    for seed in range(6):
        conditions = {"tasks": 2, "max_train": 3, "seed": seed}
        assert figurative(select(both, **conditions)) == select(mask(uses()), **conditions)
    assert select(both) == both
    assert "no task has that many" in cli("select", "--min-examples", 21, stdin=both).stderr
    assert len(select(both, where=["usage=literal"], min_examples=2)) == 10


def test_a_usage_column_that_is_not_the_label_is_kept():
    (example,) = mask([{**ROW, "label": "L", "usage": "informal"}], keep_literal=True)
    assert (example["usage"], example["original_usage"]) == ("literal", "informal")


def test_harvested_uses_take_their_predicted_usage(cli):
    rows = [
        {**FOUND, "sentence": f"It is on ice {n}.", "predicted_usage": usage}
        for n, usage in enumerate(["figurative", "literal", "figurative"])
    ]
    drawn = cli("mask", stdin=rows).records
    assert [(e["id"], e["split"]) for e in drawn] == [("1", "train"), ("3", "train")]
    harvested = cli("mask", "--split", "train", "--keep-literal", stdin=rows)
    # Beside `usage`, the prediction would be scored against itself.
    assert [(e["split"], e["usage"], "predicted_usage" in e) for e in harvested.records] == [
        ("train", row["predicted_usage"], False) for row in rows
    ]


def test_a_label_overrules_a_prediction():
    (example,) = mask([{**ROW, "label": "I", "predicted_usage": "literal"}])
    assert list(mask([example])) == [example]


def test_an_unlabelled_use_is_given_no_usage():
    for row in (ROW, {**FOUND, "sentence": ROW["sentence"]}):
        (example,) = mask([row], keep_literal=True)
        assert example["usage"] is None
        assert list(mask([example], keep_literal=True)) == [example]
    (example,) = mask([ROW], keep_literal=True, columns=Columns(label="none"))
    assert example["usage"] == "figurative"


def test_a_prediction_that_is_not_used_is_reported(cli):
    row = {**FOUND, "sentence": ROW["sentence"], "predicted_usage": "literal"}
    labelled = cli("mask", stdin=[{**row, "usage": "idiomatic"}])
    assert len(labelled.records) == 1
    assert 'of 1 row, since the label is in the column "usage"' in labelled.stderr
    examples = [{**example, "predicted_usage": "literal"} for example in mask([ROW])]
    assert "no `usage` counts as figurative" in cli("mask", stdin=examples).stderr
    asked = cli("mask", "--keep-literal", "--label-column", "predicted_usage", stdin=examples)
    assert asked.records[0]["usage"] == "literal" and "Did not use" not in asked.stderr


def test_a_verdict_overrules_an_older_label():
    judged = {**ROW, "label": "I", "usage": "literal", "figurative_votes": 0}
    assert [example["usage"] for example in mask([judged], keep_literal=True)] == ["literal"]


def harvest(**fields):
    detected = {"predicted_usage": "figurative", "detection_signature": "head:1"}
    return [{**FOUND, "sentence": f"It is on ice {n}.", **detected, **fields} for n in range(10)]


def test_a_predicted_label_is_never_held_out(cli):
    examples = list(mask(harvest(), keep_literal=True))
    released = [{k: v for k, v in e.items() if k != "label_predicted"} for e in examples]
    detected_again = [{**example, "predicted_usage": "literal"} for example in examples]
    for rows in (examples, released, detected_again, list(mask(harvest()))):
        again = mask(rows, resplit=True)
        assert [(e["split"], e["label_predicted"]) for e in again] == [("train", True)] * 10
        assert cli("mask", "--resplit", "--split", "test", stdin=rows).code == 2
    chosen = mask(harvest(detected_only="figurative"), columns=Columns(label="none"))
    assert {example["split"] for example in chosen} == {"train"}
    assert len(list(mask(harvest(split="dev")[:4] + harvest()[4:]))) == 6
    edited = [{**released[0], "split": "test"}, *released[1:]]
    assert [(e["split"], e["set_size"]) for e in stream(edited)] == [("train", 9)] * 9
    with pytest.raises(DataError, match="only a prediction"):
        kept_leaks(edited)


def test_harvested_text_changes_no_labelled_example():
    def splits(rows):
        return {e["id"]: e["split"] for e in mask(rows) if not e.get("label_predicted")}

    labelled = [{**ROW, "sentence": row["sentence"], "label": "I"} for row in harvest()]
    assert splits(labelled + harvest()) == splits(labelled)
    # The copies of the dev and the test sentence are dropped.
    assert len(list(mask(labelled + harvest()))) == 18


def test_a_true_label_replaces_a_predicted_one():
    labelled = list(mask([{**example, "label": "I"} for example in mask(harvest())], resplit=True))
    assert {e["split"] for e in labelled} == {"train", "dev", "test"}
    assert not any(map(has_predicted_label, labelled))
