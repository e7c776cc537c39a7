"""Which runs are averaged as repeats, and how the rows of the others are labelled."""

import re

import pytest

import clonetk
from made_results import FORGETFUL, STEADY, picked, rows_of, run, shown

FAST = {"setting_lr": 0.1, "changed_settings": "lr=0.1"}


def test_only_seeds_are_ever_averaged():
    faster = run(STEADY, seed=1, setup="tiny vanilla lr=0.1")
    assert picked(rows_of(run(FORGETFUL) + faster), "settings", "accuracy") == [
        ("", "0.5"),
        ("lr=0.1", "1.0"),
    ]
    other_data = run(STEADY, seed=1, tasks=("a", "b"))
    assert picked(rows_of(run(FORGETFUL) + other_data), "held_out") == [("12",), ("8",)]
    same_seed = run(FORGETFUL, run="one") + run(STEADY, run="two")
    assert picked(rows_of(same_seed), "run", "accuracy") == [("one", "0.5"), ("two", "1.0")]
    with pytest.raises(clonetk.DataError, match="Add run to --rows"):
        clonetk.table(same_seed, rows="strategy")


def test_a_field_that_differs_is_not_a_seed():
    seeds = run(FORGETFUL, prompt="short") + run(STEADY, seed=1, prompt="long")
    assert shown(seeds, "prompt", "accuracy") == [("short", "0.5"), ("long", "1.0")]
    timed = run(FORGETFUL, train_seconds=5, set_id="a") + run(STEADY, seed=1, train_seconds=6)
    assert shown(timed, "accuracy") == [("0.75",)]
    own_measure = [{"model": "m", "seed": n, "accuracy": 1, "f1": n / 2} for n in (0, 1)]
    assert shown(own_measure, "f1", columns="f1") == [("0.25",)]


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


def test_a_run_with_no_stated_order_is_no_repeat_of_its_own_seed():
    earlier = run(FORGETFUL, run="earlier")
    assert len(rows_of(earlier + run(FORGETFUL, stream_seed=0))) == 2
    (row,) = rows_of(earlier + run(STEADY, seed=1, stream_seed=1))
    assert (row["seeds"], row["accuracy"]) == ("2", "0.75")


@pytest.mark.parametrize(
    ("other", "shown"),
    [
        ({"order": 1}, ["#1", "#2"]),
        ({"stream_seed": 1}, [None, None]),
        ({"order": 1, "stream": "offline"}, [None, None]),
        ({"order": 1, "train_data": "other"}, [None, None]),
    ],
)
def test_rows_on_unlike_orders_name_them(other, shown):
    rows = rows_of(run(FORGETFUL, stream_seed=0) + run(STEADY, "er", **other))
    assert [row.get("task_orders") for row in rows] == shown


def test_a_chosen_order_is_no_replicate_of_random_ones():
    examples = run([(4, 4, 4)])
    examples = [{key: row[key] for key in ("task", "sentence", "span")} for row in examples]
    examples = [row | {"split": "train"} for row in examples]

    def labels(records, **options):
        first = clonetk.stream(records, **options)[0]
        return {key: value for key, value in first.items() if key.startswith("stream_")}

    chosen = clonetk.stream(examples, order="frequency")
    records = run([(4, 4, 4)], **labels(examples, order="frequency"))
    records += run([(1, 1, 1)], **labels(examples, seed=1))
    records += run([(2, 2, 2)], **labels(chosen, seed=2))
    shown = [(row["stream_order"], row["accuracy"]) for row in rows_of(records)]
    assert shown == [("frequency", "1.0"), ("", "0.375")]


@pytest.mark.parametrize("command", [clonetk.evaluate, clonetk.forget, clonetk.factors])
@pytest.mark.parametrize("case_sensitive", [False, True])
def test_results_repeat_the_settings(command, case_sensitive):
    predictions = run([(0, 0, 0, 0), (1, 2, 3, 4)], tasks="abcd", **FAST)
    result = command(predictions, case_sensitive=case_sensitive)[0]
    assert (result["setting_lr"], result["changed_settings"]) == (0.1, "lr=0.1")
    assert result["case_sensitive"] is case_sensitive


def test_a_single_prediction_passes_on_its_settings_alone():
    [score] = clonetk.evaluate([{"target": "a", "prediction": "a", "note": "odd", **FAST}])
    assert score["setting_lr"] == 0.1 and "note" not in score


def test_rows_take_a_setting_by_its_short_name_unless_a_field_has_it():
    records = run(FORGETFUL, setting_lr=0.001, changed_settings="") + run(STEADY, **FAST)
    shown = [(row["setting_lr"], row["accuracy"]) for row in rows_of(records, rows="lr")]
    assert shown == [("0.001", "0.5"), ("0.1", "1.0")]
    assert rows_of(run(STEADY, lr="mine", **FAST), rows="lr")[0]["lr"] == "mine"


def test_settings_are_read_from_their_fields():
    scores = [
        {"strategy": "er", "accuracy": 0.5, "setup": "er lr=9", "changed_settings": ""},
        {"strategy": "er", "accuracy": 0.7, "case_sensitive": True, **FAST},
    ]
    assert [row["settings"] for row in rows_of(scores)] == ["", "lr=0.1 case_sensitive=True"]


