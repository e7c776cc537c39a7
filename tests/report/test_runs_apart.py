"""Runs are neither pooled nor averaged by mistake, and the pieces of one run still join."""

import json

import pytest

import clonetk
from clonetk.records.runs import data_digest
from made_results import FORGETFUL, STEADY, rows_of, run

BARE = ("task", "target", "prediction", "step", "task_end")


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


def shown(records, *names, **options):
    return [tuple(row[name] for name in names) for row in rows_of(records, **options)]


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


def test_a_field_that_differs_is_not_a_seed():
    seeds = run(FORGETFUL, prompt="short") + run(STEADY, seed=1, prompt="long")
    assert shown(seeds, "prompt", "accuracy") == [("short", "0.5"), ("long", "1.0")]
    timed = run(FORGETFUL, train_seconds=5, set_id="a") + run(STEADY, seed=1, train_seconds=6)
    assert shown(timed, "accuracy") == [("0.75",)]
    own_measure = [{"model": "m", "seed": n, "accuracy": 1, "f1": n / 2} for n in (0, 1)]
    assert shown(own_measure, "f1", columns="f1") == [("0.25",)]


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


@pytest.mark.parametrize("rows", ["", "strategy"])
def test_runs_on_other_data_are_not_seeds(rows):
    other_test = run(FORGETFUL) + run(STEADY, seed=1, tasks="abc")
    other_train = run(FORGETFUL, train_data="1a") + run(STEADY, seed=1, train_data="2b")
    for records in (other_test, clonetk.evaluate(other_test), other_train):
        assert shown(records, "accuracy", rows=rows) == [("0.5",), ("1.0",)]


@pytest.mark.parametrize(
    ("other", "field"),
    [
        (run(STEADY, "er", tasks="abc"), "test_data"),
        (run(STEADY, "er", train_data="b"), "train_data"),
        (run(STEADY, "er", prompt="long"), "prompt"),
        (run(STEADY, "er")[:-1], "step"),
        (run([*STEADY, (4, 4, 4)], "er"), "full_checkpoints"),
    ],
)
def test_what_else_differs_is_shown_though_the_strategy_tells_the_rows_apart(other, field):
    records = run(FORGETFUL, train_data="a", prompt="short") + other
    assert len(set(shown(records, field, partial=True))) == 2


def test_scores_identify_the_examples_that_were_scored():
    for result in clonetk.evaluate(run(STEADY, test_data="stale"), by="task"):
        assert result["test_data"] == data_digest(run(STEADY[:1]))


def test_released_forgetting_gives_way_to_its_predictions():
    [new] = clonetk.forget(run(FORGETFUL))
    old = new | {"forgetting": 0.9, "signature": "clonetk:0.1.0|case_sensitive:no"}
    del old["test_data"], old["metric"]
    assert shown([old, *run(FORGETFUL)], "forgetting") == [("0.75",)]
    assert shown([old, *clonetk.evaluate(run(FORGETFUL))], "forgetting") == [("0.9",)]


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
