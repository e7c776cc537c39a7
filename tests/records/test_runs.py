"""Runs are never pooled by mistake, and the pieces of one run still join, even once edited."""

import json

import pytest

import clonetk
from clonetk.records.runs import data_digest
from made_results import FORGETFUL, STEADY, rows_of, run, shown

BEANS = {"task": "spill", "target": "spilt it", "sentence": "He spilt it.", "span": [3, 11]}
BUCKET = {"task": "kick", "target": "kicked it", "sentence": "She kicked it.", "span": [4, 13]}
BARE = ("task", "target", "prediction", "step", "task_end")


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


def answers(right, targets=("cut corners", "lose face"), **fields):
    return [{"target": t, "prediction": t if right else "no", **fields} for t in targets]


def bare(records, **fields):
    return [{field: record[field] for field in BARE} | fields for record in records]


@pytest.fixture
def read(tmp_path):
    """Save each list of records under its name, and read the files as a command does."""

    def read(**files):
        paths = [tmp_path / f"{name.replace('_', '/')}.jsonl" for name in files]
        for path, records in zip(paths, files.values(), strict=True):
            path.parent.mkdir(exist_ok=True)
            path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return list(clonetk.read_records(paths))

    return read


@pytest.mark.parametrize("rows", ["", "file"])
def test_two_files_are_two_systems(read, rows):
    predictions = read(a=answers(True), b=answers(False))
    scored_together = read(scores=clonetk.evaluate(predictions))
    scored_apart = read(a=clonetk.evaluate(answers(True)), b=clonetk.evaluate(answers(False)))
    for records in (predictions, scored_together, scored_apart):
        assert shown(records, "file", "accuracy", rows=rows) == [("a", "1.0"), ("b", "0.0")]
    assert [bar.get_width() for bar in clonetk.plot(predictions).axes[0].patches] == [1, 0]


def test_files_with_one_name_or_equal_scores_stay_apart(read):
    assert len(rows_of(read(x_out=answers(True), y_out=answers(True)), rows="file")) == 2
    scores = clonetk.evaluate(answers(True))
    assert len(rows_of(read(x_out=scores, y_out=scores), rows="file")) == 2


def test_forgetting_and_factors_keep_files_apart(read):
    predictions = read(a=bare(run(FORGETFUL)), b=bare(run(STEADY)))
    expected = [("a", "0.5", "0.75"), ("b", "1.0", "0.0")]
    results = read(s=clonetk.evaluate(predictions), f=clonetk.forget(predictions))
    for records in (predictions, results):
        assert shown(records, "file", "accuracy", "forgetting") == expected
    rising, falling = (
        [r | {"run": None, "total_steps": None} for r in run([right], tasks="abcd")]
        for right in ((1, 2, 3, 4), (4, 3, 2, 1))
    )
    slopes = shown(clonetk.factors(read(a=rising, b=falling)), "position")
    assert [float(slope) for (slope,) in slopes] == pytest.approx([0.25, -0.25])


def test_unlabelled_scores_join_their_forgetting(read):
    predictions = bare(run(FORGETFUL))
    results = read(s=clonetk.evaluate(predictions), f=clonetk.forget(predictions))
    assert shown(results, "accuracy", "forgetting") == [("0.5", "0.75")]


def test_a_field_that_differs_keeps_files_of_one_label_apart(read):
    predictions = read(a=answers(True, run="r", lr=1), b=answers(False, run="r", lr=2))
    for records in (predictions, clonetk.evaluate(predictions)):
        assert shown(records, "lr", "accuracy") == [("1", "1.0"), ("2", "0.0")]


@pytest.mark.parametrize("cut_by", ["step", "task", "id"])
@pytest.mark.parametrize("whole", [run(FORGETFUL), bare(run(FORGETFUL), run="r")])
def test_pieces_of_a_labelled_run_join(read, whole, cut_by):
    pieces = {}
    for row, full in zip(whole, run(FORGETFUL), strict=True):
        note = {} if cut_by == "id" else {"note": row[cut_by]}
        pieces.setdefault(str(full[cut_by]), []).append(row | note)
    assert shown(read(**pieces), "accuracy", "forgetting") == [("0.5", "0.75")]


def test_forget_joins_a_file_for_each_step(read):
    rows = bare(run(FORGETFUL))
    [result] = clonetk.forget(read(a=rows[:12], b=rows[12:24], c=rows[24:]))
    assert result["forgetting"] == 0.75


def test_concatenated_systems(caplog):
    def accuracies(rows):
        return [score["accuracy"] for score in clonetk.evaluate(rows)]

    others = ("go public", "take root")
    assert accuracies(answers(True, dataset="a") + answers(False, others, dataset="b")) == [1, 0]
    assert accuracies(answers(True, prompt="a") + answers(False, prompt="b")) == [1, 0]
    assert accuracies(answers(True, genre="a") + answers(False, others, genre="b")) == [0.5]
    assert accuracies(answers(True) + answers(False)) == [0.5]
    assert "every target comes 2 times" in caplog.text
    twice = answers(True, input="They <mask>.") + answers(False, input="They <mask>.")
    with pytest.raises(clonetk.DataError, match="every example comes 2 times"):
        accuracies(twice)
    assert accuracies([row | {"id": number} for number, row in enumerate(twice)]) == [0.5]
    with pytest.raises(clonetk.DataError, match="every example comes 2 times"):
        accuracies(twice + twice[:1] * 2)