@pytest.mark.parametrize("rows", ["", "strategy"])
@pytest.mark.parametrize("scored", [list, clonetk.evaluate])
def test_every_setting_that_differs_is_shown_though_it_is_a_default(rows, scored):
    usual = {"changed_settings": "", "setting_beams": 1, "setting_seed": 0}
    records = run(FORGETFUL, **usual, setting_lr=0.001, setting_weight_average=0.0)
    records += run(STEADY, "er", **usual, setting_lr=0.001, setting_weight_average=0.15)
    records += run(STEADY, "o-lora", **usual, setting_lr=0.01, setting_lora=8)
    assert [row["settings"] for row in rows_of(scored(records), rows=rows)] == [
        "lr=0.001 weight_average=0",
        "lr=0.001 weight_average=0.15",
        "lr=0.01 lora=8",
    ]


def test_of_the_settings_that_another_model_lacks_only_changed_ones_are_noted():
    frozen = run(STEADY, "analytic", model="encoder")
    tuned = run(FORGETFUL, setting_epochs=1, **FAST)
    assert "Changed, where they apply: lr=0.1." in clonetk.table(tuned + frozen, format="markdown")
    assert "lr=" not in clonetk.table(run(FORGETFUL, setting_lr=0.1) + frozen)
    assert clonetk.table(tuned + run(STEADY, setting_epochs=1, setting_lr=1)).count("lr=0.1") == 1


@pytest.mark.parametrize("rows", ["", "strategy"])
def test_settings_decide_what_is_pooled_and_names_do_not(rows):
    given = run(FORGETFUL, setup="vanilla lr=0.1", setting_beams=1.0, **FAST)
    by_default = {"setup": "vanilla", "changed_settings": "", "setting_beams": 1}
    same, other = (run(STEADY, seed=1, setting_lr=lr, **by_default) for lr in (0.1, 0.2))
    assert [row["accuracy"] for row in rows_of(given + same, rows=rows)] == ["0.75"]
    assert [row["accuracy"] for row in rows_of(given + other, rows=rows)] == ["0.5", "1.0"]


@pytest.mark.parametrize("columns", ["", "accuracy"])
@pytest.mark.parametrize("scored", [list, clonetk.evaluate])
def test_cut_off_replies_and_kept_leaks_show_in_the_table(scored, columns):
    cut = [r | {"cut_off": True} if r["prediction"] == "go" else r for r in run([(4, 4, 1)], "a")]
    rows = rows_of(scored(cut + run([(4, 4, 4)], "b", leaks=2)), columns=columns)
    assert [(row["cut_off"], row["leaks"]) for row in rows] == [("3.0", ""), ("", "2.0")]


def test_fields_that_no_measure_reads_may_hold_anything():
    odd = run(STEADY, task_size="large", task_end=-1, task_position=0.5)
    assert clonetk.evaluate(odd)[0]["accuracy"] == 1
    score = {"run": "mine", "accuracy": 0.5, "n": "all", "step": 0.5, "held_out": "news"}
    assert rows_of([score])[0]["accuracy"] == "0.5"
    unscorable = {"target": 1, "prediction": [2], "step": "last"}
    assert rows_of([unscorable], kind="records")[0]["step"] == "last"


def bold(records):
    return re.findall(r"\*\*([\d.]+)", clonetk.table(records, format="markdown"))


def test_only_comparable_runs_compete_for_bold():
    worse, better = run(FORGETFUL), run([(4, 0, 0), (2, 4, 0), (2, 2, 4)], "er")
    assert bold(worse + better) == ["0.67", "0.50"]
    assert bold(worse + [row | {"leaks": 0} for row in better]) == ["0.67", "0.50"]
    assert bold(worse + [row | {"leaks": 3} for row in better]) == []
    fewer_checkpoints = [row for row in better if row["step"] in (row["task_end"], 30)]
    assert bold(worse + fewer_checkpoints) == ["0.67"]
    assert bold(clonetk.evaluate(worse, case_sensitive=True) + clonetk.evaluate(better)) == []
    assert bold(clonetk.forget(worse) + clonetk.forget(better, metric="idiom_accuracy")) == []


@pytest.mark.parametrize("fields", [("target",), ("id", "task", "sentence", "span", "target")])
@pytest.mark.parametrize("command", [clonetk.table, clonetk.plot])
def test_a_row_with_no_prediction_is_refused_and_not_left_out(command, fields):
    examples = [{field: row[field] for field in fields} for row in run([(4, 4, 4)])]
    answered = [example | {"prediction": example["target"]} for example in examples[1:]]
    with pytest.raises(clonetk.DataError, match='has no "prediction"'):
        command(examples[:1] + answered, kind="scores")


def test_a_data_set_may_come_with_its_predictions():
    fields = ("id", "task", "split", "sentence", "span", "target")
    examples = [{field: row[field] for field in fields} for row in run([(4, 4, 4)])]
    answered = [example | {"prediction": "at sea"} for example in examples]
    examples.append(examples[0] | {"id": "taught", "split": "train"})
    assert rows_of(examples + answered, kind="scores")[0]["accuracy"] == "0.0"
