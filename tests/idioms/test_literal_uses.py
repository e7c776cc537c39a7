from collections import Counter, defaultdict

from clonetk import mask, select, stream
from clonetk.idioms.usage.reading import usable
from clonetk.learning.questions import questions_of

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
    drawn = cli("mask", stdin=rows)
    assert [e["id"] for e in drawn.records] == ["1", "3"]
    assert "1 held-out example is only a prediction" in drawn.stderr
    harvested = cli("mask", "--split", "train", "--keep-literal", stdin=rows)
    assert "only a prediction" not in harvested.stderr
    # Beside `usage`, the prediction would be scored against itself.
    assert [(e["split"], e["usage"], "predicted_usage" in e) for e in harvested.records] == [
        ("train", row["predicted_usage"], False) for row in rows
    ]


def test_a_label_overrules_a_prediction():
    (example,) = mask([{**ROW, "label": "I", "predicted_usage": "literal"}])
    assert list(mask([example])) == [example]


def test_writing_a_usage_for_unlabelled_occurrences_draws_a_warning(cli):
    found = [{**FOUND, "sentence": ROW["sentence"]}]
    assert "unlabelled" in cli("mask", "--keep-literal", stdin=found).stderr
    assert "unlabelled" not in cli("mask", stdin=found).stderr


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


def test_predicting_both_usages_draws_a_warning(caplog):
    both = list(mask(uses(), keep_literal=True))
    for usage in ("figurative", "literal"):
        questions_of(select(both, where=[f"usage={usage}"]), "all")
    assert "pool" not in caplog.text
    asked, _ = questions_of(both, "all")
    assert len(asked) == 71
    assert "11 literal uses beside 60 figurative uses" in caplog.text


def test_detect_warns_of_a_usage_that_it_predicted_itself(caplog):
    row = {**ROW, "span": [6, 12], "predicted_usage": "literal", "detection_signature": "head:1"}
    list(usable(mask([{**row, "label": "I"}], keep_literal=True), None))
    assert "earlier prediction" not in caplog.text
    assert len(list(usable(mask([row], keep_literal=True), None))) == 1
    assert '"usage" of 1 record is an earlier prediction' in caplog.text