def test_a_balanced_test_set_is_not_taken_for_two_systems(caplog):
    rows = [{"target": target, "prediction": "at sea"} for target in ("at sea", "in vain")]
    [score] = clonetk.evaluate([rows[0], rows[0], rows[1], rows[1]])
    assert score["accuracy"] == 0.5 and "times" not in caplog.text


def with_literal_uses(figurative, literal, **fields):
    """One run, with a literal use beside each figurative one."""
    fields["held_out"] = 24
    others = [r | {"id": f"{r['id']}-l", "usage": "literal"} for r in run(literal, **fields)]
    return run(figurative, **fields) + others


def test_literal_and_figurative_uses_are_never_pooled():
    records = with_literal_uses(FORGETFUL, STEADY)
    measured = clonetk.evaluate(records) + clonetk.forget(records)
    expected = [("figurative", "0.5", "0.75"), ("literal", "1.0", "0.0")]
    for given in (records, measured):
        for rows in ("", "strategy"):
            assert shown(given, "usage", "accuracy", "forgetting", rows=rows) == expected
    legend = clonetk.plot(records).legends[0]
    assert [text.get_text() for text in legend.texts] == ["vanilla, figurative", "vanilla, literal"]
    assert set(shown(records, "usage", kind="wrong")) == {("figurative",)}


def test_each_usage_is_tested_against_its_own_baseline():
    records = with_literal_uses(FORGETFUL, STEADY) + with_literal_uses(
        STEADY, STEADY, strategy="er"
    )
    assert shown(records, "accuracy_gain", baseline="vanilla")[2:] == [("0.5",), ("0.0",)]


def test_literal_uses_of_only_the_last_task_have_no_forgetting():
    records = run(FORGETFUL, held_out=None)
    records.append(records[-1] | {"id": "literal", "usage": "literal"})
    assert [r["forgetting"] for r in clonetk.forget(records)] == [0.75, None]


def test_scores_identify_the_examples_that_were_scored():
    for result in clonetk.evaluate(run(STEADY, test_data="stale"), by="task"):
        assert result["test_data"] == data_digest(run(STEADY[:1]))


@pytest.mark.parametrize("seed", [0.0, "0", "0.0"])
def test_one_seed_however_it_is_written(seed):
    rows = answers(True, model="m", seed=0) + answers(False, ("a", "b"), model="m", seed=seed)
    assert [(score["seed"], score["n"]) for score in clonetk.evaluate(rows)] == [(0, 4)]


@pytest.mark.parametrize("command", ["evaluate", "forget", "table"])
def test_short_data_draws_a_warning(cli, command):
    assert "lacked 7 examples" in cli(command, stdin=run(STEADY, missing_examples=7)).stderr
    assert "lacked" not in cli(command, stdin=run(STEADY, missing_examples=0)).stderr


@pytest.mark.parametrize("command", ["evaluate", "forget", "table"])
def test_a_last_step_with_fewer_rows_than_an_earlier_one_is_refused(cli, command):
    result = cli(command, stdin=bare(run(STEADY))[:-1])
    assert result.code == 1 and "11 of 12 predictions" in result.stderr


def test_scores_of_short_data_draw_it_again(cli):
    scores = clonetk.evaluate(run(STEADY, missing_examples=7))
    assert "lacked 7 examples" in cli("table", stdin=scores).stderr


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


@pytest.mark.parametrize("field", ["system", "setting_lr"])
def test_systems_stay_apart_when_sorted_by_example(field):
    predictions = [
        {"target": target, "prediction": target if system == "a" else "no", field: system}
        for target in ("cut corners", "lose face")
        for system in "ab"
    ]
    scores = clonetk.evaluate(predictions)
    assert [(score[field], score["accuracy"]) for score in scores] == [("a", 1), ("b", 0)]


@pytest.mark.parametrize("is_sorted_by_example", [False, True])
def test_systems_stay_apart_though_one_lacks_an_example(is_sorted_by_example):
    rows = [
        {"input": f"{n} <mask>.", "target": "at sea", "prediction": answer, "prompt": answer}
        for answer, size in (("at sea", 20), ("no", 19))
        for n in range(size)
    ]
    if is_sorted_by_example:
        rows.sort(key=lambda row: row["input"])
    scores = clonetk.evaluate(row | {"id": number} for number, row in enumerate(rows))
    assert [(score["n"], score["accuracy"]) for score in scores] == [(20, 1), (19, 0)]


def marked_answer(number, is_right, **fields):
    answer = "at sea" if is_right else "no"
    row = {"input": f"{number} <mask>.", "target": "at sea", "prediction": answer}
    return row | {"is_correct": is_right, **fields}


def test_a_field_that_marks_right_answers_makes_no_runs():
    good = [marked_answer(n, n % 5 > 0, prompt="good") for n in range(20)]
    poor = [marked_answer(n, n % 5 == 1, prompt="poor") for n in range(20)]
    scores = clonetk.evaluate(good + poor)
    assert [(s["prompt"], s["accuracy"]) for s in scores] == [("good", 0.8), ("poor", 0.2)]
    samples = [marked_answer(n // 4, n % 2 == 0, id=n) for n in range(20)]
    assert [(s["n"], s["accuracy"]) for s in clonetk.evaluate(samples)] == [(20, 0.5)]


def test_parts_of_one_test_set_may_share_a_few_sentences():
    rows = [
        {"input": f"{n} <mask>.", "target": "at sea", "prediction": "at sea", "genre": genre}
        for genre, numbers in (("news", range(5)), ("talk", range(3, 8)))
        for n in numbers
    ]
    assert [score["n"] for score in clonetk.evaluate(rows)] == [10]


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
